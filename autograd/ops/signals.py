"""Convolution and cross-correlation, in any number of dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from autograd.core.op import Op, Primitive
from autograd.ops.arrange import flip, pad
from autograd.ops.batching import broadcasting
from autograd.ops.complex_numbers import conj
from autograd.ops.operands import Numeric, quiet
from autograd.ops.shape import operand, sum_to

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

Mode = Literal["full", "same", "valid"]


def _correlate(a: Numeric, v: Numeric, ndim: int = 1) -> Numeric:
    if a.ndim == v.ndim == 1:
        return np.correlate(a, v.conj())  # which undoes NumPy's conjugation
    windows = sliding_window_view(a, v.shape[-ndim:], tuple(range(-ndim, 0)))
    places, taps = list(range(ndim)), list(range(ndim, 2 * ndim))
    return np.einsum(windows, [..., *places, *taps], v, [..., *taps], [..., *places])


def zero_pad(x: Tensor, widths: Sequence[tuple[int, int]]) -> Tensor:
    """`x` with zeros before and after each of its last `len(widths)` axes."""
    return pad(x, [*[(0, 0)] * (x.ndim - len(widths)), *widths])


def _signal_rule(g: Numeric, out: Numeric, a: Numeric, v: Numeric, ndim: int = 1) -> Numeric:
    # The full convolution of g and v. It is cheaper with the smaller one as the kernel.
    kernel, signal = sorted((g, v), key=lambda x: math.prod(x.shape[-ndim:]))
    padded = zero_pad(signal, [(n - 1, n - 1) for n in kernel.shape[-ndim:]])
    return sum_to(correlate_p(padded, flip(kernel, range(-ndim, 0)), ndim=ndim), a.shape)


# out[i] = sum(a[i : i + len(v)] * v) over the last `ndim` axes. The other axes broadcast.
correlate_p: Op = Primitive(
    "correlate",
    quiet(_correlate),
    _signal_rule,
    lambda g, out, a, v, ndim=1: sum_to(correlate_p(a, g, ndim=ndim), v.shape),
    batch=broadcasting,
)


def convolve(in1: ArrayLike, in2: ArrayLike, mode: Mode = "full") -> Tensor:
    """The convolution of two arrays over all their axes, as in `scipy.signal`.

    Args:
        in1: the signal.
        in2: the kernel, with as many axes.
        mode: "full" gives every overlap, "same" the middle of that in the shape of `in1`, and
            "valid" only the complete overlaps.
    """
    a, v = operand(in1), operand(in2)
    if a.ndim != v.ndim or not (a.size and v.size):
        raise ValueError(
            f"convolve needs two arrays with entries and equally many axes, got shapes {a.shape} "
            f"and {v.shape}"
        )
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"the mode must be 'valid', 'same' or 'full', got {mode!r}")
    if not a.ndim:
        return a * v
    if mode != "same" and a.size < v.size:
        a, v = v, a
    if mode == "valid" and any(n < k for n, k in zip(a.shape, v.shape, strict=True)):
        raise ValueError(f"in mode 'valid', shape {v.shape} must fit into {a.shape} on every axis")
    widths = {
        "full": [(k - 1, k - 1) for k in v.shape],
        "same": [(k // 2, (k - 1) // 2) for k in v.shape],
        "valid": [],
    }
    return correlate_p(zero_pad(a, widths[mode]), flip(v), ndim=a.ndim)


def correlate(in1: ArrayLike, in2: ArrayLike, mode: Mode = "full") -> Tensor:
    """The cross-correlation of two arrays over all their axes, as in `scipy.signal`.

    Args:
        in1: the signal.
        in2: the kernel, with as many axes. It is conjugated.
        mode: as in `convolve`.
    """
    return convolve(in1, flip(conj(operand(in2))), mode)
