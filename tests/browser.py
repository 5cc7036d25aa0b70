"""A real browser for tests: `from browser import browser, visit`. Tests are skipped where there is no Chromium."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium."""
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=program)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens a local file. The test fails if the page logs an error, opens a dialog or asks for another file."""
    context, problems = browser.new_context(offline=True), []

    def open_file(path, *, width=1000):
        page, own = context.new_page(), (path.as_uri(), "data:", "blob:")
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert not problems
