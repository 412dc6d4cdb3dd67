# Every target sets up what it needs in .venv. PYTHON must be 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all test-browser test-lowest lint lab notebooks site clean

demo: .venv/has-core  ## solve the examples from both sides, and save the figures
	$(BIN)/svmqp demo

test: .venv/has-test  ## the quick tests
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-all: .venv/has-test  ## also the whole Netlib, Maros-Meszaros and Reuters sets in ../shared
	$(BIN)/pytest -n auto --maxprocesses 4 -m "not browser"

test-browser: .venv/has-browser  ## the explorers and the site, in Chromium from PATH or $CHROMIUM
	$(BIN)/pytest -m browser tests/browser

test-lowest:  ## the quick tests on the lowest release of each dependency that pyproject.toml allows
	$(PYTHON) -m venv --clear build/lowest
	sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\(.*\)",$$/\1==\2/p' pyproject.toml > build/lowest/pins.txt
	build/lowest/bin/python -m pip install --quiet --no-compile -r build/lowest/pins.txt --editable ".[test]"
	build/lowest/bin/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: .venv/has-notebooks  ## write the course to svmqp-course, and open it in JupyterLab
	$(BIN)/svmqp course svmqp-course
	$(BIN)/jupyter lab svmqp-course

notebooks: .venv/has-test  ## run the notebooks again, and store their outputs
	$(BIN)/python docs/refresh.py

site: .venv/has-docs  ## the course, the manual and the API reference, in build/site
	$(BIN)/sphinx-build -W -c docs -d build/doctrees . build/site
	cp build/site/README.html build/site/index.html

clean:
	rm -rf .venv build svmqp-demo

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("svmqp needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@ .venv/has-core
