PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: install demo test lint torchsort

install: $(VENV)/.installed

demo: $(VENV)/.installed
	$(BIN)/fairtune demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(TESTS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For the CPU. Its build fails if it finds nvcc on a machine without a GPU, hence the short PATH.
torchsort: $(VENV)/.installed-dev
	PATH="$(BIN):/usr/bin:/bin" $(PIP) --no-build-isolation torchsort

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(PIP) --editable ".[dev]"
	touch $@
