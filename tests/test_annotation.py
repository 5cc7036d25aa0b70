"""Labels carried from a score to a recording."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.versions.annotation import align_score
from xvrep_nb.versions.examples import builtin_scores, example_score
from xvrep_nb.versions.orchestra import ORCHESTRAS, render
from xvrep_nb.versions.scores import INSTRUMENTS, Score, activity

EXCERPTS = {
    "beethoven_5_1/skidmore.mp3": ("midi/Beethoven_Op.67_1.mid", [(1, 105)]),
    "beethoven_3_1/czech_national.ogg": ("midi/Beethoven_Op.55_1.mid", [(48, 72)]),
    "beethoven_5_2/fulda.ogg": ("midi/Beethoven_Op.67_2.mid", [(32, 39), (81, 88)]),
    "brandenburg_3_3/advent_chamber.mp3": ("musicxml/Bach_BWV.1048_3.mxl", [(1, 13)]),
}


def right(labels, played, kind="instruments", rows=slice(None)):
    """The share of right labels from the first note to the last. NaN counts as wrong."""
    during = labels.between(played.notes.start.min(), played.duration)
    return np.mean((during.values == activity(played, during.times, kind=kind).values)[rows])


@pytest.fixture(scope="module")
def performance():
    return render(example_score(), seed=21)


@pytest.mark.parametrize("index", range(len(ORCHESTRAS)))
def test_rendered_versions(index):
    score = list(builtin_scores(len(ORCHESTRAS), seconds=30).values())[index]
    played = render(score, list(ORCHESTRAS)[index], seed=index)
    assert right(xv.annotate(played.samples, score, sr=RATE), played.score) >= 0.97


def test_labels_lie_on_the_frames_of_the_hcqt_and_come_from_files_too(tmp_path):
    example_score().save(tmp_path / "score.mid")
    labels = xv.annotate(xv.example(), tmp_path / "score.mid")
    np.testing.assert_array_equal(labels.times, xv.hcqt(xv.example()).times)
    assert labels.labels == list(INSTRUMENTS) and right(labels, example_score(0)) >= 0.97


@pytest.mark.parametrize("stretch", [0.35, 2.5])
def test_the_tempo_of_the_score_does_not_matter(performance, stretch):
    score = example_score().warped(lambda times: times * stretch)
    assert right(xv.annotate(performance.samples, score, sr=RATE), performance.score) >= 0.97


def test_pitch_classes_are_those_that_sound(performance):
    score = example_score()
    lower = replace(score, notes=score.notes.assign(pitch=score.notes.pitch - 3))
    labels = xv.annotate(performance.samples, lower, sr=RATE, kind="pitch classes")
    assert right(labels, performance.score, "pitch classes") >= 0.95


def test_an_excerpt_of_the_recording(performance):
    labels = xv.annotate(performance.samples[12 * RATE : 27 * RATE], example_score(), sr=RATE)
    assert right(labels, performance.score.between(12, 27)) >= 0.97


def test_what_lies_outside_the_score_is_nan(performance):
    labels = xv.annotate(performance.samples, example_score().between(10, 25), sr=RATE)
    start, stop = performance.warp([10, 25])
    assert np.isnan(labels.values[:, (labels.times < start - 1) | (labels.times > stop + 1.5)]).all()
    inside = labels.between(start + 0.2, stop - 0.2)
    assert np.mean(inside.values == activity(performance.score, inside.times).values) >= 0.97


def test_a_score_of_other_music_is_refused(tmp_path):
    first, second = builtin_scores(2, seconds=30).values()
    second.save(tmp_path / "other.mid")
    with pytest.raises(xv.InputError, match="other.mid and the recording are different music"):
        xv.annotate(render(first).samples, tmp_path / "other.mid", sr=RATE)


def test_a_score_of_many_hours_is_refused_at_once():
    with pytest.raises(xv.InputError, match="The score: it lasts over 4 hours"):
        xv.annotate(xv.example(), example_score().warped(lambda times: times * 1e5))


@pytest.mark.parametrize("name", EXCERPTS)
def test_real_excerpts_find_their_own_bars(data, name):
    file, places = EXCERPTS[name]
    recording, score = data / "recordings" / name, xv.read_score(data / "scores" / file)
    alignment = align_score(recording, score)
    [(start, stop, heard_from, heard_to)] = alignment.spans
    bars = np.searchsorted(score.measures, [start, stop], side="right")
    assert any(np.abs(bars - place).max() <= 1 for place in places)
    assert heard_to - heard_from > 0.97 * len(xv.load_audio(recording)) / RATE
    assert alignment.transposition == 0


def test_a_real_excerpt_is_refused_by_another_movement(data):
    with pytest.raises(xv.InputError, match="different music"):
        xv.annotate(data / "recordings/beethoven_5_1/skidmore.mp3", data / "scores/midi/Beethoven_Op.67_2.mid")


@pytest.mark.parametrize("piece", ["brahms", "lussier", "mozart"])
def test_real_trios_against_a_distorted_score(data, piece):
    stems = sorted((data / "trios" / piece).glob("*.flac"))
    # The MIDI files all name a piano, so the instruments come from the file names.
    names = [stem.stem if stem.stem in INSTRUMENTS else "other" for stem in stems]
    notes = [xv.read_score(s.with_suffix(".mid")).notes.assign(instrument=n) for s, n in zip(stems, names, strict=True)]
    played, mix = Score(pd.concat(notes), []), sum(xv.load_audio(stem) for stem in stems)
    distorted = played.warped(lambda times: 1.2 * times + 1.2 * np.sin(times / 3))
    present = np.isin(INSTRUMENTS, names)
    assert right(xv.annotate(mix, distorted, sr=RATE), played, rows=present) >= 0.95
    assert right(xv.annotate(mix, distorted, sr=RATE, kind="pitch classes"), played, "pitch classes") >= 0.95
