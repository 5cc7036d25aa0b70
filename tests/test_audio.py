import os
import subprocess
import sys

import av
import numpy as np
import pytest
import soundfile
import torch

import xvrep_nb as xv

SR = 22_050


def melody(sr, seconds=4):
    t = np.arange(int(seconds * sr)) / sr
    return 0.4 * np.sin(2 * np.pi * (300 * t + 40 * t**2)) * np.sin(np.pi * t / seconds) ** 2


def write_m4a(path, samples, sr):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", rate=sr, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), format="flt", layout="mono")
        frame.sample_rate, frame.pts = sr, 0
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


@pytest.mark.parametrize(
    ("name", "subtype", "sr", "channels", "tolerance"),
    [
        ("a.wav", "PCM_16", 44_100, 2, 1e-3),
        ("A.WAV", "PCM_24", 96_000, 6, 1e-3),
        ("a.wav", "FLOAT", 192_000, 1, 1e-3),
        ("a.wav", "PCM_16", 48_000, 8, 1e-3),
        ("a.wav", "PCM_U8", 8_000, 1, 2e-2),
        ("a.flac", "PCM_24", 48_000, 2, 1e-3),
        ("a.aiff", "PCM_16", 22_050, 1, 1e-3),
        ("a.ogg", "VORBIS", 44_100, 2, 3e-2),
        ("a.mp3", "MPEG_LAYER_III", 44_100, 2, 3e-2),
        ("Dvořák 9 (live) <2nd: take> $1.wav", "PCM_16", 22_050, 1, 1e-3),
    ],
)
def test_formats_give_the_same_samples(tmp_path, name, subtype, sr, channels, tolerance):
    soundfile.write(tmp_path / name, np.tile(melody(sr)[:, None], channels), sr, subtype)
    np.testing.assert_allclose(xv.load_audio(tmp_path / name), melody(SR), atol=tolerance)


@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_tags_need_not_be_utf8(tmp_path, suffix):
    with soundfile.SoundFile(path := tmp_path / f"tagged.{suffix}", "w", SR, 1) as file:
        file.title = "Fl_te"
        file.write(melody(SR))
    path.write_bytes(path.read_bytes().replace(b"Fl_te", "Flöte".encode("latin-1")))
    np.testing.assert_allclose(xv.load_audio(path), melody(SR), atol=1e-3)


def test_m4a(tmp_path):
    write_m4a(tmp_path / "phone.m4a", melody(44_100), 44_100)
    np.testing.assert_allclose(xv.load_audio(tmp_path / "phone.m4a")[: 4 * SR], melody(SR), atol=3e-2)


@pytest.mark.parametrize("sizes", [(2**32 - 1, 2**32 - 1), (0, 0), (0x7FFFF024, 0x7FFFF000), (2**31 + 36, 2**31)])
def test_a_streamed_wav_that_states_no_size_is_whole(tmp_path, sizes):
    soundfile.write(path := tmp_path / "piped.wav", melody(SR), SR, "PCM_16")
    content = bytearray(path.read_bytes())
    content[4:8], content[40:44] = (size.to_bytes(4, "little") for size in sizes)
    path.write_bytes(content)
    np.testing.assert_allclose(xv.load_audio(path), melody(SR), atol=1e-3)


def test_an_mp3_with_varying_bit_rate_and_no_header_is_whole(tmp_path):
    sound = np.concatenate([np.zeros(3 * SR), np.random.default_rng(0).uniform(-0.5, 0.5, 6 * SR)])
    soundfile.write(path := tmp_path / "old.mp3", sound, SR, bitrate_mode="VARIABLE", compression_level=0.1)
    path.write_bytes(path.read_bytes().replace(b"Xing", b"\0\0\0\0"))
    assert len(xv.load_audio(path)) / SR == pytest.approx(9, abs=0.2)


@pytest.mark.parametrize("tail", [bytes(600), b"LYRICSBEGININD0000210ETT00005hello000034LYRICS200TAG" + b"x" * 125])
def test_padding_and_lyrics_after_an_mp3_are_ignored(tmp_path, tail):
    soundfile.write(
        path := tmp_path / "tagged.mp3", melody(44_100), 44_100, bitrate_mode="CONSTANT", compression_level=0
    )
    path.write_bytes(path.read_bytes() + tail)
    np.testing.assert_allclose(xv.load_audio(path)[: 4 * SR], melody(SR), atol=3e-2)


@pytest.mark.parametrize("suffix", ["flac", "mp3", "ogg"])
def test_a_hole_is_refused_since_it_would_shift_all_later_times(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"holed.{suffix}", np.sin(np.arange(3 * 44_100) / 16) / 2, 44_100)
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 600] = bytes(600)
    path.write_bytes(content)
    with pytest.raises(xv.InputError, match=f"holed.{suffix}.*damaged"):
        xv.load_audio(path)


def test_joined_mp3s_of_different_rates_are_refused(tmp_path):
    for sr in (44_100, 22_050):
        soundfile.write(tmp_path / f"{sr}.mp3", melody(sr), sr)
    (tmp_path / "joined.mp3").write_bytes((tmp_path / "44100.mp3").read_bytes() + (tmp_path / "22050.mp3").read_bytes())
    with pytest.raises(xv.InputError, match="joined.mp3.*sample rate"):
        xv.load_audio(tmp_path / "joined.mp3")


@pytest.mark.parametrize("suffix", ["wav", "flac", "aiff", "mp3", "m4a", "ogg"])
@pytest.mark.parametrize("kept", [0.001, 0.6])
def test_a_cut_off_file_is_named(tmp_path, suffix, kept):
    path, sound = tmp_path / f"half.{suffix}", np.random.default_rng(0).uniform(-0.5, 0.5, 8 * SR)
    (write_m4a if suffix == "m4a" else soundfile.write)(path, sound, SR)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(xv.InputError, match=f"half.{suffix}.*cut off"):
        xv.load_audio(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.wav", b"", "empty"),
        ("a.mp3", b"Programme notes.\n" * 200, "not an audio file"),
        ("a.txt", b"Programme notes.\n" * 200, "not an audio file"),
        ("a.wav", b"%PDF-1.4\n" + bytes(range(256)) * 20, "not an audio file"),
    ],
)
def test_other_files_are_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(xv.InputError, match=f"{name}.*{cause}"):
        xv.load_audio(tmp_path / name)


def test_a_playlist_does_not_open_other_files(tmp_path):
    soundfile.write(tmp_path / "private.wav", melody(SR), SR)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(xv.InputError, match="not an audio file"):
        xv.load_audio(tmp_path / "list.wav")


def test_missing_and_nan(tmp_path):
    with pytest.raises(FileNotFoundError, match="gone.wav"):
        xv.load_audio(tmp_path / "gone.wav")
    soundfile.write(tmp_path / "nan.wav", np.array([0, np.nan, 0] * 100), SR, "FLOAT")
    with pytest.raises(xv.InputError, match="nan.wav.*NaN"):
        xv.load_audio(tmp_path / "nan.wav")


def test_arrays_give_the_same_as_the_file(tmp_path):
    stereo = (np.stack([melody(44_100), melody(44_100) / 2], axis=1) * 32_768).astype(np.int16)
    soundfile.write(tmp_path / "a.wav", stereo, 44_100)
    stereo.flags.writeable = False
    floats = stereo / 32_768
    for array in (stereo, stereo.T, floats, floats.mean(1), torch.tensor(floats.T, requires_grad=True)):
        np.testing.assert_allclose(xv.load_audio(array, sr=44_100), xv.load_audio(tmp_path / "a.wav"), atol=1e-6)


def test_the_input_is_not_changed():
    x = melody(SR).astype(np.float32)
    xv.hcqt(x, sr=SR)
    np.testing.assert_array_equal(x, melody(SR).astype(np.float32))


@pytest.mark.parametrize(
    ("array", "sr", "cause"),
    [
        (np.zeros(100), None, "sample rate"),
        (np.zeros(100), 44.1, "sample rate"),
        (np.zeros(0), SR, "no samples"),
        (np.zeros((252, 400)), SR, "shape"),
        (np.broadcast_to(np.float32(0), 13 * 3600 * SR), SR, "12 hours"),
    ],
)
def test_bad_arrays(array, sr, cause):
    with pytest.raises(xv.InputError, match=cause):
        xv.load_audio(array, sr=sr)


def test_a_name_with_accents_under_an_ascii_locale(tmp_path):
    soundfile.write(path := tmp_path / "Dvořák.wav", melody(SR), SR)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    code = "import sys, xvrep_nb as xv; print(len(xv.load_audio(sys.argv[1])))"
    assert int(subprocess.check_output([sys.executable, "-c", code, path], env=ascii_only)) == 4 * SR
