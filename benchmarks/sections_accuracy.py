"""How well `xv.sections` finds known forms, against marks that are evenly spaced.

    python benchmarks/sections_accuracy.py DATA_FOLDER -o results/sections/accuracy.csv

It needs the program `fluidsynth`. The held-out pieces had no part in choosing the method or its constants.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from forms import DANCES, REAL, SONGS, Piece, buried, dance, real, song

import xvrep_nb as xv
from xvrep_nb.analysis.boundaries import boundary_f
from xvrep_nb.analysis.section_tables import section_table
from xvrep_nb.analysis.sections import pairwise_f, sections
from xvrep_nb.basics.audio import RATE


def pieces(data: Path) -> Iterator[tuple[str, bool, str, Piece]]:
    """The kind of each piece, whether it is held out, its name, and the piece."""
    for name in REAL:
        yield "real", False, name, real(name, data)
    for seed, name in enumerate(DANCES):
        yield "dances", seed % 3 == 2, name, dance(name, seed)
        yield "varied dances", seed % 3 == 2, name, dance(name, seed, varied=True)
    other = xv.load_audio(data / "recordings/handel_queen_of_sheba/advent_chamber.ogg")
    for seed in [*range(12), *range(100, 108)]:
        piece = song(SONGS[seed % len(SONGS)], seed)
        yield "songs", seed >= 100, f"song {seed}", piece
        yield "buried songs", seed >= 100, f"song {seed}", buried(piece, other, seed)


def scores(samples: np.ndarray, truth: pd.DataFrame) -> dict[str, float]:
    """The measures, without the start and the end. The control knows the number of sections, and has one label."""
    duration = len(samples) / RATE
    marks = np.linspace(0, duration, len(truth), endpoint=False).tolist()
    control = section_table(marks, ["A"] * len(marks), duration)
    found = sections(samples, sr=RATE)
    return {
        "boundary F": boundary_f(truth.start[1:], found.start[1:]),
        "boundary F at 0.5 s": boundary_f(truth.start[1:], found.start[1:], tolerance=0.5),
        "pairwise F": pairwise_f(truth, found),
        "control boundary F": boundary_f(truth.start[1:], control.start[1:]),
        "control pairwise F": pairwise_f(truth, control),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder laid out as XVREP_DATA is")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a CSV file")
    arguments = parser.parse_args()
    table = pd.DataFrame(
        {"kind": kind, "held out": held_out, "piece": name} | scores(*piece)
        for kind, held_out, name, piece in pieces(arguments.data)
    )
    table.round(3).to_csv(arguments.output, index=False)
    print(table.groupby(["held out", "kind"]).mean(numeric_only=True).round(2).to_string())
