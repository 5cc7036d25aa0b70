"""Whether real recordings keep the boundaries of the default embedding when other sound comes before or after them.

python benchmarks/boundary_context.py DATA_FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import xvrep_nb as xv
from xvrep_nb.analysis.boundaries import boundary_f
from xvrep_nb.basics.audio import RATE

RECORDINGS = [
    "brandenburg_3_3/advent_chamber.mp3",
    "beethoven_5_1/skidmore.mp3",
    "vivaldi_summer_2/harrison_wichita.mp3",
    "winterreise_03/HU33.wav",
    "mozart_40_1/fulda.mp3",
    "holst_second_suite_3/usaf_heritage_band.ogg",
]
RULES = {"default": {}, "paper": {"floor": 0}}


def inside(embedding: xv.Features, start: float, seconds: float, rules: str) -> np.ndarray:
    """The boundaries in the music, counted from its start, without those within a kernel of its ends."""
    times = xv.boundaries(embedding, **RULES[rules]) - start
    return times[(times > 8.1) & (times < seconds - 8.1)]


def agreement(recordings: Path, model: str | None) -> pd.DataFrame:
    """The mean F-measure at 1 s between the boundaries of the first 100 s alone and in each context."""
    contexts = {
        "silence": np.zeros(8 * RATE),
        "hiss": np.random.default_rng(0).normal(0, 0.003, 30 * RATE),
        "a loud march": xv.load_audio(recordings / "elgar_mogul_emperors/us_marine_band.ogg")[: 60 * RATE],
    }
    rows = []
    for name in RECORDINGS:
        music = xv.load_audio(recordings / name)[: 100 * RATE]
        seconds = len(music) / RATE
        alone = xv.embed(music, sr=RATE, model=model)
        for context, sound in contexts.items():
            for place, parts, start in ("after", [music, sound], 0), ("before", [sound, music], len(sound) / RATE):
                joined = xv.embed(np.concatenate(parts), sr=RATE, model=model)
                row = {"context": f"{context} {place}"}
                for rules in RULES:
                    found = inside(joined, start, seconds, rules)
                    row[rules] = boundary_f(inside(alone, 0, seconds, rules), found, tolerance=1)
                rows.append(row)
    return pd.DataFrame(rows).groupby("context", sort=False).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder laid out as XVREP_DATA is")
    parser.add_argument("--model", help="a bundled name or a file")
    arguments = parser.parse_args()
    print(agreement(arguments.data / "recordings", arguments.model).round(2).to_string())
