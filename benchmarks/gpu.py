"""The same work on a CUDA GPU and on the processor beside it.

python benchmarks/gpu.py

This writes results/gpu/times.csv, in about two minutes.
"""

import os
import platform
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import timed
from training import Way, corpora

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.files import write_table
from xvrep_nb.learning.objectives import PAPER_RECIPE, Recipe
from xvrep_nb.studies.bundling import cv_recipe
from xvrep_nb.versions.corpus import Corpus

TABLE = Path(__file__).parents[1] / "results" / "gpu" / "times.csv"
RECIPES = {"compact network": Recipe(), "recipe of cv and sv": cv_recipe(), "paper scale": PAPER_RECIPE}


def seconds(work: Callable[[], object]) -> float:
    """The time of some work that has run once before."""
    work()
    return timed(work, budget=1)[0]


def times(corpus: Corpus, samples: np.ndarray) -> Iterator[tuple[str, float]]:
    """Each piece of work with its seconds, on the device of the settings."""
    for name, recipe in RECIPES.items():
        yield f"a training step, {name}", Way(recipe).step_seconds(corpus)
    for name, model in {"orchestral": xv.load_model("orchestral"), "paper network": xv.new_model("paper")}.items():
        yield f"embedding 5 min, {name}", seconds(partial(xv.embed, samples, sr=RATE, model=model))
    yield "the CQT in that embedding", seconds(partial(xv.cqt, samples, sr=RATE))


def main() -> None:
    """Time everything on both devices."""
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a CUDA GPU, and torch finds none.")
    corpus = corpora()[0]
    samples = np.resize(xv.load_audio(xv.example()), 300 * RATE)
    columns = {}
    for device in ("cuda", "cpu"):
        os.environ["XVREP_DEVICE"] = device
        columns[f"{device} seconds"] = dict(times(corpus, samples))
    table = pd.DataFrame(columns).round(4).reset_index(names="work")
    write_table(table, TABLE)
    print(table.to_string(index=False))
    print(f"{torch.cuda.get_device_name()} beside {torch.get_num_threads()} threads")
    print(f"Python {platform.python_version()}, torch {torch.__version__}")


if __name__ == "__main__":
    main()
