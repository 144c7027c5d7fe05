# Each target first sets up what it needs, in .venv.
PYTHON ?= $(shell for v in 3.11 3.12 3.13 3; do python$$v -c '' 2>/dev/null && echo python$$v && break; done)
BIN := .venv/bin

.PHONY: demo test test-all lint docs bench install

demo: install
	$(BIN)/lyn train --config pipelines/demo.toml --out runs/demo
	$(BIN)/lyn evaluate runs/demo --metrics bleu_4 cider oracle_cider recall_at_100 nll
	@echo "To type 'lyn' and 'tensorboard' as above, first: source $(BIN)/activate"

test: install
	$(BIN)/pytest -m "not slow" -n 2 --dist worksteal

# Also the tests that take minutes, download encoders or need tensorflow-addons or ovmsclient.
test-all: install .venv-addons/installed .venv-ovms/installed
	LYN_ADDONS_PYTHON=$(CURDIR)/.venv-addons/bin/python LYN_OVMS_PYTHON=$(CURDIR)/.venv-ovms/bin/python \
		$(BIN)/pytest -n 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python docs/make_api.py > docs/api.md

# For example: make bench ARGS="--peer CHECKOUT --torch-python PYTHON"
bench: install
	$(BIN)/python -m benchmarks $(ARGS)

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

.venv-%/installed: requirements-%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	touch $@
