# PYTHON picks the interpreter (3.11 or later) and VENV where its environment goes.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
READY := $(VENV)/.installed
EXTENSION := config/editors/vscode
NODE_READY := $(EXTENSION)/node_modules/.installed

.PHONY: run test test-fast test-version lint lint-js wheels vscode format bench parity soak try-model clean

run: $(READY) ## Watch a scratch copy of the example project, or PROJECT=path
	@"$(BIN)/python" -m scripts.demo $(if $(PROJECT),"$(PROJECT)")

test: $(READY) ## Run the tests; ARGS goes to pytest
	"$(BIN)/python" -m pytest -n auto --maxprocesses 8 --dist loadgroup $(ARGS)

test-fast: $(READY) ## Run the tests that start no daemon, command or check
	"$(BIN)/python" -m pytest -n auto --maxprocesses 8 -p tests.support.fast -q -rfE $(ARGS)

test-version: $(READY) ## Run the tests whose results can depend on Python's version
	"$(BIN)/python" -m pytest -n auto --maxprocesses 8 --dist loadgroup -m version $(ARGS)

lint: $(READY) ## Check style, types and the direction of imports
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

lint-js: $(NODE_READY) ## Run tsc on the extension, and ESLint on it and the dashboard's scripts
	cd $(EXTENSION) && npm run --silent lint

# In an environment of its own, because the pip that comes with Python takes twice as long.
wheels: ## Check that installing compiles nothing on macOS 13, and nothing new on musl
	$(PYTHON) -m venv build/wheels
	build/wheels/bin/pip install --quiet --disable-pip-version-check --upgrade packaging pip uv
	build/wheels/bin/python -m scripts.check_wheels $(ARGS)

vscode: $(NODE_READY) ## Build the extension for VS Code and Cursor, dist/eb-daemon.vsix
	@mkdir -p dist
	cd $(EXTENSION) && npm run --silent package -- --out ../../../dist/eb-daemon.vsix

format: $(READY)
	"$(BIN)/ruff" check --fix .
	"$(BIN)/ruff" format .

bench: $(READY) ## Run the benchmarks, or ONLY="daemon scale"
	"$(BIN)/python" -m scripts.bench $(ONLY)

parity: $(READY) ## Compare eb with eval-banana 0.5.0
	"$(BIN)/python" -m scripts.parity

soak: $(READY) ## Run the long property test, the load test and the mutants
	"$(BIN)/python" -m scripts.soak
	EB_SOAK=1 "$(BIN)/python" -m pytest tests/daemon/test_promise.py
	"$(BIN)/python" -m scripts.mutate
	"$(BIN)/python" -m scripts.soak.suites

try-model: $(READY) ## Run the example's dataset and rubric against a small real model; THREADS=n
	"$(BIN)/python" -m scripts.try_model $(if $(THREADS),--threads "$(THREADS)")

clean:
	rm -rf "$(VENV)" build dist $(EXTENSION)/node_modules $(EXTENSION)/out

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12 ...")'
	@echo "Installing into $(VENV) ..."
	@test -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"
	@"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch "$@"

$(NODE_READY): $(EXTENSION)/package.json $(EXTENSION)/package-lock.json
	@command -v npm >/dev/null || { echo "Node.js 20.19 or later is needed, with npm." >&2; exit 1; }
	cd $(EXTENSION) && npm ci --loglevel error
	@touch "$@"
