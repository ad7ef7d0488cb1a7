PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: install demo test lint floors torchsort bytecode

install: $(VENV)/.installed

demo: $(VENV)/.installed
	$(BIN)/fairtune demo

# The tests start hundreds of processes, and often wait for them.
test: $(VENV)/.installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder $(TESTS)

# Compiles what the tests import, which each of their processes would otherwise do at once.
bytecode: $(VENV)/.installed-dev
	$(BIN)/pytest --collect-only -qqq >/dev/null

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every dependency at the least version that pyproject.toml allows, in an environment of its own.
# `make floors TORCH=torch==2.13.0` tries another PyTorch in place of its floor.
FLOORS := $(shell sed -nE '/^dependencies/,/^]/s/ *"([^>]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml)
TORCH ?= $(filter torch==%,$(FLOORS))
FLOOR_TESTS ?= tests/tables tests/data tests/spec tests/pool/store tests/dashboard \
	tests/compatibility/test_formats.py tests/api/test_estimators.py tests/cli/test_audit.py

floors:
	$(PYTHON) -m venv $(VENV)/floors
	$(VENV)/floors/bin/pip install --quiet --prefer-binary \
		$(filter-out torch==%,$(FLOORS)) $(TORCH) --editable ".[dev]"
	$(VENV)/floors/bin/pytest -m "not browser" $(FLOOR_TESTS)

# For the CPU. Its build fails if it finds nvcc on a machine without a GPU, hence the short PATH.
torchsort: $(VENV)/.installed-dev
	PATH="$(BIN):/usr/bin:/bin" $(PIP) --no-build-isolation torchsort

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

# uv is much quicker, but only pip knows which build of PyTorch a machine is set up for.
$(VENV)/.installed-dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) --no-compile --no-deps torch uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable ".[dev]"
	touch $@ $(VENV)/.installed
