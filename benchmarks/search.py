"""How often `xv.search` finds what is there, and says "not found" for what is not, on real recordings.

python benchmarks/search.py DATA [--foreign FOLDER] [--cv FILE] [--orchestral FILE]

DATA is laid out as for XVREP_DATA. FOLDER holds music that is nothing like an orchestra, such as rock.
The table gives the share of queries with a match, at the limits in `analysis.search` and at others around them.
"""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

import xvrep_nb as xv
from xvrep_nb.analysis.library import Embedder, library_embeddings, recordings_in
from xvrep_nb.analysis.search import LEAST_CHANGES, MOST_SEPARATION, best_windows, separation, shared_changes

SECONDS = (3, 5, 10, 20)
FACTORS = (0.75, 1, 1.25)  # of the limit
PAIRS = {"mozart_40_1": ("fulda.mp3", "czech_national.ogg"), "winterreise_03": ("HU33.wav", "SC06.wav")}
NOT_ONLY_ORCHESTRA = {"winterreise_03", "mozart_k365_2", "mozart_laudate_dominum"}


def strength(
    source: xv.Features, span: tuple[float, float], target: xv.Features, ordered: bool, truth: float | None = None
) -> float:
    """How far the best-supported window lies beyond the limit, as a factor. With `truth`, it must start there."""
    query = source.between(*span)
    found = [0.0]
    for window, _ in islice(best_windows(query, target, ordered=ordered), 20):
        if window.values.any() and (truth is None or abs(window.times[0] - truth) < 1.5):
            if ordered:
                found.append(shared_changes(query, window) / LEAST_CHANGES)
            else:
                found.append(MOST_SEPARATION / separation(query, source, window, target))
    return max(found)


def cases(recordings: list[Path], singers: list[Path], foreign: list[Path], ordered: bool) -> dict[str, list]:
    """For each kind of search, its queries' recordings with the libraries that they are looked for in."""

    def others(path: Path, library: list[Path]) -> list[Path]:
        return [other for other in library if other.parent != path.parent]

    if ordered:
        return {
            "absent: another work": [(path, others(path, recordings)) for path in recordings],
            "absent: foreign music, solo singing": [(path, recordings) for path in foreign + singers],
        }
    orchestras = [path for path in recordings if path.parent.name not in NOT_ONLY_ORCHESTRA]
    return {
        "present: an orchestra in other works": [(path, others(path, orchestras)) for path in orchestras],
        "absent: foreign music in orchestras": [(path, orchestras) for path in foreign],
        "absent: solo singing in orchestras": [(path, orchestras) for path in singers],
        "absent: an orchestra in foreign music": [(path, foreign) for path in orchestras if foreign],
    }


def measure(data: Path, foreign: list[Path], model: str, ordered: bool) -> list[tuple]:
    """A row for each query: the mode, the kind of search, the seconds and the strength."""
    embedder = Embedder(model)
    recordings = recordings_in(data / "recordings")
    singers = recordings_in(data / "vocadito")
    embedded = {path: library_embeddings(path, embedder) for path in recordings + singers + foreign}
    mode = "same passage" if ordered else "same sound"
    rows = []
    for work, names in PAIRS.items():
        a, b = (data / "recordings" / work / name for name in names)
        alignment = xv.align(a, b)
        for source, target, place in (a, b, alignment), (b, a, alignment.inverse()):
            for seconds in SECONDS:
                for start in np.arange(2, embedded[source].times[-1] - seconds, 4):
                    if np.isfinite(place([start, start + seconds])).all():
                        truth = place(start) if ordered else None
                        value = strength(embedded[source], (start, start + seconds), embedded[target], ordered, truth)
                        rows.append((mode, f"present: {work}", seconds, value))
    for kind, searches in cases(recordings, singers, foreign, ordered).items():
        for path, library in searches:
            source = embedded[path]
            for seconds in (seconds for seconds in SECONDS if seconds < source.times[-1] - 2):
                for start in np.linspace(0, source.times[-1] - seconds, 4)[1:-1]:
                    span = (start, start + seconds)
                    if source.between(*span).values.any():
                        value = max(strength(source, span, embedded[other], ordered) for other in library)
                        rows.append((mode, kind, seconds, value))
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--foreign", type=Path)
    parser.add_argument("--cv", default="cv")
    parser.add_argument("--orchestral", default="orchestral")
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parents[1] / "results/search/found.csv")
    args = parser.parse_args()
    foreign = recordings_in(args.foreign) if args.foreign else []
    rows = measure(args.data, foreign, args.cv, True) + measure(args.data, foreign, args.orchestral, False)
    groups = pd.DataFrame(rows, columns=["mode", "search", "seconds", "value"]).groupby(["mode", "search", "seconds"])
    names = ["found with a looser limit", "found", "found with a stricter limit"]
    shares = {name: groups.value.agg(lambda v, f=f: (v >= f).mean()) for name, f in zip(names, FACTORS, strict=True)}
    table = pd.DataFrame({"queries": groups.size(), **shares}).round(2)
    args.output.parent.mkdir(exist_ok=True)
    table.to_csv(args.output)
    print(table.to_string())
