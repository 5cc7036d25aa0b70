"""What the benchmarks share: audio that nothing was tuned on, clocks, and tables."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from xvrep_nb.basics.audio import RATE, peak_normalise
from xvrep_nb.versions.examples import builtin_scores
from xvrep_nb.versions.orchestra import render

SIZES = {"10 s": 10, "10 min": 600, "1 h": 3600}
XVREP = Path(sys.executable).with_name("xvrep")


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


def write_wav(path: Path, seconds: float, orchestra: str = "symphony") -> Path:
    """The start of a concert as 44.1 kHz stereo."""
    mono = soxr.resample(concert(orchestra, 32)[0][: round(seconds * RATE)], RATE, 44_100, "LQ")
    stereo = (mono * 25_000).astype(np.int16)[:, None].repeat(2, axis=1)
    soundfile.write(path, stereo, 44_100)
    return path


# A small process in between, since a child's peak memory starts at that of its parent.
_MEASURED = """import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(json.dumps([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]))"""


def measured(*command: object, **variables: str) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a command, from an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"XVREP_CACHE": folder} | variables
        output = subprocess.check_output([sys.executable, "-c", _MEASURED, *map(str, command)], env=environment)
    seconds, peak = json.loads(output)
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e6)


def table(columns: dict[str, str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """The lines of a Markdown table. Each column has a format, which is empty for text."""
    yield f"| {' | '.join(columns)} |"
    yield f"|{'|'.join('--:' if form else '---' for form in columns.values())}|"
    for row in rows:
        yield f"| {' | '.join((form or '{}').format(x) for form, x in zip(columns.values(), row, strict=True))} |"
