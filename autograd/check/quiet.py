"""A function is called hundreds of times, also outside its domain, but it may warn only once."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

# The warning filters, like the settings of PyTorch and JAX that a check borrows, belong to the
# whole process. So checks take turns, and each puts back what it found.
_turn = threading.RLock()
_heard: list[list[warnings.WarningMessage]] = []  # a list for each check that is under way


@contextmanager
def muted() -> Iterator[None]:
    """Drop all warnings, except those of the last call that was `heard`, which come at the end."""
    with _turn:
        kept: list[warnings.WarningMessage] = []
        _heard.append(kept)
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                yield
        finally:
            _heard.pop()
    for w in {(w.category, w.filename, w.lineno): w for w in kept}.values():
        warnings.warn_explicit(w.message, w.category, w.filename, w.lineno)


@contextmanager
def heard() -> Iterator[list[warnings.WarningMessage]]:
    """Keep the warnings of a call at the user's own point."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield caught
    _heard[-1][:] = caught


@contextmanager
def unheard() -> Iterator[None]:
    """Drop even what is `heard` in a block, because the user did not ask for its calls."""
    kept = list(_heard[-1])
    try:
        yield
    finally:
        _heard[-1][:] = kept
