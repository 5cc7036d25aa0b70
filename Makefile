BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

# Real recordings, if they lie beside the checkout. Without them, the parts that need them are skipped.
XVREP_DATA ?= $(abspath $(wildcard ../shared/data))
export XVREP_DATA

.PHONY: setup demo test lint export outputs bench study lab readme quarto site test-site test-wheel

setup:
	@bash scripts/setup.sh dev

demo: setup
	"$(BIN)/xvrep" demo

# Each worker gets one thread, and the notebooks get an empty cache.
test: export XVREP_SCALE := test
test: export OMP_NUM_THREADS := 1
test: export OPENBLAS_NUM_THREADS := 1
test: setup
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && XVREP_CACHE=$$cache "$(BIN)/nbdev-test"
	"$(BIN)/pytest" -q -n auto --maxprocesses 4 --dist loadfile --ignore tests/test_site.py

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
	"$(BIN)/python" scripts/readme.py

bench: setup
	"$(BIN)/python" benchmarks/run.py

# A recorded study: PART is main, questions, orchestral, cv, sv, scores, robustness or ablation.
# SCORES, SAMPLES, SOUNDFONTS and INIT are the options of `xvrep study`.
# The held-out orchestra is made from a SoundFont: apt-get install fluidsynth csound-soundfont
PART ?= main
TEST_SAMPLES ?= .tools/csound
STUDY_FOLDER ?= results/$(if $(filter main questions,$(PART)),cross_version,bundled)
study: setup | $(if $(filter orchestral cv sv robustness,$(PART)),,$(TEST_SAMPLES))
	"$(BIN)/xvrep" study $(PART) -o "$(STUDY_FOLDER)" $(if $(filter orchestral cv sv,$(PART)),,--overwrite) --test-samples "$(TEST_SAMPLES)" \
		$(if $(SCORES),--scores "$(SCORES)") $(if $(SAMPLES),--samples $(SAMPLES)) \
		$(if $(SOUNDFONTS),--soundfonts $(SOUNDFONTS)) $(if $(INIT),--init "$(INIT)")

.tools/csound: | setup
	"$(BIN)/python" scripts/build_bank.py folder /usr/share/sounds/sf2/sf_GMbank.sf2 $@.part
	mv $@.part $@

lab: setup
	@bash scripts/setup.sh lab
	"$(BIN)/jupyter" lab nbs/0_basics/00_first_steps.ipynb --ServerApp.root_dir=.

# README.md, from the cells and stored outputs of nbs/index.ipynb.
readme: setup
	"$(BIN)/python" scripts/readme.py

# Quarto from conda-forge. It only runs in its own environment, and is used if it is there.
QUARTO_ENV ?= $(CURDIR)/.tools/quarto
quarto:
	test -x "$(QUARTO_ENV)/bin/quarto" || micromamba create --yes --quiet -p "$(QUARTO_ENV)" -c conda-forge quarto=1.9.38

# The site in _docs/, from the stored outputs. With more than one worker, nbdev would ignore ./_quarto.yml.
site: setup
	rm -rf _proc
	@if test -x "$(QUARTO_ENV)/bin/quarto"; then \
		micromamba run -p "$(QUARTO_ENV)" "$(BIN)/nbdev-docs" --n-workers 1; \
	elif command -v quarto >/dev/null; then \
		"$(BIN)/nbdev-docs" --n-workers 1; \
	else \
		echo "Quarto is missing. Install it from https://quarto.org/docs/get-started/, or run 'make quarto' if you have micromamba." >&2; \
		exit 1; \
	fi
	"$(BIN)/python" scripts/cut_excerpts.py _docs
	@echo "The site is in _docs/. To read it: python3 -m http.server --bind 127.0.0.1 -d _docs"

# At test scale nothing is downloaded. Each browser gets a worker.
test-site: export XVREP_SCALE := test
test-site: site
	"$(BIN)/pytest" -q -n 2 --dist loadgroup tests/test_site.py

test-wheel: setup
	bash scripts/check_wheel.sh
