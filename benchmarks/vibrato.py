"""Our vibrato rate and extent beside Essentia's, on tones with known vibrato and on real singing.

    pip install essentia "xvrep_nb[crepe]"
    python benchmarks/vibrato.py results/singing/vibrato.csv

Essentia is under the AGPL. It is used here only, and the package does not depend on it.
Each figure is a median over the frames in which that method finds vibrato.
"""

import sys
import time

import essentia.standard
import numpy as np
import pandas as pd

from xvrep_nb.basics.audio import load_audio
from xvrep_nb.basics.downloads import fetch, public_files
from xvrep_nb.basics.features import Features
from xvrep_nb.basics.files import write_table
from xvrep_nb.signals.pitch import track_pitch, vibrato

RATE = 16_000
SPENT = {"yin": np.zeros(2), "crepe": np.zeros(2)}  # seconds of processor time, and of sound


def by_essentia(pitch: Features) -> np.ndarray:
    """Rate and extent of each frame. Essentia's extent runs from top to bottom, so it is halved."""
    measure = essentia.standard.Vibrato(sampleRate=100, minFrequency=2, maxFrequency=10, minExtend=20, maxExtend=400)
    rate, extent = measure(np.nan_to_num(pitch.values).astype(np.float32))
    return np.where(rate > 0, [rate, extent / 2], np.nan).astype(float)


def rows(sound: str, parts: list[np.ndarray], tracker: str) -> dict[str, object]:
    """Both methods on the same pitch curves."""
    start = time.process_time()
    curves = [track_pitch(part, sr=RATE, tracker=tracker) for part in parts]
    SPENT[tracker] += time.process_time() - start, sum(map(len, parts)) / RATE
    found = {"ours": [vibrato(curve).values for curve in curves], "Essentia": [by_essentia(curve) for curve in curves]}
    tables = {method: pd.DataFrame(np.hstack(values).T) for method, values in found.items()}
    row: dict[str, object] = {"Sound": sound, "Tracker": tracker}
    row |= {f"Rate (Hz), {method}": round(table[0].median(), 2) for method, table in tables.items()}
    row |= {f"Extent (cents), {method}": round(table[1].median(), 1) for method, table in tables.items()}
    return row | {f"Frames (%), {method}": round(100 * table[0].notna().mean()) for method, table in tables.items()}


def tone(rate: float, extent: float) -> np.ndarray:
    """A second and a half at 330 Hz."""
    t = np.arange(3 * RATE // 2) / RATE
    phase = 2 * np.pi * np.cumsum(330 * 2 ** (extent * np.sin(2 * np.pi * rate * t) / 1200)) / RATE
    return sum(np.sin(k * phase) / k**1.5 for k in range(1, 9))


def real(folder: str, technique: str) -> list[np.ndarray]:
    """The public VocalSet files of one technique."""
    names = [name for name in public_files() if name.startswith(f"vocalset/{folder}/") and f"/{technique}/" in name]
    return [load_audio(fetch(name), rate=RATE) for name in names]


def main() -> None:
    track_pitch(tone(6, 60), sr=RATE)  # The first call loads librosa.
    table = [rows(f"Tone, {r} Hz, {e} cents", [tone(r, e)], "yin") for r, e in [(3, 30), (6, 60), (9, 150)]]
    table += [rows(f"Tone, {r} Hz, {e} cents", [tone(r, e)], "crepe") for r, e in [(6, 60), (9, 150)]]
    for technique in ("vibrato", "trill", "trillo", "belt", "straight"):
        table.append(rows(f"Real {technique}, one take", real("FULL", technique), "yin"))
    table.append(rows("Real vibrato, 36 cuts of 1 s", real("one_second", "vibrato"), "yin"))
    for technique in ("vibrato", "trill"):  # CREPE is slow, so it gets excerpts.
        part = real("FULL", technique)[0][RATE // 2 : 7 * RATE // 2]
        table += [rows(f"Real {technique}, 3 s", [part], tracker) for tracker in SPENT]
    print(pd.DataFrame(table).to_string(index=False))
    for tracker, (spent, heard) in SPENT.items():
        print(f"{tracker}: {1000 * spent / heard:.1f} ms of processor time for a second of sound")
    if len(sys.argv) > 1:
        write_table(pd.DataFrame(table), sys.argv[1])


if __name__ == "__main__":
    main()
