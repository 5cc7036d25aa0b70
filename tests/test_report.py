"""What `analyze`, `compare` and `search` write."""

import base64
import json
import re

import mir_eval
import numpy as np
import pandas as pd
import pytest
from browser import browser, visit  # noqa: F401

import xvrep_nb as xv
from xvrep_nb.analysis import matrices
from xvrep_nb.analysis.side_by_side import Comparison, by_order
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.tools.analysis import FILES, analyze, examine, view
from xvrep_nb.tools.cli import main
from xvrep_nb.tools.comparison_report import write_comparison
from xvrep_nb.tools.report import report
from xvrep_nb.tools.search_report import search_report
from xvrep_nb.versions.examples import example_score

# ruff: noqa: F811


def lanes(page):
    """The data of a page's lanes, by title."""
    data = json.loads(re.search('<script id="data".*?>(.*?)</script>', page)[1])
    return dict(zip(re.findall("<h2>(.*?)</h2>", page), data["lanes"], strict=False))


def dither(seconds):
    return np.random.default_rng(0).integers(-1, 2, seconds * RATE) / 2**15


def test_a_damaged_model_is_refused_once_and_before_any_work(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("xvrep_nb.tools.analysis.spooled", lambda path: pytest.fail("The recording was read."))
    (model := tmp_path / "mine.safetensors").write_text("half a download")
    with pytest.raises(xv.InputError, match="not a model file"):
        view(xv.example(), model=model)
    assert main(["analyze", str(xv.example(0)), str(xv.example(1)), "-o", str(tmp_path), "--model", str(model)]) == 1
    assert capsys.readouterr().err.count("not a model file") == 1


def test_with_a_score_the_report_and_the_labels_agree_with_the_tables(tmp_path):
    page = analyze(xv.example(), tmp_path, score=example_score()).read_text("utf-8")
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(FILES) and str(xv.example()) in page
    lane = lanes(page)["Instruments"]
    order = [lane["rows"].index(name) for name in ("flute", "horn", "timpani", "piano", "violin", "contrabass")]
    assert order == sorted(order) and order[0] == 0 and lane["families"][order[1]] == "brass"
    for name, key in ("instruments", "values"), ("written", "written"):
        table = pd.read_csv(tmp_path / f"{name}.csv", index_col="time")
        shown = np.frombuffer(base64.b64decode(lane[key]), np.uint8).reshape(len(lane["rows"]), -1).T
        np.testing.assert_allclose(shown, (100 * table.reindex(columns=lane["rows"])).fillna(255), atol=0.56)
        spans, labels = mir_eval.io.load_labeled_intervals(tmp_path / f"{name}.txt", "\t")
        flute = np.diff(spans[np.equal(labels, "flute")]).sum()
        assert flute == pytest.approx((table.flute > 0.5).sum() / 4.785, abs=0.5) and flute > 5
    for name in "sections", "measures":
        spans, labels = mir_eval.io.load_labeled_intervals(tmp_path / f"{name}.txt", "\t")
        np.testing.assert_allclose(spans, pd.read_csv(tmp_path / f"{name}.csv")[["start", "stop"]], atol=1e-3)
        assert labels == [item["detail"] for item in lanes(page)[name.title()]["items"]]


def test_a_recording_that_is_taken_in_pieces_has_the_same_results(monkeypatch):
    whole = examine(xv.example(), kernel=2)
    lane = lanes(report(whole).html())["Novelty"]
    monkeypatch.setattr(matrices, "_PIECE", 7.0)
    pieced = examine(xv.example(), kernel=2)
    np.testing.assert_allclose(pieced.boundaries, whole.boundaries)
    assert len(whole.boundaries) > 1
    for key in "times", "values":
        found = (base64.b64decode(each[key]) for each in (lanes(report(pieced).html())["Novelty"], lane))
        np.testing.assert_allclose(*(np.frombuffer(each, np.float32) for each in found), atol=1e-5)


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


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    """A plays measures 1 2 1 2 3 in 2 s each. B takes 4 s and no repeat. Only measure 1 differs distinctly."""
    folder = tmp_path_factory.mktemp("versions")
    save_audio(folder / "a.wav", dither(12), sr=RATE)
    measures = pd.DataFrame({"measure": [1, 2, 1, 2, 3], "turn": [1, 1, 2, 2, 1], "order": range(5), "level": -20.0})
    a = measures.assign(version="A", start=[0, 2, 4, 6, 8], stop=[2, 4, 6, 8, 10], tempo=120.0)
    b = measures.iloc[[0, 1, 4]].assign(version="B", start=[0, 4, 8], stop=[4, 8, 12], tempo=60.0, against="A")
    b = b.assign(tempo_change=-50.0, tempo_uncertainty=[5.0, 60, 60], level_change=0.1, level_uncertainty=0.5)
    table = pd.concat([a, b], ignore_index=True)
    table = table.assign(tempo_distinct=table.tempo_uncertainty < 50, level_distinct=False)
    versions = pd.DataFrame({"version": ["A", "B"], "path": folder / "a.wav", "seconds": 12, "tempo": [120, 60]})
    versions = versions.assign(gain=0.0, transposition=[0, -1], tuning=[3.0, -20.0], drift=0.0)
    structure = pd.DataFrame(
        [("B", "skips a repeat", 1, 2, 8, 8)], columns=["version", "what", "first", "last", "start", "stop"]
    )
    alignments = {
        name: by_order(own.order.to_numpy(), np.linspace(own.start, own.stop, 5, axis=1))
        for name, own in table.groupby("version")
    }
    return Comparison(table, versions, structure, alignments, "measure")


def test_a_switch_in_a_skipped_repeat_keeps_the_place(comparison, tmp_path, visit):
    tab = visit(write_comparison(comparison, tmp_path))
    tab.evaluate("seek(7)")  # the middle of measure 2, in its repeat
    tab.press("2")
    assert tab.evaluate("chosen.audio.currentTime") == pytest.approx(6, abs=0.01)
    assert tab.evaluate("(follow(), choose(0), chosen.audio.currentTime)") == pytest.approx(7, abs=0.01)
    assert tab.evaluate("one('.readout').textContent") == "measure 2, turn 2"
    assert "-1 semitone, -20 cents" in tab.evaluate("document.body.innerText")


def test_a_comparison_marks_cuts_and_uncertain_differences(comparison, tmp_path):
    shown = lanes(write_comparison(comparison, tmp_path).read_text("utf-8"))
    runs = [(item["row"], item["start"], item["label"]) for item in shown["Repeats and cuts"]["items"]]
    assert {("A", 4, "repeat"), ("B", 4, "not played"), ("B", 8, "played")} < set(runs)
    changes = [(item["start"], item["label"], item["doubtful"]) for item in shown["Faster or slower"]["items"]]
    assert changes == [(0, "slower", False), (2, "?", True), (8, "?", True)]
    assert pd.read_csv(tmp_path / "measures.csv").tempo.tolist() == comparison.table.tempo.tolist()
    assert (tmp_path / "measures_2.txt").read_text().splitlines()[-1] == "8.000000\t12.000000\tmeasure 3"
