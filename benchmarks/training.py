"""A race between ways to train the paper's network.

python benchmarks/training.py [WAY...] [--seeds N] [--steps N...]

This finds the steps that each way needs, and adds each finished run to results/training/runs.csv. Runs that this
release has recorded are not repeated. On two cores, a hundred steps of a reference take a quarter of an hour. The
performance page multiplies the recorded steps by the time of a step on its own processor.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import table, timed
from paper_network import LAYOUTS, PlainNetwork

import xvrep_nb as xv
from xvrep_nb.basics.files import write_table
from xvrep_nb.basics.settings import pick_device
from xvrep_nb.learning.batches import Batching, read_segments
from xvrep_nb.learning.devices import fast_precision
from xvrep_nb.learning.draft import draft
from xvrep_nb.learning.embedding import embed_recording
from xvrep_nb.learning.history import History
from xvrep_nb.learning.loop import BatchLoss, Schedule, fit
from xvrep_nb.learning.networks import ARCHITECTURES, Network
from xvrep_nb.learning.objectives import DRAFT_RECIPE, PAPER_RECIPE, Recipe
from xvrep_nb.learning.training import standardise, triplet_step
from xvrep_nb.learning.triplets import list_pairs, sample_triplets
from xvrep_nb.versions.corpus import Corpus
from xvrep_nb.versions.examples import builtin_scores, render_corpus

RUNS = Path(__file__).parents[1] / "results" / "training" / "runs.csv"
GOAL = 0.887  # fixed before the race: the best accuracy in a trial of the reference, of 200 steps
LENGTHS = (25, 50, 75, 100, 150, 200, 300, 400, 600, 800)  # of the runs, in steps


def corpora() -> tuple[Corpus, Corpus]:
    """Twelve works in two orchestras, and four other works in the two others."""
    scores = list(builtin_scores(16, seconds=40, seed=77).items())
    parts = (dict(scores[:12]), ["symphony", "studio"]), (dict(scores[12:]), ["chamber", "theatre"])
    training, held_out = (xv.open_corpus(render_corpus(*part)) for part in parts)
    return training, held_out


def judge(corpus: Corpus) -> Callable[[Network], float]:
    """A function that gives the share of triplets whose positive is nearer than their negative."""
    triplets = sample_triplets(corpus, 2_000)

    def accuracy(network: Network) -> float:
        found = {(r.work, r.version): embed_recording(r, network) for r in corpus.recordings}
        right = 0
        for (work, v1, v2), rows in triplets.groupby(["work", "v1", "v2"]):
            a, p, n = (
                found[work, version].values[:, np.abs(found[work, version].times[:, None] - times).argmin(0)]
                for version, times in zip((v1, v2, v2), rows[["a1", "p", "n"]].to_numpy().T, strict=True)
            )
            right += ((a * p).sum(0) > (a * n).sum(0)).sum()
        return right / len(triplets)

    return accuracy


@cache
def fastest_layout(device: torch.device, fast: bool) -> torch.memory_format:
    """The one in which plain layers train faster."""
    patches = torch.rand(24 if device.type == "cuda" else 3, 5, 252, 201, device=device)

    def step(plain: PlainNetwork) -> float:
        with fast_precision(device) if fast else nullcontext():
            total = plain(patches).sum()
        total.backward()
        return total.item()  # This waits for a GPU.

    def seconds(layout: torch.memory_format) -> float:
        plain = PlainNetwork(xv.new_model("paper").to(device), layout).train()
        step(plain)
        return timed(partial(step, plain), budget=0.5)[0]

    return min(LAYOUTS, key=seconds)


def by_patches(network: Network, corpus: Corpus, recipe: Recipe, seed: int, *, fast: bool = False) -> BatchLoss:
    """The paper's way: eight triplets in a batch, each of three patches, through plain layers."""
    device = network.mean.device
    recordings = {(r.work, r.version): r for r in corpus.recordings}
    plain = PlainNetwork(network, fastest_layout(device, fast))
    triplets = sample_triplets(corpus, 8 * recipe.steps, seed=seed).itertuples()

    def batch_loss(rng: np.random.Generator) -> dict[str, torch.Tensor]:
        centres = [
            (recordings[row.work, version], seconds)
            for row in (next(triplets) for _ in range(8))
            for version, seconds in ((row.v1, row.a1), (row.v2, row.p), (row.v2, row.n))
        ]
        x, _ = read_segments(centres, 201, Batching(frames=1, stack_first=True), rng, device)
        with fast_precision(device) if fast else nullcontext():
            a, p, n = plain(x).float().reshape(8, 3, -1).unbind(1)
        return {"loss": ((a - p).square().sum(1) - (a - n).square().sum(1) + recipe.margin).relu().mean()}

    return batch_loss


def by_segments(network: Network, corpus: Corpus, recipe: Recipe, seed: int) -> BatchLoss:
    """The way of `xv.train`: all triplets in aligned segments."""
    learner = draft(network).train() if recipe.draft else network
    return partial(triplet_step, learner, list_pairs(corpus, "cv", recipe.distances), recipe)


@dataclass(frozen=True)
class Way:
    """A recipe, and how its batches reach the network."""

    recipe: Recipe
    batches: Callable[[Network, Corpus, Recipe, int], BatchLoss] = by_segments

    def train(self, corpus: Corpus, steps: int, seed: int, stop: Callable[[History], bool] | None = None) -> Network:
        """A whole run from new weights."""
        recipe = replace(self.recipe, steps=steps)
        network = standardise(xv.new_model(recipe.network, seed=seed).to(pick_device()), corpus, seed=seed)
        schedule = Schedule(steps, recipe.learning_rate, recipe.decay, recipe.optimiser, recipe.weight_decay, seed)
        fit(network, self.batches(network, corpus, recipe, seed), schedule, stop=stop)
        return network

    def step_seconds(self, corpus: Corpus) -> float:
        """The median time of a step, over at least three seconds. The first step is not counted."""
        ends = []

        def enough(history: History) -> bool:
            ends.append(time.perf_counter())
            return ends[-1] - ends[0] > 3

        self.train(corpus, 100, 0, enough)
        return float(np.median(np.diff(ends)))


TUNED_RECIPE = replace(PAPER_RECIPE, network=replace(ARCHITECTURES["paper"], dropout=0), decay=True)
REFERENCES = {
    "Patches": Way(PAPER_RECIPE, by_patches),
    "Patches, tuned": Way(TUNED_RECIPE, partial(by_patches, fast=True)),
}
WAYS = REFERENCES | {
    "Segments": Way(replace(PAPER_RECIPE, batching=DRAFT_RECIPE.batching)),
    "Segments and drafts": Way(DRAFT_RECIPE),
}


def recorded_accuracy(name: str, steps: int, seed: int, measure: Callable[[], float]) -> float:
    """The accuracy after one run. Unless this release has recorded it, it is measured, and replaces an older one."""
    runs = pd.read_csv(RUNS).set_index(["way", "steps", "seed"]).sort_index()
    if (name, steps, seed) not in runs.index or runs.loc[(name, steps, seed), "release"] != xv.__version__:
        runs.loc[(name, steps, seed), :] = measure(), xv.__version__
        write_table(runs.sort_index().reset_index(), RUNS)
    return runs.loc[(name, steps, seed), "accuracy"]


def race(name: str, lengths: Sequence[int], seeds: int) -> None:
    """Ever longer runs of one way, until every seed reaches the goal."""
    training, held_out = corpora()
    accuracy = judge(held_out)

    def run(steps: int, seed: int) -> float:
        return recorded_accuracy(name, steps, seed, lambda: accuracy(WAYS[name].train(training, steps, seed)))

    for steps in lengths:
        found = [run(steps, seed) for seed in range(seeds)]
        print(name, steps, *found, flush=True)
        if min(found) >= GOAL:
            break


def standings(runs: pd.DataFrame, training: Corpus) -> pd.DataFrame:
    """For each way, the shortest runs that all arrived, or else the longest, with their time on this device."""
    lengths = runs.groupby(["way", "steps"])["accuracy"].agg(seeds="size", lowest="min").reset_index("steps")
    arrived = lengths[lengths["lowest"] >= GOAL].groupby("way").first()
    ways = arrived.combine_first(lengths.groupby("way").last()).loc[list(WAYS), ["steps", "seeds", "lowest"]]
    ways["step seconds"] = [WAYS[name].step_seconds(training) for name in ways.index]
    ways["seconds"] = ways["steps"] * ways["step seconds"]
    ways["sooner by"] = ways["seconds"][list(REFERENCES)].min() / ways["seconds"]
    return ways


METHOD = """
- **Patches.** The reference: eight triplets a step, with three patches for each, through plain float32 torch layers in
  the faster memory layout, at the paper's constant rate.
- **Patches, tuned.** The same with all that it can take from our recipe: no dropout, a rate that rises and falls, and
  bfloat16.
- **Segments.** All triplets in four pairs of aligned segments, through our layers, with the paper's dropout and rate.
  The `paper` scale trains this way, with batches eight times as large.
- **Segments and drafts.** The [default recipe](3_learning/reference/objectives.ipynb) for this network at `classroom`
  scale, as in `xvrep train --network paper`.

All but the first use bfloat16 on a processor that has it. This is only the start of the paper's 400,000 steps, and a
ratio at their end has not been measured."""


def section() -> Iterator[str]:
    """The recorded steps of each way, times its seconds a step on this processor."""
    ways = standings(pd.read_csv(RUNS), corpora()[0])
    arrived = ways["lowest"] >= GOAL
    best = ways["seconds"][list(REFERENCES)].idxmin()
    bound = "" if arrived[best] else "over "
    ways["sooner by"] = ways["sooner by"].map(f"{bound}{{:.1f}}×".format).where(arrived, "not there")
    yield (
        f"How soon does the paper's network get {GOAL:.1%} of 2,000 triplets of other works and orchestras right? "
        "A way has arrived when every seed has. Its steps are those recorded in `results/training`. **The time is "
        "those steps times the time of a step, measured here.** The last column compares it with the quicker "
        f"reference, *{best}*.\n"
    )
    if bound:
        yield "That reference was stopped short of the goal, so the ratios are lower bounds.\n"
    columns = {"Way": "", "Steps": "{:.0f}", "Seeds": "{:.0f}", "Lowest accuracy": "{:.1%}", "A step (s)": "{:.2f}"}
    rows = ways.itertuples()
    yield from table(columns | {"Time (s)": "{:.0f}", "Sooner by": "{}"}, rows)
    yield METHOD


def main() -> None:
    """Run the race on the device of the settings."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ways", metavar="WAY", nargs="*", choices=list(WAYS), help="default: all")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each length (default: 3)")
    parser.add_argument("--steps", type=int, nargs="+", default=LENGTHS, help="the lengths to try")
    args = parser.parse_args()
    for name in args.ways or WAYS:
        race(name, args.steps, args.seeds)


if __name__ == "__main__":
    main()
