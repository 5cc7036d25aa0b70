"""Time and memory on very long inputs."""

import itertools
import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, Popen

import pandas as pd
from common import XVREP, concert, measured, table, write_wav

from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.playback import save_audio

Row = tuple[str, float, float]  # the command, its seconds and its gigabytes


def large_corpus(folder: Path) -> Path:
    """200 different stretches of 10 minutes with their measure times, each with five links as its other versions."""
    samples, starts = concert("symphony", 32)
    for number in range(200):
        work, own = folder / f"corpus/{number}", starts - 10 * number
        save_audio(work / "0.wav", samples[10 * number * RATE :][: 600 * RATE], sr=RATE)
        pd.Series(own[(own >= 0) & (own < 600)], name="start").rename_axis("measure").to_csv(work / "0.csv")
        for version, ending in itertools.product(range(1, 6), ("wav", "csv")):
            os.link(work / f"0.{ending}", work / f"{version}.{ending}")
    return folder / "corpus"


def own_memory(*command: object) -> tuple[float, float]:
    """The seconds of a command, and its peak gigabytes without the files that it maps. It needs Linux."""
    start, peak = time.perf_counter(), 0
    with Popen(list(map(str, command)), stdout=DEVNULL) as process:
        while process.poll() is None:
            own = re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max([peak, *map(int, own)])
            time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1e6


def commands(folder: Path) -> Iterator[Row]:
    """Each once."""
    for hours in (1, 10):
        recording = write_wav(folder / "a.wav", 3600, repeats=hours)
        yield f"`xvrep analyze`, {hours} h", *measured(XVREP, "analyze", recording, "-o", folder)
    a, b = write_wav(folder / "a.wav", 3600), write_wav(folder / "b.wav", 3600, "chamber")
    yield "`xvrep align`, 1 h each", *measured(XVREP, "align", a, b, "-o", folder / "path.csv")
    train = XVREP, "train", large_corpus(folder), "-o", folder / "model", "--steps", 100
    yield "`xvrep train --steps 100`, 200 h", *own_memory(*train)


def section() -> Iterator[str]:
    """The table, and how its inputs are made."""
    yield (
        "Recordings are 44.1 kHz stereo WAV files, and the ten hours repeat the one. The 200 h corpus has 200 files, "
        "each with a measure table and five links as its other versions, so only a sixth of its CQTs are computed. "
        "Its memory leaves out mapped files, which the system takes back when it needs the room."
    )
    yield ""
    with tempfile.TemporaryDirectory() as folder:
        yield from table({"Command": "", "Time (s)": "{:.1f}", "Peak memory (GB)": "{:.2f}"}, commands(Path(folder)))
