PYTHON ?= python3
BIN := .venv/bin
# Only the modules that are used get compiled, on their first import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint reference wheel-test

install: .venv/installed

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/dassl-ssdg train --trainer MultiMatch --dataset-config-file demo

test: install
	$(BIN)/python -m pytest --quiet --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: install
	$(BIN)/dassl-ssdg components > docs/reference.md

wheel-test:
	PYTHON=$(PYTHON) bash .ci/wheel-test
