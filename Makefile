PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
BIN := $(VENV)/bin

# Without bytecode on disk, every process that the tests start compiles all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest lint docs bench

demo: $(VENV)/.with-plot
	$(BIN)/hyperkernels demo

test: $(VENV)/.with-dev
	$(BIN)/pytest -q -n auto

# The tests again, with every dependency at its lower bound. Use the oldest supported Python.
test-oldest: $(VENV)/.with-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/oldest
	$(BIN)/uv pip install --quiet --python $(VENV)/oldest --resolution lowest-direct --editable ".[dev]"
	$(VENV)/oldest/bin/pytest -q -n auto

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site, in site/. A broken link or anchor, or a malformed docstring, fails it.
# mkdocstrings looks for ruff on the PATH, to format signatures.
docs: $(VENV)/.with-dev
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/mkdocs build --strict

bench: $(VENV)/.with-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks --data $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# uv, which the extra holds anyway, installs it several times as fast as pip.
$(VENV)/.with-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[dev]"
	touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@
