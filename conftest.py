import collections
import importlib.util
import os
import signal

# Tests run on every core at once, so BLAS threads would only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("GLASSGRAD_CACHE", "")  # nothing is left in the home folder
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest

import autograd

collect_ignore = [] if importlib.util.find_spec("distributed") else ["nn/dask", "tests/nn/dask"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that is marked `sampled(n)`, all but each nth quick case counts as `full`."""
    counts = collections.Counter()
    for item in items:
        if (mark := item.get_closest_marker("sampled")) and not item.get_closest_marker("full"):
            if counts[item.function] % mark.args[0]:
                item.add_marker("full")
            counts[item.function] += 1


@pytest.fixture(autouse=True)
def seeded():
    autograd.seed(0)


@pytest.fixture
def ctrl_c():
    """Press Ctrl-C, with Python's own handler: a shell's background jobs ignore the signal."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, inherited)
