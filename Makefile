PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
COLAB := $(VENV)/colab/bin
NEWEST := $(VENV)/newest/bin
NODE_MODULES := tools/site/node_modules/.package-lock.json
QUICK := -m pytest -q -n auto -m "not full"

# Stops if the Python $(1) is too old, with the advice $(2). It has to run on any Python.
check = $(1) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("glassgrad needs Python 3.11 \
	or newer, and $(1) is %d.%d. $(2)" % sys.version_info[:2])'

.PHONY: demo test test-full test-rest test-site test-all test-colab test-newest lint docs bench lab notebooks pictures

demo: $(VENV)/has-fast $(VENV)/has-viz
	$(BIN)/python -m nn.demo demo-output

test: $(VENV)/has-test
	$(BIN)/python $(QUICK)

test-full: test test-rest test-site

# The tests marked `full`: the comparisons with PyTorch, the browser and the slow tests.
# timm comes without torchvision, which does not load beside this PyTorch and is not needed.
test-rest: $(VENV)/has-test-full
	$(BIN)/python -m pip install --quiet --no-deps timm
	$(BIN)/python -m pytest -q -n auto -m full

# The built site and its playground, in a browser.
test-site: docs $(VENV)/has-test-site
	$(BIN)/python -m pytest -q -n auto tests/site

# Also every case of the long sweeps, of which test-full takes a share.
test-all: test-rest test-site
	$(BIN)/python -m pytest -q -n auto -m "thinned or not full" --all-cases

# Among Colab's packages, which need Python 3.11 to 3.13. The third line fails if installing has
# changed the version of one. With -P, the demo runs from the installed copy and not from the clone.
test-colab: | $(COLAB)/pip
	$(COLAB)/python -m pip install --quiet --requirement tools/colab.txt
	$(COLAB)/python -m pip install --quiet ".[notebooks,science,dask,test]"
	$(COLAB)/python -m pip install --quiet --no-index --requirement tools/colab.txt
	$(COLAB)/python -P -m nn.demo demo-output
	PYTHONPATH="$(CURDIR)" $(COLAB)/python $(QUICK)

# With the newest PyTorch and JAX, which are several GB: the demo, the quick tests, and all of
# gradcheck's, since it hooks into both.
test-newest: | $(NEWEST)/pip
	$(NEWEST)/python -m pip install --quiet --upgrade torch jax equinox --editable ".[test]"
	$(NEWEST)/python -m nn.demo demo-output
	$(NEWEST)/python $(QUICK)
	$(NEWEST)/python -m pytest -q -n auto -m full tests/autograd/check

lint: $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any warning, such as a broken link, fails the build.
docs: $(VENV)/has-docs $(NODE_MODULES)
	rm -rf build/site build/jupyter_execute
	$(BIN)/python tools/site/assets.py
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir tools/site . build/site
	@echo "To read it: $(BIN)/python -m http.server -b 127.0.0.1 -d build/site"

$(NODE_MODULES): tools/site/package-lock.json
	cd tools/site && npm ci --ignore-scripts --no-audit --no-fund

bench: $(VENV)/has-fast $(VENV)/has-peers
	$(BIN)/python -m benchmarks $(ONLY)

lab: $(VENV)/has-notebooks
	$(BIN)/jupyter lab notebooks

notebooks: $(VENV)/has-test-full
	$(BIN)/python tools/notebooks.py

pictures: $(VENV)/has-test-full
	$(BIN)/python tools/pictures.py

# pip is the last thing that venv makes, so an attempt that failed half way is repeated.
$(BIN)/pip $(COLAB)/pip $(NEWEST)/pip:
	@$(call check,$(PYTHON),Name a newer one: make PYTHON=python3.13)
	$(PYTHON) -m venv $(@:/bin/pip=)

# One stamp for each installed extra.
$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	@$(call check,$(BIN)/python,Delete $(VENV) and try again.)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
