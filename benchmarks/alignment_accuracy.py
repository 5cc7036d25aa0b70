"""How accurate `align` and `annotate` are on rendered versions, and how often they mistake one piece for another.

    python benchmarks/alignment_accuracy.py FOLDER_OF_SCORES -o results/alignment/accuracy.csv

Every third score in the folder, starting with the second, gives 80 s of music in two versions.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.files import write_table
from xvrep_nb.basics.progress import progress
from xvrep_nb.versions.orchestra import ORCHESTRAS, Performance, render
from xvrep_nb.versions.scores import Score, activity
from xvrep_nb.versions.warping import Alignment

SECONDS = 80
Results = Iterator[tuple[str, float]]


def _align(a: np.ndarray, b: np.ndarray) -> Alignment | None:
    try:
        return xv.align(a, b, sr=RATE)
    except xv.InputError:
        return None


def _timing(score: Score, a: Performance, b: Performance) -> Results:
    """Measures within 0.2 s, for the complete versions and with a cut. A refusal gets all of them wrong."""
    in_a, in_b = a.warp(score.measures), b.warp(score.measures)
    whole, cut = _align(a.samples, b.samples), _align(a.samples, np.delete(b.samples, np.s_[30 * RATE : 50 * RATE]))
    yield "complete: measures within 0.2 s", np.mean(np.abs(whole(in_a) - in_b) <= 0.2) if whole else 0
    yield "complete: measures that have a counterpart", np.isfinite(whole(in_a)).mean() if whole else 0
    kept = (in_b < 30) | (in_b > 50)
    close = np.abs(cut(in_a) - in_b + 20 * (in_b > 50)) <= 0.2 if cut else np.zeros(len(in_a))
    yield "20 s cut: other measures within 0.2 s", close[kept].mean()
    yield "20 s cut: missing measures that map to NaN", np.isnan(cut(in_a[~kept])).mean() if cut else 0


def _labels(score: Score, played: Performance) -> Results:
    """Right labels between the first and the last note. NaN counts as wrong."""
    for kind in ("instruments", "pitch classes"):
        labels = xv.annotate(played.samples, score, sr=RATE, kind=kind)
        labels = labels.between(played.score.notes.start.min(), played.score.duration)
        yield f"labels right: {kind}", np.mean(labels.values == activity(played.score, labels.times, kind=kind).values)


def _refusals(a: np.ndarray, same: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Results:
    """Whether a clip of `a` is accepted by a version of its own piece, and refused by another piece."""
    for seconds in (10, 20, 30, SECONDS):
        clip = a[rng.integers(max(1, len(a) - seconds * RATE)) :][: seconds * RATE]
        yield f"{seconds} s clip: accepted by its own piece", _align(clip, same) is not None
        yield f"{seconds} s clip: refused by another piece", _align(clip, other) is None


def measure(folder: Path, *, seed: int = 0) -> pd.DataFrame:
    """The mean and the worst value of each measure over the pieces."""
    rng, orchestras, pieces = np.random.default_rng(seed), list(ORCHESTRAS), []
    for index, path in enumerate(progress(sorted(folder.iterdir())[1::3], "Rendering")):
        score = xv.read_score(path)
        start = rng.uniform(0, max(0, score.duration - SECONDS))
        score = score.between(start, start + SECONDS)
        turns = 2 * index + np.arange(2)
        pieces.append((score, *(render(score, orchestras[(n + 1) // 2 % len(orchestras)], seed=n) for n in turns)))
    values = defaultdict(list)
    for index, (score, a, b) in enumerate(progress(pieces, "Aligning")):
        other = pieces[index - 1][2].samples
        for name, value in [*_timing(score, a, b), *_labels(score, a), *_refusals(a.samples, b.samples, other, rng)]:
            values[name].append(float(value))
    rows = [(name, np.mean(found), np.min(found), len(found)) for name, found in values.items()]
    return pd.DataFrame(rows, columns=["measure", "mean", "worst", "pieces"]).round(3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scores", type=Path, help="a folder of MIDI or MusicXML files")
    parser.add_argument("-o", "--output", type=Path, help="a CSV file for the table")
    arguments = parser.parse_args()
    table = measure(arguments.scores)
    print(table.to_string(index=False))
    if arguments.output:
        write_table(table, arguments.output)
