"""Run the lessons as a student would on a recording of their own, and time each move of each explorer.

python benchmarks/own_recording.py [LESSON...]

A LESSON is the start of a name, such as 1_signals or 4_analysis/02. Each runs on two real files: half a minute that
starts with 2 s of silence, and 8 minutes. Lessons on singing get a voice.
"""

import io
import itertools
import json
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np

import xvrep_nb as xv
from xvrep_nb.basics import explorers
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.downloads import fetch
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.tools.lessons import course_folder, lesson_names

CHOICE = re.compile(r"(?m)^(\w+) = .*# or (the path of your own|another performance of it)$")
KINDS = ("2 s of silence first", "8 min")
SOURCES = {"orchestra": "recordings/mozart_k365_2/nova.ogg", "voice": "vocadito/vocadito_1.wav"}


def code_cells(name: str) -> list[str]:
    """The code of a lesson."""
    cells = json.loads((course_folder() / f"{name}.ipynb").read_bytes())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def own_files(folder: Path, kind: str) -> dict[str, Path]:
    """The two files of a student, who sings or has recorded an orchestra."""
    samples = xv.load_audio(fetch(SOURCES[kind]))
    short = np.r_[np.zeros(2 * RATE), samples[: 30 * RATE]]
    sounds = dict(zip(KINDS, [short, np.resize(samples, 480 * RATE)], strict=True))
    paths = {name: folder / f"{kind}, {name}.mp3" for name in sounds}
    for name, path in paths.items():
        if not path.exists():
            save_audio(path, sounds[name], sr=RATE)
    return paths


def run(name: str, recording: Path) -> tuple[float, list[float]]:
    """The seconds of a lesson on a recording, and those of each move of its explorers. An error is raised."""
    moves = []
    copy = recording.with_stem(f"{recording.stem}, slower")  # A corpus would leave out an exact copy.
    if not copy.exists():
        save_audio(copy, xv.load_audio(recording, rate=round(1.01 * RATE)), sr=RATE)

    def explore(function: Callable[..., Any], units: Any = None, **choices: Sequence[Any]) -> None:
        explorers._view(function, {name: values[0] for name, values in choices.items()})  # as the cell runs
        for row in itertools.product(*choices.values()):
            start = time.perf_counter()
            explorers._view(function, dict(zip(choices, row, strict=True)))
            moves.append(time.perf_counter() - start)

    start = time.perf_counter()
    names = {"__name__": "__main__", "display": lambda *_: None}
    with patch.object(explorers, "explore", explore), redirect_stdout(io.StringIO()):
        for number, code in enumerate(code_cells(name)):
            code = CHOICE.sub(lambda line: f"{line[1]} = {str(copy if 'another' in line[2] else recording)!r}", code)
            exec(compile(code, f"{name}, code cell {number}", "exec"), names)
            plt.close("all")
    return time.perf_counter() - start, moves


def rows(prefixes: Sequence[str], kinds: Sequence[str] = KINDS) -> Iterator[tuple[str, str, float, list[float]]]:
    """For each lesson that takes a recording, and each kind of file: the lesson's seconds, and those of its moves."""
    with tempfile.TemporaryDirectory() as folder:
        for name in lesson_names():
            if name.startswith(tuple(prefixes)) and CHOICE.search("\n".join(code_cells(name))):
                voice = re.search("singing|pitch|scattering", name)
                paths = own_files(Path(folder), "voice" if voice else "orchestra")
                for kind in kinds:
                    yield name, kind, *run(name, paths[kind])


if __name__ == "__main__":
    for name, kind, seconds, moves in rows(sys.argv[1:] or [""]):
        print(f"{name:30} {kind:22} {seconds:6.1f} s, slowest move {max(moves, default=0):.2f} s", flush=True)
