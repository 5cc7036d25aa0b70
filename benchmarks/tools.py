"""What has no reference to race: the other functions, and whole commands."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import XVREP, audio, measured, table, timed, write_wav

import xvrep_nb as xv
from xvrep_nb.analysis.probes import train_probe
from xvrep_nb.basics.audio import RATE
from xvrep_nb.learning.devices import has_bfloat16
from xvrep_nb.signals.pitch import track_pitch
from xvrep_nb.signals.scattering import scattering
from xvrep_nb.singing.voices import example_voice
from xvrep_nb.versions.examples import builtin_scores, render_corpus
from xvrep_nb.versions.orchestra import render
from xvrep_nb.versions.scores import activity

OLDER = {"XVREP_PRECISION": "float32", "ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
PROCESSORS = {"": {}} | ({", held to float32 and AVX2": OLDER} if has_bfloat16(torch.device("cpu")) else {})


def functions() -> Iterator[tuple[str, str, float]]:
    """Each on a small and a large input."""
    for size, seconds in {"3 s": 3, "1 min": 60}.items():
        yield "Scattering", size, timed(partial(scattering, audio(seconds), sr=RATE))[0]
    for size, seconds in {"10 s": 10, "1 h": 3600}.items():
        yield "Pitch", size, timed(partial(track_pitch, x := audio(seconds), sr=RATE))[0]
        yield "Sections", size, timed(partial(xv.sections, x, sr=RATE))[0]
    for size, count, seconds in (("10 s", 1, 10), ("30 min", 30, 60)):
        scores = builtin_scores(count, seconds=seconds, seed=77).values()
        spent, played = timed(lambda scores=scores: [render(score) for score in scores])
        yield "Rendering", size, spent
        spent, labels = timed(partial(xv.annotate, played[0].samples, next(iter(scores)), sr=RATE))
        yield "Labels from a score", f"{seconds} s", spent
        embedded = [xv.embed(performance.samples, sr=RATE) for performance in played]
        examples = [(e, activity(p.score, e.times)) for e, p in zip(embedded, played, strict=True)]
        assert np.isfinite(labels.values).any()
        yield "A probe", size, timed(partial(train_probe, examples))[0]


def commands(folder: Path) -> Iterator[tuple[str, float, float]]:
    """Each once."""
    yield '`python -c "import torch"`', *measured(sys.executable, "-c", "import torch")
    yield "`xvrep --help`", *measured(XVREP, "--help")
    yield "`xvrep lessons`", *measured(XVREP, "lessons", folder / "course")
    for size, seconds in {"30 s": 30, "10 min": 600}.items():
        a, b = (write_wav(folder / f"{name}.wav", seconds, name) for name in ("symphony", "chamber"))
        yield f"`xvrep analyze`, {size}", *measured(XVREP, "analyze", a, "-o", folder)
        yield f"`xvrep align`, {size}", *measured(XVREP, "align", a, b, "-o", folder / "path.csv")
        yield f"`xvrep search`, {size}", *measured(XVREP, "search", a, 5, 15, b)
    corpus = render_corpus(builtin_scores(8, seed=77), ["symphony", "chamber", "studio", "theatre"])
    for name, output in (("train", "model"), ("evaluate", "evaluation")):
        yield (
            f"`xvrep {name} --steps 100`, 30 min",
            *measured(XVREP, name, corpus, "-o", folder / output, "--steps", 100),
        )
    for note, variables in PROCESSORS.items():
        yield f"`xvrep demo`{note}", *measured(XVREP, "demo", "-o", folder, **variables)
        singing = "singing", "-o", folder, "--overwrite", "--repeats", 1
        yield f"`xvrep singing --repeats 1`{note}", *measured(XVREP, *singing, **variables)
    yield "`xvrep techniques`, 6 s", *measured(XVREP, "techniques", folder / "classifier.safetensors", example_voice())


def section() -> Iterator[str]:
    """Both tables."""
    with tempfile.TemporaryDirectory() as folder:
        yield from table({"Work": "", "Input": "", "Time (s)": "{:.3g}"}, functions())
        yield ""
        yield "Commands run once, from an empty cache."
        yield ""
        yield from table({"Command": "", "Time (s)": "{:.2f}", "Peak memory (GB)": "{:.2f}"}, commands(Path(folder)))
