PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ARGS ?= algo=dl_hbf dataset=o1_60

.PHONY: run test lint benchmark golden reference records pages

run: $(VENV)/.installed
	$(BIN)/beambench run $(ARGS)

test: $(VENV)/.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4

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
	    $(BIN)/beambench run suite=$$suite out=leaderboard hydra/launcher=joblib || exit; done
	for paper in dl_hbf adaptive; do \
	    $(BIN)/beambench reproduce $$paper out=leaderboard hydra/launcher=joblib || exit; done

pages: $(VENV)/.installed
	$(BIN)/beambench leaderboard leaderboard
	for paper in dl_hbf adaptive; do $(BIN)/beambench reproduce $$paper out=leaderboard --stored || exit; done

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
