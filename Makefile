PYTHON ?= python3
BIN := .venv/bin
# Each worker runs control planes of its own, and waits for them much of the time.
PYTEST := $(BIN)/pytest -n 3

.PHONY: demo compiled test test-long lint format generate soak test-matrix test-installed check-guards guards mutants bench image-test test-cluster

demo: .venv/.installed
	$(BIN)/addonctl demo

# Tests start addonctl thousands of times, and Python may have been told to write no bytecode.
compiled: .venv/.installed
	$(BIN)/python -m compileall -q addonctl

test: compiled
	$(PYTEST) -m "not long"

test-long: compiled
	$(PYTEST) -m long

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.installed
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

generate: .venv/.installed
	$(BIN)/python scripts/generate.py

soak: compiled
	TEST_STEPS=10000 $(PYTEST) -rP tests/e2e/test_stateful_fleet.py tests/e2e/test_stateful.py

test-matrix: compiled
	set -e; for kubernetes in 1.29 1.34; do for helm in 3 4; do \
		TEST_KUBERNETES=$$kubernetes TEST_HELM=$$helm $(PYTEST) -m "not long" tests/e2e; \
	done; done

FROM ?= wheel
test-installed:
	scripts/test_installed.sh $(PYTHON) $(FROM) $(WITH)

check-guards: .venv/.installed
	$(BIN)/python scripts/guards.py --check

guards: .venv/.installed
	$(BIN)/python scripts/guards.py

mutants: .venv/.installed
	$(BIN)/python scripts/mutants.py

bench: compiled
	$(BIN)/python -m benchmarks $(ARGS)

image-test: .venv/.installed
	$(BIN)/pytest --timeout=1800 tests/image

test-cluster: .venv/.installed
	$(BIN)/pytest --timeout=1200 tests/cluster

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev,sandbox]'
	touch $@
