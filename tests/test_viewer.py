"""The viewer, as a file and in Chromium and Firefox."""

import html
import re
import subprocess
import sys

import numpy as np
import pytest
from browser import browser, firefox, visit, wait_for  # noqa: F401

from xvrep_nb import Features, InputError, load_audio
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.viewer import (
    Activity,
    Curves,
    Intervals,
    Matrix,
    Sound,
    Table,
    Viewer,
    active_intervals,
    encode_sound,
    save_labels,
)

# ruff: noqa: F811
NAME = 'Dvořák </title></script><script>alert(1)</script> "$$x$$" {{ 7 * 7 }} &amp; <img src=x> @x'
SLOWLY = "sounds.forEach(sound => sound.audio.playbackRate = 0.125)"  # so that no sound ends under a slow test
both_browsers = pytest.mark.parametrize("visit", ["chromium", "firefox"], indirect=True)


def page_of(seconds, sounds):
    """Measures of 2 s, and a change from the first row to the second at three fifths. The second row flickers."""
    times = np.arange(0, seconds, 0.2)
    late = times >= 0.6 * seconds
    rows = Features(np.array([~late, late & (np.arange(len(times)) % 2 == 0)], float), times, [NAME, "oboe"])
    starts = np.arange(0, seconds, 2)
    lanes = [
        Intervals("Measures", starts, starts + 2, range(1, len(starts) + 1), measures=True),
        Intervals(NAME, [0, 0.6 * seconds], [0.6 * seconds, seconds], [NAME, "B"], note=NAME),
        Activity("Instruments", rows, written=rows, families=[NAME, "woodwinds"]),
        Curves("Ramp", Features(times, times), unit=NAME, decimals=1),
    ]
    panels = [Matrix("Matrix", Features(np.array([~late, late]), times)), Table(NAME, {NAME: [NAME]}, starts=[9])]
    return Viewer(NAME, sounds, lanes, panels, [NAME])


@pytest.fixture(scope="module")
def viewer():
    """40 s. The second sound is half as fast, and skips 10 to 20 s."""
    slow = encode_sound(np.zeros(60 * RATE), name="slow", spans=[(0, 10, 0, 20), (20, 40, 20, 60)])
    return page_of(40, [encode_sound(np.zeros(40 * RATE), name=NAME), slow])


@pytest.fixture(scope="module")
def file(viewer, tmp_path_factory):
    viewer.save(path := tmp_path_factory.mktemp("viewer") / "page.html")
    return path


def click(tab, selector, across=0.5, up=0.5):
    box = tab.evaluate(f"(one('{selector}').scrollIntoView(false), one('{selector}').getBoundingClientRect().toJSON())")
    tab.click(box["left"] + across * box["width"], box["bottom"] - up * box["height"])


def type_keys(tab, *keys):
    for key in keys:
        tab.press(key)


def texts(tab, selector):
    return tab.evaluate(f"all('{selector}').map(node => node.textContent)")


@both_browsers
def test_mouse_and_keyboard_move_play_zoom_and_switch(file, visit):
    tab = visit(file)
    tab.evaluate(SLOWLY)
    click(tab, ".lane .track", 0.34)  # in the seventh measure
    wait_for(tab, "chosen.audio.currentTime > 12.02")
    tab.press(" ")
    assert tab.evaluate("chosen.audio.paused") and tab.evaluate("chosen.audio.played.start(0)") == pytest.approx(12)

    type_keys(tab, "Home", *["ArrowRight"] * 13, "ArrowLeft", "+", "+")
    wait_for(tab, "one('#ruler').textContent.startsWith('0:19')")
    assert tab.evaluate("[place, view.start, view.end]") == [24, 19, 29]
    assert texts(tab, ".readout")[:2] == ["13", "B"] and texts(tab, ".readout")[3].startswith("24.0")
    assert texts(tab, ".names b") == ["0%", "100%"] and texts(tab, ".active.written span") == ["oboe"]

    tab.press("2")
    assert tab.evaluate("[place, chosen.audio.currentTime]") == [24, 28] and texts(tab, "#clock") == ["0:28.0"]
    tab.press(" ")
    wait_for(tab, "place > 24.01")
    before = tab.evaluate("place")
    tab.press("1")
    assert tab.evaluate("[sounds[0].audio.paused, sounds[1].audio.paused]") == [False, True]
    assert before <= tab.evaluate("place") < 40

    type_keys(tab, " ", "Home", *["ArrowRight"] * 6, "2")  # The second sound skips this measure.
    assert texts(tab, "#message") == ["slow does not play this passage."] and tab.evaluate("place") == 12
    tab.press(" ")
    assert tab.evaluate("[sounds[0].audio.paused, sounds[1].audio.paused]") == [False, True]
    type_keys(tab, " ", "2")

    tab.evaluate("one('#go').focus()")
    type_keys(tab, *"17", "Enter")
    assert tab.evaluate("place") == 32
    tab.evaluate("one('#go').select()")
    type_keys(tab, *"0:10", "Enter")
    assert tab.evaluate("place") == 5


@both_browsers
def test_on_a_phone_names_stay_text_and_the_matrix_plays_both_passages(file, visit):
    tab = visit(file, width=390)
    tab.evaluate(SLOWLY)
    assert tab.evaluate("document.title") == NAME and tab.evaluate("document.images.length") == 0
    assert [texts(tab, selector)[0] for selector in ("h1", "header p", ".names span", "th")] == [NAME] * 4
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390

    click(tab, ".matrix .plot", 0.35, 0.75)
    wait_for(tab, "!chosen.audio.paused")
    across, up = tab.evaluate("[panels[0].plot.renderers.at(-1).data_source.data].flatMap(({x, y}) => [...x, ...y])")
    assert 7 < across < 12 and 27 < up < 32 and tab.evaluate("stopTime") == pytest.approx(across + 5, abs=0.01)
    tab.evaluate("chosen.audio.currentTime = stopTime")
    wait_for(tab, f"place >= {up} - 0.01 && !chosen.audio.paused")
    assert tab.evaluate("stopTime") == pytest.approx(up + 5, abs=0.01)
    tab.evaluate("one('.matrix .plot').focus()")
    type_keys(tab, *["ArrowRight"] * 5, "Enter")
    assert tab.evaluate("stopTime") == pytest.approx(across + 9, abs=0.01)


def test_an_hour_zooms_to_single_frames(tmp_path, visit):
    minute = encode_sound(np.zeros(60 * RATE)).mp3  # An hour of sound would take long to encode.
    page_of(3600, [Sound(minute, "", 0, np.array([[0, 3600, 0, 60]]))]).save(path := tmp_path / "hour.html")
    assert path.stat().st_size < 3.5e6
    tab = visit(path)
    tab.evaluate("seek(3000)")
    click(tab, ".activity .heading")
    type_keys(tab, *"+" * 9)
    wait_for(tab, "span() < 8 && one('#window').style.width.startsWith('0.19')")
    image = "lanes[2].plot.renderers[1].data_source.data.image[0]"
    opacity = np.array(tab.evaluate(f"[...{image}.slice(5 * pixels, 6 * pixels)].map(dot => dot >>> 24)"))
    assert set(opacity) == {12, 255} and np.count_nonzero(np.diff(opacity)) in (35, 36)
    tab.evaluate("seek(3000.2)")
    assert texts(tab, ".names b") == ["0%", "0%"]

    box = tab.page.locator(".activity .track").bounding_box()
    tab.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 30)
    tab.page.get_by_text("oboe 100%, written").wait_for()
    tab.page.keyboard.down("Control")
    tab.page.mouse.wheel(0, 300)
    wait_for(tab, "span() > 8")


def test_it_shows_in_a_notebook(viewer, tmp_path, visit):
    (path := tmp_path / "notebook.html").write_text(
        f"<!doctype html><meta charset=utf-8>{viewer._repr_html_()}", "utf-8"
    )
    tab = visit(path, ready="frames[0].document.body?.dataset.ready === ''")
    assert tab.evaluate("frames[0].document.title") == NAME


@pytest.mark.parametrize("seconds", [40, 901])
def test_sound_keeps_its_time(tmp_path, seconds):
    samples = np.zeros(seconds * RATE, np.float32)
    samples[30 * RATE :][:20] = 1
    (path := tmp_path / "sound.mp3").write_bytes(encode_sound(samples).mp3)
    assert np.abs(load_audio(path)).argmax() / RATE == pytest.approx(30, abs=0.01)


def test_labels_are_intervals_in_order_of_time(tmp_path):
    values = np.array([[0, 0.9, 0.9, 0, 1], [0.6, 0.5, np.nan, 0, 0]])
    save_labels(path := tmp_path / "labels.txt", active_intervals(Features(values, range(5), ["Flöte", "a\tb\nc"])))
    lines = ["0.000000\t0.500000\ta b c", "0.500000\t2.500000\tFlöte", "3.500000\t4.000000\tFlöte"]
    assert path.read_bytes().decode() == "".join(line + "\n" for line in lines)


def test_a_name_with_undecodable_bytes_is_written(viewer, tmp_path):
    Viewer("Dvo\udcf8ak", viewer.sounds).save(path := tmp_path / "page.html")
    assert html.unescape(re.search("<h1>(.*)</h1>", path.read_text("utf-8"))[1]) == "Dvo\ufffdak"


@pytest.mark.parametrize(
    "lane",
    [
        Intervals("x", [2], [1], ["a"]),
        Intervals("x", [np.nan], [1], ["a"]),
        Curves("x", Features(np.ones((2, 2, 1)), [0])),
    ],
)
def test_a_lane_that_cannot_be_drawn_is_refused(viewer, lane):
    with pytest.raises(InputError):
        Viewer("", viewer.sounds, [lane]).html()


def test_a_page_needs_no_slow_library():
    script = """
import sys, numpy as np
from xvrep_nb.basics.viewer import Viewer, encode_sound
Viewer("", [encode_sound(np.zeros(22050))]).html()
print(sorted({"bokeh", "scipy", "pandas", "matplotlib", "librosa", "torch"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
