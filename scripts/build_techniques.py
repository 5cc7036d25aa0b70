"""Train the bundled technique model, and measure it on singers and recordings that were held out.

XVREP_SCALE=classroom python scripts/build_techniques.py DATA FluidR3_GM.sf2

DATA is the folder of public data (XVREP_DATA), with samples/ and trios/. FluidSynth must be installed.
The script writes xvrep_nb/data/techniques.safetensors and results/singing/techniques_*.csv.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from copy import replace
from pathlib import Path

import mido
import numpy as np
import pandas as pd
import soxr
from scipy import special
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from xvrep_nb.basics.audio import load_audio, peak_normalise
from xvrep_nb.basics.files import write_table
from xvrep_nb.singing.acoustics import VOICE_RATE
from xvrep_nb.singing.clips import public_clips
from xvrep_nb.singing.conditions import as_mp3, coloured_noise, in_room, over_noise, through_phone
from xvrep_nb.singing.techniques import is_voice
from xvrep_nb.singing.voices import TECHNIQUES
from xvrep_nb.studies import technique_model as training

ROOT = Path(__file__).parents[1]
SIX = ["belt", "breathy", "lip_trill", "straight", "vibrato", "vocal_fry"]
CLIP = 5 * VOICE_RATE
ORCHESTRAS = (
    "beethoven_5_3 beethoven_coriolan beethoven_egmont brahms_hungarian_5 elgar_mogul_emperors grieg_morning "
    "grieg_mountain_king handel_queen_of_sheba mozart_k365_2 mozart_k525_1 vivaldi_summer_2"
)
UNHEARD = {  # never trained on
    "Piano alone": ["trios/*/piano.flac"],
    "Violin or viola alone": ["trios/*/viol*.flac"],
    "A wind instrument alone": [f"trios/*/{name}.flac" for name in ("horn", "bassoon", "trumpet", "clarinet")],
    "Orchestra or band": [
        f"recordings/{name}/*.[mo][pg][3g]" for name in ("beethoven_5_1", "brandenburg_3_3", "holst*", "mozart_40_1")
    ],
    "Voice with piano": ["recordings/winterreise_03/*.wav"],
}


def orchestra_clips(data: Path, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """A fifth of each recording that may be trained on, and at least 30 seconds."""
    for name in ORCHESTRAS.split():
        for path in sorted((data / "recordings" / name).glob("*.[mo][pg][3g]")):
            samples = load_audio(path, rate=VOICE_RATE)
            starts = rng.permutation(len(samples) // CLIP) * CLIP
            yield from (samples[start : start + CLIP] for start in starts[: max(6, len(starts) // 5)])


def sampled_melodies(data: Path, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Recorded single notes of each instrument, joined into lines."""
    for folder in sorted((data / "samples").glob("*/*")):
        notes = sorted(folder.glob("*.ogg"))
        for _ in range(0 if folder.name == "voice" else 6):
            line = np.zeros(CLIP + 4 * VOICE_RATE, np.float32)
            length = rng.uniform(0.25, 2)
            place = rng.integers(len(notes))
            for start in np.arange(0, 5, length):
                place = np.clip(place + rng.integers(-2, 3), 0, len(notes) - 1)
                note = load_audio(notes[place], rate=VOICE_RATE)[: int((length + 0.1) * VOICE_RATE)]
                line[int(start * VOICE_RATE) :][: len(note)] += note * np.minimum(1, np.arange(len(note))[::-1] / 1600)
            yield line[:CLIP]


def soundfont_clips(soundfont: str, programs: list[int], rng: np.random.Generator) -> np.ndarray:
    """A random melody on each General MIDI program. Some have chords, and some a vibrato."""
    events = []
    for number, program in enumerate(programs):
        time = 6.0 * number
        events.append((time, mido.Message("program_change", program=program)))
        events.append((time, mido.Message("control_change", control=1, value=rng.choice([0, 0, 60]) * (program > 7))))
        events.append((time + 5.9, mido.Message("control_change", control=120)))
        pitch = rng.integers(43, 80)
        length = 2 ** rng.uniform(-3, 1)
        voices = rng.choice([1, 1, 2, 4])
        for start in time + np.arange(0, 5, length):
            pitch = np.clip(pitch + rng.integers(-4, 5), 40, 90)
            stop = min(start + length * rng.uniform(0.7, 1), time + 5.5)
            for note in pitch - np.r_[0, rng.choice([3, 4, 7, 8, 12, 16, 19, 24], voices - 1, replace=False)]:
                events.append((start, mido.Message("note_on", note=note, velocity=rng.integers(35, 115))))
                events.append((stop, mido.Message("note_off", note=note)))
    events.sort(key=lambda event: event[0])
    ticks = np.diff(np.rint([960 * time for time, _ in events]).astype(int), prepend=0)
    track = mido.MidiTrack(message.copy(time=tick) for (_, message), tick in zip(events, ticks.tolist(), strict=True))
    with tempfile.TemporaryDirectory() as folder:
        mido.MidiFile(tracks=[track]).save(f"{folder}/a.mid")
        command = ["fluidsynth", "-niq", "-C0", "-r", "22050", "-F", f"{folder}/a.wav", soundfont, f"{folder}/a.mid"]
        subprocess.run(command, check=True)
        samples = load_audio(f"{folder}/a.wav", rate=VOICE_RATE)
    return np.resize(samples, (len(programs), 6 * VOICE_RATE))[:, :CLIP]


def noises(rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Steady and gusty noise, claps, hum and electronic tones."""
    time = np.arange(3 * VOICE_RATE) / VOICE_RATE
    for number in range(25):
        noise = coloured_noise(len(time), rng) if number % 4 else rng.standard_normal(len(time))
        hertz = rng.choice([50, 60, 100, 120, 2 ** rng.uniform(6.5, 10.5), 2 ** rng.uniform(7, 10)])
        harmonics = np.arange(1, min(rng.choice([2, 6, 40]), 7000 // hertz))
        tone = np.sin(2 * np.pi * hertz * np.outer(time, harmonics)) @ harmonics ** -rng.uniform(0.5, 2)
        yield noise
        yield noise * np.exp(np.interp(time, np.linspace(0, 3, 12), rng.normal(0, 0.7, 12)))
        yield noise * np.exp(-rng.uniform(10, 80) * (time % rng.uniform(0.08, 0.6)))
        yield tone + noise * 10 ** rng.uniform(-4, 0)


def other_sounds(data: Path, soundfont: str) -> pd.DataFrame:
    """The measures of what is no solo voice. Every second clip is varied as the voices are."""
    rng = np.random.default_rng(0)
    instruments = [program for program in range(2, 112) if program not in (52, 53, 54, 85, 91)]  # Those are voices.
    kinds = {
        "orchestra": orchestra_clips(data, rng),
        "samples": sampled_melodies(data, rng),
        "piano": soundfont_clips(soundfont, [0, 0, 1] * 30, rng),
        "soundfont": soundfont_clips(soundfont, instruments, rng),
        "noise": noises(rng),
    }
    rows = [
        (kind, training.measures_of(clip, number // 4 % 2))
        for kind, clips in kinds.items()
        for number, clip in enumerate(clips)
    ]
    return pd.DataFrame(rows, columns=["technique", "measures"])


def fit_detector(voices: pd.DataFrame, others: pd.DataFrame) -> list[np.ndarray]:
    """A small network that tells voices from other sounds. Each kind of sound counts by the root of its size."""
    rows = pd.concat([voices.assign(voice=True), others.assign(voice=False)], ignore_index=True)
    frames = rows["measures"].map(training.sounding_frames)
    count = frames.map(len)
    kind = rows["technique"].mask(rows["song"].eq(True), "song").mask(rows["singer"] == training.SYNTHETIC, "synthetic")
    weight = count.groupby(kind).transform("sum") ** -0.5
    weight /= (weight * count).groupby(rows["voice"]).transform("sum")
    weight = np.repeat(weight.to_numpy(), count)
    inputs = np.vstack(list(frames)).astype(float)
    scaler = StandardScaler().fit(inputs)
    network = MLPClassifier(96, alpha=0.05, learning_rate_init=0.003, n_iter_no_change=3, tol=2e-3, random_state=0)
    network.fit(scaler.transform(inputs), np.repeat(rows["voice"].to_numpy(), count), weight / weight.mean())
    first = training.with_scaling(scaler, network.coefs_[0], network.intercepts_[0])
    return [first, np.vstack([network.coefs_[1], network.intercepts_[1]])]


def made_strict(detector: list[np.ndarray], margin: float) -> list[np.ndarray]:
    """The detector with its score lowered by a margin."""
    last = detector[1].copy()
    last[-1] -= margin
    return [detector[0], last]


def fit_detectors(voices: pd.DataFrame, others: pd.DataFrame) -> tuple[list[np.ndarray], dict[str, list[np.ndarray]]]:
    """One detector from all singers, and one without each. All are as strict as keeps 98% of held-out singing."""
    real = voices[voices["singer"] != training.SYNTHETIC]
    singers = sorted(set(real["singer"]))
    detectors = {}
    for pile in (singers[first::5] for first in range(5)):
        detectors |= dict.fromkeys(pile, fit_detector(voices[~voices["singer"].isin(pile)], others))
    frames = np.isfinite(np.hstack(list(real["measures"]))[0]).sum()
    for margin in np.arange(6, -0.1, -0.5):
        strict = {singer: made_strict(layers, margin) for singer, layers in detectors.items()}
        if sum(is_voice(strict[row.singer], row.measures).sum() for row in real.itertuples()) >= 0.98 * frames:
            break
    return made_strict(fit_detector(voices, others), margin), strict


def phone_in_noisy_room(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """All three at once."""
    return through_phone(over_noise(in_room(samples, rng), rng), rng)


def at_8_khz(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As stored at 8,000 samples a second."""
    return soxr.resample(soxr.resample(samples, VOICE_RATE, 8000), 8000, VOICE_RATE)


def quiet(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With its peak 40 dB below full scale, in 16 bits."""
    return np.rint(327.68 * peak_normalise(samples)) / 32768


def balanced(answers: pd.DataFrame) -> float:
    """The balanced accuracy of takes over the six techniques."""
    return answers.groupby("technique")["right"].mean()[SIX].mean()


def format_alone(takes: pd.DataFrame) -> float:
    """The balanced accuracy of naming the technique that is likeliest, among other singers, to have a take's format."""
    forms = [(path[-3:], path.endswith("wav") and Path(path).read_bytes()[24:28]) for path in takes["path"]]
    takes = takes.assign(form=pd.factorize(pd.Series(forms))[0])
    right = []
    for take in takes.itertuples():
        others = takes[takes["singer"] != take.singer]
        right.append((others["form"] == take.form).groupby(others["technique"]).mean().idxmax() == take.technique)
    return balanced(takes.assign(right=right))


def conditions_table(takes: pd.DataFrame, layers: dict, detectors: dict, divisor: float) -> pd.DataFrame:
    """Held-out singers through detector and classifier. A take in which no voice is found counts as wrong."""
    changes = {"As published": None, "All as MP3": as_mp3, "All at 8 kHz": at_8_khz, "40 dB quieter": quiet}
    changes |= {"Phone": through_phone, "Room": in_room, "Phone in a noisy room": phone_in_noisy_room}
    table = {"The file format alone": {"balanced accuracy": format_alone(takes)}}
    published = None
    for name, change in changes.items():
        rows = training.measure_takes(takes, [1], change) if change else training.measure_takes(takes, [0])
        pairs = zip(rows["singer"], rows["measures"], strict=True)
        rows["measures"] = [np.where(is_voice(detectors[singer], values), values, np.nan) for singer, values in pairs]
        answers = training.take_answers(training.held_out_frames(rows, layers, sorted(TECHNIQUES)) / divisor)
        answers = takes.merge(answers, how="left")
        answers["right"] = answers["answer"] == answers["technique"]
        published = answers if published is None else published
        table[name] = {
            "balanced accuracy": balanced(answers),
            "same answer": (answers["answer"] == published["answer"]).mean(),
            "no voice found": answers["answer"].isna().mean(),
            "called breathy, lip trill or fry": answers["answer"].isin(["breathy", "lip_trill", "vocal_fry"]).mean(),
        }
    return pd.DataFrame(table).T.rename_axis("takes")


def calibration_table(rows: pd.DataFrame, layers: dict) -> pd.DataFrame:
    """Stated probability against the share of right frames. A singer's temperature comes from the other singers."""
    frames = training.held_out_frames(rows, layers, sorted(TECHNIQUES))
    singers = frames.index.get_level_values("singer")
    divisors = singers.map({name: training.temperature_of(frames[singers != name]) for name in singers.unique()})
    shares = special.softmax(frames.to_numpy() / divisors.to_numpy()[:, None], axis=1)
    right = frames.columns[shares.argmax(1)] == frames.index.get_level_values("technique")
    weight = training.balancing(frames) / training.balancing(frames).sum()
    sums = pd.DataFrame({"probability": shares.max(1) * weight, "right": right * weight, "share": weight})
    sums = sums.groupby(np.digitize(shares.max(1), [0.4, 0.5, 0.6, 0.7, 0.8, 0.9])).sum()
    return sums[["probability", "right"]].div(sums["share"], axis=0).join(sums["share"]).set_index("probability")


def synthesizer_table(real: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """What synthetic voices add, and how far their measures lie from the real ones, in standard deviations."""
    classes = sorted(TECHNIQUES)

    def means(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows[rows["copy"] == 0]
        return pd.DataFrame([np.nanmean(values, axis=1) for values in rows["measures"]], rows["technique"])

    def score(layers: dict) -> float:
        return balanced(training.take_answers(training.held_out_frames(test, layers, classes)))

    table = {"none": {"with real takes": score(training.held_out_layers(real, classes))}}
    for name, lifelike in {"textbook": False, "lifelike": True}.items():
        synthetic = training.measure_synthetic(classes, lifelike=lifelike)
        gaps = means(synthetic).groupby("technique").median() - means(real).groupby("technique").median()
        table[name] = {
            "with real takes": score(
                training.held_out_layers(pd.concat([real, synthetic], ignore_index=True), classes)
            ),
            "alone": score(dict.fromkeys(test["singer"], training.fit_weights(synthetic, classes))),
            "gap to real measures": (gaps / means(real).std()).abs().to_numpy().mean(),
        }
    return pd.DataFrame(table).T.rename_axis("synthetic voices")


def detector_table(data: Path, detector: list, voices: pd.DataFrame, detectors: dict) -> pd.DataFrame:
    """The share of sounding frames that count as a solo voice."""
    kinds = np.where(voices["song"], "Songs (vocadito)", "VocalSet takes")
    rows = list(zip(kinds, voices["singer"].map(detectors), voices["measures"], strict=True))
    for kind, patterns in UNHEARD.items():
        for path in sorted(path for pattern in patterns for path in data.glob(pattern)):
            rows.append((kind, detector, training.measures_of(load_audio(path, rate=VOICE_RATE)[: 90 * VOICE_RATE])))
    rng = np.random.default_rng(1)
    rows += [("Noise (generated)", detector, training.measures_of(coloured_noise(CLIP, rng))) for _ in range(8)]
    counts = [(kind, is_voice(layers, values).sum(), np.isfinite(values[0]).sum()) for kind, layers, values in rows]
    sums = pd.DataFrame(counts, columns=["sound", "voice", "frames"]).groupby("sound", sort=False).sum()
    return pd.DataFrame({"seconds": sums["frames"] // 10, "taken for a solo voice": sums["voice"] / sums["frames"]})


def main(data: Path, soundfont: str) -> None:
    """Write the model and its tables."""
    classes = sorted(TECHNIQUES)
    takes = public_clips().drop_duplicates("path").drop(columns="start")
    takes["test"] = ~takes["path"].str.contains("one_second")
    takes["song"] = False
    # The songs have no labels of technique. They are model-labelled as straight, since they have little vibrato.
    songs = [(str(path), path.stem, "straight", False, True) for path in sorted((data / "vocadito").glob("*.wav"))]
    takes = pd.concat([takes, pd.DataFrame(songs, columns=takes.columns)], ignore_index=True)
    real = training.measure_takes(takes, range(6))
    lifelike, textbook = (training.measure_synthetic(classes, lifelike=kind) for kind in (True, False))
    sung = training.measure_takes(takes[takes["song"]], range(6, 12))
    voices = pd.concat([real, sung, lifelike, textbook], ignore_index=True)
    detector, detectors = fit_detectors(voices, other_sounds(data, soundfont))
    model = training.train_technique_model(takes, detector=detector)
    layers = training.held_out_layers(pd.concat([real, lifelike], ignore_index=True), classes)
    test = real[real["test"] & (real["copy"] == 0) & real["technique"].isin(SIX)]
    published = real[(real["test"] | real["song"]) & (real["copy"] == 0)]
    sung_frames = training.held_out_frames(published[published["song"]], layers, classes)
    tables = {
        "songs": sung_frames.idxmax(axis=1).groupby("singer").value_counts(normalize=True).unstack(fill_value=0),
        "detector": detector_table(data, detector, published, detectors),
        "conditions": conditions_table(test[takes.columns], layers, detectors, model.card["temperature"]),
        "calibration": calibration_table(test, layers),
        "synthesizer": synthesizer_table(real, test),
    }
    about = (
        " Three are songs from vocadito (Bittner and others 2021), model-labelled as straight. The others are from"
        " VocalSet (Wilkins, Seetharaman, Wahl and Pardo 2018). Both are CC BY 4.0. The detector of solo voices"
        " also heard orchestras, instruments and noise."
    )
    caution = " It is a development figure: the measures were designed on these takes."
    card = model.card | {"data": model.card["data"] + about, "results": model.card["results"] + caution}
    replace(model, card=card).save(ROOT / "xvrep_nb/data/techniques.safetensors")
    print(model)
    for name, table in tables.items():
        write_table(table.reset_index().round(3), ROOT / f"results/singing/techniques_{name}.csv")
        print(table.round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
