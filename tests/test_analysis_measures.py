"""The boundary sweep, the correlation of matrices, retrieval and the controls."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xvrep_nb import Features, InputError, boundaries, ssm
from xvrep_nb.analysis.boundaries import boundary_f
from xvrep_nb.analysis.measures import boundary_sweep, loudness, noise, retrieval, ssm_correlation
from xvrep_nb.analysis.similarity import FRAME_RATE, prepare
from xvrep_nb.basics.audio import RATE

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def blocks(changes, rate):
    times = np.arange(100 * rate) / rate
    return Features(np.eye(len(changes) + 1)[:, np.searchsorted(changes, times)], times)


def test_sweep_by_hand():
    scores = boundary_sweep(blocks([20, 52, 65], 10), blocks([20, 50], 43), kernels=[2, 4, 60], tolerance=[3, 0.5])
    np.testing.assert_allclose(scores, [[4 / 5, 4 / 5, np.nan], [2 / 5, 2 / 5, np.nan]])
    assert np.isnan(boundary_sweep(blocks([20], 10), blocks([], 10))).tolist() == [True] * 60


def test_sweep_is_the_procedure_without_a_floor():
    a, b = (noise(np.arange(1000) / FRAME_RATE, seed=seed) for seed in (0, 1))
    expected = [boundary_f(*(boundaries(f, kernel=kernel, floor=0) for f in (b, a))) for kernel in (1, 8, 40)]
    np.testing.assert_allclose(boundary_sweep(a, b, kernels=[1, 8, 40]), expected)


def test_boundaries_outside_the_score_are_not_held_against_a_feature():
    features, reference = blocks([20, 80], 10), blocks([20], 10)
    assert boundary_sweep(features, reference.between(0, 60), kernels=[4]) == 1
    reference.values[:, 600:] = np.nan
    assert boundary_sweep(features, reference, kernels=[4]) == 1


def test_correlation_by_hand():
    # Off the diagonal, the three sounding frames give the pairs (1, 0, 0) and (0, 0, 1).
    features = Features([[1, 1, 0, 1, 1], [0, 0, 1, 1, 0]], range(5))
    reference = Features([[1, 0, 0, 0, np.nan], [0, 1, 1, 0, 1]], range(5))
    assert ssm_correlation(features, reference) == pytest.approx(-0.5)
    for constant in np.ones((3, 5)), np.zeros((3, 5)):
        assert np.isnan(ssm_correlation(Features(constant, range(5)), reference))
        assert np.isnan(ssm_correlation(features, Features(constant, range(5))))


@given(st.integers(0, 1000), st.sampled_from([0, 10]))
def test_correlation_is_that_of_the_matrices(seed, offset):
    rng = np.random.default_rng(seed)
    features = Features(rng.normal(offset, size=(5, 60)) * (rng.random(60) < 0.9), range(60))
    reference = Features(rng.random((3, 60)) < 0.4, range(60))
    pairs = np.outer(*[reference.values.any(0)] * 2) & ~np.eye(60, dtype=bool)
    expected = np.corrcoef(ssm(features).values[pairs], ssm(reference).values[pairs])[0, 1]
    assert ssm_correlation(features, reference) == pytest.approx(expected, abs=1e-5)


def test_retrieval_by_hand():
    a, b = Features(np.eye(5), range(5)), Features(np.eye(5)[:, [0, 1, 3, 2, 4]], [0, 2, 4, 6, 8])
    assert retrieval(a, b, lambda t: 2 * t) == 3 / 5
    assert retrieval(a, b, lambda t: 2 * t, tolerance=2) == 1
    assert retrieval(a, b, lambda t: np.where(t == 2, np.nan, 2 * t)) == 3 / 4
    assert np.isnan(retrieval(a, b, lambda t: t * np.nan))
    assert retrieval(Features(np.zeros((5, 5)), range(5)), b, lambda t: 2 * t) == 0
    with pytest.raises(InputError, match="same kind"):
        retrieval(a, noise(b.times), lambda t: t)


def test_retrieval_across_chunks_and_its_floor():
    a = noise(np.arange(3000) / 5)
    assert retrieval(a, Features(a.values, 2 * a.times), lambda t: 2 * t, tolerance=0.01) == 1
    assert retrieval(a, noise(a.times, seed=1), lambda t: t) < 0.01


def test_loudness_keeps_the_level_and_nothing_else():
    t = np.arange(3 * RATE) / RATE
    tones = [gain * np.sin(2 * np.pi * f * t) for gain, f in [(1, 440), (1, 3000), (0.1, 440), (0.01, 440)]]
    samples = np.concatenate([*tones, 0 * t])
    matrix = ssm(prepare(loudness(samples, sr=RATE))).at([1.5, 4.5, 7.5, 10.5, 13.5])
    np.testing.assert_allclose(matrix.values[0], np.cos(np.pi * np.array([0, 0, 20, 40, 77]) / 80), atol=0.01)
    np.testing.assert_allclose(loudness(samples / 30, sr=RATE), loudness(samples, sr=RATE), atol=1e-4)
