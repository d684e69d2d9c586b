# PYTHON picks the interpreter (3.11 or later) and VENV where its environment goes.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
READY := $(VENV)/.installed

.PHONY: run test lint format bench parity soak clean

run: $(READY) ## Watch a scratch copy of the example project, or PROJECT=path
	@"$(BIN)/python" -m scripts.demo $(if $(PROJECT),"$(PROJECT)")

test: $(READY) ## Run the tests; ARGS goes to pytest
	"$(BIN)/python" -m pytest -n auto --maxprocesses 8 $(ARGS)

lint: $(READY) ## Check style, types and the direction of imports
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

format: $(READY)
	"$(BIN)/ruff" check --fix .
	"$(BIN)/ruff" format .

bench: $(READY) ## Run the benchmarks, or ONLY="daemon scale"
	"$(BIN)/python" -m scripts.bench $(ONLY)

parity: $(READY) ## Compare eb with eval-banana 0.5.0
	"$(BIN)/python" -m scripts.parity

soak: $(READY) ## Run the long property test and the load test
	"$(BIN)/python" -m scripts.soak
	EB_SOAK=1 "$(BIN)/python" -m pytest tests/daemon/test_promise.py
	"$(BIN)/python" -m scripts.mutate

clean:
	rm -rf "$(VENV)" build dist

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12 ...")'
	@echo "Installing into $(VENV) ..."
	@test -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"
	@"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch "$@"
