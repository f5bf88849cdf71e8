PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ARGS ?= algo=dl_hbf dataset=o1_60

.PHONY: run test lint benchmark

run: $(VENV)/.installed
	$(BIN)/beambench run $(ARGS)

test: $(VENV)/.installed
	$(BIN)/pytest

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.installed
	$(BIN)/pytest tests/benchmarks --benchmark-only

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
