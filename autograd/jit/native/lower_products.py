"""Matrix products as tasks. Those too large for the native kernel are left to BLAS."""

from __future__ import annotations

import math

import numpy as np

from autograd.jit.native.host import HOST, IS_X86
from autograd.jit.native.tasks import Tasks
from autograd.jit.native.views import View
from autograd.jit.program import Slot

# Beyond this, a product is left to BLAS, which may have more threads or a matrix unit.
MOST_PRODUCTS = 1 << (34 if IS_X86 else 30)
_SMALL = 1 << 14  # entries of a matrix that stays in the first-level cache or close to it


def matmul(tasks: Tasks, out: Slot, a: View, b: View) -> View | None:
    a = a[None] if len(a.shape) == 1 else a
    b = b[:, None] if len(b.shape) == 1 else b
    (m, k), n = a.shape[-2:], b.shape[-1]
    products = math.prod(out.shape) * k
    thin = 1 in (m, k, n)
    if out.dtype.kind != "f" or products > (1 << 22 if thin else MOST_PRODUCTS):
        return None
    a, b = tasks.cast(a, out.dtype), tasks.cast(b, out.dtype)
    if thin:  # a loop, which can fuse with its neighbours
        if k > 1 and a.strides[-1] == b.strides[-2] == 1:
            terms = tasks.map("multiply", a[..., None, :], _swapped(b)[..., None, :, :])
            return tasks.reshape(tasks.reduce("sum", terms, (len(terms.shape) - 1,)), out.shape)
        terms = tasks.map("multiply", a[..., None], b[..., None, :, :])
        total = terms if k == 1 else tasks.reduce("sum", terms, (len(terms.shape) - 2,))
        return tasks.reshape(total, out.shape)

    lanes = HOST.vector_bytes // out.dtype.itemsize
    if len(out.shape) == 2 and a.strides == (1, m) and m * -(-n // lanes) > 2 * n * -(-m // lanes):
        # Rows of the result would fill only a few lanes, so compute its transpose.
        turned = matmul(tasks, Slot(-1, (n, m), out.dtype), _swapped(b), _swapped(a))
        return turned and _swapped(turned)

    # The kernel reads rows of b as vectors. It turns b over itself, but a small matrix may well be
    # used again, as in a recurrent layer.
    if b.strides[-1] != 1 and (b.strides[-2] != 1 or b.size <= _SMALL):
        b = tasks.laid_out(b)
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    result, space = View.new((*batch, m, n), out.dtype), (*batch, m, n, k)
    tasks.dot(
        result[..., None].broadcast(space),
        a[..., None, :].broadcast(space),
        _swapped(b)[..., None, :, :].broadcast(space),
        summed_axes=1,
    )
    return tasks.reshape(result, out.shape)


def _swapped(x: View) -> View:
    ndim = len(x.shape)
    return x.transposed([*range(ndim - 2), ndim - 1, ndim - 2])


def linear(tasks: Tasks, out: Slot, x: View, weight: View, bias: View) -> View | None:
    rows = tasks.reshape(x, (x.size // x.shape[-1], x.shape[-1]))
    shape = rows.shape[0], weight.shape[0]
    flat = Slot(-1, shape, np.result_type(x.dtype, weight.dtype))
    product = matmul(tasks, flat, rows, _swapped(weight))
    if product is None:
        return None
    return tasks.map("add", tasks.reshape(product, out.shape), bias, dtype=out.dtype)
