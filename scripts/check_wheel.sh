#!/usr/bin/env bash
# Build the wheel, install it into a new environment outside the checkout, and use it as a student would:
# with no nbdev, no data folder and no network. Run `make setup` first.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH XVREP_DATA
export XVREP_CACHE=$work/cache XVREP_SCALE=test

export PATH=$checkout/.tools/uv/bin:$PATH
uv build --quiet --wheel --out-dir dist "$checkout"
uv venv --quiet --python "$(cat "$checkout/.python-version")" env
uv pip install --quiet --python env dist/*.whl

# From here on, any process of this environment that reaches for the network stops at once.
packages=$(env/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo "import offline" >"$packages/offline.pth"
cat >"$packages/offline.py" <<'PYTHON'
import os
import sys


def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("The network was used:", arguments, file=sys.__stderr__, flush=True)
        os._exit(1)


sys.addaudithook(refuse)
PYTHON

env/bin/xvrep demo --scale test
env/bin/xvrep analyze "$(env/bin/python -c 'import xvrep_nb as xv; print(xv.example())')" -o out
ls out/*/report.html out/*/embeddings.npz out/*/boundaries.txt
env/bin/xvrep lessons course --no-solutions
cd course
"$work/env/bin/python" - <<'PYTHON'
import sys
from importlib.util import find_spec
from pathlib import Path

from xvrep_nb.studies.recorded import recorded
from xvrep_nb.tools.lessons import course_folder, run_lesson

assert not find_spec("nbdev") and not find_spec("fastcore")
assert course_folder().resolve().is_relative_to(Path(sys.prefix).resolve())
assert len(recorded("alignment/accuracy.csv"))
for lesson in ("0_basics/00_first_steps", "1_signals/01_hcqt"):
    run_lesson(f"{lesson}.ipynb")
PYTHON
echo "The wheel works."
