PYTHON ?= python3
BIN := .venv/bin
PRIMATES := src/cladence/data/primates

.PHONY: setup demo test lint validate validate-quick benchmark docs gallery site

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/cladence rates $(PRIMATES)/tree.nwk $(PRIMATES)/traits.csv --trait skull_length --log --out demo-output

test: setup
	$(BIN)/python -m pytest -q -n auto

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

validate: setup
	$(BIN)/python -m validation

validate-quick: setup
	$(BIN)/python -m validation --quick

benchmark: setup
	$(BIN)/python -m benchmarks

docs: setup
	$(BIN)/python -m docs.tools.pages

gallery: setup
	$(BIN)/python -m docs.tools.gallery

.venv/installed-docs: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[docs]"
	touch $@

site: .venv/installed-docs
	rm -rf site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/tools . site
