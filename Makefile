PYTHON ?= python3
BIN := .venv/bin
# Without cached bytecode, every command that the tests and benchmarks start compiles the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench calibration

demo: .venv/product
	$(BIN)/liftwatch demo

test: .venv/test
	$(BIN)/pytest -q -n 3

lint: .venv/test .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.scaling

calibration: .venv/product
	$(BIN)/python -m benchmarks.calibration

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"

.venv/product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dask,mysql,postgres]" --group $*
	touch $@
