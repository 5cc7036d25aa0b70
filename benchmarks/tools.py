"""Whole experiments, and the commands that must answer at once."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from common import XVREP, measured, table

from xvrep_nb.learning.devices import has_bfloat16
from xvrep_nb.versions.examples import builtin_scores, render_corpus

OLDER = {"XVREP_PRECISION": "float32", "ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
PROCESSORS = {"": {}} | ({", held to float32 and AVX2": OLDER} if has_bfloat16(torch.device("cpu")) else {})


def commands(folder: Path) -> Iterator[tuple[str, float, float]]:
    """Each once."""
    yield "`xvrep --help`", *measured(XVREP, "--help")
    yield "`xvrep lessons`", *measured(XVREP, "lessons", folder / "course")
    corpus = render_corpus(builtin_scores(8, seed=77), ["symphony", "chamber", "studio", "theatre"])
    for name in ("train", "evaluate"):
        command = name, corpus, "-o", folder / name, "--steps", 100
        yield f"`xvrep {name} --steps 100`, 30 min of renders", *measured(XVREP, *command)
    for note, variables in PROCESSORS.items():
        yield f"`xvrep demo`{note}", *measured(XVREP, "demo", "-o", folder / "demo", "--overwrite", **variables)
        singing = "singing", "-o", folder / "singing", "--overwrite", "--repeats", 1
        yield f"`xvrep singing --repeats 1`{note}", *measured(XVREP, *singing, **variables)


def section() -> Iterator[str]:
    """The table."""
    yield from ("Each command runs once, from an empty cache. The memory is that of its largest process.", "")
    with tempfile.TemporaryDirectory() as folder:
        yield from table({"Command": "", "Time (s)": "{:.1f}", "Peak memory (GB)": "{:.2f}"}, commands(Path(folder)))
