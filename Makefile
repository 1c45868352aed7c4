PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: run test test-slow test-deployed lint

run: .venv/installed
	@$(BIN)/stepmark serve --demo --port $(PORT)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow and not deployed" $(ARGS)

test-slow: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m slow $(ARGS)

test-deployed: .venv/installed-dev
	$(BIN)/pytest -m deployed $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	STEPMARK_HOME=.venv/home $(BIN)/mypy

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Stepmark needs Python 3.11 or newer: make PYTHON=python3.11 run")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Stepmark into .venv. The first time takes a few minutes."
	$(BIN)/pip install --quiet -c constraints.txt -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Stepmark and its test tools into .venv. The first time takes a few minutes."
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	@touch .venv/installed $@
