"""Sliding one sequence along another."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from autograd.core.op import Op, Primitive
from autograd.ops.arrange import flip, pad
from autograd.ops.batching import broadcasting
from autograd.ops.operands import Numeric, quiet
from autograd.ops.shape import sum_to


def _correlate(a: Numeric, v: Numeric) -> Numeric:
    if a.ndim == v.ndim == 1:
        return np.correlate(a, v)
    return np.einsum("...ij,...j->...i", sliding_window_view(a, v.shape[-1], -1), v)


def zero_pad(x: Numeric, before: int, after: int) -> Numeric:
    """`x` with zeros at both ends of its last axis."""
    return pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)])


def _signal_rule(g: Numeric, out: Numeric, a: Numeric, v: Numeric) -> Numeric:
    short, long = sorted((g, v), key=lambda x: x.shape[-1])  # a convolution, in the cheaper order
    reach = short.shape[-1] - 1
    return sum_to(correlate_p(zero_pad(long, reach, reach), flip(short, -1)), a.shape)


# out[i] = sum(a[i : i + len(v)] * v) along the last axis. The other axes broadcast.
correlate_p: Op = Primitive(
    "correlate",
    quiet(_correlate),
    _signal_rule,
    lambda g, out, a, v: sum_to(correlate_p(a, g), v.shape),
    batch=broadcasting,
)
