PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test lint bench docs versions gpu

install: $(INSTALLED)

# SciPy's stubs are for mypy alone. Their own requirements would hold NumPy back a release, so they go in without them.
$(INSTALLED): pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[cluster,dev]"
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps scipy-stubs optype numpy-typing-compat
	touch $@

demo: install
	$(BIN)/porebench run --protocol VIII --method all

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: install
	$(BIN)/python tests/speed/bench.py

docs: install
	$(BIN)/python scripts/docs/pages.py

versions: install
	$(BIN)/python scripts/versions.py $(BUMP)

gpu: install
	$(BIN)/python scripts/gpu.py slice $(OPTIONS)
