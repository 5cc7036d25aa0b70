"""The built site in Chromium and Firefox. Run `make test-site`; without _docs/ these tests are skipped."""

import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urldefrag

import pytest
from browser import Chromium, browser, firefox, wait_for  # noqa: F401

from xvrep_nb.tools.lessons import lesson_names

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(not (ROOT / "_docs/index.html").exists(), reason="needs the site: run `make site`")

BROKEN_FORMULAS = """Object.entries({2: 'msub, msup, mfrac, mroot, munder, mover', 3: 'msubsup, munderover'})
    .some(([parts, tags]) => [...document.querySelectorAll(tags)].some(tag => tag.childElementCount != parts))"""
FACTS = """({
    links: [...document.querySelectorAll('a[href]')].map(a => a.href).filter(href => href.startsWith(location.origin)),
    ids: [...document.querySelectorAll('[id]')].map(element => element.id),
    sidebar: [...document.querySelectorAll('#quarto-sidebar .sidebar-item a[href]')].map(a => a.href),
    title: document.querySelector('h1.title')?.textContent ?? '',
    undescribed: [...document.querySelectorAll('main img')].filter(image => !image.alt.trim()).length,
    undrawn: [...document.querySelectorAll('main img')].filter(image => !image.naturalWidth).length,
    tex: [...document.querySelectorAll('main .math:not(:has(math))')].map(span => span.textContent),
    cut: [...document.querySelectorAll('main div.sourceCode')].filter(box => box.scrollWidth > box.clientWidth).length,
    directives: document.querySelector('main').textContent.match(/^#\\| \\w+/gm),
    unfolded: document.querySelectorAll('main details[open]').length,
    opening: document.querySelector('main > p')?.textContent ?? '',
    overflow: Math.max(0, document.documentElement.scrollWidth - innerWidth),
    foreign: [...document.querySelectorAll('[src], link[href]')].map(element => element.src ?? element.href)
        .filter(address => !address.startsWith(location.origin) && !address.startsWith('data:')),
    excerpts: [...document.querySelectorAll('audio')].map(player => player.src).filter(src => !src.startsWith('data:')),
    credits: document.querySelectorAll('.credit').length,
})"""
BROWSERS = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("chromium", "firefox")]
PLAYERS = "[...document.querySelectorAll('audio')]"


def page_of(source):
    """The page that a notebook or a .qmd file becomes, given its path under nbs/."""
    return re.sub(r"(^|/)\d+_(?=[^/]*$)", r"\1", Path(source).with_suffix(".html").as_posix())


PAGES = [page_of(path.relative_to(ROOT / "nbs")) for kind in ("ipynb", "qmd") for path in ROOT.glob(f"nbs/**/*.{kind}")]
PAGES = sorted(page for page in PAGES if ".ipynb_checkpoints" not in page)
LESSONS = [page_of(name) for name in lesson_names()]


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


@pytest.fixture(scope="module", params=BROWSERS)
def tab(request, site):
    """A tab of each browser. Neither can reach another host."""
    if request.param == "firefox":
        return request.getfixturevalue("firefox")
    context = request.getfixturevalue("browser").new_context()
    request.addfinalizer(context.close)
    context.route(lambda url: not url.startswith(site), lambda route: route.abort())
    return Chromium(context, site)


@pytest.fixture(scope="module")
def pages(tab, site):
    """Some facts about each page."""
    facts = {}
    for name in PAGES:
        tab.open(site + name, 1280)
        facts[name] = tab.evaluate(FACTS) | {"broken formulas": tab.evaluate(BROKEN_FORMULAS)}
    return facts


def element(selector, text=""):
    """JavaScript for the first visible element that fits a selector and holds a text."""
    fits = f"element => element.checkVisibility() && element.textContent.includes({json.dumps(text)})"
    return f"[...document.querySelectorAll({json.dumps(selector)})].find({fits})"


def click(tab, selector, text=""):
    wait_for(tab, found := element(selector, text))
    tab.evaluate(f"{found}.scrollIntoView({{block: 'center', behavior: 'instant'}})")
    box = tab.evaluate(f"{found}.getClientRects()[0].toJSON()")
    tab.click(round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2))


def follow(tab, selector, text):
    """Open the address of a link, and give it."""
    wait_for(tab, link := element(selector, text))
    tab.open(address := tab.evaluate(f"{link}.href"), 1280)
    return address


def test_every_page_opens_without_errors(pages, tab):
    """Firefox may lay out a formula of which only half has arrived, so their parts are counted once a page is whole."""
    errors = [problem for problem in tab.problems if not isinstance(problem, dict) or problem["level"] == "error"]
    assert not [error for error in errors if "Incorrect number of children" not in str(error)]
    assert [name for name, facts in pages.items() if facts["broken formulas"]] == []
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
    assert sorted(listed) == PAGES
    assert listed[1 : 1 + len(LESSONS)] == LESSONS


@pytest.mark.parametrize(
    "fault", ["undescribed", "undrawn", "tex", "unfolded", "overflow", "cut", "directives", "foreign"]
)
def test_pictures_formulas_solutions_width_and_hosts(pages, fault):
    assert {name: facts[fault] for name, facts in pages.items() if facts[fault]} == {}


def test_every_lesson_keeps_its_opening(pages):
    assert [name for name in LESSONS if not pages[name]["opening"]] == []
    assert pages["0_basics/first_steps.html"]["opening"].startswith("Why do two orchestras sound different")


def test_the_site_serves_each_real_excerpt_with_a_credit(pages, site, data):
    assert len([name for name in LESSONS if pages[name]["excerpts"]]) >= 20
    for name, facts in pages.items():
        assert facts["credits"] == len(facts["excerpts"]), name
        assert all((ROOT / "_docs" / source.removeprefix(site)).is_file() for source in facts["excerpts"]), name


def test_the_landing_page_opens_on_real_sound_a_picture_and_a_way_in(tab, site, data):
    tab.open(site + "index.html", 1280)
    for first in (element("main audio"), element("main img"), element("main a", "Start here")):
        assert tab.evaluate(f"{first}.getBoundingClientRect().top") < 600
    wait_for(tab, f"{PLAYERS}[0].readyState >= 1")
    assert tab.evaluate(f"{PLAYERS}[0].duration") == pytest.approx(20, abs=0.5)


def test_a_slider_changes_the_picture(tab, site):
    tab.open(site + "0_basics/first_steps.html", 1280)
    shown = f"[{element('.explorer img')}.src, {element('.explorer label b')}.textContent]"
    before = tab.evaluate(shown)
    tab.evaluate(f"{element('.explorer input')}.focus()")
    tab.press("ArrowRight")
    after = tab.evaluate(shown)
    assert after[0] != before[0] and after[1] != before[1]


def test_a_name_links_to_its_entry(tab, site):
    tab.open(site + "0_basics/first_steps.html", 1280)
    assert follow(tab, "main p a", "xv.align") == site + "2_versions/alignment.html#api-align"
    assert tab.evaluate(f"{element('#api-align h3')}.textContent").strip() == "xvrep_nb.versions.alignment.align"


def test_a_name_in_code_links_to_its_entry(tab, site):
    tab.open(site + "1_signals/hcqt.html", 1280)
    assert follow(tab, "code a", "peak_normalise") == site + "0_basics/audio.html#api-peak_normalise"


def test_a_figure_of_a_paper_links_to_its_place(pages):
    studies = [link for link in pages["papers.html"]["links"] if "6_studies/cross_version.html#" in link]
    assert len(set(studies)) >= 3


def test_the_keyboard_opens_a_chapter(tab, site):
    tab.open(site + "index.html", 1280)
    tab.evaluate(f"{element('#quarto-sidebar .sidebar-item a', 'Overview')}.focus()")
    tab.press("Tab")
    tab.press("Enter")
    wait_for(tab, element("#quarto-sidebar a", "First steps"))


def test_a_second_player_stops_the_first(tab, site):
    tab.open(site + "2_versions/orchestra.html", 1280)
    click(tab, "h1.title")  # A page may play sound only after a gesture.
    for number in (0, 1):
        tab.evaluate(f"void {PLAYERS}[{number}].play().catch(() => {{}})")  # There may be no loudspeaker.
    wait_for(tab, f"{PLAYERS}[0].paused")
    assert tab.evaluate(f"!{PLAYERS}[1].paused || {PLAYERS}[1].error !== null")


def test_the_search_finds_a_lesson(tab, site):
    tab.open(site + "index.html", 1280)
    click(tab, "#quarto-search button")
    wait_for(tab, "document.activeElement.matches('.aa-Input')")
    for key in "scattering":
        tab.press(key)
    follow(tab, ".aa-Panel a[href*='1_signals/scattering.html']", "")
    assert "Scattering" in tab.evaluate("document.title")


def test_a_phone_shows_each_formula_whole_or_with_a_cue(tab, site):
    formulas = "[...document.querySelectorAll('.formula:not(.scrolls)')]"
    for name in ["index.html", "teaching.html", *LESSONS]:
        tab.open(site + name, 390)
        assert tab.evaluate(FACTS)["overflow"] == 0, name
        assert tab.evaluate(f"{formulas}.filter(box => box.scrollWidth > box.clientWidth + 1).length") == 0, name
