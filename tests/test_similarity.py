"""Self-similarity matrices, and the smoothing before them."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xvrep_nb import Features, InputError, ssm
from xvrep_nb.analysis.matrices import look_up
from xvrep_nb.analysis.similarity import FRAME_RATE, prepare
from xvrep_nb.basics.features import frame_times
from xvrep_nb.studies.exhibits import plot_similarities


def test_cosines_by_hand():
    columns = np.array([[1, 1, 1], [1, 1, 0], [-2, -2, 0], [0, 0, 0], [1, np.nan, 0]]).T
    matrix, c = ssm(Features(columns, range(5))), 2 / np.sqrt(6)
    expected = [[1, c, -c, 0], [c, 1, -1, 0], [-c, -1, 1, 0], [0, 0, 0, 0]]
    np.testing.assert_allclose(np.asarray(matrix)[:4, :4], expected, atol=1e-6)
    assert np.isnan(matrix.values[4]).all() and np.isnan(matrix.values[:, 4]).all()
    assert matrix.shape == (5, 5) and matrix._repr_png_().startswith(b"\x89PNG")


@given(st.integers(-25, 25))
def test_gain_does_not_matter_and_the_input_is_kept(exponent):
    values = np.random.default_rng(0).normal(size=(2, 3, 9)).astype(np.float32)
    scaled = values * np.float32(10.0**exponent)
    scaled.flags.writeable = False
    np.testing.assert_allclose(
        ssm(Features(scaled, range(9))), ssm(Features(values.reshape(6, 9), range(9))), atol=1e-6
    )


def test_cropping_keeps_the_matrix_square():
    matrix = ssm(Features(np.random.default_rng(0).normal(size=(3, 9)), range(9)))
    np.testing.assert_array_equal(matrix.between(2, 5), matrix.values[2:5, 2:5])
    np.testing.assert_array_equal(matrix.at([1.1, 3.9]), matrix.values[1:5:3, 1:5:3])


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        (np.zeros(22_050), "xv.embed"),
        ("symphony.wav", "xv.embed"),
        (Features(np.zeros(500), range(500)), "loudness"),
        (Features(np.broadcast_to(np.float32(1), (5, 252, 155_040)), frame_times(155_040)), "prepare"),
        (Features(np.zeros((3, 0)), []), "empty"),
        (ssm(Features(np.eye(2), [0, 1])), "made from"),
    ],
)
def test_refusals_come_before_allocating(given, advice):
    tracemalloc.start()
    with pytest.raises(InputError, match=advice):
        ssm(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def test_an_hour_fits_once_prepared():
    matrix = ssm(prepare(Features(np.ones((2, 155_040)), frame_times(155_040))))
    assert matrix.shape == (17_227, 17_227) and matrix.values[0, -1] == pytest.approx(1)


@given(st.integers(1, 400))
def test_prepare_is_a_hann_window_and_every_ninth_frame(count):
    values, times = np.random.default_rng(count).random((3, count)), frame_times(count)
    window = np.cos(np.pi * np.arange(-21, 22) * 512 / 22_050) ** 2
    smooth = np.array([np.convolve(row, window)[21:-21:9] for row in values])
    prepared = prepare(Features(values, times))
    np.testing.assert_array_equal(prepared.times, times[::9])
    np.testing.assert_allclose(prepared, smooth / np.linalg.norm(smooth, axis=0), atol=1e-5)


@pytest.mark.parametrize("rate", [0.5, 2, FRAME_RATE, 10, 100])
def test_any_frame_rate_gives_the_same_frames(rate):
    def turning(times):
        return Features(np.array([np.cos(times / 20), np.sin(times / 20)]), times)

    prepared = prepare(turning(np.arange(100 * rate) / rate)).between(5, 95)
    np.testing.assert_allclose(prepared.times, np.arange(24, 455) / FRAME_RATE)
    np.testing.assert_allclose(prepared, turning(prepared.times), atol=0.05 if rate < 1 else 0.005)


def test_unknown_frames_do_not_spread():
    times = frame_times(900)
    prepared = prepare(Features(np.where((times > 5) & (times < 9), np.nan, [[3], [4]]), times))
    unknown = (prepared.times > 5) & (prepared.times < 9)
    np.testing.assert_allclose(prepared, np.where(unknown, np.nan, [[0.6], [0.8]]), atol=1e-6)


def test_labels_are_unknown_outside_their_span():
    labels = Features([[1, 0, 1]], [10, 11, 12])
    np.testing.assert_array_equal(look_up(labels, np.array([0, 9.8, 11.2, 12.4, 20])), [[np.nan, 1, 0, 1, np.nan]])


def test_the_magnified_part_is_where_the_first_features_change():
    times = np.arange(400) / 5
    late = np.where(times > 62, times % 8 < 4, 1)
    axes = plot_similarities({"Ref_I": Features(np.stack([late, 1 - late]), times)})
    assert axes[1, 0].get_xlim()[0] > 55
