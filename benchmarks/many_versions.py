"""Aligning many versions of one work through hubs, beside aligning every pair.

python benchmarks/many_versions.py

It takes about 90 s on two cores.
"""

import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import table

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.cache import cache_folder
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.basics.progress import parallel_map
from xvrep_nb.versions.corpus import Corpus, Recording
from xvrep_nb.versions.cues import audio_cues
from xvrep_nb.versions.examples import builtin_scores
from xvrep_nb.versions.hubs import hubs_of
from xvrep_nb.versions.orchestra import ORCHESTRAS, render
from xvrep_nb.versions.warping import Alignment

SECONDS = 45  # of the work
SAMPLE = 30  # pairs that are aligned directly
type Pair = tuple[Recording, Recording]
type Truth = dict[str, np.ndarray]  # the start of each measure in each version, or NaN


def write_versions(folder: Path, count: int) -> Truth:
    """Render versions of a built-in work, and put what alignment needs of them into the cache."""
    [score] = builtin_scores(1, seconds=SECONDS, seed=77).values()

    def write(number: int) -> tuple[str, np.ndarray]:
        played = render(score, list(ORCHESTRAS)[number % len(ORCHESTRAS)], seed=1000 + number)
        save_audio(path := folder / f"{number:02}.wav", played.samples, sr=RATE)
        audio_cues(path)
        return path.stem, played.warp(score.measures)

    return dict(parallel_map(write, range(count), "Rendering"))


def cut(recording: Recording, truth: Truth) -> None:
    """Take out seconds 20 to 32, and add as much silence at the end, so that the version stays the first hub."""
    samples = xv.load_audio(recording.path)
    save_audio(recording.path, np.r_[samples[: 20 * RATE], samples[32 * RATE :], np.zeros(12 * RATE)], sr=RATE)
    starts = truth[recording.version]
    truth[recording.version] = np.select([starts < 20, starts > 32], [starts, starts - 12], np.nan)


def errors(pairs: list[Pair], align: Callable[[Recording, Recording], Alignment], truth: Truth) -> np.ndarray:
    """By how many seconds each shared measure is missed. One that has no counterpart is missed by infinity."""
    found = []
    for a, b in pairs:
        in_a, in_b = truth[a.version], truth[b.version]
        found.append(np.abs(align(a, b)(in_a) - in_b)[np.isfinite(in_a + in_b)])
    return np.nan_to_num(np.concatenate(found), nan=np.inf)


def row(name: str, corpus: Corpus, truth: Truth) -> list[object]:
    """The work and the accuracy of both ways, each from a cache without alignments."""
    pairs = list(itertools.combinations(corpus.recordings, 2))
    indirect = [pair for pair in pairs if not {*pair} & {*hubs_of(corpus.recordings)}]
    sample = [indirect[index] for index in np.random.default_rng(0).permutation(len(indirect))[:SAMPLE]]
    shutil.rmtree(cache_folder("alignment"), ignore_errors=True)
    start = time.process_time()
    direct = errors(sample, lambda a, b: xv.align(a.path, b.path), truth)
    every_pair = (time.process_time() - start) / len(sample) * len(pairs)
    shutil.rmtree(cache_folder("alignment"))
    corpus = Corpus(corpus.recordings)
    start = time.process_time()
    corpus.align_all()
    seconds = time.process_time() - start
    ours = errors(sample, corpus.alignment, truth)
    medians = " / ".join(f"{1000 * np.median(own):.0f}" for own in (ours, direct))
    shares = " / ".join(f"{np.mean(own <= 0.2):.1%}" for own in (ours, direct))
    return [name, f"{len(corpus.pairings.known)} / {len(pairs)}", f"{seconds:.0f} / {every_pair:.0f}", medians, shares]


def rows(folder: Path) -> Iterator[list[object]]:
    """Ten versions, fifty, and fifty whose first hub has a cut."""
    truth = write_versions(folder, 50)
    corpus = xv.open_corpus(folder)
    yield row("10", corpus.keep(corpus.recordings[:10]), truth)
    yield row("50", corpus, truth)
    cut(hubs_of(corpus.recordings)[0], truth)
    yield row("50, with 12 s cut from the first hub", xv.open_corpus(folder), truth)


def section() -> Iterator[str]:
    """The lines for the performance page."""
    yield (
        f"`corpus.align_all()` on rendered versions of a work of {SECONDS} s, with their features in the cache. "
        "Each cell has the figure through hubs, then that for every pair. Accuracy is measured on up to "
        f"{SAMPLE} random pairs without a hub, and the time for every pair is scaled up from those.\n"
    )
    names = ["Alignments", "Processor seconds", "Median error (ms)", "Measures within 0.2 s"]
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, XVREP_CACHE=scratch):
        (folder := Path(scratch) / "work").mkdir()
        yield from table({"Versions": ""} | dict.fromkeys(names, "{}"), rows(folder))


if __name__ == "__main__":
    for line in section():
        print(line, flush=True)
