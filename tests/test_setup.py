"""`scripts/setup.sh`, with a uv that only takes notes, and the files that must agree with `.python-version`."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
VERSION = (ROOT / ".python-version").read_text().strip()
UV = """#!/bin/sh
echo "$*" >>calls
case "$*" in
    venv*) echo "echo Python $5.0" >.venv/bin/python ;;
    *--torch-backend*) test "$CPU_INDEX" = reached ;;
esac
"""


def test_the_package_requires_the_python_of_the_version_file():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    major, minor = VERSION.split(".")
    assert project["project"]["requires-python"] == f">={VERSION},<{major}.{int(minor) + 1}"
    assert project["tool"]["mypy"]["python_version"] == VERSION
    assert project["tool"]["ruff"]["target-version"] == f"py{major}{minor}"


@pytest.mark.skipif(os.name == "nt", reason="needs a shell")
@pytest.mark.parametrize(("index", "installs"), [("reached", 1), ("out of reach", 2)])
def test_an_older_environment_is_rebuilt_once(tmp_path, index, installs):
    checkout = tmp_path / "my clone"
    for name, content in {".tools/uv/bin/uv": UV, ".venv/bin/python": "echo Python 3.11.7"}.items():
        (checkout / name).parent.mkdir(parents=True)
        (checkout / name).write_text(content)
        (checkout / name).chmod(0o755)
    (checkout / "scripts").mkdir()
    for name in ("scripts/setup.sh", ".python-version", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, checkout / name)
    for _ in range(2):
        subprocess.run(["bash", checkout / "scripts/setup.sh"], env=os.environ | {"CPU_INDEX": index}, check=True)
    _, made, *installed = (checkout / "calls").read_text().splitlines()
    assert made == f"venv --quiet --clear --python {VERSION} .venv"
    assert ["--torch-backend" in call for call in installed] == [True, False][:installs]
