"""Random draws. They are ops on a generator, so `compile` and `gradcheck` can replay them."""

from typing import Any

import numpy as np

from autograd.modes import escape, local
from autograd.op import Op

_shared: list["np.random.Generator"] = []  # made on first use: numpy.random is slow to import


def generator() -> "np.random.Generator":
    """The generator that draws come from in this thread."""
    private = local.modes.generator
    if private is not None:
        return private
    if not _shared:
        _shared.append(np.random.default_rng())
    return _shared[0]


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
        self._replaced = generator()
        self._install(self._fresh)

    @staticmethod
    def _install(new: "np.random.Generator") -> None:
        if local.modes.generator is None:
            _shared[0] = new
        else:
            local.modes.generator = new

    def __enter__(self) -> None:
        if generator() is self._fresh:
            self._install(self._replaced)
        self._outer, local.modes.generator = local.modes.generator, self._fresh

    def __exit__(self, *exception: object) -> None:
        local.modes.generator = self._outer

    def _ipython_display_(self) -> None:
        """Show nothing when `seed(0)` ends a notebook cell."""


def _integers(low: int, high: int, shape: tuple[int, ...]) -> Any:
    return generator().integers(low, high, shape)


uniform = Op("rand", lambda shape, dtype: generator().random(shape, dtype))
normal = Op("randn", lambda shape, dtype: generator().standard_normal(shape, dtype))
integers = Op("randint", _integers)
permutation = Op("randperm", lambda n: generator().permutation(n))
DRAWS = (uniform, normal, integers, permutation)
