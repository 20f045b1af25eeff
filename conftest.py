import os

# Tests run on every core at once, so BLAS threads would only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest

import autograd


@pytest.fixture(autouse=True)
def seeded():
    autograd.seed(0)
