"""Reading and writing scores: part names, MusicXML, MIDI and labels."""

import zipfile
from importlib.metadata import distribution

import numpy as np
import pandas as pd
import pytest
import symusic
from hypothesis import given
from hypothesis import strategies as st
from notation import BACKWARD, FORWARD, direction, ending, note, xml

from xvrep_nb.basics.errors import InputError
from xvrep_nb.versions.scores import INSTRUMENTS, Score, activity, openscore, openscore_names, read_score


@pytest.fixture
def read(tmp_path):
    def read(parts, entry=""):
        (path := tmp_path / "score.musicxml").write_text(xml(parts, entry), encoding="utf-8")
        return read_score(path)

    return read


def midi(path, *tracks):
    """A file at 120 quarters a minute from (name, program, notes, controllers), with times in milliseconds."""
    score = symusic.Score(500)
    for name, program, notes, controls in tracks:
        track = symusic.Track(name, max(program, 0), program < 0)
        track.notes.extend([symusic.Note(start, 400, pitch, 80) for start, pitch in notes])
        track.controls.extend([symusic.ControlChange(*control) for control in controls])
        score.tracks.append(track)
    path.write_bytes(score.dumps_midi())
    return read_score(path)


NAMES = {
    "flute": ["Flauti", "Flöten 1.2", "Petite flûte", "Piccolo", "Fl. II", "FLUTE"],
    "oboe": ["Oboi", "Hautbois", "Corno inglese", "English Horn", "Hoboen", "Oboe d'amore"],
    "clarinet": ["Clarinetti in B", "B♭ Clarinet 1", "Bass Clarinet", "Klarinette in A", "Corno di bassetto"],
    "bassoon": ["Fagotti", "Contrabassoon", "Kontrafagott", "Basson", "Fg."],
    "horn": ["Corno in Es", "Hörner", "Corni in E", "Cors en Fa", "Eb Horn 3", "Hn."],
    "trumpet": ["Trombe in C", "Trompeten", "Piccolo Trumpet", "Tpt."],
    "trombone": ["Tromboni", "Bass Trombone", "Altposaune", "Trombone alto", "Tenor Trombone"],
    "timpani": ["C, G Timpani", "Pauken in D u. A", "Timbales"],
    "female voice": ["Soprano 1", "Mezzo-soprano", "Alt", "Contralto"],
    "male voice": ["Tenore", "Baritone", "Bass"],
    "violin": ["Violino I", "1st Violins", "Violons", "Vl. 2", "Violino piccolo"],
    "viola": ["Viole", "Bratschen", "Vla."],
    "cello": ["Vlc.", "Violoncelli", "Violoncelle", "Vc."],
    "contrabass": ["Contrabbassi", "Kontrabaß", "Double Bass", "Contrebasses", "Violone", "Cb."],
    "other": ["Harfe", "Tenor Saxophone", "Bass Drum", "Basstuba", "Basso continuo", "Theremin", "Pianoforte"],
}


def test_part_names_in_four_languages(read):
    expected = {name: instrument for instrument, names in NAMES.items() for name in names}
    score = read({name: [note()] for name in expected})
    assert dict(zip(score.notes.part, score.notes.instrument, strict=True)) == expected
    assert set(score.unknown) == set(NAMES["other"])


def test_alto_and_bass_are_bowed_where_nobody_sings(read):
    score = read({"Violon": [note("E5")], "Alto": [note("G4")], "Basse": [note("C2")]})
    assert score.notes.instrument.tolist() == ["contrabass", "viola", "violin"]


def test_a_program_settles_a_nameless_part_but_not_an_unknown_one(read):
    score = read({"Part 1": [note()], "Ocarina": [note("D4")]}, "<midi-program>74</midi-program>")
    assert score.notes.instrument.tolist() == ["flute", "other"]
    assert score.unknown == ("Ocarina",) and "Ocarina" in repr(score)


def test_transposing_parts_sound_at_concert_pitch(read):
    def key(semitones, octaves=0):
        shift = f"<chromatic>{semitones}</chromatic><octave-change>{octaves}</octave-change>"
        return f"<attributes><transpose>{shift}</transpose></attributes>"

    score = read({"Corno": [key(-9) + note("C5"), key(-7) + note("C5")], "Kontrabass": [key(0, -1) + note("C3")]})
    assert score.notes.groupby("instrument").pitch.agg(list).to_dict() == {"horn": [63, 65], "contrabass": [36]}


def test_two_parts_on_a_staff(read):
    flutes = note("E5", 2) + "<backup><duration>2</duration></backup>" + note("C5") + note("D5")
    mixed = note("G4") + note("B4", extra="<chord/>") + note("A4")
    score = read({"Flauti 1, 2": [flutes], "Oboe &amp; Clarinet": [mixed], "Violoncello e Basso": [note("C3", 2)]})
    pitches = score.notes.groupby("instrument").pitch.agg(list).to_dict()
    assert pitches == {"flute": [72, 76, 74], "oboe": [71, 69], "clarinet": [67, 69], "cello": [48], "contrabass": [36]}
    assert score.duration == 1


def test_pizzicato_lasts_until_arco(read):
    measures = [note(), direction("<words>Pizz.</words>") + note(), note(), direction("<words>arco</words>") + note()]
    assert read({"Vlc.": measures}).notes.pizzicato.tolist() == [False, True, True, False]


def test_ties_tremolo_and_tempo(read):
    tied = ['<sound tempo="60"/>' + note("C4", 1, '<tie type="start"/>'), note("C4", 1, '<tie type="stop"/>')]
    faster = direction("<metronome><beat-unit>half</beat-unit><per-minute>60</per-minute></metronome>")
    tremolo = note("D4", 1, "<notations><ornaments><tremolo>1</tremolo></ornaments></notations>")
    score = read({"Viola": [*tied, faster + tremolo + note("E4")]})
    expected = [[0, 2, 60], [2, 2.25, 62], [2.25, 2.5, 62], [2.5, 3, 64]]
    np.testing.assert_allclose(score.notes[["start", "end", "pitch"]], expected)
    np.testing.assert_allclose(score.measures, [0, 1, 2])


def test_dynamics_hairpins_and_accents(read):
    p, f, sf = (direction(f"<dynamics><{mark}/></dynamics>") for mark in ("p", "f", "sf"))
    swell, stop = (direction(f'<wedge type="{kind}"/>') for kind in ("crescendo", "stop"))
    score = read({"Oboe": [note(), p + swell + note() + note() + stop, f + note(), sf + note(), note()]})
    assert score.notes.velocity.tolist() == [80, 49, 72, 96, 120, 96]


@pytest.mark.parametrize(
    ("signs", "played"),
    [
        (["", BACKWARD, ""], "CDCDE"),
        (["", FORWARD + BACKWARD.replace("/>", ' times="3"/>'), ""], "CDDDE"),
        ([BACKWARD, BACKWARD], "CCDD"),
        (["", ending(1, "start"), ending(1, "stop") + BACKWARD, ending(2, "start") + ending(2, "stop"), ""], "CDECFG"),
        (["", ending(1, "start") + BACKWARD, ending(2, "start"), FORWARD, BACKWARD], "CDCEFGFG"),
        (["", ending("1, 2", "start") + BACKWARD, ending(3, "start")], "CDCDCE"),
        ([BACKWARD + '<sound fine="yes"/>', '<sound dacapo="yes"/>'], "CCDC"),
        (["", '<sound segno="s" tocoda="c"/>', '<sound dalsegno="s"/>', '<sound coda="c"/>'], "CDEDF"),
    ],
)
def test_repeats_are_written_out(read, signs, played):
    score = read({"Flute": [note(f"{step}4") + sign for step, sign in zip("CDEFG", signs, strict=False)]})
    assert "".join("C D EF G"[pitch - 60] for pitch in score.notes.pitch) == played
    np.testing.assert_allclose(score.measures, 0.5 * np.arange(len(played)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_text_encodings(tmp_path, encoding):
    text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n' + xml({"Hörner": [note()]})
    (path := tmp_path / "Dvořák.XML").write_bytes(text.encode(encoding))
    assert read_score(path).notes[["instrument", "part"]].to_numpy().tolist() == [["horn", "Hörner"]]


def test_an_archive_that_expands_enormously_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "huge.mxl", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("META-INF/container.xml", '<c><rootfile full-path="s.xml"/></c>')
        archive.writestr("s.xml", b" " * 120_000_000)
    with pytest.raises(InputError, match="huge.mxl.*120 MB"):
        read_score(path)


LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mid", "not music", "not a MIDI file"),
        ("a.mxl", "PK\x03\x04 cut", "not a MusicXML file"),
        ("a.xml", xml({"Flute": [note()]})[:-20], "cut off"),
        ("a.xml", "<html/>", "not a MusicXML score"),
        ("a.xml", xml({"Flute": [note("H4")]}), "invalid value"),
        ("a.xml", xml({"Flute": ["<note><rest/><duration>4</duration></note>"]}), "no pitched notes"),
        ("a.xml", xml({"Flute": [note() + BACKWARD.replace("/>", ' times="999999999"/>')]}), "with its repeats"),
        ("a.xml", xml({"Flute": [note(quarters=10**9)]}), "12 hours"),
        ("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e10;</a>', "not a MusicXML file"),
        ("a.pdf", "%PDF", "MIDI or MusicXML"),
    ],
    ids=lambda value: value[:16],
)
def test_bad_files_are_named_with_their_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_score(tmp_path / name)


def test_a_replaced_file_is_read_again(read):
    assert [read({"Flute": [note(name)]}).notes.pitch[0] for name in ("C4", "D4")] == [60, 62]


def test_midi_names_programs_and_ranges(tmp_path):
    score = midi(
        tmp_path / "a.mid",
        ("Fagotti", 0, [(0, 40)], []),
        ("Melody", 68, [(0, 70)], []),
        ("", 42, [(0, 57)], []),
        ("", 45, [(500, 58)], []),  # The cellos pluck, in the violins' range.
        ("", 48, [(0, 50), (500, 64)], []),
        ("", 52, [(0, 52)], []),
        ("", 52, [(0, 72)], []),
        ("Harp", 46, [(0, 60)], []),
        ("Kit", -1, [(0, 36)], []),
    )
    expected = {40: "bassoon", 70: "oboe", 57: "cello", 58: "cello", 50: "viola", 64: "viola", 60: "other"}
    expected |= {52: "male voice", 72: "female voice"}
    assert dict(zip(score.notes.pitch, score.notes.instrument, strict=True)) == expected
    assert score.notes.pitch[score.notes.pizzicato].tolist() == [58]
    assert score.unknown == ("Harp", "Kit")


def one_track(path, name, events):
    """A file of format 0, in which all channels share one name."""
    track = bytes([0, 0xFF, 3, len(name), *name, *events, 0, 0xFF, 0x2F, 0])
    path.write_bytes(b"MThd\0\0\0\6\0\0\0\1\0\x60MTrk" + len(track).to_bytes(4) + track)
    return read_score(path)


def test_the_title_of_a_one_track_file_names_no_instrument(tmp_path):
    events = [0, 0xC0, 40, 0, 0xC1, 70, 0, 0x90, 72, 80, 0, 0x91, 48, 80, 96, 0x80, 72, 0, 0, 0x81, 48, 0]
    assert one_track(tmp_path / "a.mid", b"Violin Concerto", events).notes.instrument.tolist() == ["bassoon", "violin"]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize(("name", "instrument"), [("Hörner", "horn"), ("Flöte", "flute"), ("Flûtes", "flute")])
def test_midi_names_with_accents(tmp_path, encoding, name, instrument):
    score = one_track(tmp_path / "a.mid", name.encode(encoding), [0, 0x90, 60, 80, 96, 0x80, 60, 0])
    assert score.notes.instrument.tolist() == [instrument], score


def test_midi_controllers_shape_the_velocity(tmp_path):
    notes = [(0, 60), (1000, 60), (2000, 60), (3000, 60)]
    score = midi(tmp_path / "a.mid", ("", 73, notes, [(900, 7, 50), (1900, 7, 100), (2100, 2, 110), (2900, 11, 32)]))
    assert score.notes.velocity.tolist() == [80, 40, 110, 20]
    np.testing.assert_allclose(score.measures, [0, 2])


NOTES = st.lists(
    st.tuples(
        st.integers(0, 3000),
        st.integers(1, 1000),
        st.integers(60, 62),
        st.integers(1, 127),
        st.sampled_from([*INSTRUMENTS, "other"]),
        st.booleans(),
        st.sampled_from(["Violin 1", "Hörner | 2"]),
    ),
    min_size=1,
    max_size=30,
)


def score_of(rows):
    notes = pd.DataFrame(rows, columns=["start", "end", "pitch", "velocity", "instrument", "pizzicato", "part"])
    return Score(notes.assign(start=notes.start / 300, end=(notes.start + notes.end) / 300), [0.31, 1.7, 2.001])


@given(NOTES)
def test_saving_and_reading_changes_nothing(tmp_path_factory, rows):
    score = score_of([*rows, (0, 900, 60, 5, "oboe", False, "a"), (100, 100, 60, 9, "oboe", False, "a")])
    score.save(path := tmp_path_factory.mktemp("midi") / "score.mid")
    again = read_score(path)
    first, second = (s.notes.sort_values(list(s.notes), ignore_index=True) for s in (score, again))
    pd.testing.assert_frame_equal(first, second, atol=5e-4)
    np.testing.assert_allclose(again.measures, score.measures, atol=5e-4)


@given(NOTES)
def test_activity_follows_its_definition_also_in_an_excerpt(rows):
    score = score_of([*rows, (500, 1, 60, 5, "oboe", False, "a")])
    times = np.arange(0.001, 14, 0.25)
    instruments, classes = np.zeros((14, len(times))), np.zeros((12, len(times)))
    for row in score.notes.itertuples():
        sounding = (row.start <= times) & (times < row.end)
        classes[row.pitch % 12, sounding] = 1
        if row.instrument != "other":
            instruments[INSTRUMENTS.index(row.instrument), sounding] = 1
    np.testing.assert_array_equal(activity(score, times).values, instruments)
    np.testing.assert_array_equal(activity(score, times, kind="pitch classes").values, classes)
    np.testing.assert_array_equal(activity(score.between(1, 3), times[:8]).values, instruments[:, 4:12])
    np.testing.assert_allclose(score.between(1, 3).measures, [0, 0.7, 1.001])


def test_notes_agree_with_music21():
    import music21

    path = distribution("music21").locate_file("music21/corpus/bach/bwv80.8.mxl")
    parts = music21.converter.parse(path, forceSource=True, storePickle=False).expandRepeats().stripTies().parts
    theirs = sorted((float(n.offset) / 2, n.pitch.midi, n.quarterLength / 2) for p in parts for n in p.flatten().notes)
    notes = read_score(path).notes
    np.testing.assert_allclose(sorted(zip(notes.start, notes.pitch, notes.end - notes.start, strict=True)), theirs)


@pytest.mark.parametrize("name", ["Beethoven_Op.55_3", "Beethoven_Op.67_1", "Haydn_104_1", "Bach_BWV.232_04"])
def test_musicxml_agrees_with_the_midi_export(data, name):
    written, exported = openscore(name)[name], read_score(data / f"scores/midi/{name}.mid")
    np.testing.assert_allclose(written.measures[written.measures < written.duration], exported.measures, atol=0.05)
    times = np.arange(0.013, written.duration, 0.05)
    for kind in ("instruments", "pitch classes"):
        ours, theirs = (activity(score, times, kind=kind).values for score in (written, exported))
        assert np.mean(ours == theirs) > 0.99
        np.testing.assert_array_equal(ours.any(axis=1), theirs.any(axis=1))
    extremes = [s.notes.groupby("instrument").pitch.agg(["min", "max"]) for s in (written, exported)]
    assert (extremes[0] - extremes[1]).abs().max(axis=None) <= 2  # The export plays trills.


def test_openscore_lists_every_movement():
    assert len(set(openscore_names())) == 96
    with pytest.raises(InputError, match="Mahler"):
        openscore("Mahler")
