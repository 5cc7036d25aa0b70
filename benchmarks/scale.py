"""Time and memory on very long inputs."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from common import XVREP, measured, table, timed

import xvrep_nb as xv
from xvrep_nb.basics.downloads import fetch, public_files

CD_RATE = 44_100


def real_hour() -> np.ndarray:
    """The public orchestral recordings one after another, and from the start again, as 16-bit stereo."""
    names = [name for name in public_files() if name.startswith("recordings/") and name.endswith((".ogg", ".mp3"))]
    pieces = [(20_000 * xv.load_audio(fetch(name), rate=CD_RATE)).astype(np.int16) for name in names]
    return np.resize(np.concatenate(pieces), 3600 * CD_RATE)[:, None].repeat(2, axis=1)


def write_hours(path: Path, hour: np.ndarray, hours: int) -> Path:
    """A WAV file that repeats an hour."""
    with soundfile.SoundFile(path, "w", CD_RATE, 2, format="RF64") as file:
        for _ in range(hours):
            file.write(hour)
    return path


def rows(folder: Path) -> Iterator[tuple[str, float, str]]:
    """The work, its seconds and its gigabytes."""
    hour = real_hour()
    path = write_hours(folder / "hour.wav", hour, 1)
    yield "`xv.sections`, 1 h", timed(lambda: xv.sections(path), budget=1)[0], ""
    for hours in (1, 10):
        seconds, peak = measured(XVREP, "analyze", write_hours(folder / f"{hours}.wav", hour, hours), "-o", folder)
        yield f"`xvrep analyze`, {hours} h", seconds, f"{peak:.2f}"


def section() -> Iterator[str]:
    """The table, and how its inputs are made."""
    yield (
        "The hour is a 44.1 kHz stereo WAV file of real recordings, one after another, some of them twice. "
        "The ten hours repeat it. Each runs once."
    )
    yield ""
    with tempfile.TemporaryDirectory() as folder:
        yield from table({"Work": "", "Time (s)": "{:.1f}", "Peak memory (GB)": "{}"}, rows(Path(folder)))
