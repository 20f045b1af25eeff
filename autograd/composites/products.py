"""Matrix products on kernels, in a run that has kernels for other formulas.

BLAS is about as fast. But its threads and ours each spin for a while after their work, so code
that alternates between the two would have them fight over the cores.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from autograd.composites.schedule import kernel_for
from autograd.core.tensor import Tensor
from autograd.modes import local
from autograd.ops.random import generator

if TYPE_CHECKING:
    from autograd.jit.derived import Kernel

LEAST_PRODUCTS = 1 << 18  # of one pair of matrices; BLAS has one thread for fewer
LEAST_SIDE = 16


def take_over_products() -> None:
    """Have `matmul` offer its work to kernels, while this thread keeps its present generator."""
    local.modes.multiply = partial(_multiply, generator())


def _multiply(run: object, a: Any, b: Any) -> NDArray[Any] | None:
    if type(a) is not np.ndarray or type(b) is not np.ndarray or a.ndim < 2 or b.ndim < 2:
        return None
    (m, k), n = a.shape[-2:], b.shape[-1]
    if m * k * n < LEAST_PRODUCTS or min(m, k, n) < LEAST_SIDE or a.dtype.char not in "fd":
        return None
    if local.modes.observer is not None or run is not generator():
        return None

    def derived() -> Kernel | None:
        from autograd.jit.derived import derive

        inputs = [Tensor._leaf(a), Tensor._leaf(b)]
        return derive("matmul", "ab", lambda xs: xs[0] @ xs[1], inputs, [a, b], recordings=1)

    signature = "matmul", a.shape, a.strides, a.dtype, b.shape, b.strides, b.dtype
    kernel = kernel_for(signature, a.size + b.size, derived)
    results = kernel.run((a, b)) if kernel is not None and kernel.layout is None else None
    return results[0] if results else None
