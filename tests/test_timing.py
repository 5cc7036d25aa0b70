"""Printed measures in a recording, and what a score's unknown parts do to labels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import xvrep_nb as xv
from xvrep_nb.basics import playback
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.errors import InputError, InputWarning
from xvrep_nb.versions.examples import builtin_scores, example_score
from xvrep_nb.versions.following import align_files
from xvrep_nb.versions.orchestra import render
from xvrep_nb.versions.routes import in_order
from xvrep_nb.versions.scores import Score, activity
from xvrep_nb.versions.timing import listen, measures, span_of, written_measures


@pytest.mark.parametrize("turns", [1, 3])
def test_only_the_repeats_that_are_played_are_listed(turns):
    score = example_score()
    played = render(in_order(score, [*range(5)] * (turns - 1) + [*range(5, len(score.measures))]), seed=turns)
    table = measures(played.samples, score, sr=RATE)
    assert table.measure.tolist() == [0, 1, 2, 3, 4] * turns + [*range(5, 13)]
    assert table.turn.tolist() == [*np.repeat(range(1, turns + 1), 5), *[1] * 8]
    np.testing.assert_allclose(table.start, written_measures(played.score).start, atol=0.15)
    np.testing.assert_array_equal(table.start[1:], table.stop[:-1])


def test_an_excerpt_across_a_repeat_sign_goes_on_in_the_second_turn():
    starts = example_score(0).measures
    table = measures(
        xv.load_audio(xv.example())[round(starts[3] * RATE) : round(starts[12] * RATE)], example_score(), sr=RATE
    )
    assert table.measure.tolist() == [3, 4, 0, 1, 2, 3, 4, 5]
    assert table.turn.tolist() == [1, 1, 2, 2, 2, 2, 2, 1]


def test_listening_by_measure():
    table = written_measures(example_score())
    assert span_of(table, (1, 2), turn=2) == (table.start[6], table.stop[7])
    assert span_of(table, 5) == (table.start[10], table.stop[10])
    for numbers, turn, cause in [
        (99, 1, "no measure 99"),
        (5, 2, "in turn 2"),
        ((7, 6), 1, "after"),
        ("5", 1, "number"),
    ]:
        with pytest.raises(InputError, match=cause):
            span_of(table, numbers, turn)
    with pytest.raises(InputError, match="score"):
        listen(xv.example(), measures=5)
    heard = measures(xv.example(), example_score()).loc[10]
    plain = playback.listen(xv.example(), start=heard.start, stop=heard.stop)
    assert listen(xv.example(), score=example_score(), measures=5) == plain


def test_midi_is_said_to_have_no_printed_numbers_and_aligns_on_either_side(tmp_path):
    example_score().save(score := tmp_path / "score.mid")
    with pytest.warns(InputWarning, match="score.mid has no printed measure numbers"):
        table = measures(xv.example(), score)
    assert table.measure.tolist() == [*range(1, 21)] and set(table.turn) == {1}
    written = example_score().measures[1:]
    played = example_score(0).measures[1:]
    np.testing.assert_allclose(align_files(score, xv.example())(written), played, atol=0.15)
    np.testing.assert_allclose(align_files(xv.example(), score)(played), written, atol=0.15)
    example_score(0).save(tmp_path / "played.mid")
    np.testing.assert_allclose(align_files(score, tmp_path / "played.mid")(written), played, atol=0.15)


def test_a_wrong_score_is_named(tmp_path):
    builtin_scores(1, seconds=30)["mozart_k155_1"].save(tmp_path / "other.mid")
    with pytest.raises(InputError, match="other.mid and .* are different music"):
        measures(xv.example(), tmp_path / "other.mid")


def test_unknown_parts_reach_the_user():
    score = example_score()
    harp = score.notes.instrument.replace("horn", "other")
    with pytest.warns(InputWarning, match="'Harp'"):
        xv.annotate(xv.example(), replace(score, notes=score.notes.assign(instrument=harp), unknown=("Harp",)))
    piano = replace(score, notes=score.notes.assign(instrument="other"), unknown=("Piano",))
    with pytest.raises(InputError, match="no part is an instrument.*'Piano'"):
        activity(piano, [1])
    assert activity(piano, [1], kind="pitch classes").values.any()


def test_a_fermata_lengthens_only_the_note_that_is_held():
    opening = example_score().between(0, 10)
    chord = {"start": 10, "end": [10.5] * 4 + [11], "pitch": [43, 55, 59, 62, 79], "velocity": 90, "pizzicato": False}
    chord = pd.DataFrame(chord | {"instrument": ["cello", "horn", "clarinet", "trumpet", "violin"], "part": ""})
    tutti = example_score().between(31.25, 40).warped(lambda seconds: seconds + 11).notes
    score = Score(pd.concat([opening.notes, chord, tutti]), [0])
    played = render(score.warped(lambda seconds: seconds + 3 * (seconds > 10.9)))
    labels = xv.annotate(played.samples, score, sr=RATE).between(*played.warp(np.array([10.9, 13.8])))
    assert labels["violin"].values.mean() > 0.95 and labels["horn"].values.mean() == 0


def test_the_fermatas_of_a_real_orchestra(data):
    score = xv.read_score(data / "scores/musicxml/Beethoven_Op.67_1.mxl").between(0, 30)
    labels = xv.annotate(xv.load_audio(xv.example("beethoven5"))[: 32 * RATE], score, sr=RATE)
    # These times were read from the recording's spectrogram (model-labelled).
    for start, stop, players in [(7.8, 8.5, 0), (20.7, 22.2, 1), (25.0, 25.8, 9)]:
        assert set(labels.between(start, stop).values.sum(axis=0)) == {players}
