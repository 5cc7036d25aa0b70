"""What `analyze`, `compare` and `search` write."""

import base64
import json
import re

import mir_eval
import numpy as np
import pandas as pd
import pytest

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.tools.analysis import FILES, analyze, view
from xvrep_nb.tools.search_report import search_report
from xvrep_nb.versions.examples import example_score


def lanes(page):
    """The data of a page's lanes, by title."""
    data = json.loads(re.search('<script id="data".*?>(.*?)</script>', page)[1])
    return dict(zip(re.findall("<h2>(.*?)</h2>", page), data["lanes"], strict=False))


def dither(seconds):
    return np.random.default_rng(0).integers(-1, 2, seconds * RATE) / 2**15


def test_with_a_score_the_report_and_the_labels_agree_with_the_tables(tmp_path):
    page = analyze(xv.example(), tmp_path, score=example_score()).read_text("utf-8")
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(FILES) and str(xv.example()) in page
    lane = lanes(page)["Instruments"]
    assert (lane["rows"][0], lane["rows"][-1], lane["families"][4]) == ("flute", "contrabass", "brass")
    for name, key in ("instruments", "values"), ("written", "written"):
        table = pd.read_csv(tmp_path / f"{name}.csv", index_col="time")
        shown = np.frombuffer(base64.b64decode(lane[key]), np.uint8).reshape(len(lane["rows"]), -1).T
        np.testing.assert_allclose(shown, (100 * table[lane["rows"]]).fillna(255), atol=0.56)
        spans, labels = mir_eval.io.load_labeled_intervals(tmp_path / f"{name}.txt", "\t")
        flute = np.diff(spans[np.equal(labels, "flute")]).sum()
        assert flute == pytest.approx((table.flute > 0.5).sum() / 4.785, abs=0.5) and flute > 5
    for name in "sections", "measures":
        spans, labels = mir_eval.io.load_labeled_intervals(tmp_path / f"{name}.txt", "\t")
        np.testing.assert_allclose(spans, pd.read_csv(tmp_path / f"{name}.csv")[["start", "stop"]], atol=1e-3)
        assert labels == [item["detail"] for item in lanes(page)[name.title()]["items"]]


def test_near_silence_is_named_and_stays_faint(tmp_path):
    save_audio(tmp_path / "dither.wav", dither(40), sr=RATE)
    page = analyze(tmp_path / "dither.wav", tmp_path).read_text("utf-8")
    assert "nearly silent" in page and list(lanes(page)) == ["Sections"]
    assert (tmp_path / "boundaries.txt").read_text() == (tmp_path / "instruments.txt").read_text() == ""
    (tmp_path / "sound.mp3").write_bytes(base64.b64decode(re.search('audio/mpeg;base64,([^"]*)', page)[1]))
    assert np.abs(xv.load_audio(tmp_path / "sound.mp3")).max() < 1e-3


def test_near_silence_after_music_has_no_instruments(tmp_path):
    save_audio(tmp_path / "rip.wav", np.r_[xv.load_audio(xv.example())[: 10 * RATE], dither(20)], sr=RATE)
    assert "nearly silent" not in analyze(tmp_path / "rip.wav", tmp_path).read_text("utf-8")
    heard = pd.read_csv(tmp_path / "instruments.csv", index_col="time")
    assert heard.loc[:10].max(axis=None) > 0.5 and heard.loc[12:].max(axis=None) == 0


@pytest.mark.parametrize("seconds", [0.001, 3])
def test_a_short_recording_has_no_boundaries(tmp_path, seconds):
    save_audio(tmp_path / "short.wav", xv.load_audio(xv.example())[RATE:][: round(seconds * RATE)], sr=RATE)
    page = view(tmp_path / "short.wav", model="cv").html()
    assert "too short" in page and "Instruments" not in lanes(page)


def test_a_wrong_score_writes_nothing(tmp_path):
    save_audio(tmp_path / "noise.wav", 1e4 * dither(10), sr=RATE)
    with pytest.raises(xv.InputError, match="noise.wav"):
        analyze(tmp_path / "noise.wav", tmp_path / "out", score=example_score())
    assert not (tmp_path / "out").exists()


def test_each_match_is_played_from_its_own_place(tmp_path):
    samples = np.zeros(20 * RATE)
    samples[12 * RATE :][:20] = 1
    save_audio(path := tmp_path / "click.wav", samples, sr=RATE)
    matches = pd.DataFrame({"recording": [str(path)], "start": [11.0], "stop": [15.0], "score": [0.9]})
    query, match = search_report(xv.example(), "0:02", 7, matches).sounds
    assert query.spans.tolist() == [[0, 5, 2, 7]] and match.spans.tolist() == [[0, 5, 11, 15]]
    (tmp_path / "match.mp3").write_bytes(match.mp3)
    assert np.abs(xv.load_audio(tmp_path / "match.mp3")).argmax() / RATE == pytest.approx(1, abs=0.01)
    assert search_report(xv.example(), 2, 7, matches[:0]).summary == ["Not found."]
