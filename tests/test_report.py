"""The report, as a file and in a browser."""

import base64
import io
import re
import subprocess
import sys

import numpy as np
import pytest
from browser import browser, visit  # noqa: F401
from PIL import Image

from xvrep_nb import Features, InputError, load_audio
from xvrep_nb.analysis.similarity import FRAME_RATE
from xvrep_nb.basics.audio import RATE
from xvrep_nb.tools.report import write_report

# ruff: noqa: F811
NAME = 'Dvořák 9 </title><script>alert(1)</script> "$x" {{ 7 * 7 }} &amp; <img src=x>'


def write(path, seconds=40.0, **options):
    """A report on a recording with one click and one change of features, both at three fifths of its length."""
    samples, times = np.zeros(round(seconds * RATE), np.float32), np.arange(seconds * FRAME_RATE) / FRAME_RATE
    samples[round(0.6 * len(samples)) :][:20] = 1
    features = Features(np.array([times < 0.6 * seconds, times >= 0.6 * seconds]), times, [NAME, "oboe"])
    write_report(path, samples, features, **{"title": NAME, "model": NAME, "instruments": features} | options)
    return path


def embedded(path, kind):
    return [base64.b64decode(data) for data in re.findall(f'data:{kind};base64,([^"]*)', path.read_text("utf-8"))]


def position(page):
    return page.evaluate("audio.pause(), audio.currentTime")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write(tmp_path_factory.mktemp("report") / "report.html")


def test_pictures_show_the_change_at_its_time(report):
    matrix, roll = (np.array(Image.open(io.BytesIO(png)).convert("L")) < 128 for png in embedded(report, "image/png"))
    for dark in matrix[-1], roll[0]:  # The first frame is the bottom row, and the first instrument the top row.
        assert dark[0] and dark.mean() == pytest.approx(0.6, abs=0.01)
    points = np.array(
        re.findall(r"([\d.]+),([\d.]+)", re.search('points="(.*?)"', report.read_text("utf-8"))[1]), float
    )
    assert points[points[:, 1].argmin(), 0] == pytest.approx(600, abs=6)


@pytest.mark.parametrize("seconds", [40, 1000])
def test_sound_keeps_its_time(tmp_path, seconds):
    (sound := tmp_path / "sound.mp3").write_bytes(embedded(write(tmp_path / "r.html", seconds), "audio/mpeg")[0])
    assert np.abs(load_audio(sound)).argmax() / RATE == pytest.approx(0.6 * seconds, abs=0.01)


@pytest.mark.parametrize("plot", ["similarity", "novelty", "instruments"])
def test_a_click_plays_from_there_and_the_cursor_follows(report, visit, plot):
    page = visit(report)
    box = page.locator(f"#{plot}").bounding_box()
    page.click(f"#{plot}", position={"x": box["width"] / 4, "y": 20})
    page.wait_for_function("audio.currentTime > 10.2")
    time = position(page)
    assert 10.2 < time < 15 and page.evaluate("audio.played.start(0)") == pytest.approx(10, abs=0.1)
    cursor = page.locator(f".cursor:has(+ #{plot})").bounding_box()
    assert (cursor["x"] - box["x"]) / box["width"] == pytest.approx(time / 40, abs=0.01)


def test_the_keyboard_moves_and_plays(report, visit):
    page = visit(report)
    page.focus("#similarity")
    for key in "Tab", "PageUp", "ArrowRight", "ArrowRight", "ArrowLeft":
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.id") == "novelty" and position(page) == 6
    page.keyboard.press("Space")
    assert not page.evaluate("audio.paused")
    page.keyboard.press("Space")
    page.press("button", "Enter")
    assert position(page) == pytest.approx(22, abs=1)


def test_names_stay_text_and_fit_a_phone(report, visit):
    page = visit(report, width=320)
    assert page.title() == page.text_content("h1") == page.text_content(".y div") == NAME
    assert NAME in page.text_content("p") and page.locator("script").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_name_with_undecodable_bytes_is_written(tmp_path):
    assert "<h1>Dvo\ufffdak</h1>" in write(tmp_path / "r.html", 1, title="Dvo\udcf8ak").read_text("utf-8")


def test_an_hour_is_small_and_can_be_sought(tmp_path, visit):
    path = write(tmp_path / "r.html", 3600)
    assert path.stat().st_size < 11e6
    page = visit(path)
    assert page.locator("button").all_text_contents() in (["35:59"], ["36:00"])
    page.click("button")
    page.wait_for_function("audio.currentTime > 2158.2")
    assert position(page) < 2165 and page.evaluate("audio.duration") == pytest.approx(3600, abs=0.5)


@pytest.mark.parametrize("seconds", [0.001, 0.5, 3])
def test_a_short_recording_has_no_boundaries(tmp_path, seconds):
    text = write(tmp_path / "r.html", seconds, instruments=None).read_text("utf-8")
    assert "too short" in text and "<button" not in text and "Who is playing" not in text


def test_given_boundaries_are_listed(tmp_path):
    text = write(tmp_path / "r.html", boundaries=[31, 5.5]).read_text("utf-8")
    assert re.findall(r">(\d:\d\d)</button>", text) == ["0:05", "0:31"]


def test_samples_at_another_rate_are_refused(tmp_path):
    with pytest.raises(InputError, match="load_audio"):
        write_report(tmp_path / "r.html", np.zeros(30 * 44_100), Features(np.ones((2, 30)), range(30)), title="")
    assert not list(tmp_path.iterdir())


def test_a_report_needs_no_slow_library(tmp_path):
    script = """
import sys, numpy as np, xvrep_nb as xv
from xvrep_nb.tools.report import write_report
write_report(sys.argv[1], np.zeros(22050 * 20), xv.Features(np.eye(20), range(20)), title="")
print(sorted({"scipy", "pandas", "matplotlib", "librosa", "mir_eval", "sklearn", "torch"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "r.html"], text=True).strip() == "[]"
