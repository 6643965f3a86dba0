PYTHON ?= python3
BIN := .venv/bin
# What the tests install. With EXTRAS=test,dicom,kfb,cluster,train they also cover the PyTorch recipes.
EXTRAS ?= test,dicom,kfb,cluster

.PHONY: docs demo test lint

demo: .venv/installed
	$(BIN)/lobule demo

test: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$(EXTRAS)]'
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed
	$(BIN)/pip install --quiet --editable '.[lint,dicom,kfb,cluster,train]'
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/python scripts/write_api_page.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@
