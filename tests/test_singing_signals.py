"""Spectrograms, pitch, vibrato and scattering."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import librosa
import numpy as np
import pytest
import torch

from xvrep_nb.basics.errors import InputError
from xvrep_nb.basics.features import Features, frames
from xvrep_nb.signals import crepe
from xvrep_nb.signals.pitch import track_pitch, vibrato, yin_periods
from xvrep_nb.signals.scattering import scattering, shared_scattering
from xvrep_nb.signals.spectrograms import spectrogram, spectrograms

NOISE = np.random.default_rng(0).uniform(-1, 1, (2, 20_000)).astype(np.float32)


def tone(pitch, rate=0, extent=0, seconds=1.5, sr=16_000):
    t = np.arange(int(seconds * sr)) / sr
    phase = 2 * np.pi * np.cumsum(pitch * 2 ** (extent * np.sin(2 * np.pi * rate * t) / 1200)) / sr
    return sum(np.sin(k * phase) / k**1.5 for k in range(1, 7))


@pytest.mark.parametrize(
    ("kind", "windows"), [("STFT", [2048]), ("Multi-1", [2048, 1024, 512]), ("Multi-2", [2048, 512, 128])]
)
def test_spectrograms_are_librosas(kind, windows):
    theirs = np.stack([np.abs(librosa.stft(NOISE, n_fft=2048, hop_length=512, win_length=w)) for w in windows], 1)
    np.testing.assert_allclose(spectrograms(torch.from_numpy(NOISE), kind), theirs[:, :, :1024], atol=1e-4)


def test_mel_spectrogram_is_librosas():
    theirs = librosa.feature.melspectrogram(y=NOISE, sr=44_100, n_fft=2048, hop_length=512, power=1)
    np.testing.assert_allclose(spectrograms(torch.from_numpy(NOISE), "MelSpec")[:, 0], theirs, atol=1e-5)


@pytest.mark.parametrize("kind", ["STFT", "MelSpec"])
def test_a_tone_lies_in_the_row_that_is_labelled_with_its_frequency(kind):
    features = spectrogram(np.sin(2 * np.pi * 1500 * np.arange(8000) / 8000), kind, sr=8000)
    assert float(features.labels[features.values[0].mean(1).argmax()].split()[0]) == pytest.approx(1500, rel=0.02)


@pytest.mark.parametrize("pitch", [70, 110, 440, 1300])
def test_pitch_is_within_ten_cents(pitch):
    found = track_pitch(tone(pitch), sr=16_000).between(0.1, 1.4).values
    assert np.abs(1200 * np.log2(found / pitch)).max() < 10


@pytest.mark.parametrize("rate", [2, 3.3, 6.1, 10])
@pytest.mark.parametrize(("pitch", "extent"), [(110, 50), (110, 200), (220, 20), (440, 10), (440, 200), (880, 80)])
def test_known_vibrato(pitch, extent, rate):
    found = np.nanmean(vibrato(track_pitch(tone(pitch, rate, extent), sr=16_000)).values, axis=1)
    assert abs(found[0] - rate) < 0.2 and abs(found[1] / extent - 1) < 0.1


@pytest.mark.parametrize(("rate", "extent"), [(0, 0), (6, 4), (6, 300), (11.5, 50), (1, 50)])
def test_no_vibrato_outside_the_ranges(rate, extent):
    assert np.isnan(vibrato(track_pitch(tone(330, rate, extent), sr=16_000)).values).all()


@pytest.mark.parametrize("samples", [np.zeros(8000), np.zeros(10), NOISE[0]])
def test_silence_and_noise_have_no_pitch(samples):
    pitch = track_pitch(samples, sr=16_000)
    assert np.isnan(pitch.values).all() and np.isnan(vibrato(pitch).values).all()


def test_periods_are_librosas():
    sounds = [tone(pitch, 6, 80, seconds=0.5) + 0.1 * NOISE[0, :8000] for pitch in (66, 150, 700, 1390)]
    framed = frames(np.concatenate([*sounds, np.zeros(2000)], dtype=np.float32), 512, hop=160)
    theirs = librosa.yin(framed, fmin=65, fmax=1400, sr=16_000, frame_length=512, center=False)[:, 0]
    assert np.mean(yin_periods(framed) == np.rint(16_000 / theirs)) > 0.99


def test_a_glide_does_not_change_the_vibrato():
    t = np.arange(200) / 100
    found = vibrato(Features(220 * 2 ** (t / 2 + 40 * np.sin(2 * np.pi * 5 * t) / 1200), t))
    np.testing.assert_allclose(found.at([1.0]).values[:, 0], [5, 40], rtol=1e-6)


def test_a_real_vibrato_has_about_the_rate_that_essentia_finds(data):
    found = vibrato(track_pitch(data / "vocalset/FULL/female2/scales/vibrato/f2_scales_vibrato_a(1).wav"))
    assert np.nanmedian(found.values[0]) == pytest.approx(5.24, abs=0.5)  # from benchmarks/vibrato.py


def test_threads_take_turns_at_crepes_one_network(monkeypatch):
    inside = []
    most = []

    def infer(piece, capacity, device):
        inside.append(piece)
        time.sleep(0.05)
        most.append(len(inside))
        inside.pop()
        return torch.ones(1, 360)

    convert = SimpleNamespace(cents_to_frequency=np.asarray)
    library = SimpleNamespace(preprocess=lambda *given, **options: [0], infer=infer, convert=convert)
    monkeypatch.setattr(crepe, "_torchcrepe", lambda: library)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: crepe.crepe_pitch(np.zeros(160, np.float32), 16_000, 160), range(3)))
    assert most == [1, 1, 1]


def test_a_missing_crepe_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchcrepe", None)
    with pytest.raises(InputError, match=r"pip install .*\[crepe\]"):
        track_pitch(tone(220), sr=16_000, tracker="crepe")


@pytest.mark.parametrize(("carrier", "modulation"), [(440, 6), (1000, 25)])
def test_scattering_peaks_at_the_carrier_and_its_modulation(carrier, modulation):
    t = np.arange(8192) / 4096
    sound = np.sin(2 * np.pi * carrier * t) * (1 + 0.8 * np.sin(2 * np.pi * modulation * t))
    means, paths = scattering(sound, sr=4096, rate=4096).values.mean(1), shared_scattering(8192, 4096, q=8).paths
    found = paths[np.where(np.isnan(paths[:, 1]), 0, means).argmax()]
    assert (np.abs(np.log2(found / [carrier, modulation])) < [1 / 16, 1 / 2]).all()


@pytest.mark.parametrize("length", [8192, 9500, 11_111])
def test_scattering_frames_are_dated_by_their_centres(length):
    click = np.zeros(length)
    click[4500] = 1
    features = scattering(click, sr=4096, rate=4096, q=1)
    assert np.average(features.times, weights=features.values[0]) == pytest.approx(
        4500 / 4096, abs=0.03
    )  # a frame is 0.25 s


def test_a_long_sound_is_scattered_in_pieces_as_it_would_be_whole():
    t = np.arange(2**16) / 2048
    sound = (np.sin(2 * np.pi * (100 + 10 * t) * t) * (1 + np.sin(t * t)) / 2).astype(np.float32)
    whole = shared_scattering(2**16, 2048, q=4)(torch.from_numpy(sound / np.abs(sound).max())[None])[0].numpy()
    features = scattering(sound, sr=2048, rate=2048, q=4)
    np.testing.assert_allclose(features.values, whole, atol=0.005 * whole.max())
    np.testing.assert_allclose(features.times, t[::512])


@pytest.mark.parametrize("carrier", [110, 440, 1300])
def test_scattering_has_the_same_gain_at_every_frequency(carrier):
    t = np.arange(8192) / 4096
    sound = np.sin(2 * np.pi * carrier * t) * (1 + 0.5 * np.sin(2 * np.pi * 2.8 * t))
    means, paths = scattering(sound, sr=4096, rate=4096).values.mean(1), shared_scattering(8192, 4096, q=8).paths
    first, second = means[np.isnan(paths[:, 1])].max(), means[~np.isnan(paths[:, 1])].max()
    np.testing.assert_allclose([first, second], [0.5 / 1.5, 0.5 / 1.5 * 0.25], rtol=0.3)


def test_the_steps_of_a_straight_scale_are_not_vibrato():
    steps = np.convolve(np.repeat([0, 2, 4, 5, 7, 9, 11], 50), np.hanning(13) / 6, "valid")
    assert np.isnan(vibrato(Features(220 * 2 ** (steps / 12), np.arange(len(steps)) / 100)).values).all()
