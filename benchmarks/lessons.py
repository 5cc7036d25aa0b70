"""Time each lesson at classroom scale from an empty cache, and record it in results/lessons/.

python benchmarks/lessons.py [--save] [LESSON...]

A LESSON is the start of a name, such as 5_singing or 1_signals/04. The other lessons keep their recorded times.
With --save, the outputs are stored in the notebooks too. The times are wall times, so use an idle computer.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch

from xvrep_nb.basics.files import write_table
from xvrep_nb.learning.devices import has_bfloat16
from xvrep_nb.tools.lessons import course_folder, lesson_names

RESULTS = Path(__file__).parents[1] / "results" / "lessons"
NOTE = """# Running times of the lessons

`times.csv` holds the wall time of each lesson at `classroom` scale, in a new process and from an empty cache.
It comes from

    python benchmarks/lessons.py

on {cores} cores of this processor: {processor}, {bfloat16} bfloat16.
"""


def run(name: str, *, save: bool) -> float | None:
    """The seconds that a notebook takes, or None if it fails."""
    path, programs = course_folder() / f"{name}.ipynb", Path(sys.executable).parent
    with tempfile.TemporaryDirectory() as cache:
        environment, start = os.environ | {"XVREP_SCALE": "classroom", "XVREP_CACHE": cache}, time.perf_counter()
        command = [programs / "nbdev-test", path, *(["--save"] if save else [])]
        if subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=False).returncode:
            return None
        seconds = time.perf_counter() - start
    if save:
        subprocess.run([programs / "nbdev-clean", "--fname", path], check=True)
    return seconds


def record(name: str, seconds: float) -> None:
    """Add one time to the table, so that a run that is broken off keeps what it has measured."""
    table, cpuinfo = RESULTS / "times.csv", Path("/proc/cpuinfo")
    times = dict(pd.read_csv(table).to_numpy()) if table.exists() else {}
    times[name] = round(seconds, 1)
    rows = [(lesson, times[lesson]) for lesson in lesson_names() if lesson in times]
    write_table(pd.DataFrame(rows, columns=["notebook", "seconds"]), table)
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    bfloat16 = "with" if has_bfloat16(torch.device("cpu")) else "without"
    note = NOTE.format(cores=os.cpu_count(), processor=model[1] if model else platform.machine(), bfloat16=bfloat16)
    (RESULTS / "README.md").write_text(note, encoding="utf-8")


def main() -> None:
    """Run the lessons one after another, and then refresh the teacher's page, which shows their times."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lessons", metavar="LESSON", nargs="*", default=[""])
    parser.add_argument("--save", action="store_true")
    args, failed = parser.parse_args(), []
    if not (names := [name for name in lesson_names() if name.startswith(tuple(args.lessons))]):
        parser.error("no lesson's name starts like this")
    for name in names:
        if (seconds := run(name, save=args.save)) is None:
            failed.append(name)
        else:
            print(f"{seconds:6.1f} s  {name}", flush=True)
            record(name, seconds)
    if run("teaching", save=True) is None:
        failed.append("teaching")
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
