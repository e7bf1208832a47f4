# Every target builds .venv first, from the hash-pinned lock in requirements/.

PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
# Tests spend much of their time waiting, so this helps on two cores too.
JOBS ?= 4
UV ?= uv

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps
LOCK := $(UV) pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-annotate \
	--custom-compile-command 'make lock' pyproject.toml --group build

.PHONY: help install run test test-all bench chaos lint lock

help: ## List the targets
	@sed -n 's/:.*## /:/p' Makefile | awk -F: '/^[a-z]/ { printf "make %-9s %s\n", $$1, $$2 }'

install: .venv/.dev ## Build .venv, with the tools for development

run: .venv/.run ## Start the bot; the first time, set it up
	@exec $(BIN)/threadbot serve

test: .venv/.dev ## Run the tests that need nothing but Python
	$(BIN)/pytest -n $(JOBS) --dist worksteal -m "not processes"

test-all: .venv/.dev ## Run those too that start real processes and a real Redis
	$(BIN)/pytest -n $(JOBS) --dist worksteal

bench: .venv/.dev ## Measure speed
	$(BIN)/python -m tests.benchmarks

chaos: .venv/.dev ## Kill processes under load, and check every answer
	$(BIN)/python -m tests.chaos

lint: .venv/.dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

lock: ## Bring the lock in line with pyproject.toml (needs uv; UPGRADE=1 takes new releases)
	$(LOCK) $(if $(UPGRADE),--upgrade) -o requirements/run.txt
	$(LOCK) $(if $(UPGRADE),--upgrade) -o requirements/dev.txt --group dev -c requirements/run.txt

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or later is needed. Install it, or name it: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.run: requirements/run.txt pyproject.toml | $(BIN)/pip
	@echo "Installing into .venv. The first time, this takes a minute or two."
	@$(PIP) --require-hashes -r requirements/run.txt
	@$(PIP) --no-build-isolation --editable .
	@touch $@

.venv/.dev: requirements/dev.txt .venv/.run
	@echo "Installing the tools for development."
	@$(PIP) --require-hashes -r requirements/dev.txt
	@touch $@
