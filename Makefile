# Every recipe is a command that also works by hand.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: book test lint pins

book: .venv
	$(BIN)/neurovasc book -o _build

test: .venv
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src

.venv: .venv/installed
	@touch .venv

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode -r requirements.txt -e .
	@touch $@

# requirements.txt pins what pyproject.toml lists.
pins: .venv
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --extra annotate --universal \
		--python-version 3.11 --no-header --no-annotate -o requirements.txt
