"""Recordings whose form is known: dances and songs that FluidSynth plays, and real ones that are aligned to a score.

The forms are model-labelled, from the scores' repeat signs and themes. None is a published annotation.
"""

import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pretty_midi

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.versions.annotation import align_score
from xvrep_nb.versions.orchestra import wander

type Piece = tuple[np.ndarray, pd.DataFrame]  # samples, and the start, stop and label of each section
type Note = tuple[int, float, float, int, float]  # program (128 for drums), first and last beat, pitch, velocity

SOUNDFONT = Path(pretty_midi.__file__).with_name("TimGM6mb.sf2")
DRUMS = 128

# From music21's corpus: quarters a minute, and each section's measures, counted from 0.
DANCES = {
    "chopin/mazurka06-2": (170, "I0-8 A9-16 A9-16 B17-25 A26-33 B17-25 A26-33 C34-50 I51-58 A59-66 A67-74"),
    "joplin/maple_leaf_rag": (95, "A0-16 A1-16 B18-33 B18-32,34 A35-50 C51-66 C51-65,67 D68-83 D68-82,84"),
    "schumann_clara/polonaise_op1n1": (92, "A0-7 A0-7 B8-11 A12-19 C20-27 C20-27 D28-31 C32-39 A0-7 B8-11 A12-19"),
    "schumann_clara/polonaise_op1n2": (96, "A0-7 A0-7 B8-15 B8-15 C16-23 C16-23 D24-31 D24-31 A0-7 B8-15"),
    "schumann_clara/polonaise_op1n3": (88, "A0-7 A0-7 B8-15 A16-23 C24-39 D40-47 D40-47 A0-7 B8-15 A16-23"),
    "schumann_clara/polonaise_op1n4": (100, "A0-7 A0-7 B8-15 B8-15 C16-31 C16-31 D32-39 D32-39 A0-7 B8-15"),
    "haydn/opus1no1/movement2": (126, "A0-9 A0-9 B10-23 A24-33 B10-23 A24-33 C34-61 C34-61 A0-9 B10-23 A24-33"),
    "haydn/opus1no1/movement4": (120, "A0-12 A0-12 B13-27 B13-26,28 C29-36 C29-36 D37-44 D37-43,45 A0-12 B13-27"),
    "mozart/k80/movement3": (
        120,
        "A0-7 A0-7 B8-19 A20-27 B8-19 A20-27 C28-35 C28-35 D36-43 C44-51 D36-43 C44-51 A0-7 B8-19 A20-27",
    ),
    "mozart/k458/movement2": (
        112,
        "A0-7 A0-7 B8-19 A20-27 B8-19 A20-27 C28-37 C28-36,38 D39-61 D39-60,62 A0-7 B8-19 A20-27",
    ),
    "mozart/k156/movement3": (
        132,
        "A0-13 A0-13 B14-23 A24-35 B14-23 A24-35 C36-45 C36-45 D46-61 D46-61 A0-13 B14-23 A24-35",
    ),
    "handel/rinaldo/Lascia_chio_pianga": (66, "I0-11 A12-19 B20-25 A26-33 A34-41 C42-53 A12-19 B20-25 A26-33"),
}

# Each section's label and measures. I is an introduction, V a verse, P a pre-chorus, C a chorus, B a bridge,
# S a solo over the verse and O an ending. A plus takes the rest of the song into a higher key.
SONGS = [
    "I4 V8 C8 V8 C8 B8 C8 C8",
    "I8 V16 P4 C8 V16 P4 C8 B8 +C8 O4",
    "I4 V12 V12 B8 V12 S12 B8 V12 O4",
    "I4 V8 V8 C8 I4 V8 C8 S8 C8 O8",
    "I4 V8 V8 V8 B4 +V8 V8 B4 +V8 V8 O4",
    "I8 V16 C16 I8 V16 C16 B8 C16",
    "V8 V8 B8 V8 B8 V8 O4",
    "I4 C8 V16 P8 C8 V8 P8 C8 B8 C8 O8",
]

# Under the data folder: the score or the table of measures, and each section's first played measure, counted from 1.
WINTERREISE = "I1 A8 B21 C30 C40 I50"
REAL = {
    "mozart_k525_1/advent_chamber.mp3": (
        "recordings/mozart_k525_1/score.mid",
        "A1 B18 C28 D35 A56 B73 C83 D90 E111 A131 B148 C156 D163 F182",
    ),
    "beethoven_5_3/skidmore.ogg": (
        "scores/musicxml/Beethoven_Op.67_3.mxl",
        "A1 B20 A46 B72 C98 D142 D163 E184 E220 A259 B278 C304 F347",
    ),
    "winterreise_03/HU33.wav": ("recordings/winterreise_03/HU33.csv", WINTERREISE),
    "winterreise_03/SC06.wav": ("recordings/winterreise_03/SC06.csv", WINTERREISE),
    "mozart_40_1/czech_national.ogg": (
        "recordings/mozart_40_1/score.mid",
        "A100 B126 C142 D171 E199 F210 G234 A259 B285 C320 D352 H379",
    ),
}


def form(starts: np.ndarray, labels: list[str], samples: np.ndarray) -> Piece:
    """A piece whose sections cover its samples."""
    edges = np.r_[0, starts[1:], len(samples) / RATE]
    return samples, pd.DataFrame({"start": edges[:-1], "stop": edges[1:], "label": labels})


def play(notes: list[Note], clock: Callable[..., np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """The notes in a room, each a little off in time and level. `clock` gives the seconds of a beat."""
    midi = pretty_midi.PrettyMIDI()
    tracks = {program: pretty_midi.Instrument(program % DRUMS, program == DRUMS) for program, *_ in notes}
    for program, first, last, pitch, velocity in notes:
        start, stop = clock([first, last]) + rng.uniform(0, 0.03)
        level = int(np.clip(velocity + rng.normal(0, 8), 20, 127))
        tracks[program].notes.append(pretty_midi.Note(level, int(pitch), start, max(start + 0.03, stop - 0.04)))
    if 53 in tracks:  # The singer drifts around the written pitch.
        times = np.arange(0, clock(max(note[2] for note in notes)), 0.04)
        bends = 1500 * wander(times, 0.3, rng) + 1200 * np.sin(2 * np.pi * 5.5 * times)
        tracks[53].pitch_bends = [*map(pretty_midi.PitchBend, bends.clip(-8000, 8000).astype(int), times, strict=True)]
    midi.instruments = list(tracks.values())
    with tempfile.TemporaryDirectory() as folder:
        midi.write(f"{folder}/in.mid")
        options = ["-ni", "-r", str(RATE), "-C", "0", "-o", "synth.reverb.room-size=0.7", "-F", f"{folder}/out.wav"]
        subprocess.run(["fluidsynth", *options, SOUNDFONT, f"{folder}/in.mid"], check=True, capture_output=True)
        return xv.load_audio(f"{folder}/out.wav")[: round((midi.get_end_time() + 1.5) * RATE)]


def dance(name: str, seed: int, *, varied: bool = False) -> Piece:
    """A score on a piano or on strings, with rubato, and with its own tempo and level for each section.

    If `varied`, each section also draws its players and the octave of its tune, and one in four is in another key.
    """
    from music21 import corpus

    rng = np.random.default_rng(seed)
    tempo, plan = DANCES[name]
    parts = [list(part.getElementsByClass("Measure")) for part in corpus.parse(name).parts]
    programs = [40, 40, 41, 42] if len(parts) == 4 else [0] * len(parts)
    notes: list[Note] = []
    beat = 0.0
    starts = []
    for section in plan.split():
        starts.append(beat)
        level = rng.uniform(55, 95)
        shifts = np.zeros(len(parts), int)
        if varied:
            programs = rng.choice([0, 24, 48, 48, 60, 68, 71, 73], len(parts)).tolist()
            shifts += rng.integers(-5, 6) * (rng.random() < 0.25)
            shifts[0] += 12 * rng.integers(2)
        spans = [[int(number) for number in span.split("-")] for span in section[1:].split(",")]
        for index in (index for span in spans for index in range(span[0], span[-1] + 1)):
            for program, shift, measures in zip(programs, shifts, parts, strict=True):
                for note in measures[index].flatten().notes:
                    first = beat + float(note.offset)
                    last = first + note.quarterLength
                    notes += [(program, first, last, pitch.midi + shift, level) for pitch in note.pitches]
            beat += float(parts[0][index].quarterLength)
    beats = np.arange(0, beat + 8, 0.25)
    slower = rng.normal(0, 0.2 if varied else 0.1, len(starts))[np.searchsorted(starts, beats, "right") - 1]
    slower += 0.12 * wander(beats, 6, rng) + 0.1 * wander(beats, 1, rng)
    clock = partial(np.interp, xp=beats, fp=np.cumsum(15 / tempo * np.exp(slower)))
    return form(clock(starts), [section[0] for section in plan.split()], play(notes, clock, rng))


def degree(step: int) -> int:
    """Semitones above the key note for a step of the major scale."""
    return 12 * (step // 7) + (0, 2, 4, 5, 7, 9, 11)[step % 7]


def compose(measures: int, loop: np.ndarray, rng: np.random.Generator) -> dict:
    """The chords, tune and rhythms of a section. Its second half often starts as its first does."""
    chords = np.resize(loop, measures)
    if measures == 12:
        chords = np.array([0, 0, 0, 0, 3, 3, 0, 0, 4, 3, 0, 4])
    elif rng.random() < 0.6:
        chords[-2:] = rng.choice([1, 3, 4], 2)
    tune = (np.cumsum(rng.integers(-2, 3, (measures, 8)), axis=1) // 2 + chords[:, None] + 2) % 8
    sung = rng.random((measures, 8)) < 0.6
    sung[1::2, 4:] = False
    if measures >= 8 and rng.random() < 0.6:
        tune[measures // 2 :][:2] = tune[:2]
    rhythm = rng.random((3, 8)) < [[0.3], [0.5], [0.5]]
    rhythm[:, 0] = True
    return {"chords": chords, "tune": tune, "sung": sung, "rhythm": rhythm, "cymbal": rng.choice([42, 46, 51])}


def measure_notes(part: dict, index: int, band: list[int], lead: int | None, rng: np.random.Generator) -> list[Note]:
    """One measure in C major, from beat 0. The tune varies from one time to the next, as it does with new words."""
    root = part["chords"][index]
    kick, bass, strum = (np.flatnonzero(row) / 2 for row in part["rhythm"])
    notes: list[Note] = [(33, at, at + 0.9, 36 + degree(root), 90) for at in bass]
    for program in band:
        if program == DRUMS:
            hits = [(36, kick, 110), (38, [1, 3], 105), (part["cymbal"], np.arange(8) / 2, 80)]
            notes += [(DRUMS, at, at + 0.2, drum, level) for drum, times, level in hits for at in times]
        else:
            times = [0, 4] if program in (18, 48) else [*strum, 4]
            chord = [55 + (degree(root + step) + 5) % 12 for step in (0, 2, 4)]
            notes += [(program, a, b, pitch, 65) for a, b in zip(times, times[1:], strict=False) for pitch in chord]
    if lead is not None:
        changed = rng.random(8) < (0.2 if lead == 53 else 1)
        steps = part["tune"][index] + changed * rng.integers(-2, 3, 8)
        sung = np.flatnonzero(part["sung"][index] ^ (rng.random(8) < 0.15))
        lengths = np.diff(sung, append=8).clip(max=3)
        notes += [(lead, n / 2, (n + k) / 2, 60 + degree(steps[n]), 115) for n, k in zip(sung, lengths, strict=True)]
    return notes


def song(plan: str, seed: int) -> Piece:
    """A band and a singer. Sections may share their chords, and a section may return with other players."""
    rng = np.random.default_rng(seed)
    loops = {label: np.repeat(rng.choice([0, 0, 1, 2, 3, 4, 5], 4), rng.choice([1, 1, 2])) for label in "IVPCBO"}
    for label, source, chance in ("I", "V", 0.5), ("C", "V", 0.25), ("O", "C", 0.5):
        if rng.random() < chance:
            loops[label] = loops[source]
    programs = rng.permutation([0, 4, 18, 25, 27, 29, 48]).tolist()
    bands = {"I": programs[:1], "V": programs[:1], "P": programs[:2], "C": programs[:3], "B": programs[3:5]}
    key = rng.integers(-5, 4)
    parts: dict[str, dict] = {}
    notes: list[Note] = []
    starts = [0]
    labels = []
    for section in plan.split():
        key += rng.integers(1, 3) * section.startswith("+")
        kind = section.lstrip("+")[0]
        measures = int(section.lstrip("+")[1:])
        source = kind.replace("S", "V")
        part = parts.setdefault(source, compose(measures, loops[source], rng))
        band = bands.get(source, programs[:2]) + programs[5:6] * (rng.random() < 0.3)
        band += [DRUMS] * (kind == "C" or rng.random() < (0.5 if len(labels) < 2 else 0.9))
        for index in range(measures):
            beat = starts[-1] + 4 * index
            played = measure_notes(part, index, band, {"I": None, "O": None, "S": 30}.get(kind, 53), rng)
            notes += [(p, beat + a, beat + b, pitch + key * (p != DRUMS), level) for p, a, b, pitch, level in played]
        starts.append(starts[-1] + 4 * measures)
        labels.append(kind)
    clock = partial(np.multiply, 60 / rng.uniform(84, 140))
    return form(clock(starts[:-1]), labels, play(notes, clock, rng))


def real(name: str, data: Path) -> Piece:
    """A real recording. Its measures are timed by a published table, or else by aligning the score."""
    source, plan = REAL[name]
    path = data / "recordings" / name
    measures = np.array([int(section[1:]) for section in plan.split()])
    if source.endswith(".csv"):
        table = pd.read_csv(data / source, sep=";")
        starts = np.interp(measures, table.measure, table.start)
    else:
        score = xv.read_score(data / source)
        written = score.measures[measures - 1]
        starts = align_score(path, score.between(written[0], score.duration))(written - written[0])
    return form(starts, [section[0] for section in plan.split()], xv.load_audio(path))


def buried(piece: Piece, other: np.ndarray, seed: int) -> Piece:
    """A piece under unrelated music, 4 dB softer and cut into scraps that never return in the same order."""
    samples, truth = piece
    size = 18_000
    starts = np.random.default_rng(seed).integers(0, len(other) - size, 1 + len(samples) // size)
    scraps = np.stack([other[start : start + size] for start in starts])
    scraps /= scraps.std(axis=1, keepdims=True) + 0.01 * other.std()
    return samples + 0.6 * samples.std() * scraps.ravel()[: len(samples)], truth
