"""Matrix products as tasks. Those too large for the native kernel are left to BLAS."""

from __future__ import annotations

import math

import numpy as np

from autograd.jit.native.builder import Builder
from autograd.jit.native.host import HOST, IS_X86
from autograd.jit.native.ir import BufferView
from autograd.jit.program import Slot

# Beyond this, a product is left to BLAS, which may have more threads or a matrix unit.
MAX_PRODUCTS = 1 << (34 if IS_X86 else 30)
_SMALL = 1 << 14  # entries of a matrix that stays in the first-level cache or close to it


def matmul(builder: Builder, out: Slot, a: BufferView, b: BufferView) -> BufferView | None:
    a = a[None] if len(a.shape) == 1 else a
    b = b[:, None] if len(b.shape) == 1 else b
    (m, k), n = a.shape[-2:], b.shape[-1]
    products = math.prod(out.shape) * k
    thin = 1 in (m, k, n)
    if out.dtype.kind != "f" or products > (1 << 22 if thin else MAX_PRODUCTS):
        return None
    a, b = builder.cast(a, out.dtype), builder.cast(b, out.dtype)
    if thin:  # a loop, which can fuse with its neighbours
        if k > 1 and a.strides[-1] == b.strides[-2] == 1:
            terms = builder.map("multiply", a[..., None, :], _swapped(b)[..., None, :, :])
            return builder.reshape(builder.reduce("sum", terms, (len(terms.shape) - 1,)), out.shape)
        terms = builder.map("multiply", a[..., None], b[..., None, :, :])
        total = terms if k == 1 else builder.reduce("sum", terms, (len(terms.shape) - 2,))
        return builder.reshape(total, out.shape)

    lanes = HOST.vector_bytes // out.dtype.itemsize
    if len(out.shape) == 2 and a.strides == (1, m) and m * -(-n // lanes) > 2 * n * -(-m // lanes):
        # Rows of the result would fill only a few lanes, so compute its transpose.
        turned = matmul(builder, Slot(-1, (n, m), out.dtype), _swapped(b), _swapped(a))
        return turned and _swapped(turned)

    # The kernel reads rows of b as vectors. It can transpose b as it goes, but a small matrix is
    # better transposed once, since it may be used again, as in a recurrent layer.
    if b.strides[-1] != 1 and (b.strides[-2] != 1 or b.size <= _SMALL):
        b = builder.contiguous(b)
    if a.strides[-1] != 1 and n >= 3 * m and m * k > 8 * _SMALL:
        a = builder.contiguous(a)  # as in a weight's gradient: each block of b would pack it again
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    result, space = BufferView.new((*batch, m, n), out.dtype), (*batch, m, n, k)
    builder.dot(
        result[..., None].broadcast(space),
        a[..., None, :].broadcast(space),
        _swapped(b)[..., None, :, :].broadcast(space),
        summed_axes=1,
    )
    return builder.reshape(result, out.shape)


def _swapped(x: BufferView) -> BufferView:
    ndim = len(x.shape)
    return x.transposed([*range(ndim - 2), ndim - 1, ndim - 2])


def linear(
    builder: Builder, out: Slot, x: BufferView, weight: BufferView, bias: BufferView
) -> BufferView | None:
    rows = builder.reshape(x, (x.size // x.shape[-1], x.shape[-1]))
    shape = rows.shape[0], weight.shape[0]
    flat = Slot(-1, shape, np.result_type(x.dtype, weight.dtype))
    product = matmul(builder, flat, rows, _swapped(weight))
    if product is None:
        return None
    return builder.map("add", builder.reshape(product, out.shape), bias, dtype=out.dtype)
