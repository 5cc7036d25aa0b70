"""What MusicXML says about which notes sound when, and who plays them."""

from importlib.metadata import distribution

import numpy as np
import pytest
from notation import BACKWARD, FORWARD, direction, ending, note, xml

from xvrep_nb.versions.parts import Part, identify, named
from xvrep_nb.versions.scores import read_score
from xvrep_nb.versions.timing import written_measures

REST = "<note><rest/><duration>{}</duration></note>".format
BACK = "<backup><duration>{}</duration></backup>".format
SOUND = "<sound {}/>".format
ATTRIBUTES = "<attributes>{}</attributes>".format
METRE = "<attributes><time><beats>{}</beats><beat-type>{}</beat-type></time></attributes>".format
TREMOLO = '<notations><ornaments><tremolo type="{}">{}</tremolo></ornaments></notations>'.format
FINAL = "<barline><bar-style>light-heavy</bar-style></barline>"
LYRIC = "<lyric><text>la</text></lyric>"
DC = SOUND('dacapo="yes"')
FINE = SOUND('fine="yes"')
CHORD = "<chord/>"


def words(text):
    return direction(f"<words>{text}</words>")


def bracket(number):
    return ending(number, "start") + ending(number, "stop")


def tagged(text, attributes):
    return text.replace("<note>", f"<note {attributes}>")


def grace(name, attributes=""):
    return note(name, 0).replace("<note>", f"<note><grace {attributes}/>")


def instrument(key, name, sound=""):
    content = f"<instrument-name>{name}</instrument-name><instrument-sound>{sound}</instrument-sound>"
    return f'<score-instrument id="{key}">{content}</score-instrument>'


@pytest.fixture
def read(tmp_path):
    def read(parts, entry=""):
        text = parts if isinstance(parts, str) else xml(parts, entry)
        (path := tmp_path / "score.musicxml").write_text(text, encoding="utf-8")
        return read_score(path)

    return read


def quarters(score):
    """The start and end in quarters at the default tempo, and the pitch, of each note."""
    return (score.notes[["start", "end", "pitch"]] * [2, 2, 1]).round(4).to_numpy().tolist()


ORDERS = {
    "nested": ([FORWARD, FORWARD + BACKWARD, BACKWARD], "12231223"),
    "implied opening": (["", SOUND('forward-repeat="yes"'), BACKWARD], "12323"),
    "closing sign on the left": (["", BACKWARD.replace("<barline>", '<barline location="left">')], "112"),
    "opening sign on the right": ([FORWARD.replace("<barline>", '<barline location="right">'), BACKWARD], "122"),
    "blank endings": (["", bracket(" ") + BACKWARD, bracket(" "), ""], "12134"),
    "range of endings": (["", bracket("1-3") + BACKWARD, bracket(4)], "12121213"),
    "three endings": (["", bracket(1) + BACKWARD, bracket(2) + BACKWARD, bracket(3)], "121314"),
    "alternating endings": (["", bracket("1, 3") + BACKWARD, bracket(2) + BACKWARD, bracket(4)], "12131214"),
    "short bracket": (["", bracket(1), BACKWARD, bracket(2)], "12314"),
    "no second bracket": (["", bracket(1) + BACKWARD, ""], "1213"),
    "repeat from a second ending": (["", bracket(1) + BACKWARD, bracket(2) + FORWARD, BACKWARD], "1213434"),
    "two sets of endings": (
        ["", bracket(1) + BACKWARD, bracket(2), FORWARD, bracket(1) + BACKWARD, bracket(2)],
        "12134546",
    ),
    "repeat in the coda": ([SOUND('tocoda="c"'), DC, SOUND('coda="c"') + FORWARD + BACKWARD, ""], "121334"),
    "two signs": ([SOUND(f'{key}="{name}"') for name in "ab" for key in ("segno", "dalsegno")], "12123434"),
    "signs by name": ([SOUND('segno="a"'), SOUND('segno="b"'), SOUND('dalsegno="a"')], "123123"),
    "sign on a bar line": (["", '<barline location="left" segno="s"/>', SOUND('dalsegno="s"')], "12323"),
    "after-jump": ([BACKWARD.replace("/>", ' after-jump="yes"/>') + FINE, DC], "11211"),
    "jump in the second turn": ([FINE, SOUND('dacapo="yes" time-only="2"'), BACKWARD], "123121"),
    "coda without a jump": ([SOUND('tocoda="c"'), BACKWARD, "", SOUND('coda="c"')], "1214"),
    "coda inside a repeat": ([SOUND('tocoda="c"'), BACKWARD, DC, SOUND('coda="c"')], "1212314"),
    "jump from an ending": (["", bracket(1) + DC, bracket(2)], "1213"),
    "two trios": ([FINE, DC, DC], "12131"),
    "coda, then fine": ([FINE, SOUND('tocoda="c"'), DC, SOUND('coda="c"'), DC], "12312451"),
    "words: fine": ([words("Fine"), words("D.C. al Fine")], "121"),
    "words: with repeats": ([BACKWARD + words("Fine"), words("Da capo con repetizione")], "11211"),
    "words: coda": (
        ["", direction("<segno/>"), words("To Coda"), words("D. S. al Coda"), direction("<coda/>")],
        "1234235",
    ),
    "signs: coda": ([direction("<coda/>"), words("D.C."), direction("<coda/>")], "1213"),
    "words: trio": ([BACKWARD, words("Trio"), words("Menuetto da capo"), BACKWARD], "112342341"),
    "words beside a sound": ([FINE, words("D.C. al Fine"), DC], "1231"),
    "words of another kind": ([words("sotto voce"), words("fine e dolce"), words("gli DC")], "123"),
    "inner movement": ([FINAL, METRE(1, 4) + words("Fine"), words("D.C.") + FINAL, METRE(1, 4)], "12324"),
}


@pytest.mark.parametrize("case", ORDERS)
def test_the_order_of_playing(read, case):
    signs, order = ORDERS[case]
    score = read({"Flute": [note(f"C{octave}") + sign for octave, sign in enumerate(signs, 1)]})
    assert "".join(str(pitch // 12 - 1) for pitch in score.notes.pitch) == order
    assert "".join(map(str, score.numbering.measure)) == order


TIMINGS = {
    "empty measure": ([METRE("3+2", 8) + note(), "", note("D4")], [[0, 1, 60], [3.5, 4.5, 62]]),
    "repeat inside a measure": (
        [
            note()
            + BACKWARD.replace("<barline>", '<barline location="middle">')
            + note("D4")
            + BACK(2)
            + REST(1)
            + note("F4")
        ],
        [[0, 1, 60], [1, 2, 60], [2, 3, 62], [2, 3, 65]],
    ),
    "measure repeat": (
        [
            note("C4", 2),
            ATTRIBUTES('<measure-style><measure-repeat type="start">1</measure-repeat></measure-style>') + REST(2),
        ],
        [[0, 2, 60], [2, 4, 60]],
    ),
    "note in one turn": (
        [tagged(note(), 'time-only="2"') + note("D4") + BACKWARD],
        [[1, 2, 62], [2, 3, 60], [3, 4, 62]],
    ),
    "tempo in one turn": ([SOUND('tempo="60" time-only="2"') + note() + BACKWARD], [[0, 1, 60], [1, 3, 60]]),
    "tempo with an offset": (['<sound tempo="60"><offset>1</offset></sound>' + note("C4", 2)], [[0, 3, 60]]),
    "tie only as notation": ([note(), note(extra='<notations><tied type="stop"/></notations>')], [[0, 2, 60]]),
    "tied unison": (
        [note() + note(extra=CHORD), note(extra='<tie type="stop"/>') + note(extra=CHORD + '<tie type="stop"/>')],
        [[0, 2, 60]] * 2,
    ),
    "two-note tremolo": (
        [note("C4", 1, TREMOLO("start", 1)) + note("E4", 1, TREMOLO("stop", 1))],
        [[0, 0.5, 60], [0.5, 1, 64], [1, 1.5, 60], [1.5, 2, 64]],
    ),
    "tremolo on a chord": (
        [note("C4", 1, TREMOLO("single", 1)) + note("E4", 1, CHORD)],
        [[0, 0.5, 60], [0, 0.5, 64], [0.5, 1, 60], [0.5, 1, 64]],
    ),
    "graces in a row": (
        [REST(1) + grace("D4") + grace("E4") + note()],
        [[0.75, 0.875, 62], [0.875, 1, 64], [1, 2, 60]],
    ),
    "opening grace": ([grace("D4") + note()], [[0, 0.125, 62], [0.125, 1, 60]]),
    "appoggiatura": ([REST(1) + grace("D4", 'steal-time-following="50"') + note()], [[1, 1.5, 62], [1.5, 2, 60]]),
    "attack and release": ([tagged(note("C4", 4), 'attack="1" release="-1"')], [[1, 3, 60]]),
    "silent notes": ([tagged(note(), 'dynamics="0"') + note(extra="<cue/>") + note("D4")], [[2, 3, 62]]),
    "swing": (
        ["<sound><swing><first>3</first><second>1</second></swing></sound>" + note("C4", 0.5) + note("D4", 0.5)],
        [[0, 0.75, 60], [0.75, 1, 62]],
    ),
    "pedal": (
        [SOUND('damper-pedal="yes"') + note() + note("E4") + direction('<pedal type="stop"/>') + note("G4")],
        [[0, 2, 60], [1, 2, 64], [2, 3, 67]],
    ),
    "ossia": (
        [
            ATTRIBUTES('<staff-details number="2"><staff-type>ossia</staff-type></staff-details>')
            + note()
            + BACK(1)
            + note("E4", 1, "<staff>2</staff>")
        ],
        [[0, 1, 60]],
    ),
    "transposition of one staff": (
        [
            ATTRIBUTES('<transpose number="2"><chromatic>-9</chromatic></transpose>')
            + note()
            + BACK(1)
            + note("C4", 1, "<staff>2</staff>")
        ],
        [[0, 1, 51], [0, 1, 60]],
    ),
    "doubled octave": (
        [ATTRIBUTES("<transpose><chromatic>0</chromatic><double/></transpose>") + note()],
        [[0, 1, 48], [0, 1, 60]],
    ),
    "harmonic": (
        [
            note()
            + note(
                "F4", 1, CHORD + "<notations><technical><harmonic><touching-pitch/></harmonic></technical></notations>"
            )
        ],
        [[0, 1, 84]],
    ),
}


@pytest.mark.parametrize("case", TIMINGS)
def test_which_notes_sound_when(read, case):
    measures, expected = TIMINGS[case]
    assert quarters(read({"Violin": measures})) == expected


@pytest.mark.parametrize(
    ("mark", "tempo"),
    [
        ("<beat-unit>quarter</beat-unit><beat-unit-tied><beat-unit>eighth</beat-unit></beat-unit-tied>", 90),
        ("<beat-unit>quarter</beat-unit><beat-unit-dot/><beat-unit-dot/>", 105),
        ("<beat-unit>breve</beat-unit>", 480),
    ],
)
def test_metronome_marks(read, mark, tempo):
    score = read({"Oboe": [direction(f"<metronome>{mark}<per-minute>c. 60</per-minute></metronome>") + note()]})
    assert score.duration == pytest.approx(60 / tempo)


def test_an_equation_of_note_values_changes_the_tempo_once_for_all_parts(read):
    mark = direction("<metronome><beat-unit>quarter</beat-unit><beat-unit>half</beat-unit></metronome>")
    assert read({name: [note(), mark + note()] for name in ("Oboe", "Viola")}).duration == 0.75


def test_a_resting_part_does_not_lengthen_a_measure(read):
    assert quarters(read({"Oboe": [note(), note("D4")], "Viola": [REST(8), REST(8)]})) == [[0, 1, 60], [1, 2, 62]]
    madrigal = read_score(distribution("music21").locate_file("music21/corpus/monteverdi/madrigal.4.6.mxl"))
    assert madrigal.numbering.quarters.sum() == 272


def test_a_timewise_score(read):
    head = xml({"Oboe": [], "Viola": []}).split("<part id")[0].replace("partwise", "timewise")
    measure = f'<measure><part id="P0">{note("C5")}</part><part id="P1">{note()}</part></measure>'
    score = read(head + 2 * measure + "</score-timewise>")
    assert score.notes.groupby("instrument").start.agg(list).to_dict() == {"oboe": [0, 0.5], "viola": [0, 0.5]}


def test_printed_numbers_with_an_upbeat_endings_and_a_divided_measure(read):
    text = xml({"Oboe": [note(), note("C4", 4), note("C4", 3) + BACKWARD, note(), FORWARD + note("C4", 4)]})
    text = text.replace(
        "</part>",
        "".join(f"<measure>{note('C4', 4)}{end}</measure>" for end in (bracket(1) + BACKWARD, bracket(2))) + "</part>",
    )
    for number in ('"0" implicit="yes"', '"1"', '"2"', '"X1" implicit="yes"', '"3"', '"4"', '"9" text="5"'):
        text = text.replace("<measure>", f"<measure number={number}>", 1)
    table = written_measures(read(text))
    assert table.measure.tolist() == [0, 1, 2, 0, 1, 2, 3, 4, 3, 5]
    assert table.turn.tolist() == [1, 1, 1, 2, 2, 2, 1, 1, 2, 1]
    assert table.quarters.tolist() == [1, 4, 3, 1, 4, 4, 4, 4, 4, 4]


CHANGES = {
    "by id": ([note(extra='<instrument id="a"/>'), note(extra='<instrument id="b"/>')], ["flute", "oboe"]),
    "both": ([note(extra='<instrument id="a"/><instrument id="b"/>')], ["flute", "oboe"]),
    "by sound": (
        [
            note(),
            '<sound><instrument-change id="a"><instrument-sound>brass.french-horn'
            "</instrument-sound></instrument-change></sound>" + note(),
        ],
        ["flute", "horn"],
    ),
    "by program": (
        [note(), '<sound><midi-instrument id="a"><midi-program>71</midi-program></midi-instrument></sound>' + note()],
        ["flute", "bassoon"],
    ),
    "by words": (
        [note(), words("muta in Clarinetto") + note(), words("to the end") + note()],
        ["flute", "clarinet", "clarinet"],
    ),
}


@pytest.mark.parametrize("case", CHANGES)
def test_changes_of_instrument(read, case):
    measures, expected = CHANGES[case]
    score = read({"Reed 1": measures}, instrument("a", "Flute") + instrument("b", "Oboe"))
    assert score.notes.instrument.tolist() == expected


def test_a_note_can_be_plucked_or_loud_by_itself(read):
    notes = read({"Viola": [tagged(note(), 'pizzicato="yes" dynamics="50"') + note()]}).notes
    assert notes.pizzicato.tolist() == [True, False] and notes.velocity.tolist() == [45, 80]


@pytest.mark.parametrize("name", ["Violoncello e Contrabbasso", "Bassi &amp; Celli", "Vc. Cb.", "Violoncello\nBasso"])
@pytest.mark.parametrize("shift", ["", "<octave-change>-1</octave-change>", "<double/>"])
def test_basses_sound_one_octave_below_the_cellos(read, name, shift):
    notes = read({name: [ATTRIBUTES(f"<transpose><chromatic>0</chromatic>{shift}</transpose>") + note("C3")]}).notes
    assert notes[["instrument", "pitch"]].to_numpy().tolist() == [["contrabass", 36], ["cello", 48]]


NAMES = {
    "flute": "Kl. Fl.|Gr. Fl.|Kleine Flöte|Flautín|Flautas|Fls.|Pte Fl.|Ottavino|Picc.|Db Piccolo|Alto Flute",
    "oboe": "Engl. Horn|Eng. Hn.|Engl. Hr.|Englischhorn|Cor. ingl.|Corno inglés|Cor angl.|C. A.|E.H.|Obs.|Htb.|Hob.",
    "clarinet": "Kl.|Cls.|Clarinetes|Bassklarinette|B. Cl.|Cor de basset|Bassetthorn|Clarinette basse|Klar. in B",
    "bassoon": "Fagotes|Bsns.|Bons|Contrafagot|Kfg.|Cbsn.|C. Bsn.|Contrebasson|Fag.|Double Bassoon",
    "horn": "Hns.|Trompas|Trompa en Fa|Cors|Hr.|Waldhörner|French Horns|Corni I, II",
    "trumpet": "Tpts.|Trompetas|Trompettes|Trp.|Tr.|Cornets à pistons|Trombe in D",
    "trombone": "Tbns.|Trombón|Trombones|Tbni.|Pos.|Bassposaune|B. Tbn.",
    "timpani": "Timp.|Timb.|Pk.|Kettle Drums|Timpani in C, G|Pauken D u. A",
    "violin": "Vlns.|Vns.|Vni|Violín I|Violines|Vons|Solovioline|Viol. 2",
    "viola": "Vlas.|Violas|Br.|Vle.|Alto Viola",
    "cello": "Vcs.|Violonchelos|Vcl.|Vlles|Celli|Violoncellos",
    "contrabass": "Contrabajos|Kontrabässe|Cbs.|C.B.|Kb.|Db.|Double Basses|Contrabassi",
    "female voice": "Sopranos|S.|Tiple|Alt",
    "male voice": "Ténor|Barítono|T.|Bass-Baritone",
    "other": "Tenorhorn|Baritone Horn|Viola da gamba|Flauta dulce|Alto Sax.|Arpa|Bass Guitar",
}


def test_names_in_five_languages():
    expected = {name: (meaning,) for meaning, names in NAMES.items() for name in names.split("|")}
    expected |= {"Fagotti, Violoncelli": ("bassoon", "cello"), "Oboe y Violín": ("oboe", "violin"), "ten:": ()}
    assert {name: named(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("name", "sound", "lyric", "expected"),
    [
        ("Alto solo", "voice.alto", "", "female voice"),
        ("Alto", "", LYRIC, "female voice"),
        ("Bass", "keyboard.piano", LYRIC, "male voice"),
        ("Soprano", "wind.flutes.flute", LYRIC, "female voice"),
        ("Sarastro", "voice.bass", LYRIC, "male voice"),
        ("Basso", "strings.contrabass", LYRIC, "contrabass"),
        ("Basso", "", "<lyric><text>6</text></lyric>", "contrabass"),
        ("Oboe", "", LYRIC, "oboe"),
        ("Horn", "wind.reed.english-horn", "", "oboe"),
        ("Solo", "brass.trumpet.c", "", "trumpet"),
        ("Violin", "keyboard.piano", "", "violin"),
        ("Viola", "strings.group", "", "viola"),
        ("Baritone", "brass.baritone", "", "other"),
        ("Bass", "pluck.bass.electric", "", "other"),
    ],
)
def test_what_the_file_states_comes_before_the_name(read, name, sound, lyric, expected):
    assert read({name: [note(extra=lyric)]}, instrument("a", "Grand Piano", sound)).notes.instrument[0] == expected


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Violini Viole Soprani* Alti* Tenori* Bassi* Bassi", "violin viola female female male male contrabass"),
        ("Violini Viole Soprani Alti Tenori Bassi Bassi", "violin viola female female male male contrabass"),
        ("Violini Soprano Bassi", "violin female contrabass"),
        ("Violino Soprano* Basso", "violin female contrabass"),
        ("Violin Soprano* Alto Tenor Bass Continuo", "violin female female male male other"),
        (
            "Violons Altos Sopranos Altos Ténors Basses Vlles Basses",
            "violin viola female female male male cello contrabass",
        ),
        ("Tenor Bass1 Bass2", "male male male"),
    ],
)
def test_altos_and_basses_beside_a_choir(names, expected):
    parts = [Part(number, name.strip("*"), sung="*" in name) for number, name in enumerate(names.split())]
    assert " ".join(meaning.split()[0] for [meaning] in identify(parts).values()) == expected


def test_numbered_parts_take_the_name_of_their_bracket(read):
    group = '<part-list><part-group type="start"><group-name>Hörner</group-name></part-group>'
    assert set(read(xml({"I": [note()], "II": [note()]}).replace("<part-list>", group)).notes.instrument) == {"horn"}


@pytest.mark.parametrize(
    ("number", "part", "voice"), [("08", "Alto solo", "female voice"), ("16", "Bass", "male voice")]
)
def test_the_soloists_of_the_mass_are_voices(data, number, part, voice):
    notes = read_score(data / f"scores/musicxml/Bach_BWV.232_{number}.mxl").notes
    assert set(notes.instrument[notes.part == part]) == {voice}


def test_the_oboe_cadenza_is_measure_268_of_502(data):
    score = read_score(data / "scores/musicxml/Beethoven_Op.67_1.mxl")
    table = written_measures(score)
    longest = table.loc[(table.stop - table.start).idxmax()]
    assert (longest.measure, longest.turn, table.measure.max()) == (268, 1, 502)
    np.testing.assert_array_equal(table.measure[table.turn == 2], range(1, 125))
