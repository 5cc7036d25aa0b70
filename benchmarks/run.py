"""Time the package, and write the site's performance page.

python benchmarks/run.py [SECTION...]

The sections are functions, training, tools and scale. Those that are not named keep their text. It takes about 80
minutes on two cores, and needs Linux and 15 GB of disk. It measures wall times, so use an idle computer.
"""

import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import torch

from xvrep_nb import __version__
from xvrep_nb.learning.devices import has_bfloat16

PAGE = Path(__file__).parents[1] / "nbs" / "performance.qmd"
SECTIONS = {"functions": "references", "training": "training", "tools": "tools", "scale": "scale"}  # and their modules
HEAD = """---
title: Performance
---

`make bench` writes this page. It uses rendered audio, and each section names its release and processor. The
[teacher's page](teaching.ipynb) has the time of each lesson.

**Only x86 processors have run the package.** On a CUDA GPU, which is [chosen](0_basics/reference/settings.ipynb) if
there is one, the harmonic stacking, the singing representations, augmentation, training and inference go there.
Decoding, the CQT, MFCC, chroma, pitch tracking and alignment stay on the processor. A
cross-version batch takes one read from each recording in it, whatever the number of segments, and singing clips stay
on the device if they fit. Without a GPU, the tests run the same code on the processor's tensors, and check their
placement on torch's `meta` device. `tests/test_devices.py` also has tests that need a GPU, and those have not run.
"""


def main(names: list[str]) -> None:
    """Run some sections, or all of them."""
    if not set(names) <= set(SECTIONS):
        raise SystemExit(__doc__)
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    bfloat16 = "with" if has_bfloat16(torch.device("cpu")) else "without"
    machine = f"Release {__version__}, on {os.cpu_count()} cores of an {processor} {bfloat16} bfloat16."
    for name in names or SECTIONS:
        lines = [f"{name.capitalize()}\n\n{machine}\n\n"]
        for line in import_module(SECTIONS[name]).section():
            print(line, flush=True)
            lines.append(f"{line}\n")
        texts = {text.split()[0].lower(): text for text in PAGE.read_text("utf-8").split("\n## ")[1:]}
        texts[name] = "".join(lines)
        PAGE.write_text("\n## ".join([HEAD, *(texts[key] for key in SECTIONS if key in texts)]), "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(XVREP_DEVICE="cpu", XVREP_SCALE="classroom", XVREP_CACHE=cache, MPLBACKEND="agg")
        main(sys.argv[1:])
