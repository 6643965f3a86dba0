PYTHON ?= python3
BIN := .venv/bin
# What the tests install. With EXTRAS=test,dicom,kfb,cluster,train they also cover the PyTorch recipes.
EXTRAS ?= test,dicom,kfb,cluster
# Each core has a process of tests, so a library's own threads would only wait on each other.
PARALLEL := OMP_NUM_THREADS=1 PYTEST_ADDOPTS='--numprocesses auto --maxprocesses 4 --dist loadfile'

.PHONY: demo docs test test-lowest lint

demo: .venv/installed
	$(BIN)/lobule demo

test: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$(EXTRAS)]'
	$(BIN)/python -m compileall -q src
	$(PARALLEL) $(BIN)/pytest

# The quick tests, with the lowest version of each dependency that pyproject.toml allows.
LOWEST := .venv-lowest
QUICK := tests/test_stored.py tests/test_tables.py tests/slides tests/outlines/test_reading.py \
	tests/runs/test_listings.py tests/runs/test_sharing.py tests/runs/test_privacy.py \
	tests/evaluation/test_validation.py tests/cafe/test_model.py tests/viewer/test_server.py \
	tests/exchange/test_objects.py

test-lowest: .venv/installed
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[dicom,kfb]'
	$(BIN)/uv pip freeze --quiet --python $(LOWEST) --exclude-editable > $(LOWEST)/lowest.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/lowest.txt \
		httpx hypothesis onnx pytest pytest-xdist
	$(PARALLEL) $(LOWEST)/bin/pytest $(QUICK)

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
