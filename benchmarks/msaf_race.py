"""`xv.sections` beside MSAF, on three minutes of a real orchestra.

MSAF_PYTHON=msaf-env/bin/python python benchmarks/msaf_race.py

MSAF needs an environment of its own, such as one with Python 3.11 and
pip install msaf "numpy<2" "scipy<1.12" "setuptools<80"
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import soundfile
from common import table, timed

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.downloads import fetch

RECORDING = "recordings/handel_queen_of_sheba/advent_chamber.ogg"
_MSAF = """import json, os, sys, time, msaf
def seconds():
    start = time.perf_counter()
    msaf.process(sys.argv[1], boundaries_id="sf", labels_id="fmc2d")
    return time.perf_counter() - start
seconds()
os.remove(msaf.config.features_tmp_file)
print(json.dumps({"MSAF": seconds(), "MSAF, from the features that it has stored": seconds()}))"""


def rows(python: str, folder: Path) -> Iterator[tuple[str, float, float]]:
    """Each program, with its seconds and their ratio to ours."""
    (path := folder / "audio" / "piece.wav").parent.mkdir()  # MSAF writes its results beside that folder.
    soundfile.write(path, xv.load_audio(fetch(RECORDING), rate=2 * RATE)[: 180 * 2 * RATE], 2 * RATE)
    xv.sections(path)
    ours, _ = timed(partial(xv.sections, path))
    yield "`xv.sections`", ours, 1
    command = [Path(python).absolute(), "-I", "-W", "ignore", "-c", _MSAF, path]
    for name, seconds in json.loads(subprocess.check_output(command, cwd=folder).splitlines()[-1]).items():
        yield name, seconds, seconds / ours


def section() -> Iterator[str]:
    """The table, or nothing if `MSAF_PYTHON` does not name the Python of an environment with MSAF."""
    if not (python := os.environ.get("MSAF_PYTHON")):
        return
    yield (
        "From a file to labelled sections, for three minutes of Handel's *Arrival of the Queen of Sheba* as a 44.1 kHz "
        "WAV file. Both programs have run once before, and ours keeps nothing from one run to the next. "
        "MSAF has its default method for boundaries, `sf`, and `fmc2d` for labels."
    )
    yield ""
    with tempfile.TemporaryDirectory() as folder:
        columns = {"Program": "", "Time (s)": "{:.2f}", "Times ours": "{:.1f}"}
        yield from table(columns, rows(python, Path(folder)))


if __name__ == "__main__":
    print(*section(), sep="\n")
