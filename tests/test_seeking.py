"""An excerpt that is reached by a jump is the one that reading from the start gives."""

import av
import numpy as np
import pytest
import soxr
from scipy import signal

import xvrep_nb as xv
from xvrep_nb.basics import seeking
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.seeking import load_excerpt

JUMPING = {"wav": "pcm_s16le", "flac": "flac", "mp3": "libmp3lame", "opus": "libopus", "m4a": "aac"}


def write(path, codec, seconds=9, *, first_stamp=0, **options):
    mono = soxr.resample(xv.load_audio(xv.example())[RATE:][: seconds * RATE], RATE, 48_000)
    frame = av.AudioFrame.from_ndarray(np.stack([mono, mono / 2]), format="fltp", layout="stereo")
    frame.sample_rate = 48_000
    frame.pts = first_stamp * 48_000
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, rate=48_000, layout="stereo")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def check(path, spans, slack=0):
    whole = xv.load_audio(path)
    for start, stop in spans:
        expected = whole[round(start * RATE) : round(stop * RATE)]
        found = load_excerpt(path, start, stop)
        assert len(found) == pytest.approx(len(expected), abs=2)
        likeness = signal.correlate(found, expected) / (np.linalg.norm(found) * np.linalg.norm(expected))
        assert likeness.max() > 0.95 and abs(likeness.argmax() + 1 - len(expected)) <= 1 + slack * RATE


@pytest.mark.parametrize("ending", JUMPING)
def test_common_formats_are_not_read_from_the_start(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(seeking, "spooled", lambda path: pytest.fail("It was read whole."))
    check(write(tmp_path / f"a.{ending}", JUMPING[ending]), [(0, 2), (4.3, 6), (7, 9.2)])


def test_other_and_joined_files_give_the_right_excerpt(tmp_path):
    check(write(tmp_path / "a.mka", "flac"), [(4.3, 6)])
    for ending in "mp3", "opus":
        parts = [write(tmp_path / f"{seconds}.{ending}", JUMPING[ending], seconds).read_bytes() for seconds in (5, 9)]
        (joined := tmp_path / f"joined.{ending}").write_bytes(b"".join(parts))
        check(joined, [(2.5, 4), (4, 6), (6.5, 8), (11, 13)], slack=0.1)


def test_a_capture_of_a_streamed_mp4_counts_from_its_own_start(tmp_path):
    streamed = {"movflags": "empty_moov+frag_discont", "frag_duration": "1000000", "use_editlist": "0"}
    path = write(tmp_path / "a.m4a", "aac", first_stamp=3, avoid_negative_ts="disabled", **streamed)
    assert len(xv.load_audio(path)) / RATE == pytest.approx(9, abs=0.1)
    check(path, [(0, 2), (4.3, 6)])


def test_real_files_give_the_right_excerpt(data):
    for name in "beethoven_5_1/skidmore.mp3", "brahms_hungarian_5/us_army_strings.ogg":
        check(data / "recordings" / name, [(0, 3), (31.7, 36)])
