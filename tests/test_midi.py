"""What MIDI says about which notes sound when, and who plays them."""

import mido
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mido import Message, MetaMessage

from xvrep_nb.basics.errors import InputError
from xvrep_nb.versions.events import read_tracks
from xvrep_nb.versions.scores import read_score


def on(tick, pitch=60, channel=0):
    return tick, Message("note_on", note=pitch, velocity=80, channel=channel)


def off(tick, pitch=60, channel=0):
    return tick, Message("note_off", note=pitch, channel=channel)


def note(tick, pitch=60, channel=0):
    return [on(tick, pitch, channel), off(tick + 100, pitch, channel)]


def program(tick, number, channel=0):
    return tick, Message("program_change", program=number, channel=channel)


def control(tick, number, value, channel=0):
    return tick, Message("control_change", control=number, value=value, channel=channel)


def meta(kind, tick=0, **content):
    return tick, MetaMessage(kind, **content)


def write(path, *tracks, **header):
    """A file from lists of (tick, message). A tick is a millisecond by default."""
    file = mido.MidiFile(**{"ticks_per_beat": 500} | header)
    for events in tracks:
        events = sorted(events, key=lambda event: event[0])
        waits = np.diff([tick for tick, _ in events], prepend=0).tolist()
        file.tracks.append([message.copy(time=wait) for wait, (_, message) in zip(waits, events, strict=True)])
    file.save(path)
    return path


@pytest.fixture
def read(tmp_path):
    return lambda *tracks, **header: read_score(write(tmp_path / "a.mid", *tracks, **header))


INSTRUMENTS = {
    "set-up track": ([[program(0, 73), program(0, 42, 1)], note(0), note(200, channel=1)], "flute cello"),
    "program of another player": ([[program(0, 68), *note(0)], note(200)], "oboe oboe"),
    "change in the set-up track": ([[program(0, 73), program(150, 68)], note(0) + note(200)], "flute oboe"),
    "change in a named track": (
        [[meta("track_name", name="Flute"), program(0, 73), program(150, 71), *note(0), *note(200)]],
        "flute clarinet",
    ),
    "mute": ([[program(0, 60), program(150, 59), *note(0), *note(200)]], "horn horn"),
    "one channel twice": ([[program(0, 73), *note(0)], [program(0, 60), *note(200)]], "flute horn"),
    "ports": (
        [
            [program(0, 73)],
            [meta("midi_port", port=1), program(0, 60)],
            note(0),
            [meta("midi_port", port=1), *note(200)],
        ],
        "flute horn",
    ),
    "opening pizzicato": ([[program(0, 45), program(150, 42), *note(0), *note(200)]], "cello cello"),
    "instrument name": ([[meta("instrument_name", name="Oboe"), *note(0)]], "oboe"),
    "wrong instrument name": ([[meta("instrument_name", name="english horn"), program(0, 56), *note(0)]], "trumpet"),
    "channel prefix": (
        [[meta("channel_prefix", channel=1), meta("instrument_name", name="Viola")], note(0), note(200, channel=1)],
        "other viola",
    ),
    "drum bank": ([[control(0, 0, 120), program(0, 40), *note(0)], [program(0, 68, 1), *note(0, channel=1)]], "oboe"),
    "melody on channel 10": ([[control(0, 0, 121, 9), program(0, 40, 9), *note(0, channel=9)]], "violin"),
}


@pytest.mark.parametrize("case", INSTRUMENTS)
def test_who_plays(read, case):
    tracks, expected = INSTRUMENTS[case]
    assert " ".join(read(*tracks).notes.instrument) == expected


BEND = Message("pitchwheel", pitch=4096)
NOTES = {
    "volume from another track": ([[control(0, 7, 50)], note(0)], [[0, 100, 60, 40]]),
    "volume outlasts a program": (
        [[control(0, 7, 50), program(150, 45), *note(0), *note(200)]],
        [[0, 100, 60, 40], [200, 300, 60, 40]],
    ),
    "volume 0": ([[control(0, 7, 0), control(150, 7, 100), *note(0), *note(200)]], [[200, 300, 60, 80]]),
    "reset": ([[control(0, 11, 10), control(0, 7, 50), control(0, 121, 0), *note(0)]], [[0, 100, 60, 40]]),
    "sustain": (
        [[control(50, 64, 127), control(500, 64, 0)], note(0) + note(200)],
        [[0, 200, 60, 80], [200, 500, 60, 80]],
    ),
    "sostenuto": (
        [[control(50, 66, 127), control(500, 66, 0), *note(0), *note(200, 62)]],
        [[0, 500, 60, 80], [200, 300, 62, 80]],
    ),
    "all notes off": ([[on(0), control(300, 123, 0), *note(400, 62)]], [[0, 300, 60, 80], [400, 500, 62, 80]]),
    "never released": ([[on(0), *note(400, 62)]], [[0, 500, 60, 80], [400, 500, 62, 80]]),
    "released twice": ([[*note(0), off(150), *note(200)]], [[0, 100, 60, 80], [200, 300, 60, 80]]),
    "struck before the release": ([[on(0), on(100), off(100), off(200)]], [[0, 100, 60, 80], [100, 200, 60, 80]]),
    "one release for two": (
        [[on(0), *note(50), *note(400)]],
        [[0, 150, 60, 80], [50, 150, 60, 80], [400, 500, 60, 80]],
    ),
    "bend": ([[(0, BEND), *note(0)]], [[0, 100, 61, 80]]),
    "bend with a range": (
        [[control(0, 101, 0), control(0, 100, 0), control(0, 6, 12), (0, BEND), *note(0)]],
        [[0, 100, 66, 80]],
    ),
    "coarse tuning": ([[control(0, 101, 0), control(0, 100, 2), control(0, 6, 62)], note(0)], [[0, 100, 58, 80]]),
    "tempo in a later track": ([note(200), [meta("set_tempo", 100, tempo=1_000_000)]], [[300, 500, 60, 80]]),
}


@pytest.mark.parametrize("case", NOTES)
def test_which_notes_sound_when(read, case):
    tracks, expected = NOTES[case]
    np.testing.assert_allclose(
        read(*tracks).notes[["start", "end", "pitch", "velocity"]] * [1000, 1000, 1, 1], expected
    )


def test_smpte_time_ignores_the_tempo(read):
    score = read([meta("set_tempo", tempo=1_000_000), *note(4400)], ticks_per_beat=-25 * 256 + 40)
    assert score.duration == pytest.approx(4.5) and score.measures == pytest.approx([0, 4])


def test_the_tracks_of_format_2_follow_each_other(read):
    assert read(note(0), note(0), type=2).notes.start.tolist() == pytest.approx([0, 0.1])


def test_an_upbeat_is_measure_0(read):
    metres = [meta("time_signature", tick, numerator=beats) for tick, beats in ((0, 1), (500, 3))]
    numbering = read(metres, note(2000)).numbering
    assert numbering.measure.tolist() == [0, 1, 2] and numbering.quarters.tolist() == [1, 3, 3]
    assert not numbering.printed.any()


def test_a_file_cut_off_anywhere_is_refused_and_foreign_chunks_are_skipped(tmp_path):
    whole = write(path := tmp_path / "a.mid", [program(0, 68)], note(0)).read_bytes()
    for size in range(1, len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="damaged or cut off"):
            read_score(path)
    path.write_bytes(b"RIFF....RMIDdata...." + whole[:14] + b"XFIH\0\0\0\2hi" + whole[14:])
    assert read_score(path).notes.instrument.tolist() == ["oboe"]


def assert_as_mido(path):
    for ours, theirs in zip(read_tracks(path.read_bytes())[2], mido.MidiFile(path).tracks, strict=True):
        ticks = np.cumsum([message.time for message in theirs])
        raw = [(tick, *message.bytes(), 0) for tick, message in zip(ticks, theirs, strict=True)]
        assert ours.events.T.tolist() == [[t, s & 0xF0, s & 15, *data[:2]] for t, s, *data in raw if s < 0xF0]
        assert [meta[0] for meta in ours.metas] == [tick for tick, status, *_ in raw if status >= 0xF0]


MESSAGES = [on(0)[1], off(0, 127, 15)[1], program(0, 5)[1], control(0, 7, 0)[1], BEND, Message("aftertouch", value=3)]
MESSAGES += [Message("polytouch"), Message("sysex", data=[1] * 200), MetaMessage("text", text="é" * 130)]


@given(st.lists(st.tuples(st.sampled_from([0, 1, 200, 20_000, 3_000_000]), st.sampled_from(MESSAGES)), max_size=40))
def test_events_agree_with_mido(tmp_path_factory, events):
    assert_as_mido(write(tmp_path_factory.mktemp("midi") / "a.mid", events, []))


def test_real_events_agree_with_mido(data):
    assert_as_mido(data / "recordings/mozart_40_1/score.mid")
