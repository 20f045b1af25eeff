"""Random draws. They are ops on a generator, so `compile` and `gradcheck` can replay them."""

from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

from autograd.modes import escape, local
from autograd.ops.batching import Mapped
from autograd.ops.op import Primitive

__all__ = ["seed"]

# The last one is the generator that threads share. It is made on first use, since numpy.random is
# slow to import. Those before it come back when a `seed(n)` turns out to be a `with seed(n):`.
_shared: "deque[np.random.Generator]" = deque(maxlen=64)


def generator() -> "np.random.Generator":
    """The generator that draws come from in this thread."""
    private = local.modes.generator
    if private is not None:
        return private
    if not _shared:
        _shared.append(np.random.default_rng())
    return _shared[-1]


class seed:
    """Make the random draws that follow repeatable.

    `seed(n)` resets the generator. `with seed(n):` gives the block a private one, and leaves
    the stream outside as it was.

    >>> from autograd import randn
    >>> with seed(0):
    ...     first = randn(3)
    >>> with seed(0):
    ...     bool((randn(3) == first).all())
    True
    """

    def __init__(self, n: int | None) -> None:
        escape("seed() is called")
        self._fresh = np.random.default_rng(n)
        # Whether a `with` follows is not known yet, so reset now and let __enter__ undo it.
        self._private = local.modes.generator
        if self._private is None:
            _shared.append(self._fresh)
        else:
            local.modes.generator = self._fresh

    def __enter__(self) -> None:
        modes = local.modes
        with suppress(ValueError):  # a second `with` on this object has nothing to undo
            _shared.remove(self._fresh)
        self._outer = self._private if modes.generator is self._fresh else modes.generator
        modes.generator = self._fresh

    def __exit__(self, *exception: object) -> None:
        local.modes.generator = self._outer

    def _ipython_display_(self) -> None:
        """Show nothing when `seed(0)` ends a notebook cell."""


class Draw(Primitive):
    """An op that takes numbers from the generator, and so gives another result each time."""

    pure = False


def _more_draws(
    op: Any, inputs: Any, mapped: Mapped, size: int, shape: Any = (), **how: Any
) -> Any:
    return op(shape=(size, *shape), **how)


def _permutation(n: int, shape: tuple[int, ...] = ()) -> Any:
    if not shape:
        return generator().permutation(n)
    return generator().permuted(np.tile(np.arange(n), (*shape, 1)), axis=-1)


def _integers(low: int, high: int, shape: tuple[int, ...]) -> Any:
    return generator().integers(low, high, shape)


uniform = Draw("rand", lambda shape, dtype: generator().random(shape, dtype), batch=_more_draws)
normal = Draw(
    "randn", lambda shape, dtype: generator().standard_normal(shape, dtype), batch=_more_draws
)
integers = Draw("randint", _integers, batch=_more_draws)
permutation = Draw("randperm", _permutation, batch=_more_draws)
