PYTHON ?= python3
BIN := .venv/bin
# Some tests wait for timers, so it takes more files than there are cores to keep those busy.
JOBS ?= 6

# Hundreds of processes import the package and the tests, and each would compile them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench manifests constraints

demo: $(BIN)/.installed
	$(BIN)/volume-extender serve --demo

test: $(BIN)/.installed-dev
	$(BIN)/pytest --numprocesses=$(JOBS) --dist=loadgroup --no-loadscope-reorder $(ARGS)

lint: $(BIN)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(BIN)/.installed-dev
	$(BIN)/python -m tests.bench $(ARGS)

# After a change to the chart's templates, to config/ or to the alerts.
manifests: $(BIN)/.installed-dev
	$(BIN)/python -m deploy.generate

# Pin the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/pip install --quiet '.[dev]'
	build/constraints/bin/pip freeze --exclude volume-extender > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(BIN)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(BIN)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ $(BIN)/.installed
