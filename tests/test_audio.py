import os
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
import torch

import xvrep_nb as xv
from xvrep_nb.basics.errors import InputWarning
from xvrep_nb.basics.playback import mp3_bytes, save_audio

SR = 22_050


def melody(sr, seconds=4):
    t = np.arange(int(seconds * sr)) / sr
    return 0.4 * np.sin(2 * np.pi * (300 * t + 40 * t**2)) * np.sin(np.pi * t / seconds) ** 2


def hiss(length, channels):
    return np.random.default_rng(0).uniform(-0.3, 0.3, (length, channels)).astype(np.float32)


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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("second_rate", [44_100, 22_050])
@pytest.mark.parametrize("tag", [b"", b"ID3\4\0\0\0\0\0\x40" + bytes(64)])
def test_joined_mp3s_load_whole(tmp_path, second_rate, tag):
    soundfile.write(first := tmp_path / "first.mp3", melody(44_100), 44_100)
    soundfile.write(second := tmp_path / "second.mp3", hiss(4 * second_rate, 2), second_rate)
    (tmp_path / "joined.mp3").write_bytes(first.read_bytes() + tag + second.read_bytes())
    loaded = xv.load_audio(tmp_path / "joined.mp3")
    np.testing.assert_allclose(loaded[: 4 * SR], melody(SR), atol=3e-2)
    assert len(loaded) / SR == pytest.approx(8, abs=0.15) and loaded[5 * SR :].std() > 0.05


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "seconds"), [("opus_late_start.opus", 4), ("joined.mp3", 8)])
def test_captured_and_joined_files_load_whole(data, name, seconds):
    assert len(xv.load_audio(data / "faults" / name)) / SR == pytest.approx(seconds, abs=0.1)


def write_video(path, codec, seconds_with_sound, picture=0):
    """Noise in each of the given seconds, and `picture` seconds of black."""
    sr = 48_000
    with av.open(str(path), "w") as container:
        sound = container.add_stream(codec, rate=sr, layout="mono")
        if picture:
            video = container.add_stream("mpeg4", rate=5)
            video.cctx.width = video.cctx.height = 32
        for second in range(max(picture, max(seconds_with_sound) + 1)):
            for index in range(5 * second, 5 * min(second + 1, picture)):
                frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), format="rgb24")
                frame.pts = index
                container.mux(video.encode(frame))
            if second in seconds_with_sound:
                frame = av.AudioFrame.from_ndarray(hiss(sr, 1).T, format="flt", layout="mono")
                frame.sample_rate, frame.pts, frame.time_base = sr, second * sr, Fraction(1, sr)
                container.mux(sound.encode(frame))
        for stream in container.streams:
            container.mux(stream.encode(None))
    return path


def sounding_seconds(path):
    loaded = xv.load_audio(path)
    return [second for second in range(round(len(loaded) / SR)) if loaded[second * SR :][2000:20_000].std() > 0.03]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "codec", "seconds", "picture"),
    [
        ("long picture.mkv", "libopus", [0, 1, 2], 4),
        ("long picture.mkv", "flac", [0, 1, 2], 9),
        ("long picture.avi", "libmp3lame", [0, 1, 2], 4),
        ("short picture.mkv", "aac", [0, 1, 2], 1),
        ("late.mp4", "aac", [3, 4], 5),
        ("late.m4a", "aac", [3, 4], 0),
        ("late.mkv", "flac", [12, 13], 15),
        ("late.ts", "mp2", [2, 3], 4),
    ],
)
def test_sound_has_the_times_that_a_player_shows(tmp_path, name, codec, seconds, picture):
    assert sounding_seconds(write_video(tmp_path / name, codec, seconds, picture)) == seconds


def test_sound_after_a_dropout_keeps_its_time(tmp_path):
    with pytest.warns(InputWarning, match="call.mkv.*at second 2.0"):
        assert sounding_seconds(write_video(tmp_path / "call.mkv", "flac", [0, 1, 4], 5)) == [0, 1, 4]


@pytest.mark.parametrize(("name", "codec"), [("radio.ts", "mp2"), ("radio.aac", "aac")])
def test_a_capture_may_start_and_end_anywhere(tmp_path, name, codec):
    content = write_video(path := tmp_path / name, codec, range(600, 608)).read_bytes()
    path.write_bytes(content[len(content) // 4 + 7 : -len(content) // 4])
    assert sounding_seconds(path) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("name", "codec", "picture"), [("a.webm", "libopus", 0), ("a.mkv", "aac", 5), ("a.avi", "libmp3lame", 4)]
)
def test_a_cut_off_video_is_named(tmp_path, name, codec, picture):
    content = write_video(path := tmp_path / name, codec, range(4), picture).read_bytes()
    path.write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(xv.InputError, match=f"{name}.*cut off"):
        xv.load_audio(path)


@pytest.mark.parametrize("gains", [[1, -1], [1, -0.6], [1, -1, 1, -1]])
def test_channels_that_cancel_give_the_music(tmp_path, gains):
    music = np.r_[np.zeros(13 * SR), melody(SR)]
    soundfile.write(tmp_path / "miswired.wav", np.outer(music, gains), SR)
    for loaded in xv.load_audio(tmp_path / "miswired.wav"), xv.load_audio(np.outer(gains, music), sr=SR):
        np.testing.assert_allclose(loaded, np.abs(gains).mean() * music, atol=1e-4)


def test_channels_that_disagree_a_little_are_averaged():
    spacious = hiss(SR, 2) @ np.array([[1, -0.1], [-0.1, 1]])
    np.testing.assert_allclose(xv.load_audio(spacious, sr=SR), spacious.mean(axis=1), atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sr", [8_000, 16_000, 22_050, 44_100])
def test_an_mp3_of_ours_keeps_time_and_length(tmp_path, sr):
    click = np.zeros(2 * sr)
    click[sr] = 1
    (tmp_path / "played.mp3").write_bytes(mp3_bytes(click, sr=sr))
    save_audio(tmp_path / "saved.mp3", click, sr=sr)
    for path in tmp_path.iterdir():
        loaded = xv.load_audio(path, rate=sr)
        assert (loaded.argmax(), len(loaded)) == (sr, 2 * sr)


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
