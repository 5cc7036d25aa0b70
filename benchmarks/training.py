"""A race between two ways to train the paper's network."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from common import table

import xvrep_nb as xv
from xvrep_nb.learning.batches import Batching, read_segments
from xvrep_nb.learning.embedding import embed_recording
from xvrep_nb.learning.loop import History, Schedule, fit
from xvrep_nb.learning.networks import Network
from xvrep_nb.learning.objectives import PAPER_RECIPE, Objective, triplet_objective
from xvrep_nb.learning.training import standardise
from xvrep_nb.learning.triplets import sample_triplets
from xvrep_nb.versions.corpus import Corpus
from xvrep_nb.versions.examples import builtin_scores, render_corpus

STEPS = 100  # of the reference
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
        found, right = {(r.work, r.version): embed_recording(r, network) for r in corpus.recordings}, 0
        for (work, v1, v2), rows in triplets.groupby(["work", "v1", "v2"]):
            a, p, n = (
                found[work, version].values[:, np.abs(found[work, version].times[:, None] - times).argmin(0)]
                for version, times in zip((v1, v2, v2), rows[["a1", "p", "n"]].to_numpy().T, strict=True)
            )
            right += ((a * p).sum(0) > (a * n).sum(0)).sum()
        return right / len(triplets)

    return accuracy


def by_patches(network: Network, corpus: Corpus) -> Objective:
    """The paper's way: eight triplets in a batch, each of three patches, in float32."""
    recordings = {(r.work, r.version): r for r in corpus.recordings}
    triplets = sample_triplets(corpus, 8 * STEPS).itertuples()

    def measure(rng: np.random.Generator) -> dict[str, torch.Tensor]:
        centres = [
            (recordings[row.work, version], seconds)
            for row in (next(triplets) for _ in range(8))
            for version, seconds in ((row.v1, row.a1), (row.v2, row.p), (row.v2, row.n))
        ]
        x, _ = read_segments(centres, 201, Batching(frames=1, stack_first=True), rng, network.mean.device)
        a, p, n = network(x).reshape(8, 3, -1).unbind(1)
        return {"loss": ((a - p).square().sum(1) - (a - n).square().sum(1) + PAPER_RECIPE.margin).relu().mean()}

    return measure


def by_segments(network: Network, corpus: Corpus) -> Objective:
    """Our way: all triplets in aligned segments."""
    return triplet_objective(network, corpus, "cv", SEGMENTS)


def run(
    way: Callable[[Network, Corpus], Objective], corpus: Corpus, accuracy: Callable, steps: int, goal: float = 2.0
) -> Curve:
    """Train until the accuracy reaches the goal. The clock stops while it is measured."""
    network = standardise(xv.new_model("paper"), corpus).to(memory_format=torch.channels_last)
    measure, curve, start = way(network, corpus), [(0, 0.0, accuracy(network))], time.process_time()

    def reached(history: History) -> bool:
        nonlocal start
        if not len(history) % 10:
            curve.append((len(history), curve[-1][1] + time.process_time() - start, accuracy(network)))
            start = time.process_time()
        return curve[-1][2] >= goal

    fit(network, measure, Schedule(steps, PAPER_RECIPE.learning_rate, decay=False), stop=reached)
    return curve


def section() -> Iterator[str]:
    """The time to the best accuracy that the reference reaches."""
    training, held_out = corpora()
    accuracy = judge(held_out)
    theirs = run(by_patches, training, accuracy, STEPS)
    best = max(theirs, key=lambda point: point[2])
    assert best[2] > theirs[0][2] + 0.03, f"The reference has learned too little for a race: {theirs}"
    ours = run(by_segments, training, accuracy, 2 * STEPS, best[2])[-1]
    assert ours[2] >= best[2]
    yield (
        f"The paper's network and learning rate, from the same weights, with one seed. The reference takes {STEPS} "
        "steps of eight triplets in float32, with three patches for each. Ours takes all triplets in four pairs of "
        "segments, an eighth of a batch at `paper` scale, in the fastest precision, and stops at the reference's "
        "best accuracy. That is measured after every tenth step, on 2,000 triplets of other works and orchestras; "
        f"untrained, it is {theirs[0][2]:.1%}. The times are processor times. This is only the start of the paper's "
        "400,000 steps."
    )
    yield ""
    rows = [(name, *point, best[1] / point[1]) for name, point in (("Patches", best), ("Segments", ours))]
    yield from table(
        {"Way": "", "Steps": "{}", "Time (s)": "{:.0f}", "Accuracy": "{:.1%}", "Sooner by": "{:.1f}×"}, rows
    )
