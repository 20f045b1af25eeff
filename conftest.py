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


@pytest.fixture(autouse=True)
def seeded():
    autograd.seed(0)


@pytest.fixture
def ctrl_c():
    """Press Ctrl-C, with Python's own handler: a shell's background jobs ignore the signal."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, inherited)
