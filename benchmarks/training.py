"""A race between ways to train the paper's network."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from common import table, timed
from paper_network import LAYOUTS, PlainNetwork

import xvrep_nb as xv
from xvrep_nb.learning.batches import Batching, read_segments
from xvrep_nb.learning.embedding import embed_recording
from xvrep_nb.learning.history import History
from xvrep_nb.learning.loop import BatchLoss, Schedule, fit
from xvrep_nb.learning.networks import ARCHITECTURES, Network
from xvrep_nb.learning.objectives import PAPER_RECIPE, default_recipe
from xvrep_nb.learning.training import standardise, triplet_step
from xvrep_nb.learning.triplets import list_pairs, sample_triplets
from xvrep_nb.versions.corpus import Corpus
from xvrep_nb.versions.examples import builtin_scores, render_corpus

STEPS = 200  # of the reference
EVERY = 20  # steps between its tests
SEGMENTS = replace(PAPER_RECIPE, batching=Batching(1, 4, 16, stack_first=True))
Curve = list[tuple[int, float, float]]  # the step, the seconds of training so far, and the held-out accuracy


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
def fastest_layout() -> torch.memory_format:
    """The one in which plain layers train faster on this processor."""

    def seconds(layout: torch.memory_format) -> float:
        plain = PlainNetwork(xv.new_model("paper"), layout).train()
        return timed(lambda: plain(torch.rand(24, 5, 252, 201)).sum().backward(), budget=10)[0]

    return min(LAYOUTS, key=seconds)


def by_patches(network: Network, corpus: Corpus) -> BatchLoss:
    """The paper's way: eight triplets in a batch, each of three patches, through plain layers in float32."""
    recordings = {(r.work, r.version): r for r in corpus.recordings}
    plain = PlainNetwork(network, fastest_layout())
    triplets = sample_triplets(corpus, 8 * STEPS).itertuples()

    def batch_loss(rng: np.random.Generator) -> dict[str, torch.Tensor]:
        centres = [
            (recordings[row.work, version], seconds)
            for row in (next(triplets) for _ in range(8))
            for version, seconds in ((row.v1, row.a1), (row.v2, row.p), (row.v2, row.n))
        ]
        x, _ = read_segments(centres, 201, Batching(frames=1, stack_first=True), rng, network.mean.device)
        a, p, n = plain(x).reshape(8, 3, -1).unbind(1)
        return {"loss": ((a - p).square().sum(1) - (a - n).square().sum(1) + PAPER_RECIPE.margin).relu().mean()}

    return batch_loss


def by_segments(network: Network, corpus: Corpus) -> BatchLoss:
    """All triplets in aligned segments, and otherwise the paper's way."""
    return partial(triplet_step, network, list_pairs(corpus, "cv", SEGMENTS.distances), SEGMENTS)


def run(way: Callable[[Network, Corpus], BatchLoss], corpus: Corpus, accuracy: Callable, goal: float = 2.0) -> Curve:
    """Train at a constant rate until the accuracy reaches the goal. The clock stops while it is measured."""
    network = standardise(xv.new_model("paper"), corpus)
    batch_loss = way(network, corpus)
    curve = [(0, 0.0, accuracy(network))]
    start = time.perf_counter()

    def reached(history: History) -> bool:
        nonlocal start
        if not len(history) % EVERY:
            curve.append((len(history), curve[-1][1] + time.perf_counter() - start, accuracy(network)))
            print(way.__name__, *curve[-1], flush=True)
            start = time.perf_counter()
        return curve[-1][2] >= goal

    fit(network, batch_loss, Schedule(STEPS, PAPER_RECIPE.learning_rate, decay=False), stop=reached)
    return curve


def tuned(corpus: Corpus, steps: int, seed: int) -> Network:
    """The reference, with the two changes of our recipe that it can have for nothing."""
    network = standardise(xv.new_model(replace(ARCHITECTURES["paper"], dropout=0), seed=seed), corpus)
    fit(network, by_patches(network, corpus), Schedule(steps, PAPER_RECIPE.learning_rate, seed=seed))
    return network


def by_default(corpus: Corpus, steps: int, seed: int) -> Network:
    """What a user gets."""
    return xv.train(corpus, recipe=default_recipe(network="paper", steps=steps), seed=seed)


def whole_runs(
    train: Callable[[int, int], Network], lengths: Iterable[int], seeds: int, accuracy: Callable
) -> Iterator[tuple[int, float, list[float]]]:
    """The steps, mean seconds and accuracies of runs of each length."""
    for steps in lengths:
        seconds, networks = zip(*(timed(partial(train, steps, seed)) for seed in range(seeds)), strict=True)
        print(steps, seconds, found := [accuracy(network) for network in networks], flush=True)
        yield steps, float(np.mean(seconds)), found


METHOD = """
- **Patches.** The reference: {steps} steps of eight triplets at the paper's constant rate, with three patches for
  each, through plain float32 torch layers in the faster memory layout. It runs once and is tested every {every} steps,
  and the row is its best test.
- **Segments.** All triplets in four pairs of aligned segments, through our layers, and otherwise the same. The
  `paper` scale trains this way, with batches eight times as large.
- **Patches, tuned.** The reference without dropout, and with a rate that rises and falls. One seed.
- **Segments and drafts.** The [default recipe](3_learning/reference/objectives.ipynb) for this network at `classroom`
  scale, as in `xvrep train --network paper`. It has both of those changes too. The rows give the mean and the range
  of three seeds.

Each row of the last two ways is a whole run, tested once at its end. Short runs differ by several points, so a row
counts only if every seed gets there. Both ways with segments use bfloat16 on a processor that has it."""


def section() -> Iterator[str]:
    """The time to the best accuracy that the reference reaches."""
    training, held_out = corpora()
    accuracy = judge(held_out)
    theirs = run(by_patches, training, accuracy)
    _, limit, goal = best = max(theirs, key=lambda point: point[2])
    assert goal > theirs[0][2] + 0.03, f"The reference has learned too little for a race: {theirs}"
    ways = {
        "Patches": [best],
        "Segments": [max(run(by_segments, training, accuracy, goal), key=lambda point: point[2])],
        "Patches, tuned": whole_runs(partial(tuned, training), (50, 100), 1, accuracy),
        "Segments and drafts": whole_runs(partial(by_default, training), (50, 100, 200, 400), 3, accuracy),
    }

    def row(name: str, steps: int, seconds: float, found: float | list[float]) -> tuple[object, ...]:
        spread = f" ({np.min(found):.1%} to {np.max(found):.1%})" if np.size(found) > 1 else ""
        sooner = f"{limit / seconds:.1f}×" if np.min(found) >= goal else "not there"
        return name, steps, seconds, f"{np.mean(found):.1%}{spread}", sooner

    yield (
        "How soon does the paper's network reach the best accuracy of the reference? The accuracy is that on 2,000 "
        f"triplets of other works and orchestras; untrained, it is {theirs[0][2]:.1%}. This is only the start of the "
        "paper's 400,000 steps, and a ratio at their end has not been measured.\n"
    )
    rows = [row(name, *point) for name, points in ways.items() for point in points]
    yield from table({"Way": "", "Steps": "{}", "Time (s)": "{:.0f}", "Accuracy": "{}", "Sooner by": "{}"}, rows)
    yield METHOD.format(steps=STEPS, every=EVERY)
