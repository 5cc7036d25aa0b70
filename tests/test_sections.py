"""Labelled sections, on forms whose truth is known."""

import mir_eval
import numpy as np
import pytest
import soxr

from xvrep_nb import InputError, load_audio
from xvrep_nb.analysis.boundaries import boundary_f
from xvrep_nb.analysis.section_tables import letters, section_table
from xvrep_nb.analysis.sections import pairwise_f, sections
from xvrep_nb.basics.audio import RATE

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

HISS = np.random.default_rng(0).normal(size=60 * RATE)


def passage(label, seconds=12, shift=0, tempo=1.0):
    """Random chords of one timbre and level, so that only repetition shows the form."""
    chords = np.random.default_rng(ord(label)).integers([36, 55, 65], [55, 65, 80], (2 * seconds, 3))
    t = np.arange(round(RATE / 2 / tempo)) / RATE
    hertz = 440 * 2 ** ((chords + shift - 69) / 12)
    return (np.sin(2 * np.pi * hertz[..., None] * t).sum(axis=1) * np.hanning(len(t)) ** 0.3).ravel() / 4


def check(parts, labels, tolerance=1.5):
    found = sections(np.concatenate(parts), sr=RATE)
    edges = np.cumsum([0, *map(len, parts)]) / RATE
    assert " ".join(found.label) == labels
    np.testing.assert_allclose(found.start, edges[:-1], atol=tolerance)
    assert found.start[0] == 0 and found.stop.tolist() == [*found.start[1:], edges[-1]]


@pytest.mark.parametrize(("form", "seconds"), [("A A B A", 10), ("A A B B C A", 16), ("A B A C A", 24)])
def test_forms_are_found_without_a_change_of_sound(form, seconds):
    check([passage(label, seconds) for label in form.split()], form)


@pytest.mark.parametrize(("shift", "tempo"), [(5, 1), (-1, 1), (0, 1.4), (0, 0.7), (3, 1.25)])
def test_a_return_in_another_key_or_tempo_keeps_its_label(shift, tempo):
    check([passage("A", 14), passage("B", 14), passage("A", 14, shift, tempo), passage("C", 14)], "A B A C", 2)


def test_a_change_of_sound_divides_music_that_never_repeats():
    check([passage("A", 16), passage("B", 16, shift=19) / 4, passage("C", 16)], "A B C")


def test_a_pause_is_named_and_returns_are_found_across_it():
    a, b = (passage(label) for label in "AB")
    check([a, a, b, 1e-4 * HISS[: 8 * RATE], b, a], "A A B silence B A")


@pytest.mark.parametrize(
    ("sound", "label"),
    [(0 * HISS, "silence"), (3e-5 * HISS, "silence"), (HISS / 5, "A"), (np.sin(np.arange(len(HISS)) / 8), "A")],
)
@pytest.mark.parametrize("seconds", [0.01, 3, 8.5, 60])
def test_steady_sound_is_one_section(sound, label, seconds):
    check([sound[: round(seconds * RATE)]], label)


def test_an_array_needs_its_rate():
    with pytest.raises(InputError, match="sr"):
        sections(HISS)


def test_letters_do_not_run_out():
    names = letters()
    assert [next(names) for _ in range(28)][24:] == ["Y", "Z", "AA", "AB"]


def test_the_pairwise_measure_is_mir_evals():
    tables = section_table([0, 20, 45, 70], list("ABAC"), 100), section_table([0, 25, 60], list("XYX"), 100)
    arguments = [value for table in tables for value in (table[["start", "stop"]].to_numpy(float), list(table.label))]
    assert pairwise_f(*tables) == pytest.approx(mir_eval.segment.pairwise(*arguments)[2], abs=0.005)


def test_a_real_sonata_form_returns_in_the_repeat_and_in_another_key(data):
    found = sections(data / "recordings/mozart_k525_1/advent_chamber.mp3")
    first_theme, second_theme = (
        set(found.label[found.start.searchsorted(times) - 1]) for times in ([8, 108, 243], [56, 155, 286])
    )
    assert len(first_theme) == len(second_theme) == 1 and first_theme != second_theme
    assert boundary_f([100, 235], found.start) == 4 / (2 + len(found))


def test_a_strophe_is_recognised_in_another_singers_performance(data):
    old, new = (load_audio(data / f"recordings/winterreise_03/{name}.wav") for name in ("HU33", "SC06"))
    faster = soxr.resample(new[73 * RATE : 95 * RATE], RATE, RATE / 2 ** (2 / 12))
    found = sections(np.concatenate([old[80 * RATE : 104 * RATE], old[53 * RATE : 73 * RATE], faster]), sr=RATE)
    start, middle, end = found.label[found.start.searchsorted([12, 34, 54]) - 1]
    assert start == end != middle


def test_soft_music_in_a_faint_recording_is_no_pause(data):
    music = load_audio(data / "recordings/beethoven_5_3/skidmore.ogg")[: 100 * RATE]
    loud, faint = (sections(gain * music, sr=RATE) for gain in (1, 10 ** (-30 / 20)))
    assert faint.label.tolist() == loud.label.tolist() and "silence" not in faint.label[1:].tolist()
    np.testing.assert_allclose(faint.start, loud.start, atol=1.5)
