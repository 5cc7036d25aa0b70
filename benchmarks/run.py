"""Time the package, and write the site's performance page.

python benchmarks/run.py

It takes about 35 minutes on two cores, and needs Linux, 15 GB of disk and the public recordings. It measures wall
times, so use an idle computer. Each section is a module here, with a function `section` that yields its lines.
"""

import os
import platform
import tempfile
import time
from importlib import import_module
from pathlib import Path

import torch

from xvrep_nb import __version__
from xvrep_nb.learning.devices import has_bfloat16

PAGE = Path(__file__).parents[1] / "nbs" / "performance.qmd"
SECTIONS = {
    "Explorers": "explorers",
    "Features": "interfaces",
    "Experiments": "tools",
    "A library": "library",
    "Many versions": "many_versions",
    "Long inputs": "scale",
    "Functions beside their references": "references",
    "Sections beside MSAF": "msaf_race",
    "Training": "training",
}
HEAD = """---
title: Performance
---

`make bench` writes this page in one run: release {version}, on {cores} cores of an {processor} {bfloat16} bfloat16.
The [teacher's page](teaching.ipynb#every-lesson-and-its-time) has the time of each lesson.
Wall times on a shared computer vary by up to half from run to run, so trust ratios more than seconds.

**Only x86 processors have run the package.** On a CUDA GPU, which is [chosen](0_basics/reference/settings.ipynb) if
there is one, the harmonic stacking, the singing representations, augmentation, training and inference go there.
Decoding, the CQT, MFCC, chroma, pitch tracking and alignment stay on the processor. Without a GPU, the tests run the
same code on the processor's tensors, and check their placement on torch's `meta` device. `tests/test_devices.py` also
has tests that need a GPU, and those have not run.
"""


def main() -> None:
    """Run every section, and then write the page."""
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    bfloat16 = "with" if has_bfloat16(torch.device("cpu")) else "without"
    page = [HEAD.format(version=__version__, cores=os.cpu_count(), processor=processor, bfloat16=bfloat16)]
    for title, module in SECTIONS.items():
        print(f"\n## {title} ({time.strftime('%H:%M')})", flush=True)
        lines = []
        for line in import_module(module).section():
            print(line, flush=True)
            lines.append(f"{line}\n")
        if lines:
            page.append(f"## {title}\n\n{''.join(lines)}")
    PAGE.write_text("\n".join(page), "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(XVREP_DEVICE="cpu", XVREP_SCALE="classroom", XVREP_CACHE=cache, MPLBACKEND="agg")
        main()
