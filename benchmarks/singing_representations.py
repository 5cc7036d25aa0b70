"""The paper's seven representations on the public VocalSet files, with settings chosen inside each fold.

XVREP_SCALE=classroom python benchmarks/singing_representations.py results/singing/real_representations.csv
"""

import sys

import numpy as np
import pandas as pd

from xvrep_nb.basics.files import write_table
from xvrep_nb.singing.clips import public_clips
from xvrep_nb.singing.evaluation import splits
from xvrep_nb.singing.recipes import WIDE
from xvrep_nb.studies.singing import run_experiment

SIX = ["belt", "breathy", "lip_trill", "straight", "vibrato", "vocal_fry"]
FOLDS = 4  # Each singer is tested once.


def main(path: str) -> None:
    """Write each method's balanced accuracy for clips and for whole takes, and what each fold chose."""
    clips = public_clips()
    clips = clips[clips["technique"].isin(SIX)]
    comparison = run_experiment("nested", clips, repeats=FOLDS, recipe=WIDE)
    tested = pd.concat([clips[test] for test in splits(clips, repeats=FOLDS)])
    whole = ~tested["path"].str.contains("one_second").to_numpy()
    table = comparison.table()[["Balanced", "Balanced SE"]].set_axis(["Clips", "Clips SE"], axis=1)
    for method, trials in comparison.trials.items():
        votes = pd.DataFrame(np.vstack([one.probabilities for one in trials]), tested.index, trials[0].classes)
        answers = votes[whole].groupby([tested["technique"], tested["path"]]).mean().idxmax(axis=1)
        recalls = (answers == answers.index.get_level_values("technique")).groupby("technique").mean()
        table.loc[method, "Takes"] = recalls.mean()
        table.loc[method, "Chosen"] = "; ".join(one.choice.removeprefix(f"{method}, ") for one in trials)
    write_table(table.round(3).reset_index(), path)


if __name__ == "__main__":
    main(sys.argv[1])
