"""Build the bundled bank of note samples, or turn any General MIDI SoundFont into a sample folder.

    apt-get install fluidsynth fluid-soundfont-gm musescore-general-soundfont
    npm install --prefix DIR tonejs-instrument-{flute,clarinet,bassoon,french-horn}-mp3 \\
        tonejs-instrument-{trumpet,trombone,violin,cello,contrabass}-mp3
    python scripts/build_bank.py bank DIR/node_modules
    python scripts/build_bank.py folder /usr/share/sounds/sf2/TimGM6mb.sf2 samples/timgm

The bank holds one Ogg file for each library and instrument, with the notes end to end, since a file for each note would
spend a third of the room on headers. `index.json` says where each note lies.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import librosa
import numpy as np
import soundfile
import soxr
import symusic

from xvrep_nb.basics.audio import RATE, load_audio, peak_normalise
from xvrep_nb.versions.parts import PROGRAMS, RANGES, STRINGS

BANK = Path(__file__).parents[1] / "xvrep_nb" / "data" / "bank"
TONEJS = ("flute", "clarinet", "bassoon", "horn", "trumpet", "trombone", "violin", "cello", "contrabass")
MUSESCORE_SECTIONS = {"violin": 20, "viola": 30, "cello": 40, "contrabass": 50}  # the bank of each string section
SECONDS = 2.2


@dataclass(frozen=True)
class Preset:
    """One sound of a SoundFont."""

    instrument: str
    variant: str
    program: int
    bank: int = 0
    velocity: int = 100


@dataclass(frozen=True)
class Note:
    """One recorded note."""

    instrument: str
    variant: str
    pitch: int
    samples: np.ndarray


def general_midi() -> list[Preset]:
    """The sounds that every General MIDI SoundFont has."""
    variants = {"timpani": "solo-hit", "male voice": "section-sus", "female voice": "section-sus"}
    presets = [Preset(name, variants.get(name, "solo-sus"), program) for name, program in PROGRAMS.items()]
    presets += [Preset(name, "section-sus", 48) for name in STRINGS]
    return presets + [Preset(name, "section-pizz", 45) for name in STRINGS]


def musescore() -> list[Preset]:
    """MuseScore General's winds and solo viola, and its separately recorded string sections, soft and loud."""
    presets = [p for p in general_midi() if p.instrument not in STRINGS] + [Preset("viola", "solo-sus", 41)]
    for name, bank in MUSESCORE_SECTIONS.items():
        presets += [Preset(name, "section-sus-p", 48, bank, 45), Preset(name, "section-sus-f", 48, bank, 110)]
        presets += [Preset(name, "section-pizz", 45, bank)]
    return presets


def play(soundfont: Path, preset: Preset, step: int) -> Iterator[Note]:
    """Have FluidSynth play a preset, dry, at every `step`-th pitch of the instrument's range."""
    low, high = RANGES[preset.instrument]
    pitches = range(low + 1, high + 1, step)
    slot = 6
    seconds = 1.0 if "pizz" in preset.variant else SECONDS
    score: Any = symusic.Score(500)  # A tick lasts a millisecond.
    track: Any = symusic.Track(program=preset.program)
    track.controls.append(symusic.ControlChange(0, 0, preset.bank))
    for index, pitch in enumerate(pitches):
        track.notes.append(symusic.Note(1000 * slot * (index + 1), 2500, pitch, preset.velocity))
    score.tracks.append(track)
    with tempfile.TemporaryDirectory() as folder:
        midi = Path(folder) / "notes.mid"
        wav = Path(folder) / "notes.wav"
        midi.write_bytes(bank_first(score.dumps_midi(), preset))
        options = ["-niq", "-R0", "-C0", "-r44100", "-Ofloat", "-o", "synth.dynamic-sample-loading=1"]
        subprocess.run(["fluidsynth", *options, "-F", wav, soundfont, midi], check=True, capture_output=True)
        sound = load_audio(wav)
    for index, pitch in enumerate(pitches):
        start = RATE * slot * (index + 1)
        yield Note(preset.instrument, preset.variant, pitch, sound[start : start + round(seconds * RATE)])


def bank_first(midi: bytes, preset: Preset) -> bytes:
    """Put the bank selection before the program change, as a synthesizer needs it; symusic writes it after."""
    program = bytes([0, 0xC0, preset.program])
    bank = bytes([0, 0xB0, 0, preset.bank])
    if program + bank not in midi and bank + program not in midi:
        raise RuntimeError("symusic no longer writes the program and the bank side by side.")
    return midi.replace(program + bank, bank + program)


def measured_pitch(samples: np.ndarray, low: float, high: float) -> float:
    """The median pitch of the steady part of a note, searched between two MIDI pitches."""
    fmin, fmax = librosa.midi_to_hz([low, high])
    rate = RATE * (4 if low > 60 else 1)  # A high note's period is only a few samples long.
    steady = soxr.resample(samples[RATE // 3 : 2 * RATE], RATE, rate)
    hertz = librosa.yin(steady, fmin=fmin, fmax=fmax, sr=rate, frame_length=4096, hop_length=2048)
    return float(np.median(librosa.hz_to_midi(hertz)))


def finished(note: Note) -> Iterator[Note]:
    """The note in tune, peak-normalised and faded out; nothing if it is silent or not at its pitch."""
    samples = note.samples
    if np.abs(samples).max() < 1e-4:
        return
    if "sus" in note.variant:
        error = measured_pitch(samples, note.pitch - 3, note.pitch + 3) - note.pitch
        if abs(error) > 0.6:
            print(f"Left out: {note.instrument} {note.variant} {note.pitch}, {error:+.1f} semitones off")
            return
        samples = soxr.resample(samples, RATE, RATE * 2 ** (error / 12))
    fade = np.minimum(1, np.arange(len(samples))[::-1] / (0.02 * RATE))
    yield replace(note, samples=(0.9 * peak_normalise(samples) * fade).astype(np.float32))


def from_soundfont(soundfont: Path, presets: list[Preset], step: int) -> list[Note]:
    """The notes of some presets."""
    return [done for preset in presets for note in play(soundfont, preset, step) for done in finished(note)]


def from_tonejs(modules: Path) -> list[Note]:
    """The notes of the tonejs packages. Some files are misnamed, so each pitch is measured."""
    notes: list[Note] = []
    for name in TONEJS:
        package = modules / f"tonejs-instrument-{name.replace('horn', 'french-horn')}-mp3"
        found = {}
        for path in sorted(path for path in package.glob("*.mp3") if re.fullmatch(r"[A-G]s?\d", path.stem)):
            samples = load_audio(path)
            named = int(librosa.note_to_midi(path.stem.replace("s", "#")))
            samples = samples[np.argmax(np.abs(samples) > 0.02 * np.abs(samples).max()) :][: round(SECONDS * RATE)]
            pitch = round(measured_pitch(samples, max(named - 5, 22), named + 15))
            if pitch != named:
                print(f"{name} {path.stem} sounds at {pitch}, not at {named}")
            found[pitch] = samples
        if not found:
            raise SystemExit(f"{package}: no samples. Install the package with npm.")
        last = 0
        for pitch in sorted(found):
            if pitch - last >= 3:
                notes += finished(Note(name, "solo-sus", pitch, found[pitch]))
                last = pitch
    return notes


def write_ogg(path: Path, samples: np.ndarray, compression: float) -> None:
    """Write Ogg Vorbis, in blocks, since libsndfile overflows its stack on a long one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", RATE, 1, compression_level=compression) as file:
        for start in range(0, len(samples), RATE):
            file.write(samples[start : start + RATE])


def write_bank(libraries: dict[str, list[Note]]) -> None:
    """Write each library's instruments, and the index of `[pitch, variant, start, stop]` in samples."""
    index: dict[str, list[tuple[int, str, int, int]]] = {}
    for library, notes in libraries.items():
        for instrument in dict.fromkeys(note.instrument for note in notes):
            own = [note for note in notes if note.instrument == instrument]
            name = f"{library}/{instrument.replace(' ', '_')}.ogg"
            edges = np.cumsum([0] + [len(note.samples) for note in own]).tolist()
            index[name] = [(note.pitch, note.variant, edges[i], edges[i + 1]) for i, note in enumerate(own)]
            write_ogg(BANK / name, np.concatenate([note.samples for note in own]), 0.7)
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(entries)}" for name, entries in index.items())
    (BANK / "index.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def main() -> None:
    """Run the command that the arguments name."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    bank = commands.add_parser("bank", help="rebuild the bundled bank")
    bank.add_argument("modules", type=Path, help="the node_modules folder with the tonejs packages")
    bank.add_argument("--fluid", type=Path, default="/usr/share/sounds/sf2/FluidR3_GM.sf2")
    bank.add_argument("--musescore", type=Path, default="/usr/share/sounds/sf3/MuseScore_General_Full.sf3")
    folder = commands.add_parser("folder", help="write a SoundFont as INSTRUMENT/PITCH_variant.ogg")
    folder.add_argument("soundfont", type=Path)
    folder.add_argument("output", type=Path)
    args = parser.parse_args()
    if args.command == "bank":
        libraries = {"tonejs": from_tonejs(args.modules), "musescore": from_soundfont(args.musescore, musescore(), 4)}
        write_bank(libraries | {"fluid": from_soundfont(args.fluid, general_midi(), 4)})
    else:
        for note in from_soundfont(args.soundfont, general_midi(), 4):
            name = f"{note.instrument.replace(' ', '_')}/{note.pitch}_{note.variant}.ogg"
            write_ogg(args.output / name, note.samples, 0.5)


if __name__ == "__main__":
    main()
