"""Random draws. They are ops on a generator, so `compile` and `gradcheck` can replay them."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from autograd.core.op import Op, Primitive
from autograd.modes import escape, local, switch
from autograd.ops.batching import Mapped
from autograd.ops.operands import Numeric, Shape, quiet
from autograd.support.forks import after_fork

__all__ = ["seed"]


class _Stream(NamedTuple):
    generator: np.random.Generator
    is_seeded: bool


# The last one is the stream that threads share. It is made on first use, since numpy.random is
# slow to import. Those before it come back when a `seed(n)` turns out to be a `with seed(n):`.
_streams: deque[_Stream] = deque(maxlen=64)


def generator() -> np.random.Generator:
    """The generator that draws come from in this thread."""
    private = local.modes.generator
    if private is not None:
        return private
    if not _streams:  # on the left, so that it cannot displace another thread's `seed(n)`
        _streams.appendleft(_Stream(quiet(np.random.default_rng)(), is_seeded=False))
    return _streams[-1].generator


@after_fork
def _renew_streams() -> None:
    """A child draws numbers of its own, unless a seed was set. A copy has a lock of its own."""
    for i, (old, is_seeded) in enumerate(list(_streams)):
        _streams[i] = _Stream(
            copy.deepcopy(old) if is_seeded else np.random.default_rng(), is_seeded
        )


class _Seed(switch):
    """Whether a `with` follows is not known at first, so it resets, and `with` undoes that."""

    def __init__(self, n: int | None) -> None:
        self._stream = _Stream(quiet(np.random.default_rng)(n), is_seeded=n is not None)
        self._seed, self._private = n, local.modes.generator
        if self._private is None:
            _streams.append(self._stream)
        else:
            local.modes.generator = self._stream.generator

    def _new_modes(self) -> Mapping[str, object]:
        with suppress(ValueError):  # a second `with` on this object has nothing to undo
            _streams.remove(self._stream)
        if local.modes.generator is self._stream.generator:
            local.modes.generator = self._private
        # A new one, since another thread may have drawn from the shared stream meanwhile.
        return {"generator": quiet(np.random.default_rng)(self._seed)}

    def _ipython_display_(self) -> None:
        """Show nothing when `seed(0)` ends a notebook cell."""


def seed(n: int | None) -> switch:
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
    escape("seed() is called")
    return _Seed(n)


class Draw(Primitive):
    """An op that takes numbers from the generator, and so gives another result each time."""

    pure = False


def _more_draws(
    op: Op, inputs: Sequence[Numeric], mapped: Mapped, size: int, shape: Shape = (), **how: Any
) -> Numeric:
    return op(shape=(size, *shape), **how)


def _permutation(n: int, shape: tuple[int, ...] = ()) -> Numeric:
    if not shape:
        return generator().permutation(n)
    return generator().permuted(np.tile(np.arange(n), (*shape, 1)), axis=-1)


def _integers(low: int, high: int, shape: tuple[int, ...]) -> Numeric:
    return generator().integers(low, high, shape)


uniform = Draw("rand", lambda shape, dtype: generator().random(shape, dtype), batch=_more_draws)
normal = Draw(
    "randn", lambda shape, dtype: generator().standard_normal(shape, dtype), batch=_more_draws
)
integers = Draw("randint", _integers, batch=_more_draws)
permutation = Draw("randperm", _permutation, batch=_more_draws)
