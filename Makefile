# Every recipe is a command that also works by hand.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python .venv --compile-bytecode
COMPILE := $(BIN)/uv pip compile --quiet pyproject.toml --universal --python-version 3.11 \
	--no-header --no-annotate --no-emit-package h5py

.PHONY: book test lint pins

book: .venv
	$(BIN)/neurovasc book -o _build

test: .venv/annotate
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/annotate
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src

.venv: .venv/installed
	@touch .venv

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(INSTALL) -r requirements.txt -e .
	@touch $@

# Qt, which the book and the other commands do without.
.venv/annotate: .venv/installed requirements-annotate.txt
	$(INSTALL) -r requirements.txt -r requirements-annotate.txt
	@touch $@

# requirements.txt pins what pyproject.toml lists, and requirements-annotate.txt what Qt adds.
# TensorFlow pins h5py itself, to another version from Python 3.14 on.
pins: .venv
	$(COMPILE) --extra dev -o requirements.txt
	$(COMPILE) --extra annotate -c requirements.txt -o requirements-annotate.txt
	grep -vxFf requirements.txt requirements-annotate.txt > .venv/pins
	mv .venv/pins requirements-annotate.txt
