"""Time score reading against music21, and rendering, in CPU seconds.

python benchmarks/orchestra.py SCORE.mxl...
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import music21

from xvrep_nb.basics.audio import RATE
from xvrep_nb.versions.musicxml import read_musicxml
from xvrep_nb.versions.orchestra import ORCHESTRAS, render
from xvrep_nb.versions.scores import read_score


def cpu_seconds(work: Callable[[], object]) -> float:
    """The processor time that `work` takes."""
    start = time.process_time()
    work()
    return time.process_time() - start


def main(paths: list[Path]) -> None:
    """Print the times for some MusicXML files. Rendering includes decoding the bank."""
    ours = sum(cpu_seconds(partial(read_musicxml, path)) for path in paths)
    parse = partial(music21.converter.parse, forceSource=True, storePickle=False)
    theirs = sum(cpu_seconds(partial(parse, path)) for path in paths)
    print(f"Reading: {ours:.1f} s; music21, parsing only: {theirs:.1f} s")
    scores, start = [read_score(path) for path in paths], time.process_time()
    hours = sum(len(render(score, name).samples) for score in scores for name in ORCHESTRAS) / RATE / 3600
    print(f"Rendering: {hours:.2f} h of audio, at {10 * (time.process_time() - start) / hours:.0f} s for ten hours")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    main([Path(name) for name in sys.argv[1:]])
