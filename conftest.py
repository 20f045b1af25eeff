import collections
import functools
import importlib.util
import os
import shutil
import signal
import subprocess

# Tests run on every core at once, so BLAS threads would only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("GLASSGRAD_CACHE", "")  # nothing is left in the home folder
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest

import autograd
from autograd.composites import dispatch, schedule

# Looking for doctests imports a module, and these import PyTorch and JAX.
collect_ignore = ["autograd/check/pytorch", "autograd/check/jax", "nn/diagnosis/pytorch.py"]
collect_ignore_glob = ["autograd/viz/adapters/pytorch*.py"]
if not importlib.util.find_spec("distributed"):
    collect_ignore += ["nn/training/dask", "nn/estimators/dask", "tests/nn/dask"]


def pytest_addoption(parser):
    parser.addoption("--all-cases", action="store_true", help="do not thin out the long sweeps")


@functools.cache
def share(config):
    """A number that differs from commit to commit, so that every thinned case runs in time."""
    if not shutil.which("git"):
        return 0
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=config.rootpath, capture_output=True)
    return 0 if head.returncode else int(head.stdout[:7], 16)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Give the markers `sampled` and `thinned` their meaning. pyproject.toml has it in words."""
    counts, left_out = collections.Counter(), []

    def is_passed_over(item, name, first=0):
        if mark := item.get_closest_marker(name):
            counts[item.function, name] += 1
        return mark is not None and (counts[item.function, name] - 1 - first) % mark.args[0] != 0

    for item in items:
        if not item.get_closest_marker("full") and is_passed_over(item, "sampled"):
            item.add_marker("full")
        if item.get_closest_marker("full") and is_passed_over(item, "thinned", share(config)):
            left_out += [] if config.getoption("--all-cases") else [item]
    config.hook.pytest_deselected(items=left_out)
    gone = set(left_out)
    items[:] = [item for item in items if item not in gone]


@pytest.fixture(autouse=True)
def seeded():
    autograd.seed(0)


@pytest.fixture
def kernels_at_once(monkeypatch):
    """Eager code builds a kernel at a composite's first call, whatever the size."""
    pytest.importorskip("llvmlite")
    monkeypatch.setattr(dispatch, "LARGE", 1)
    for name, value in {"LEAST_CALLS": 0, "LEAST_AGE": 0, "PRICE": 0, "_cache": {}}.items():
        monkeypatch.setattr(schedule, name, value)


@pytest.fixture
def ctrl_c():
    """Press Ctrl-C, with Python's own handler: a shell's background jobs ignore the signal."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, inherited)
