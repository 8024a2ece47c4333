# Each target first sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
CYTHON_FILES := $(shell find imbtree -name '*.pyx' -o -name '*.pxd')

.PHONY: demo test weka browser lint docs speed quality intervals phases clean

demo: .venv/.built  ## fit the trees to bundled data and compare them
	$(BIN)/imbtree demo

test: .venv/.test  ## no Java needed
	$(BIN)/python -m pytest -n auto

weka: .venv/.weka  ## parity with the live Weka jar; needs a JDK, 17 or later
	$(BIN)/python -m pytest -m weka

browser: .venv/.browser  ## the report's page in a browser; needs chromium and chromedriver
	$(BIN)/python -m pytest -m browser

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(CYTHON_FILES)
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

docs: .venv/.docs  ## builds the manual in build/site; any warning is an error
	$(BIN)/mkdocs build

speed: .venv/.bench  ## regenerates docs/performance.md
	$(BIN)/python -m benchmarks.speed

quality: .venv/.bench  ## regenerates docs/quality.md
	$(BIN)/python -m benchmarks.quality

intervals: .venv/.bench  ## the coverage and speed of evaluate, for docs/validation.md
	$(BIN)/python -m benchmarks.intervals
	$(BIN)/python -m benchmarks.evaluation_speed

phases: .venv/.bench  ## pytest-benchmark cases for each phase of a fit and a prediction
	$(BIN)/python -m pytest benchmarks/phases.py

clean:
	rm -rf .venv build dist *.egg-info
	find imbtree -name '*.so' -delete

.venv/.made: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1'
	touch $@

.venv/.built: .venv/.made setup.py $(CYTHON_FILES)
	@echo "Compiling imbtree, which takes a minute or two."
	$(PIP) --editable .
	touch $@

.venv/.test: .venv/.made | .venv/.built
	$(PIP) --group test
	touch $@

.venv/.weka .venv/.browser .venv/.lint .venv/.docs .venv/.bench: .venv/.%: .venv/.test
	$(PIP) --group $*
	touch $@
