PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-full test-rest test-all test-colab lint docs bench lab notebooks pictures

demo: $(VENV)/has-fast $(VENV)/has-viz
	$(BIN)/python -m nn.demo demo-output

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n auto -m "not full"

test-full: test test-rest

# What test-full adds: the comparisons with PyTorch, the browser and the slow tests.
# timm comes without torchvision, which does not load beside this PyTorch and is not needed.
test-rest: $(VENV)/has-test-full
	$(BIN)/python -m pip install --quiet --no-deps timm
	$(BIN)/python -m pytest -q -n auto -m full

# Also every case of the long sweeps, of which test-full takes a share.
test-all: test-rest
	$(BIN)/python -m pytest -q -n auto -m "thinned or not full" --all-cases

# The notebook features, under the IPython that Colab pins.
test-colab: $(VENV)/has-test
	$(BIN)/python -m pip install --quiet --upgrade --target $(VENV)/colab ipython==7.34.0
	PYTHONPATH=$(abspath $(VENV))/colab $(BIN)/python -m pytest -q tests/test_ipython.py

lint: $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any warning, such as a broken link, fails the build.
docs: $(VENV)/has-docs
	rm -rf build/site build/jupyter_execute
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir tools/site . build/site
	@echo "Open build/site/index.html"

bench: $(VENV)/has-fast $(VENV)/has-peers
	$(BIN)/python -m benchmarks $(ONLY)

lab: $(VENV)/has-notebooks
	$(BIN)/jupyter lab notebooks

notebooks: $(VENV)/has-notebooks
	$(BIN)/python tools/notebooks.py

pictures: $(VENV)/has-test-full
	$(BIN)/python tools/pictures.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each installed extra.
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
