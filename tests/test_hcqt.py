import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import xvrep_nb as xv
from xvrep_nb.basics.features import frames, unit_length
from xvrep_nb.signals import hcqt as module
from xvrep_nb.signals.baselines import chroma_weights, mel_weights
from xvrep_nb.signals.hcqt import HARMONICS, bin_frequencies, estimate_tuning

SR = 22_050


def noise(length, seed=0):
    return np.random.default_rng(seed).standard_normal(length).astype(np.float32)


def distance_to_librosa(x, tuning):
    x = x / np.abs(x).max()
    single = np.abs(librosa.cqt(x, sr=SR, n_bins=252, bins_per_octave=36, tuning=3 * tuning))
    theirs = librosa.interp_harmonics(single, freqs=bin_frequencies(tuning), harmonics=HARMONICS)
    return np.linalg.norm(xv.hcqt(x, sr=SR, tuning=tuning).values - theirs) / np.linalg.norm(theirs)


@pytest.mark.parametrize("tuning", [0.0, 0.45, -0.3])
def test_noise_agrees_with_librosa(tuning):
    assert distance_to_librosa(noise(6 * SR), tuning) < 0.02


@pytest.mark.parametrize("name", ["beethoven_5_1/skidmore.mp3", "brandenburg_3_3/advent_chamber.mp3"])
def test_real_recordings_agree_with_librosa(data, name):
    x = xv.load_audio(data / "recordings" / name)
    assert distance_to_librosa(x, 0.0) < 0.02
    assert estimate_tuning(x) == pytest.approx(librosa.estimate_tuning(y=x, sr=SR), abs=1 / 6)  # half a bin
    sharp = xv.load_audio(x, sr=SR * 2 ** (0.3 / 12))
    assert estimate_tuning(sharp) - estimate_tuning(x) == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("length", [1, 100, 511, 512, 513, 10_239, 10_240, 10_241])
def test_frame_count_and_times(length):
    result = xv.hcqt(noise(length), sr=SR)
    assert result.shape == (5, 252, 1 + length // 512)
    assert np.isfinite(result.values).all()
    np.testing.assert_array_equal(result.times, np.arange(1 + length // 512) * 512 / SR)


@pytest.mark.parametrize("offset", [-0.4, -0.1, 0.0, 0.25, 0.45])
def test_a_detuned_note_lands_in_its_own_bin(offset):
    x = np.sin(2 * np.pi * 440 * 2 ** (offset / 12) * np.arange(2 * SR) / SR)
    assert estimate_tuning(x) == pytest.approx(offset, abs=0.01)
    result = xv.hcqt(x, sr=SR)
    assert result.labels[result.values[1, :, 40].argmax()] == "A4"


def test_a_late_click_is_on_time():
    x = np.zeros(600 * SR, np.float32)
    x[25_000 * 512] = 1
    assert set(xv.cqt(x, sr=SR).values.argmax(axis=1)) == {25_000}


@pytest.mark.parametrize("tuning", [-1, 0.3, 1])
def test_an_abrupt_excerpt_equals_the_definition_up_to_its_edges(tuning):
    x, frequencies = noise(SR), module.bin_frequencies(tuning)
    bank = module.filter_bank(frequencies, SR) * np.sqrt(module.Q * SR / frequencies)[:, None]
    expected = np.abs(bank @ frames(x / np.abs(x).max(), bank.shape[1]).T)
    np.testing.assert_allclose(xv.cqt(x, sr=SR, tuning=tuning).values, expected, atol=1e-3 * expected.max())


@given(chunk=st.integers(1, 60), gain=st.floats(1e-4, 100))
def test_chunks_and_gain_do_not_matter(chunk, gain):
    x = noise(SR)
    whole = xv.cqt(x, sr=SR).values
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_CHUNK", chunk)
        np.testing.assert_allclose(xv.cqt(gain * x, sr=SR).values, whole, atol=1e-3)


@pytest.mark.parametrize(("first", "count"), [(0, 130), (-20, 200), (77, 1), (-300, 10), (131, 5), (400, 5)])
def test_any_stretch_can_be_read_alone(first, count):
    whole = np.pad(xv.cqt(noise(3 * SR), sr=SR).values, ((0, 0), (500, 500)))
    part = module.cqt_reader(noise(3 * SR))(first, count)
    np.testing.assert_allclose(part, whole[:, 500 + first :][:, :count], atol=1e-5)


@pytest.mark.parametrize("feature", [xv.hcqt, xv.mfcc, xv.chroma])
def test_silence_gives_zeros(feature):
    assert not feature(np.zeros(SR), sr=SR).values.any()


def test_a_tuning_in_hertz_is_refused():
    with pytest.raises(xv.InputError, match="semitones"):
        xv.hcqt(noise(SR), sr=SR, tuning=442)


def test_baselines_agree_with_librosa():
    x = xv.load_audio(xv.example())[: 8 * SR]
    x = x / np.abs(x).max()
    theirs = librosa.feature.chroma_stft(y=x, sr=SR, tuning=estimate_tuning(x), norm=2)
    np.testing.assert_allclose(xv.chroma(x, sr=SR).values, theirs, atol=1e-4)
    theirs = unit_length(librosa.feature.mfcc(y=x, sr=SR)[4:14])
    np.testing.assert_allclose(xv.mfcc(x, sr=SR).values[:, 20:], theirs[:, 20:], atol=1e-3)


@pytest.mark.parametrize("tuning", [-0.5, 0.0, 0.3])
def test_chroma_weights_are_librosas(tuning):
    theirs = librosa.filters.chroma(sr=SR, n_fft=2048, tuning=tuning)
    np.testing.assert_allclose(chroma_weights(tuning), theirs, atol=1e-6)


@pytest.mark.parametrize(("rate", "window", "bands"), [(SR, 2048, 128), (44_100, 2048, 128), (4_000, 256, 24)])
def test_mel_weights_are_librosas(rate, window, bands):
    theirs = librosa.filters.mel(sr=rate, n_fft=window, n_mels=bands)
    np.testing.assert_allclose(mel_weights(rate, window, bands), theirs, atol=1e-7)
