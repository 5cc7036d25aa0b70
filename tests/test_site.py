"""The built site in a real browser. Run `make test-site`; without _docs/ these tests are skipped."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urldefrag

import pytest
from browser import browser  # noqa: F401

from xvrep_nb.tools.lessons import lesson_names

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(not (ROOT / "_docs/index.html").exists(), reason="needs the site: run `make site`")

FACTS = """() => ({
    links: [...document.querySelectorAll('a[href]')].map(a => a.href).filter(href => href.startsWith(location.origin)),
    ids: [...document.querySelectorAll('[id]')].map(element => element.id),
    sidebar: [...document.querySelectorAll('#quarto-sidebar .sidebar-item a[href]')].map(a => a.href),
    title: document.querySelector('h1.title')?.textContent,
    undescribed: [...document.querySelectorAll('main img')].filter(image => !image.alt.trim()).length,
    undrawn: [...document.querySelectorAll('main img')].filter(image => !image.naturalWidth).length,
    tex: [...document.querySelectorAll('main .math:not(:has(math))')].map(span => span.textContent),
    cut: [...document.querySelectorAll('main div.sourceCode')].filter(box => box.scrollWidth > box.clientWidth).length,
    directives: document.querySelector('main').textContent.match(/^#\\| \\w+/gm),
    unfolded: document.querySelectorAll('main details[open]').length,
    opening: document.querySelector('main > p')?.textContent,
    overflow: document.documentElement.scrollWidth - innerWidth,
})"""


def page_of(source):
    """The page that a notebook or a .qmd file becomes, given its path under nbs/."""
    return re.sub(r"(^|/)\d+_(?=[^/]*$)", r"\1", Path(source).with_suffix(".html").as_posix())


PAGES = [page_of(path.relative_to(ROOT / "nbs")) for kind in ("ipynb", "qmd") for path in ROOT.glob(f"nbs/**/*.{kind}")]
PAGES = sorted(page for page in PAGES if ".ipynb_checkpoints" not in page)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site():
    """The site's address. It is below the server's top, as on GitHub Pages, so that absolute links break."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=ROOT)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/_docs/"
        server.shutdown()


@pytest.fixture(scope="module")
def tab(browser, site):  # noqa: F811
    """A browser tab, and the list of what went wrong in it. Requests that leave the site are never sent."""
    page, problems = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(120_000)

    def refuse(route):
        problems.append(f"{page.url} asks for {route.request.url}")
        route.abort()

    page.route(lambda url: not url.startswith(site), refuse)
    page.on("console", lambda message: message.type == "error" and problems.append(f"{page.url}: {message.text}"))
    page.on("pageerror", lambda error: problems.append(f"{page.url}: {error}"))
    yield page, problems
    page.close()


@pytest.fixture(scope="module")
def pages(tab, site):
    """Some facts about each page."""
    page, facts = tab[0], {}
    for name in PAGES:
        assert page.goto(site + name).ok, name
        facts[name] = page.evaluate(FACTS)
    return facts


def test_every_page_opens_without_errors_or_other_hosts(pages, tab):
    assert not tab[1]
    assert [name for name, facts in pages.items() if not facts["title"]] == []


def test_no_internal_link_is_broken(pages, site):
    broken = set()
    for name, facts in pages.items():
        for link in facts["links"]:
            target, anchor = urldefrag(unquote(link))
            target = target.removeprefix(site) or "index.html"
            if target not in pages or (anchor and anchor not in pages[target]["ids"]):
                broken.add((name, link.removeprefix(site)))
    assert not broken


def test_the_sidebar_has_every_page_once_and_the_lessons_first(pages, site):
    listed = [link.removeprefix(site) or "index.html" for link in pages["index.html"]["sidebar"]]
    lessons = [page_of(name) for name in lesson_names()]
    assert sorted(listed) == PAGES
    assert listed[1 : 1 + len(lessons)] == lessons


@pytest.mark.parametrize("fault", ["undescribed", "undrawn", "tex", "unfolded", "overflow", "cut", "directives"])
def test_pictures_formulas_solutions_and_width(pages, fault):
    assert {name: facts[fault] for name, facts in pages.items() if facts[fault]} == {}


def test_every_lesson_keeps_its_opening(pages):
    assert [name for name in lesson_names() if not pages[page_of(name)]["opening"]] == []
    assert pages["0_basics/first_steps.html"]["opening"].startswith("Why do two orchestras sound different")


def test_a_slider_changes_the_picture(tab, site):
    page = tab[0]
    page.goto(site + "0_basics/first_steps.html")
    explorer = page.locator(".explorer")
    before = explorer.locator("img:visible").screenshot()
    explorer.locator("input").press("ArrowRight")
    assert explorer.locator("label b").inner_text() == "chroma"
    assert explorer.locator("img:visible").screenshot() != before


def test_a_player_loads_its_sound(tab, site):
    page = tab[0]
    page.goto(site + "index.html")
    page.wait_for_function("document.querySelector('audio').readyState >= 1")
    assert page.evaluate("document.querySelector('audio').duration") == pytest.approx(20, abs=0.5)


def test_a_name_links_to_its_entry(tab, site):
    page = tab[0]
    page.goto(site + "0_basics/first_steps.html")
    page.locator("main a", has_text="xv.align").first.click()
    page.wait_for_url(site + "2_versions/alignment.html#api-align")
    assert page.locator("#api-align h3").inner_text().strip() == "xvrep_nb.versions.alignment.align"


def test_a_name_in_code_links_to_its_entry(tab, site):
    page = tab[0]
    page.goto(site + "1_signals/hcqt.html")
    page.locator("code a:visible", has_text="peak_normalise").first.click()
    page.wait_for_url(site + "0_basics/audio.html#api-peak_normalise")


def test_the_keyboard_opens_a_chapter(tab, site):
    page = tab[0]
    page.goto(site + "index.html")
    page.locator("#quarto-sidebar a", has_text="Overview").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.locator("#quarto-sidebar a", has_text="First steps").wait_for(timeout=10_000)


def test_a_second_player_stops_the_first(tab, site):
    page = tab[0]
    page.goto(site + "index.html")
    page.locator("h1.title").click()  # A page may play sound only after a gesture.
    for player in page.locator("audio").all():
        player.evaluate("player => player.play()")
    assert page.evaluate("[...document.querySelectorAll('audio')].map(player => player.paused)") == [True, False]


def test_the_search_finds_a_lesson(tab, site):
    page = tab[0]
    page.goto(site + "index.html")
    page.locator("#quarto-search button").click()
    page.locator(".aa-Input").fill("scattering")
    page.locator(".aa-Panel a[href*='1_signals/scattering.html']").first.click()
    page.wait_for_url(re.compile("scattering.html"))
    assert "Scattering" in page.title()


def test_a_lesson_fits_a_phone(tab, site):
    page = tab[0]
    page.set_viewport_size({"width": 390, "height": 800})
    for name in ("index.html", "2_versions/alignment.html", "teaching.html"):
        page.goto(site + name)
        assert page.evaluate(FACTS)["overflow"] == 0, name
    page.set_viewport_size({"width": 1280, "height": 800})
