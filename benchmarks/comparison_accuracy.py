"""How well `compare` measures tempo, against the measure annotations of the Schubert Winterreise Dataset.

    python benchmarks/comparison_accuracy.py -o results/alignment/comparison.csv

The song has no score here, so `compare` works in passages of the first singer. Each singer is the first in turn.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import xvrep_nb as xv
from xvrep_nb.basics.downloads import fetch
from xvrep_nb.basics.files import write_table
from xvrep_nb.versions.cues import audio_cues
from xvrep_nb.versions.measures import read_measures
from xvrep_nb.versions.paths import timing_errors


def measure(first: str, second: str) -> dict[str, float]:
    """Errors of the second singer's tempo, in percent, and how often the stated uncertainty covers the error."""
    paths = [fetch(f"recordings/winterreise_03/{name}.wav") for name in (first, second)]
    marks = [
        read_measures(fetch(f"recordings/winterreise_03/{name}.csv"))["start"].to_numpy() for name in (first, second)
    ]
    comparison = xv.compare(paths)
    found = comparison.same_place(first, marks[0], second)
    results = {}
    for count in (1, 4):
        errors = 100 * np.abs((marks[1][count:] - marks[1][:-count]) / (found[count:] - found[:-count]) - 1)
        results[f"tempo over {count} measure(s): median error (%)"] = np.nanmedian(errors)
        results[f"tempo over {count} measure(s): 90th percentile (%)"] = np.nanpercentile(errors, 90)
    rows = comparison.table.query("version == @first").merge(comparison.table.query("version == @second"), on="order")
    rows = rows[(rows["start_x"] >= marks[0][0]) & (rows["stop_x"] <= marks[0][-1])]
    start, stop = (np.interp(rows[edge], *marks) for edge in ("start_x", "stop_x"))
    true = 100 * (rows["stop_x"] - rows["start_x"]) / (stop - start)
    results["tempo of passages, against interpolated marks: median error (%)"] = np.median(
        100 * np.abs(rows["tempo_y"] / true - 1)
    )
    alignment = xv.align(*paths)
    lines = alignment(marks[0])
    stated = timing_errors(audio_cues(paths[1]), audio_cues(paths[0]), alignment, lines)
    covered = np.abs(np.diff(lines - marks[1])) <= np.hypot(stated[1:], stated[:-1])
    return results | {"lengths of measures within the stated uncertainty (%)": 100 * covered.mean()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, help="a CSV file for the table")
    output = parser.parse_args().output
    columns = {f"{a} first": measure(a, b) for a, b in [("HU33", "SC06"), ("SC06", "HU33")]}
    table = pd.DataFrame(columns).round(1).rename_axis("measure").reset_index()
    print(table.to_string(index=False))
    if output:
        write_table(table, output)
