import numpy as np
import pytest

import xvrep_nb as xv
from xvrep_nb.basics.silence import nearly_silent

SR = 22_050
RNG = np.random.default_rng(0)
TIMES = np.arange(20 * SR) / SR
HISS = RNG.standard_normal(len(TIMES))
DITHER = np.round(RNG.triangular(-1, 0, 1, len(TIMES))) / 32_768
HUM = sum(np.sin(2 * np.pi * 50 * harmonic * TIMES) / harmonic for harmonic in (1, 2, 3, 5))
FAINT = {
    "zeros": 0 * HISS,
    "dither": DITHER,
    "dither on an offset": DITHER + 0.01,
    "room tone": 1e-4 * np.convolve(HISS, 0.99 ** np.arange(500), "same"),
    "hum": 2e-3 * HUM + DITHER,
    "hiss after zeros": 1e-3 * HISS * (TIMES > 14),
    "a moment of hiss": 1e-3 * HISS[: SR // 2],
}


@pytest.mark.parametrize("name", FAINT)
def test_faint_noise_is_nearly_silent_and_is_not_played_loudly(tmp_path, name):
    assert nearly_silent(FAINT[name])
    (tmp_path / "played.mp3").write_bytes(xv.listen(FAINT[name], sr=SR).mp3)
    assert xv.load_audio(tmp_path / "played.mp3").std() < 10 ** (-50 / 20)


def test_loud_noise_and_faint_music_are_not_silent(tmp_path):
    music = xv.load_audio(xv.example())[: 5 * SR] / 100
    assert not any(
        map(nearly_silent, [HISS / 30, HUM / 30, music, 10 * music[: SR // 2], np.r_[DITHER, music, DITHER]])
    )
    (tmp_path / "played.mp3").write_bytes(xv.listen(music, sr=SR).mp3)
    assert np.abs(xv.load_audio(tmp_path / "played.mp3")).max() > 0.6


@pytest.mark.parametrize("name", ["vivaldi_summer_2/harrison_wichita.mp3", "winterreise_03/HU33.wav"])
def test_real_music_40_db_down_in_16_bits_is_not_silent(data, name):
    music = xv.load_audio(data / "recordings" / name)[SR:][: len(DITHER)]
    assert not nearly_silent(np.round(music / 100 * 32_768) / 32_768 + DITHER)
