PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-full test-rest lint bench lab notebooks pictures

demo: .venv/has-fast .venv/has-viz
	$(BIN)/python -m nn.demo demo-output

test: .venv/has-test
	$(BIN)/python -m pytest -q -n auto -m "not full"

test-full: test test-rest

# What test-full adds: the comparisons with PyTorch, the browser and the slow tests.
test-rest: .venv/has-test-full
	$(BIN)/python -m pytest -q -n auto -m full

lint: .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-fast .venv/has-peers
	$(BIN)/python -m benchmarks $(ONLY)

lab: .venv/has-notebooks
	$(BIN)/jupyter lab notebooks

notebooks: .venv/has-notebooks
	$(BIN)/python tools/notebooks.py

pictures: .venv/has-test-full
	$(BIN)/python tools/pictures.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each installed extra.
.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
