"""A second search of a library, beside the time that Python takes to import torch.

python benchmarks/library.py
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
from common import XVREP, audio, table, timed

from xvrep_nb.analysis import library
from xvrep_nb.basics.audio import RATE

TRACK = 300  # seconds in a file
QUERY = ("1:00", "1:10")
SEARCHES = {"Same sound": [], "Same passage": ["--ordered"]}


def tracks(folder: Path, samples: np.ndarray, count: int) -> list[Path]:
    """Files that each start at another place of some samples, and go round them."""
    folder.mkdir()
    paths = [folder / f"{number:04}.wav" for number in range(count)]
    for number, path in enumerate(paths):
        soundfile.write(path, np.roll(samples, -number * len(samples) // count)[: TRACK * RATE], RATE)
    return paths


def stand_ins(folder: Path, real: list[Path], count: int) -> None:
    """Files of a few bytes, for each of which the cache gets the embeddings of a real one, rotated in time."""
    folder.mkdir()
    paths = [folder / f"{number:04}.wav" for number in range(count)]
    for number, path in enumerate(paths):
        path.write_text(str(number))
    for embedder in map(library.Embedder, ("orchestral", "cv")):
        known = [library.library_embeddings(path, embedder).values for path in real]
        for number, path in enumerate(paths):
            values = np.roll(known[number % len(known)], 7 * number, axis=1)
            with mock.patch.object(library, "_embedded", return_value=values):
                library.library_embeddings(path, embedder)


def seconds(*command: object) -> float:
    """The shortest wall time of a command."""
    return timed(partial(subprocess.run, list(map(str, command)), check=True, stdout=subprocess.DEVNULL))[0]


def rows(folder: Path) -> Iterator[tuple[str, float, float]]:
    """Each search, with its seconds and their ratio to the import."""
    files = tracks(folder / "2 h", audio(2 * TRACK), 7200 // TRACK)
    torch = seconds(sys.executable, "-c", "import torch")
    yield '`python -c "import torch"`', torch, 1
    search = (XVREP, "search", files[0], *QUERY)
    first = seconds(*search, folder / "2 h")
    yield "Same sound, 2 h, the first time", first, first / torch
    stand_ins(folder / "98 h", files, 98 * 3600 // TRACK)
    time.sleep(2)  # Files of the last two seconds are always read.
    for size, places in {"2 h": [folder / "2 h"], "100 h": [folder / "2 h", folder / "98 h"]}.items():
        for name, options in SEARCHES.items():
            again = seconds(*search, *places, *options)
            yield f"{name}, {size}, again", again, again / torch
    again = seconds(*search, folder / "2 h", "-o", folder / "hits.csv")
    yield "Same sound, 2 h, again, with the page that plays the matches", again, again / torch


def section() -> Iterator[str]:
    """The table, and how its inputs are made."""
    yield (
        "`xvrep search` for ten seconds, in files of five minutes. The 2 h are WAV files, cut from ten minutes of "
        "rendered music. The other 98 h were **not embedded**: they are 1,176 files of a few bytes, for each of which "
        "the cache was given the embeddings of one of the WAV files, rotated in time. A second search reads no audio, "
        "so it does the work of 100 h. The system has the cache's 0.9 GB for each model in memory."
    )
    yield ""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, XVREP_CACHE=folder):
        yield from table({"Search": "", "Time (s)": "{:.2f}", "Times the import": "{:.2f}"}, rows(Path(folder)))


if __name__ == "__main__":
    print(*section(), sep="\n")
