PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test wheel

demo: .venv/installed
	$(BIN)/labelproof demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The demo from a built wheel, in a new environment outside the checkout.
wheel: .venv/installed-dev
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch" build' EXIT; \
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir "$$scratch" .; \
	$(PYTHON) -m venv "$$scratch/env"; \
	"$$scratch/env/bin/pip" install --quiet --no-compile --constraint constraints.txt "$$scratch"/*.whl; \
	(cd "$$scratch" && env/bin/labelproof demo)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed
