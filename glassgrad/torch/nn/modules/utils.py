"""A setting for each axis, as programs that define their own layers import it."""

from collections.abc import Iterable
from functools import partial


def _ntuple_of(n: int, x: int | Iterable[int]) -> tuple[int, ...]:
    return tuple(x) if isinstance(x, Iterable) else (x,) * n


_single, _pair, _triple, _quadruple = (partial(_ntuple_of, n) for n in (1, 2, 3, 4))
