PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ARGS ?= algo=dl_hbf dataset=o1_60

.PHONY: run test lint benchmark reference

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

reference: $(VENV)/.installed
	$(BIN)/beambench list --format markdown > docs/reference.md

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
