"""The ops behind `autograd.fft`. Each transforms along one axis, whose length already fits.

A transform is linear, so its gradient is its adjoint: the inverse, with the factor 1/n moved to the
other direction.
"""

import numpy as np
from numpy.typing import NDArray

from autograd.core.op import Op, Primitive
from autograd.ops.batching import along_axes
from autograd.ops.operands import Numeric, quiet

ADJOINT_NORM = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def _multiplicity(half: Numeric, axis: int, n: int) -> NDArray[np.float32]:
    """How many of the `n` frequencies of a real signal each one in its half spectrum stands for."""
    k = np.arange(half.shape[axis]).reshape(-1, *[1] * (half.ndim - axis - 1))
    return np.where((k == 0) | (2 * k == n), 1, 2).astype(np.float32)


def _rfft_rule(g: Numeric, out: Numeric, x: Numeric, axis: int, norm: str) -> Numeric:
    n = x.shape[axis]
    return irfft_p(g / _multiplicity(g, axis, n), axis=axis, n=n, norm=ADJOINT_NORM[norm])


def _irfft_rule(g: Numeric, out: Numeric, x: Numeric, axis: int, n: int, norm: str) -> Numeric:
    return rfft_p(g, axis=axis, norm=ADJOINT_NORM[norm]) * _multiplicity(x, axis, n)


fft_p: Op = Primitive(
    "fft",
    quiet(np.fft.fft),
    lambda g, out, x, axis, norm: ifft_p(g, axis=axis, norm=ADJOINT_NORM[norm]),
    batch=along_axes,
)
ifft_p: Op = Primitive(
    "ifft",
    quiet(np.fft.ifft),
    lambda g, out, x, axis, norm: fft_p(g, axis=axis, norm=ADJOINT_NORM[norm]),
    batch=along_axes,
)
rfft_p: Op = Primitive("rfft", quiet(np.fft.rfft), _rfft_rule, batch=along_axes)
irfft_p: Op = Primitive("irfft", quiet(np.fft.irfft), _irfft_rule, batch=along_axes)
