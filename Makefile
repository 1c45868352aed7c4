PYTHON ?= python3
PORT ?= 8000
# Another build of torch than the package index has: cpu, or one for an older driver, such as cu126.
TORCH ?=
BIN := .venv/bin
TORCH_BUILD := $(TORCH:%=.venv/torch-%)
INSTALL := $(BIN)/pip install --disable-pip-version-check --progress-bar on -c constraints.txt
LARGE := On Linux it downloads about 3 GB, most of it for GPUs, which 'make run TORCH=cpu' leaves out.
FIRST_TIME := The first time takes a few minutes. $(if $(TORCH),,$(LARGE))

.PHONY: run test test-slow test-deployed test-gpu lint

# These tests hold scores to a CPU's float32, so they are kept off any GPU.
test test-slow test-deployed: export CUDA_VISIBLE_DEVICES :=

run: .venv/installed
	@$(BIN)/stepmark serve --demo --port $(PORT)

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow and not deployed" $(ARGS)

test-slow: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m slow $(ARGS)

test-deployed: .venv/installed-dev
	$(BIN)/pytest -m deployed $(ARGS)

test-gpu: .venv/installed-dev
	$(BIN)/pytest tests/rewardmodel/network/test_gpu.py $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	STEPMARK_HOME=.venv/home $(BIN)/mypy

$(BIN)/pip:
	@$(PYTHON) -I annotation/site/platforms.py
	$(PYTHON) -m venv .venv

# uv knows where PyTorch keeps each build. pip then finds torch installed, and leaves it.
.venv/torch-%: constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python --torch-backend $* --reinstall-package torch -c constraints.txt torch
	@rm -f .venv/torch-* && touch $@

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip $(TORCH_BUILD)
	@echo "Installing Stepmark into .venv. $(FIRST_TIME)"
	$(INSTALL) -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip $(TORCH_BUILD)
	@echo "Installing Stepmark and its test tools into .venv. $(FIRST_TIME)"
	$(INSTALL) -e ".[dev]"
	@touch .venv/installed $@
