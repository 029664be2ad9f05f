PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint floors gpu pins

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[airflow,dev]'
	touch $@

demo: install
	$(BIN)/recdq demo

test: install
	$(BIN)/python -m pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

floors: install  # trains every model to its accuracy floor; needs RECDQ_TEST_DATA
	$(BIN)/python -m pytest -m floors

gpu: install  # checks the GPU's results against the CPU's, and times both
	$(BIN)/python -m benchmarks.gpu
	$(BIN)/python -m pytest -m gpu

pins:  # after changing a dependency in pyproject.toml and installing it
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
