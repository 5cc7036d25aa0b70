"""Each feature on real recordings, as a function and as a command, the first time and again."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from common import XVREP, measured, table

import xvrep_nb as xv
from xvrep_nb.basics.downloads import fetch, try_fetch

CD_RATE = 44_100
FEATURES = {  # a call, and the command that does the same or more
    "Instruments; `analyze`": ("xv.instruments(a)", "analyze {a} -o {out}"),
    "Sections": ("xv.sections(a)", None),
    "Alignment": ("xv.align(a, b)", "align {a} {b} -o {out}/path.csv"),
    "Search": ("xv.search(a, 10, 20, [b])", "search {a} 10 20 {b}"),
    "Measures; `analyze --score`": ("xv.measures(a, score)", "analyze {a} --score {score} -o {out}"),
    "Comparison with a score": ("xv.compare([a, b], score)", "compare {a} {b} --score {score} -o {out}"),
    "Singing techniques": ("xv.techniques(voice)", "techniques {voice} -o {out}"),
}
_TWICE = """import json, sys, time
times = [time.perf_counter()]
import xvrep_nb as xv
for _ in range(2):
    eval(sys.argv[1], {"xv": xv, **json.loads(sys.argv[2])})
    times.append(time.perf_counter())
print(json.dumps([times[1] - times[0], times[2] - times[1]]))"""


def write_mp3(path: Path, samples: np.ndarray) -> Path:
    """Samples as a stereo MP3."""
    with soundfile.SoundFile(path, "w", CD_RATE, 2) as file:
        for block in np.array_split(samples, 1 + len(samples) // CD_RATE):
            file.write(0.8 * np.c_[block, np.roll(block, 1)])
    return path


def two_versions(folder: Path, samples: np.ndarray) -> dict[str, Path]:
    """A recording, and a copy whose speed wanders by up to 1.5%."""
    seconds = np.arange(len(samples)) / CD_RATE
    wandering = np.interp(seconds + 0.3 * np.sin(seconds / 20), seconds, samples)
    folder.mkdir()
    return {"a": write_mp3(folder / "a.mp3", samples), "b": write_mp3(folder / "b.mp3", wandering)}


def inputs(folder: Path) -> Iterator[tuple[str, dict[str, Path | None]]]:
    """The files of each size."""
    voice = fetch("vocadito/vocadito_1.wav")
    beethoven = xv.load_audio(xv.example("beethoven5"), rate=CD_RATE)[: 30 * CD_RATE]
    score = fetch("scores/musicxml/Beethoven_Op.67_1.mxl")
    yield "30 s", two_versions(folder / "short", beethoven) | {"score": score, "voice": voice}

    mozart = xv.load_audio(xv.example("mozart40"), rate=CD_RATE)
    repeated = np.r_[mozart[: 480 * CD_RATE - len(mozart)], mozart]
    song = write_mp3(folder / "song.mp3", np.resize(xv.load_audio(voice, rate=CD_RATE), 480 * CD_RATE))
    score = try_fetch("recordings/mozart_40_1/score.mid")
    yield "8 min", two_versions(folder / "long", repeated) | {"score": score, "voice": song}


def function_times(call: str, files: dict[str, str]) -> list[float]:
    """The seconds of the first call in a new process, with its imports and an empty cache, and of a second one."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-W", "ignore", "-c", _TWICE, call, json.dumps(files)]
        return json.loads(subprocess.check_output(command, env=os.environ | {"XVREP_CACHE": cache}))


def command_times(command: str, files: dict[str, str]) -> list[float]:
    """The seconds of a command from an empty cache and once more, and its peak gigabytes."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as out:
        words = [word.format(out=out, **files) for word in command.split()]
        (first, peak), (again, _) = (measured(XVREP, *words, XVREP_CACHE=cache) for _ in range(2))
    return [first, again, peak]


def rows(folder: Path) -> Iterator[list[str]]:
    """A row for each size and feature."""
    for size, paths in inputs(folder):
        files = {name: str(path) for name, path in paths.items() if path}
        for name, (call, command) in FEATURES.items():
            if "score" in files or "score" not in call:
                figures = function_times(call, files) + (command_times(command, files) if command else [])
                yield [name, size, *(f"{figure:.2f}" for figure in figures), *[""] * (5 - len(figures))]


def section() -> Iterator[str]:
    """The table, and how its inputs are made."""
    torch = min(measured(sys.executable, "-c", "import torch")[0] for _ in range(3))
    yield (
        "Real recordings as 44.1 kHz stereo MP3: the first 30 s of Beethoven's Fifth, and Mozart's Symphony No. 40 "
        "with its first two minutes played twice. The second version is a copy whose speed wanders. The voice is "
        "a song of vocadito, repeated to fill 8 minutes. A first run has a new process and an empty cache. A command "
        f'also writes its report. For scale, `python -c "import torch"` takes {torch:.2f} s.'
    )
    yield ""
    figures = ("Function, first (s)", "Again (s)", "Command, first (s)", "Again (s) ", "Peak memory (GB)")
    with tempfile.TemporaryDirectory() as folder:
        yield from table({"Work": "", "Input": ""} | dict.fromkeys(figures, "{}"), rows(Path(folder)))
