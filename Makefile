PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXTRAS ?= dev
ARGS ?= algo=dl_hbf dataset=o1_60

.PHONY: run test lint benchmark golden reference records pages always

run: $(VENV)/.installed
	$(BIN)/beambench run $(ARGS)

test: $(VENV)/.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 $(TEST_ARGS)

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.installed
	$(BIN)/pytest tests/benchmarks --benchmark-only

golden: $(VENV)/.installed
	STORE_GOLDEN=1 OMP_NUM_THREADS=1 $(BIN)/pytest tests/golden

reference: $(VENV)/.installed
	$(BIN)/beambench list --format markdown > docs/reference.md

records: $(VENV)/.installed
	for suite in link precoding tracking; do \
	    $(BIN)/beambench run --by-version suite=$$suite out=leaderboard hydra/launcher=joblib || exit; done
	for paper in dl_hbf adaptive; do \
	    $(BIN)/beambench reproduce $$paper out=leaderboard hydra/launcher=joblib || exit; done

pages: $(VENV)/.installed
	$(BIN)/beambench leaderboard leaderboard
	for paper in dl_hbf adaptive; do $(BIN)/beambench reproduce $$paper out=leaderboard --stored || exit; done

$(VENV)/.installed: $(VENV)/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@

SUPPORTED := import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("Name a Python from 3.11 to 3.13, as in: make run PYTHON=python3.13")
IDENTITY := import os, sys; print(os.path.realpath(sys.base_prefix), sys.version)

# An environment is kept, with all that is installed in it, unless PYTHON is given and is another interpreter.
$(VENV)/pyvenv.cfg: $(if $(filter file,$(origin PYTHON)),,always)
	@$(PYTHON) -c '$(SUPPORTED)'
	@if [ -f $@ ]; then \
	    [ "$$($(PYTHON) -c '$(IDENTITY)')" = "$$($(BIN)/python -c '$(IDENTITY)')" ] && exit; \
	    echo "Replacing the environment in $(VENV) with one of $(PYTHON)."; \
	    rm -rf $(addprefix $(VENV)/,.installed bin include lib lib64); \
	elif [ -n "$$(ls -A $(VENV)/ 2> /dev/null)" ]; then \
	    echo "$(VENV) is not a virtual environment. Name another folder with VENV=." >&2; exit 1; \
	fi; \
	$(PYTHON) -m venv $(VENV)
