"""Comparing performances: tempo, level, repeats and cuts, tuning, and refusals."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.versions.examples import builtin_scores, example_score
from xvrep_nb.versions.measures import read_measures
from xvrep_nb.versions.orchestra import render


def saved(path, samples):
    save_audio(path, samples, sr=RATE)
    return path


@pytest.fixture(scope="module")
def quartet():
    return next(iter(builtin_scores(1, seconds=40).values()))


@pytest.fixture(scope="module")
def take(quartet, tmp_path_factory):
    return saved(tmp_path_factory.mktemp("takes") / "take.wav", render(quartet, "chamber").samples)


def test_tempo_by_the_score_is_the_tempo_that_was_played():
    comparison = xv.compare([xv.example(0), xv.example(1)], example_score())
    assert list(comparison.table)[:5] == ["version", "measure", "turn", "start", "stop"]
    true = []
    for version in (0, 1):
        rows = comparison.table[comparison.table["version"] == xv.example(version).stem]
        played = xv.measures(xv.example(version), example_score())
        np.testing.assert_array_equal(rows[["measure", "turn", "start"]], played[["measure", "turn", "start"]])
        quarters = np.r_[0, example_score().numbering["quarters"].cumsum()[:-1]]
        edges = np.interp(played["quarters"].cumsum()[:-1], quarters, example_score(version).measures)
        true.append(60 * played["quarters"].to_numpy()[1:-1] / np.diff(edges))
        assert np.median(np.abs(rows["tempo"][1:-1] / true[-1] - 1)) < 0.03
    missed = np.abs(rows["tempo_change"][1:-1] - 100 * (true[1] / true[0] - 1))
    assert np.mean(missed <= rows["tempo_uncertainty"][1:-1]) > 0.85
    assert comparison.structure["what"].tolist() == ["takes a repeat"] * 2
    there = comparison.same_place(xv.example(0).stem, example_score(0).measures[1:], xv.example(1).stem)
    np.testing.assert_allclose(there, example_score(1).measures[1:], atol=0.25)


def test_a_quieter_copy_with_one_softer_stretch_differs_only_there(take, tmp_path):
    samples = xv.load_audio(take) / 2
    samples[15 * RATE : 22 * RATE] /= 4
    comparison = xv.compare([take, saved(tmp_path / "take.wav", samples)])
    first, second = comparison.versions["version"]
    assert (first, second) == (f"{take.parent.name}/take", f"{tmp_path.name}/take")
    assert comparison.versions["gain"][1] == pytest.approx(-6, abs=0.1)
    rows = comparison.table[comparison.table["version"] == second]
    assert not rows["tempo_distinct"].any() and comparison.structure.empty
    assert not rows["level_distinct"][(rows["stop"] < 15) | (rows["start"] > 22)].any()
    most = comparison.differences.query("quantity == 'level'").iloc[0]
    assert 14 < (most["start"] + most["stop"]) / 2 < 23 and most["change"] < -5 and most["distinct"]


def test_a_fast_tape_is_faster_and_higher(take, tmp_path):
    fast = saved(tmp_path / "fast.wav", xv.load_audio(xv.load_audio(take), sr=RATE * 2 ** (1.2 / 12)))
    versions = xv.compare([take, fast]).versions
    assert versions["tempo"].tolist() == pytest.approx([100, 107.2], abs=0.5)
    assert versions["transposition"].tolist() == [0, 1]
    assert versions["tuning"].diff()[1] == pytest.approx(20, abs=4)


@pytest.mark.parametrize("with_score", [False, True])
def test_repeats_cuts_and_excerpts_are_named(quartet, take, tmp_path, with_score):
    samples = xv.load_audio(take)
    changed = {
        "repeat": np.r_[samples[: 24 * RATE], samples[10 * RATE :]],
        "cut": np.delete(samples, np.s_[12 * RATE : 24 * RATE]),
        "opening": samples[: 20 * RATE],
    }
    paths = [saved(tmp_path / f"{name}.wav", own) for name, own in changed.items()]
    score = replace(quartet, numbering=quartet.numbering.assign(printed=True)) if with_score else None
    found = xv.compare([take, *paths], score).structure.set_index("version")
    assert found["what"].to_dict() == {"repeat": "takes a repeat", "cut": "makes a cut", "opening": "ends early"}
    assert found["stop"]["repeat"] - found["start"]["repeat"] == pytest.approx(14, abs=2)
    assert found["start"]["cut"] == pytest.approx(12, abs=2)
    if not with_score:
        assert xv.compare([paths[0], take]).structure["what"].tolist() == ["skips a repeat"]


def test_what_cannot_be_compared_is_named(quartet, take, tmp_path):
    copy = shutil.copy(take, tmp_path / "copy.wav")
    quartet.save(tmp_path / "score.mid")
    for recordings, score, cause in [
        ([take], None, "two or more recordings"),
        (take, None, "two or more recordings"),
        ([take, take], None, "take.wav: it is given twice"),
        ([take, np.zeros(RATE)], None, "list of files"),
        ([take, tmp_path / "score.mid"], None, "score.mid: this is a score"),
        ([take, xv.example()], None, "take.wav and .*burg_0.wav are different music"),
        ([take, xv.example()], quartet, "burg_0.wav: it does not fit the score"),
        ([take, copy], example_score(), "this score fits no recording"),
    ]:
        with pytest.raises(xv.InputError, match=cause):
            xv.compare(recordings, score)


def test_the_singers_tempo_over_four_measures_is_within_three_percent(data):
    folder, names = data / "recordings/winterreise_03", ("HU33", "SC06")
    comparison = xv.compare([folder / f"{name}.wav" for name in names])
    first, second = (read_measures(folder / f"{name}.csv")["start"] for name in names)
    found = pd.Series(comparison.same_place("HU33", first, "SC06"))
    assert found.notna().mean() > 0.95 and (second.diff(4) / found.diff(4) - 1).abs().median() < 0.03
    assert comparison.versions["transposition"].tolist() == [0, 1] and comparison.structure.empty


def test_an_opening_and_a_performance_without_the_repeat_share_their_measures(data):
    folder = data / "recordings/mozart_40_1"
    with pytest.warns(UserWarning, match="no printed measure numbers"):
        comparison = xv.compare([folder / "czech_national.ogg", folder / "fulda.mp3"], folder / "score.mid")
    opening = comparison.table[comparison.table["version"] == "fulda"]
    assert len(opening) > 40 and (opening["against"] == "czech_national").all()
    assert comparison.structure["what"].tolist() == ["skips a repeat", "ends early"]
