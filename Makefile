PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Compiling all of PyTorch takes longer than installing it, so Python compiles what it imports.
INSTALL := -m pip install --quiet --no-compile --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick lint pytest wheel

demo: $(VENV)/installed
	$(BIN)/labelproof demo

test: $(VENV)/installed-dev
	$(MAKE) -j2 lint pytest

quick: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(PYTEST) -m "not slow"

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: $(VENV)/installed-dev
	$(PYTEST)

# The demo from a built wheel, in a new environment outside the checkout. WHEEL_VENV keeps that.
wheel:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch" build' EXIT; \
	venv="$(or $(WHEEL_VENV),$$scratch/venv)"; \
	$(PYTHON) -m venv "$$venv"; \
	"$$venv/bin/python" -m pip wheel --quiet --no-deps --wheel-dir "$$scratch" .; \
	"$$venv/bin/python" $(INSTALL) "$$scratch"/*.whl; \
	(cd "$$scratch" && "$$venv/bin/labelproof" demo)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable ".[dev]"
	touch $@ $(VENV)/installed
