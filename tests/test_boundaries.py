"""Novelty, peak picking, the F-measure and label files."""

import mir_eval
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import xvrep_nb as xv
from xvrep_nb import Features, InputError, boundaries, novelty
from xvrep_nb.analysis.boundaries import boundary_f, pick_peaks, save_boundaries
from xvrep_nb.analysis.similarity import FRAME_RATE
from xvrep_nb.basics.audio import RATE

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning:xvrep_nb")

TIMES = np.arange(40 * RATE) / RATE
TONE = np.sin(2 * np.pi * 440 * TIMES)
HISS = np.random.default_rng(0).normal(size=len(TIMES)) / 4
STEADY = {"silence": 0 * TONE, "tone": TONE, "hiss": HISS, "rumble": signal.lfilter([0.1], [1, -0.99], HISS)}
EXTRACTORS = ["mfcc", "chroma", "hcqt", "embed"]


def blocks(changes, seconds, rate=FRAME_RATE):
    times = np.arange(seconds * rate) / rate
    return Features(np.eye(len(changes) + 1)[:, np.searchsorted(changes, times)], times)


@given(st.integers(2, 300), st.floats(0.2, 25), st.sampled_from([FRAME_RATE, 10.0]))
def test_novelty_is_libfmps(count, kernel, rate):
    from libfmp.c4 import compute_kernel_checkerboard_gaussian, compute_novelty_ssm

    values = np.random.default_rng(count).normal(size=(6, count)).cumsum(1)
    half = round(kernel * rate)
    features = Features(values, np.arange(count) / rate)
    unit = values / np.linalg.norm(values, axis=0)
    checkerboard = compute_kernel_checkerboard_gaussian.py_func(half, var=1.0)
    expected = compute_novelty_ssm(unit.T @ unit, checkerboard, L=half, exclude=True)
    np.testing.assert_allclose(novelty(features, kernel=kernel), expected, atol=1e-5)


def test_a_change_to_an_unrelated_sound_has_a_novelty_of_a_half():
    assert novelty(blocks([20], 40)).values.max() == pytest.approx(0.5)


def test_the_papers_peaks_are_high_enough_and_over_six_seconds_apart():
    height = np.zeros(600)
    height[[50, 78, 200, 229, 300, 400]] = [1, 0.9, 0.5, 0.6, 0.09, 0.11]  # 28 frames are under 6 s, and 29 over.
    height[480:560] = 0.5
    height[519:522] = [0.2, 0.3, 0.2]  # a peak below the median around it
    found = pick_peaks(Features(height, np.arange(600) / FRAME_RATE)) * FRAME_RATE
    np.testing.assert_allclose(found, [50, 200, 229, 400, 499, 540])


@pytest.mark.parametrize("floor", [{}, {"floor": 0}])
@pytest.mark.parametrize("rate", [2, FRAME_RATE, RATE / 512, 100])
def test_changes_are_found_at_any_frame_rate(rate, floor):
    found = boundaries(blocks([20.1, 45.1, 3540.1], 3600 if rate < 50 else 70, rate), **floor)
    np.testing.assert_allclose(found, [20.1, 45.1, 3540.1][: 3 if rate < 50 else 2], atol=0.3)


@pytest.mark.parametrize("sound", STEADY)
@pytest.mark.parametrize("extractor", EXTRACTORS)
def test_steady_sound_has_no_boundaries(extractor, sound):
    features = getattr(xv, extractor)(STEADY[sound], sr=RATE)
    # The lowest bins of the HCQT make a slow drift of a rumble, which only a higher floor removes.
    floor = {"floor": 0.02} if (extractor, sound) == ("hcqt", "rumble") else {}
    assert [len(boundaries(features, kernel=kernel, **floor)) for kernel in (4, 8, 16)] == [0, 0, 0]


@pytest.mark.parametrize("before", ["silence", "hiss"])
@pytest.mark.parametrize("extractor", EXTRACTORS)
def test_the_start_of_a_tone_is_the_one_boundary(extractor, before):
    features = getattr(xv, extractor)(np.where(TIMES < 22, STEADY[before], TONE), sr=RATE)
    np.testing.assert_allclose(boundaries(features), [22], atol=1.5)


def test_the_papers_procedure_finds_peaks_in_noise_but_not_in_rounding_errors():
    assert len(boundaries(xv.mfcc(HISS, sr=RATE), floor=0)) >= 2
    assert len(boundaries(Features(np.full((7, 900), 0.1), np.arange(900) / 10), floor=0)) == 0


def test_a_change_too_near_the_start_is_not_reported_at_a_wrong_time():
    assert len(boundaries(blocks([5], 60))) == 0
    np.testing.assert_allclose(boundaries(blocks([5], 60), floor=0), [8], atol=0.2)


def test_the_floor_keeps_the_changes_of_real_music(data):
    features = xv.mfcc(data / "recordings/beethoven_5_1/skidmore.mp3")
    assert boundary_f(boundaries(features, floor=0), boundaries(features), tolerance=0.01) > 0.9


@pytest.mark.parametrize("seconds", [0.01, 0.5, 3, 15.8])
def test_short_input_has_no_boundaries(seconds):
    features = blocks([seconds / 2], seconds)
    assert not novelty(features).values.any() and boundaries(features).shape == boundaries(features, floor=0).shape == (
        0,
    )


def test_no_boundary_is_placed_near_unknown_frames():
    features = blocks([20, 50, 80], 100)
    features.values[0, 250:260] = np.nan
    np.testing.assert_array_equal(np.flatnonzero(np.isnan(novelty(features))), np.arange(250 - 38, 260 + 38))
    np.testing.assert_allclose(boundaries(features), [20, 80], atol=0.3)


@pytest.mark.parametrize("kernel", [0, -1, np.nan, np.inf])
def test_a_bad_kernel_is_refused(kernel):
    with pytest.raises(InputError, match="seconds"):
        boundaries(blocks([20], 40), kernel=kernel)


def test_f_measure_by_hand_and_for_empty_lists():
    assert boundary_f([30, 10, 20], (9, 11, 33, 50)) == pytest.approx(4 / 7)
    assert boundary_f([10, 20], [10.4, 21], tolerance=0.5) == 0.5
    assert boundary_f([10], []) == 0 and np.isnan(boundary_f([], [])) and np.isnan(boundary_f([], [10]))
    with pytest.raises(InputError, match="flat list"):
        boundary_f([[0, 10], [10, 20]], [10])


@given(*[st.lists(st.floats(0, 100), min_size=1, max_size=12)] * 2)
def test_f_measure_is_mir_evals(reference, estimate):
    expected = mir_eval.onset.f_measure(np.sort(reference), np.sort(estimate), window=3)[0]
    assert boundary_f(reference, estimate) == pytest.approx(expected)


def test_labels_are_audacitys_and_mir_eval_reads_them(tmp_path):
    save_boundaries(path := tmp_path / "labels.txt", [3540.25, 12.5])
    assert path.read_bytes() == b"12.500000\t12.500000\tBoundary 1\n3540.250000\t3540.250000\tBoundary 2\n"
    assert mir_eval.io.load_labeled_events(str(path))[0].tolist() == [12.5, 3540.25]
    save_boundaries(path, [])
    assert mir_eval.io.load_labeled_events(str(path))[0].tolist() == []


def test_a_strong_change_does_not_hide_a_faint_one():
    features = blocks([20, 60], 80)
    features.values[:2] += 2 * features.values[:2].sum(axis=0)  # The first two sounds are much alike.
    np.testing.assert_allclose(boundaries(features), [20, 60], atol=0.3)
    np.testing.assert_allclose(boundaries(features, floor=0), [60], atol=0.3)


@pytest.mark.parametrize(
    "name", ["brandenburg_3_3/advent_chamber.mp3", "beethoven_5_1/skidmore.mp3", "mozart_40_1/fulda.mp3"]
)
def test_what_follows_the_music_leaves_its_boundaries(data, name):
    music = xv.load_audio(data / "recordings" / name)
    movement = xv.load_audio(data / "recordings/grieg_morning/czech_national.ogg")[: 15 * RATE]
    alone = boundaries(xv.embed(music, sr=RATE))
    assert len(alone)
    for sequel in np.zeros(8 * RATE), HISS[: 15 * RATE] / 100, movement * music.max() / movement.max() / 2:
        found = boundaries(xv.embed(np.concatenate([music, sequel]), sr=RATE))
        np.testing.assert_allclose(found[found < len(music) / RATE - 8], alone, atol=1)


@pytest.mark.parametrize("sound", ["dither", "room tone", "hum"])
def test_near_silence_has_no_boundaries(sound):
    dither = np.random.default_rng(0).triangular(-1, 0, 1, len(TIMES)).round() / 2**15
    faint = {"dither": dither, "room tone": STEADY["rumble"] / 200, "hum": np.sin(100 * np.pi * TIMES) / 1000 + dither}
    embedding = xv.embed(faint[sound], sr=RATE)
    assert [len(boundaries(embedding, kernel=kernel)) for kernel in (2, 4, 8)] == [0, 0, 0]
