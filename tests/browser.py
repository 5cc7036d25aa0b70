"""Real browsers for tests: `from browser import browser, firefox, visit`. Without its browser, a test is skipped."""

import base64
import json
import re
import shutil
import subprocess
from contextlib import closing

import pytest

PATIENCE = 240  # seconds, which only a very busy machine needs

# Firefox calls no server of its own, and plays sound without a click.
FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "app.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "media.autoplay.default": 0,
}
WEBDRIVER_KEYS = {"Tab": 0x04, "Enter": 0x07, "PageUp": 0x0E, "Home": 0x11, "ArrowLeft": 0x12, "ArrowUp": 0x13}
WEBDRIVER_KEYS |= {"ArrowRight": 0x14}


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Playwright starts it with its background networking off."""
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield chromium
        chromium.close()


class Firefox:
    """One tab, driven through WebDriver BiDi, because Playwright needs a build of its own."""

    def __init__(self, socket):
        self.socket = socket
        self.problems = []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded", "browsingContext.userPromptOpened"])
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (answer := json.loads(self.socket.recv()))["type"] == "event":
            if answer["params"].get("level", "error") in ("error", "warn"):
                self.problems.append(answer["params"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, address, width):
        self.send("browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": 800})
        self.send("browsingContext.navigate", context=self.tab, url=address, wait="complete")

    def evaluate(self, expression):
        script = f"(async () => JSON.stringify(await ({expression}) ?? null))()"
        answer = self.send("script.evaluate", expression=script, target={"context": self.tab}, awaitPromise=True)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def act(self, kind, *actions):
        self.send("input.performActions", context=self.tab, actions=[{"type": kind, "id": kind, "actions": actions}])

    def click(self, x, y):
        button = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.act("pointer", {"type": "pointerMove", "x": x, "y": y}, *button)

    def press(self, key):
        value = chr(0xE000 + WEBDRIVER_KEYS[key]) if len(key) > 1 else key
        self.act("key", {"type": "keyDown", "value": value}, {"type": "keyUp", "value": value})

    def screenshot(self):
        picture = self.send("browsingContext.captureScreenshot", context=self.tab, origin="document")
        return base64.b64decode(picture["data"])


class Chromium:
    """One tab with the methods of `Firefox`. It also notes any request for what is not in `folder` or the page."""

    def __init__(self, context, folder=None):
        self.folder = folder
        context.set_default_timeout(1000 * PATIENCE)
        self.page = context.new_page()
        self.problems = []
        note = self.problems.append
        self.page.on("console", lambda message: message.type in ("error", "warning") and note(message.text))
        self.page.on("pageerror", lambda error: note(str(error)))
        self.page.on("dialog", lambda dialog: (note(dialog.message), dialog.dismiss()))
        self.page.on("request", lambda request: request.url.startswith(self.own) or note(request.url))
        self.evaluate = self.page.evaluate
        self.click = self.page.mouse.click
        self.press = self.page.keyboard.press

    def open(self, address, width):
        self.own = (self.folder or address, "data:", "blob:")
        self.page.set_viewport_size({"width": width, "height": 800})
        self.page.goto(address)

    def screenshot(self):
        return self.page.screenshot(full_page=True)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """Headless Firefox, as Debian packages it."""
    websocket = pytest.importorskip("websocket")
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox")
    profile = tmp_path_factory.mktemp("firefox")
    settings = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in FIREFOX_SETTINGS.items()]
    (profile / "user.js").write_text("".join(settings))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            with closing(websocket.create_connection(f"{address}/session", PATIENCE, suppress_origin=True)) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


@pytest.fixture
def visit(request):
    """Opens a viewer's file, in Chromium unless the parameter is "firefox". An error on the page fails the test."""
    if getattr(request, "param", "chromium") == "firefox":
        tab = request.getfixturevalue("firefox")
        tab.problems.clear()
    else:
        context = request.getfixturevalue("browser").new_context(offline=True)
        request.addfinalizer(context.close)
        tab = Chromium(context)

    def open_file(path, *, width=1280, ready="'ready' in document.body.dataset"):
        tab.open(path.as_uri(), width)
        wait_for(tab, ready)
        return tab

    yield open_file
    assert not tab.problems, tab.problems


def wait_for(tab, condition):
    """Wait until a JavaScript expression is true."""
    pause = "await new Promise(done => setTimeout(done, 50))"
    loop = f"for (let i = 0; i < {20 * PATIENCE} && !({condition}); i++) {pause};"
    assert tab.evaluate(f"(async () => {{ {loop} return Boolean({condition}); }})()"), (condition, tab.problems)
