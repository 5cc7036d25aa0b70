#!/usr/bin/env bash
# Bring .venv up to date: the Python of .python-version, and the package with the extra that is named (default: dev).
# uv finds or fetches that Python. If there is no uv, any Python installs it into .tools/uv.
set -euo pipefail
cd "$(dirname "$0")/.."
extra=${1:-dev}
version=$(tr -d '[:space:]' <.python-version)
stamp=.venv/installed-$extra
checkout=$PWD

wanted() { echo "$checkout" && cat pyproject.toml constraints.txt; }
right_python() { [[ $(.venv/bin/python --version 2>/dev/null) == "Python $version".* ]]; }
if right_python && wanted | cmp -s - "$stamp"; then
    exit
fi

export PATH=$checkout/.tools/uv/bin:$PATH
if ! uv --version >/dev/null 2>&1; then
    echo "Installing uv into .tools/uv"
    # Not from here, where pyenv would read .python-version and insist on a Python that may be missing.
    (cd / && "${PYTHON:-python3}" -m venv --clear "$checkout/.tools/uv")
    .tools/uv/bin/python -m pip install --quiet --constraint constraints.txt uv
    hash -r
fi

if ! right_python; then
    echo "Making .venv anew, with Python $version"
    uv venv --quiet --clear --python "$version" .venv
fi

# Without bytecode, importing torch takes twice as long.
install() { uv pip install --python .venv --compile-bytecode --constraints constraints.txt --editable ".[$extra]" "$@"; }
echo "Installing the package into .venv"
# PyTorch's own index has a build for each kind of computer, which spares Linux without a GPU gigabytes of CUDA.
if ! install --quiet --torch-backend auto 2>/dev/null; then
    echo "That failed with PyTorch's own index, so torch comes from the usual one. On Linux it takes several gigabytes."
    install --quiet
fi
wanted >"$stamp"
