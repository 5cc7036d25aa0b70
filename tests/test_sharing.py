"""Versions that share only the notes or only the scoring, and what a network learns from them."""

import numpy as np
import pytest

import xvrep_nb as xv
from xvrep_nb.analysis.measures import retrieval
from xvrep_nb.learning.augmentation import Augmentation
from xvrep_nb.learning.embedding import embed_recording
from xvrep_nb.learning.objectives import lesson_recipe, with_batching
from xvrep_nb.learning.performances import performances
from xvrep_nb.learning.sharing import render_versions, rescored, shuffled, transposed
from xvrep_nb.versions.examples import builtin_scores, example_score
from xvrep_nb.versions.parts import RANGES


def changed(change):
    score = example_score()
    return score.notes, change(score, np.random.default_rng(0)).notes


def rows(notes, *columns):
    return sorted(notes[list(columns)].itertuples(index=False, name=None))


def share_in_range(notes):
    low, high = np.transpose([RANGES[name] for name in notes.instrument])
    return notes.pitch.between(low, high).mean()


def test_rescoring_keeps_the_notes_and_few_of_their_instruments():
    before, after = changed(rescored)
    assert rows(before, "start", "end", "pitch") == rows(after, "start", "end", "pitch")
    assert np.mean(before.instrument.to_numpy() == after.instrument.to_numpy()) < 0.4
    assert share_in_range(after) == 1


def test_transposing_keeps_instruments_and_rhythm_and_few_of_the_pitches():
    before, after = changed(transposed)
    assert rows(before, "start", "end", "instrument") == rows(after, "start", "end", "instrument")
    assert (
        len(set(rows(before, "start", "part", "pitch")) & set(rows(after, "start", "part", "pitch"))) < len(after) / 4
    )
    assert share_in_range(after) == 1


def test_shuffling_moves_the_notes_and_keeps_who_starts_in_each_half_second():
    before, after = changed(shuffled)
    assert rows(before, "instrument", "pitch") == rows(after, "instrument", "pitch")
    assert (
        len(set(rows(before, "start", "part", "pitch")) & set(rows(after, "start", "part", "pitch"))) < len(after) / 2
    )
    assert set(zip(before.start // 0.5, before.instrument, strict=True)) == set(
        zip(after.start // 0.5, after.instrument, strict=True)
    )


def test_a_network_finds_its_place_only_if_its_versions_shared_the_notes():
    rng = np.random.default_rng(0)
    written = builtin_scores(4, seconds=25)
    notes = {work: rescored(score, rng) for work, score in written.items()}
    scoring = {work: transposed(shuffled(score, rng), rng) for work, score in written.items()}
    corpus = render_versions({"a": (written, "symphony"), "notes": (notes, "theatre"), "scoring": (scoring, "theatre")})
    recipe = with_batching(lesson_recipe(steps=50), augmentation=Augmentation(pitch_shift=(0, 0)))
    test = performances(a=xv.example(2), b=xv.example(3))

    def found(partner):
        model = xv.train(corpus.keep(r for r in corpus.recordings if r.version in ("a", partner)), recipe=recipe)
        return retrieval(*(embed_recording(r, model) for r in test.recordings), test.alignment(*test.recordings))

    assert found("notes") > found("scoring") + 0.1


def test_a_missing_performance_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="gone.wav"):
        performances(a=xv.example(), b=tmp_path / "gone.wav")
