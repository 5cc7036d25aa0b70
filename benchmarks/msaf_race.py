"""`xv.sections` beside MSAF, on three minutes of a real orchestra.

MSAF_PYTHON=msaf-env/bin/python python benchmarks/msaf_race.py

MSAF needs an environment of its own, such as one with Python 3.11 and
pip install msaf "numpy<2" "scipy<1.12" "setuptools<80"
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import soundfile
from common import table

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.downloads import fetch

RECORDING = "recordings/handel_queen_of_sheba/advent_chamber.ogg"
RUNS = 3  # after one that is not counted
METHODS = {"sf": "fmc2d", "foote": "fmc2d", "scluster": "scluster"}  # MSAF's names for boundaries, and for labels
_MSAF = """import json, os, sys, time, msaf
audio, runs, methods = sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3])
times = {name: [] for name in methods}
for name, labels in methods.items():
    for _ in range(1 + runs):
        start = time.perf_counter()
        msaf.process(audio, boundaries_id=name, labels_id=labels)
        times[name].append(time.perf_counter() - start)
        os.remove(msaf.config.features_tmp_file)
print(json.dumps({name: min(seconds[1:]) for name, seconds in times.items()}))"""


def our_seconds(path: Path) -> float:
    """The shortest time of `xv.sections` after its first run."""
    times = []
    for _ in range(1 + RUNS):
        start = time.perf_counter()
        xv.sections(path)
        times.append(time.perf_counter() - start)
    return min(times[1:])


def rows(python: str, folder: Path) -> Iterator[tuple[str, float, float]]:
    """Each method, with its seconds and their ratio to ours."""
    (path := folder / "audio" / "piece.wav").parent.mkdir()  # MSAF writes its results beside that folder.
    soundfile.write(path, xv.load_audio(fetch(RECORDING), rate=2 * RATE)[: 180 * 2 * RATE], 2 * RATE)
    ours = our_seconds(path)
    yield "`xv.sections`", ours, 1
    command = [Path(python).absolute(), "-I", "-W", "ignore", "-c", _MSAF, path, str(RUNS), json.dumps(METHODS)]
    for name, seconds in json.loads(subprocess.check_output(command, cwd=folder).splitlines()[-1]).items():
        yield f"MSAF: `{name}`, labels by `{METHODS[name]}`", seconds, seconds / ours


def section() -> Iterator[str]:
    """The table, or nothing if `MSAF_PYTHON` does not name the Python of an environment with MSAF."""
    if not (python := os.environ.get("MSAF_PYTHON")):
        return
    yield (
        "From a file to labelled sections, for three minutes of Handel's *Arrival of the Queen of Sheba* as a 44.1 kHz "
        "WAV file. Both programs have run once before, and neither keeps features from one run to the next. "
        "`sf` is MSAF's default."
    )
    yield ""
    with tempfile.TemporaryDirectory() as folder:
        columns = {"Method": "", "Time (s)": "{:.2f}", "Times ours": "{:.1f}"}
        yield from table(columns, rows(python, Path(folder)))


if __name__ == "__main__":
    print(*section(), sep="\n")
