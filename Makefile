PYTHON ?= python3.11
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

# Real recordings, if they lie beside the checkout. Without them, the parts that need them are skipped.
XVREP_DATA ?= $(abspath $(wildcard ../shared/data))
export XVREP_DATA

.PHONY: setup demo test lint export outputs bench

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x "$(BIN)/python" || $(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

demo: setup
	"$(BIN)/xvrep" demo

# Each worker gets one thread, and the notebooks get an empty cache.
test: export XVREP_SCALE := test
test: export OMP_NUM_THREADS := 1
test: export OPENBLAS_NUM_THREADS := 1
test: setup
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && XVREP_CACHE=$$cache "$(BIN)/nbdev-test"
	"$(BIN)/pytest" -q -n auto --maxprocesses 4 --dist loadfile

lint: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

export: setup
	"$(BIN)/nbdev-export"

# Store fresh outputs in the notebooks, or in one: make outputs NB=nbs/1_signals/01_hcqt.ipynb
NB ?= nbs
outputs: export
	XVREP_SCALE=classroom "$(BIN)/nbdev-test" $(NB) --save --n-workers 1
	"$(BIN)/nbdev-clean" --fname $(NB)

bench: setup
	"$(BIN)/python" benchmarks/run.py
