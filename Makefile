PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
unexport PYTHONDONTWRITEBYTECODE  # else each worker compiles every test, and pytest's plugins, at each run

.PHONY: demo demo-phone test tui e2e browser examples lint faults bench screenshots reference clean

demo: $(READY)
	$(BIN)/signoff demo

demo-phone: $(READY)
	$(BIN)/signoff demo --phone

test: $(READY)
	$(BIN)/python -m compileall -q console server shared
	$(BIN)/pytest -q -n auto --dist worksteal --ignore tests/tui --ignore tests/cli --ignore tests/e2e --ignore tests/browser

tui: $(READY)
	$(BIN)/pytest -q -n auto --dist worksteal tests/tui tests/cli

e2e: $(READY)
	$(BIN)/pytest -q -n auto --dist worksteal tests/e2e

browser: $(READY)
	$(BIN)/pytest -q tests/browser

examples: $(READY) examples/.venv/.ready
	$(BIN)/python -m tests.frameworks.check examples/.venv/bin/python

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: $(READY)
	$(BIN)/python -m tests.simulation --guards
	$(BIN)/python -m tests.simulation --seeds 10000
	SIGNOFF_TEST_KILLS=200 $(BIN)/pytest -q -s tests/e2e/test_faults.py
	SIGNOFF_TEST_ROUNDS=300 $(BIN)/pytest -q -n auto tests/server/test_arbitrary_json.py

bench: $(READY)
	$(BIN)/python -m benchmarks

screenshots: $(READY)
	$(BIN)/python -m scripts.screenshots
	$(BIN)/python -m scripts.phone_screenshots

reference: $(READY)
	$(BIN)/python -m scripts.tool_reference

clean:
	rm -rf .venv examples/.venv dist

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Signoff needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

examples/.venv/.ready: examples/requirements.txt examples/constraints.txt
	$(PYTHON) -m venv examples/.venv
	examples/.venv/bin/pip install --quiet --requirement $<
	touch $@
