"""Time the package beside its references in one run, check that they agree, and write the site's performance page.

python benchmarks/run.py [ROW...]   With rows named, they are printed and the page is left alone.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import libfmp.c4
import librosa
import numpy as np
import soxr
import torch
from synctoolbox_pipeline import align_with_synctoolbox

import xvrep_nb as xv
from xvrep_nb.analysis.boundaries import novelty_curves
from xvrep_nb.basics.audio import RATE, peak_normalise
from xvrep_nb.signals.hcqt import HARMONICS, bin_frequencies, estimate_tuning
from xvrep_nb.versions.examples import builtin_scores
from xvrep_nb.versions.orchestra import render

PAGE = Path(__file__).parents[1] / "nbs" / "performance.qmd"
SIZES = {"10 s": 10, "10 min": 600, "1 h": 3600}
TITLES = {"hcqt": "HCQT", "analysis": "File to boundaries"}
Row = tuple[str, str, float, float, str]  # the work, its size, our seconds, the reference's, and how they agree


def timed(work: Callable[[], Any], *, budget: float = 3.0) -> tuple[float, Any]:
    """The shortest of up to five wall times that fit the budget, and the result."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < budget:
        result, start = None, time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


@cache
def concert(orchestra: str, works: int) -> tuple[np.ndarray, np.ndarray]:
    """Built-in works one after another, and the true time of each measure."""
    scores = builtin_scores(works, seconds=150, seed=77).values()
    played = [render(score, orchestra, seed=sum(orchestra.encode()) + index) for index, score in enumerate(scores)]
    starts = np.cumsum([0, *(len(performance.samples) / RATE for performance in played)])
    measures = [start + p.warp(score.measures) for start, p, score in zip(starts, played, scores, strict=False)]
    return np.concatenate([performance.samples for performance in played]), np.concatenate(measures)


def audio(seconds: float) -> np.ndarray:
    """The start of the concert."""
    return peak_normalise(concert("symphony", 32)[0][: round(seconds * RATE)])


def librosa_cqt(samples: np.ndarray, tuning: float | None = None) -> np.ndarray:
    """librosa's tuning estimate and CQT. With `tuning`, the estimate is made but not used."""
    estimate = librosa.estimate_tuning(y=samples, sr=RATE)
    bins = 3 * (estimate if tuning is None else tuning)
    return np.abs(librosa.cqt(samples, sr=RATE, n_bins=252, bins_per_octave=36, tuning=bins))


def hcqt() -> Iterator[Row]:
    """Against librosa's `estimate_tuning`, `cqt` and `interp_harmonics`. Both are compared at our tuning."""

    def reference(samples: np.ndarray, tuning: float) -> np.ndarray:
        return librosa.interp_harmonics(librosa_cqt(samples, tuning), freqs=bin_frequencies(), harmonics=HARMONICS)

    for size, seconds in SIZES.items():
        x = audio(seconds)
        ours, found = timed(partial(xv.hcqt, x, sr=RATE))
        theirs, expected = timed(partial(reference, x, estimate_tuning(x)))
        error = np.sqrt(np.square(found.values - expected).sum(dtype=float) / np.square(expected).sum(dtype=float))
        assert error < 0.02
        yield "HCQT", size, ours, theirs, f"within {error:.1%}"


def alignment() -> Iterator[Row]:
    """Against synctoolbox's pitch and onset features with its DTW, from the samples of two versions."""
    align_with_synctoolbox(audio(10), audio(10)), xv.align(audio(10), audio(10), sr=RATE)  # Both compile at first use.
    (a, measures_a), (b, measures_b) = concert("theatre", 5), concert("chamber", 5)
    for size in ("10 s", "10 min"):
        count = np.searchsorted(measures_a, SIZES[size])
        pair = a[: int(measures_a[count] * RATE)], b[: int(measures_b[count] * RATE)]
        (ours, found), (theirs, path) = (
            timed(partial(xv.align, *pair, sr=RATE)),
            timed(partial(align_with_synctoolbox, *pair)),
        )
        estimates = found(measures_a[:count]), np.interp(measures_a[:count], *path)
        right, reference = (np.mean(np.abs(times - measures_b[:count]) <= 0.2) for times in estimates)
        yield "Alignment", size, ours, theirs, f"{right:.1%} of measures within 0.2 s, against {reference:.1%}"


def embedding() -> Iterator[Row]:
    """Every frame through the paper's network in float32, against one patch for each frame. The reference's
    time is scaled up from 16 patches, in the faster of batches of 1 and 8. Only ours includes the HCQT."""
    model = xv.new_model("paper").requires_grad_(False)
    for size, seconds in {"10 s": 10, "2 min": 120}.items():
        x = audio(seconds)
        ours, found = timed(partial(xv.embed, x, sr=RATE, model=model, hop=1))
        patches = torch.from_numpy(xv.hcqt(x, sr=RATE).values[..., :216].copy()).unfold(2, 201, 1).permute(2, 0, 1, 3)
        runs = [
            timed(lambda parts=parts: torch.cat([model(part) for part in parts]))
            for parts in map(patches.split, (1, 8))
        ]
        error = np.abs(runs[0][1][..., 0].numpy().T - found.values[:, 100:116]).max()
        assert error < 1e-4
        yield "Embedding", size, ours, min(run[0] for run in runs) / 16 * len(found.times), f"within {error:.0e}"


def novelty() -> Iterator[Row]:
    """Of the bundled model's embeddings with the 8 s kernel, against libfmp with its self-similarity matrix. For the
    sweep over 60 kernels, libfmp gets the matrix once, and its time is scaled up from those of 10, 30 and 50 s."""

    def curve(matrix: np.ndarray, kernel: float) -> np.ndarray:
        return libfmp.c4.compute_novelty_ssm(matrix, L=round(kernel * RATE / 4608), var=1.0, exclude=True)

    curve(np.eye(100), 1)
    for size in ("10 min", "1 h"):
        features = xv.embed(audio(SIZES[size]), sr=RATE)
        ours, found = timed(partial(xv.novelty, features))
        for_matrix, matrix = timed(partial(np.dot, features.values.T.copy(), features.values))
        theirs, expected = timed(partial(curve, matrix, 8))
        assert (error := np.abs(found.values - expected).max()) < 1e-5
        yield "Novelty", size, ours, for_matrix + theirs, f"within {error:.0e}"
    ours, curves = timed(partial(novelty_curves, features, range(1, 61)))
    runs = {kernel: timed(partial(curve, matrix, kernel)) for kernel in (10, 30, 50)}
    assert (error := max(np.abs(curves[kernel - 1].values - run[1]).max() for kernel, run in runs.items())) < 1e-5
    yield (
        "Novelty, 60 kernels",
        "1 h",
        ours,
        for_matrix + 20 * sum(run[0] for run in runs.values()),
        f"within {error:.0e}",
    )


def write_wav(path: Path, seconds: float) -> Path:
    """The start of the concert as 44.1 kHz stereo."""
    import soundfile

    mono = (soxr.resample(audio(seconds), RATE, 44_100, "LQ") * 25_000).astype(np.int16)
    soundfile.write(path, np.stack([mono, mono], axis=1), 44_100)
    return path


def analysis() -> Iterator[Row]:
    """From a 44.1 kHz stereo WAV file to the bundled model's embeddings and boundaries, against librosa's tuning
    estimate and CQT alone, on samples that are already loaded."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_wav(Path(folder) / "concert.wav", 3600)
        ours, _ = timed(lambda: xv.boundaries(xv.embed(path)))
    yield "File to boundaries", "1 h", ours, timed(partial(librosa_cqt, audio(3600)))[0], ""


MEASURED = """import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(json.dumps([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]))"""


def commands() -> Iterator[str]:
    """Whole commands, once each, from an empty cache."""
    xvrep = str(Path(sys.executable).with_name("xvrep"))
    with tempfile.TemporaryDirectory() as name:
        folder, runs = Path(name), {'`python -c "import torch"`': [sys.executable, "-c", "import torch"]}
        runs["`xvrep --help`"] = [xvrep, "--help"]
        for size, seconds in {"30 s": 30, "1 h": 3600}.items():
            runs[f"`xvrep analyze`, {size}"] = [
                xvrep,
                "analyze",
                str(write_wav(folder / f"{seconds}.wav", seconds)),
                "-o",
                name,
            ]
        runs["`xvrep demo`"] = [xvrep, "demo", "-o", name, "--scale", "classroom"]
        for index, (label, command) in enumerate(runs.items()):
            environment = os.environ | {"XVREP_CACHE": str(folder / f"cache{index}")}
            seconds, peak = json.loads(
                subprocess.check_output([sys.executable, "-c", MEASURED, *command], env=environment)
            )
            yield f"| {label} | {seconds:.2f} | {peak / (1e9 if sys.platform == 'darwin' else 1e6):.2f} |"


def processor() -> str:
    """The name of this computer's processor."""
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.processor() or platform.machine())


def main(names: list[str]) -> None:
    """Run some rows, or all of them."""
    works = {work.__name__: work for work in (hcqt, alignment, embedding, novelty, analysis)}
    lines = ["| Work | Audio | Ours (s) | Reference (s) | Faster by | Agreement |", "|---|---|--:|--:|--:|---|"]
    for name in names or works:
        for work, size, ours, theirs, agreement in works[name]() if name != "commands" else ():
            lines.append(f"| {work} | {size} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f}× | {agreement} |")
            print(lines[-1], flush=True)
    lines += [
        "",
        *(
            f"- **{TITLES.get(name, name.capitalize())}.** {' '.join(str(work.__doc__).split())}"
            for name, work in works.items()
        ),
    ]
    lines += [
        "",
        "## Commands",
        "",
        str(commands.__doc__),
        "",
        "| Command | Time (s) | Peak memory (GB) |",
        "|---|--:|--:|",
    ]
    for line in commands() if not names or "commands" in names else ():
        lines.append(line)
        print(line, flush=True)
    if not names:
        method = (
            f"`make bench` writes this page. It ran on {os.cpu_count()} cores of an {processor()}, "
            "on rendered audio. Each time is the shortest of up to five runs. Nothing has been timed on CUDA."
        )
        PAGE.write_text(
            "\n".join(["---", "title: Performance", "---", "", method, "", "## Functions", "", *lines, ""]), "utf-8"
        )


if __name__ == "__main__":
    os.environ["XVREP_DEVICE"] = "cpu"
    main(sys.argv[1:])
