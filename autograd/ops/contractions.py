"""Sums of products over chosen axes: `dot` and its kin, and `einsum`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from autograd.core.op import Op, Primitive
from autograd.ops.arrange import as_view, diagonal_entries, roll
from autograd.ops.batching import Mapped
from autograd.ops.elementwise import multiply
from autograd.ops.operands import Numeric, shape_of
from autograd.ops.products import matmul
from autograd.ops.shape import (
    Axes,
    as_shape,
    broadcast_to,
    operand,
    ravel,
    reshape,
    sum_to,
    transpose,
)

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = ["dot", "einsum", "outer", "tensordot"]

LETTERS = ascii_uppercase + ascii_lowercase


def tensordot(a: ArrayLike, b: ArrayLike, axes: int | Sequence[Axes] = 2) -> Tensor:
    """Sum the products over the last `axes` axes of `a` and the first of `b`, or over two lists."""
    a, b = operand(a), operand(b)
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int | np.integer) else axes
    left, right = normalize_axis_tuple(left, a.ndim), normalize_axis_tuple(right, b.ndim)
    shared = [a.shape[i] for i in left]
    if shared != [b.shape[i] for i in right]:
        raise ValueError(f"axes {left} of shape {a.shape} do not match axes {right} of {b.shape}")
    a = transpose(a, [*(i for i in range(a.ndim) if i not in left), *left])
    b = transpose(b, [*right, *(i for i in range(b.ndim) if i not in right)])
    rows, columns = a.shape[: a.ndim - len(shared)], b.shape[len(shared) :]
    n, k, m = map(math.prod, (rows, shared, columns))
    return reshape(matmul(reshape(a, (n, k)), reshape(b, (k, m))), rows + columns)


def dot(a: ArrayLike, b: ArrayLike) -> Tensor:
    """NumPy's `dot`: `a @ b` for vectors and matrices, `a * b` for numbers."""
    if not shape_of(a) or not shape_of(b):
        return multiply(a, b)
    a, b = operand(a), operand(b)
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


def inner(a: Numeric, b: Numeric) -> Numeric:
    """Sum the products over the last axis of each."""
    return tensordot(a, b, (-1, -1)) if shape_of(a) and shape_of(b) else dot(a, b)


def outer(a: ArrayLike, b: ArrayLike) -> Tensor:
    """The matrix of the products a[i] * b[j].

    Args:
        a: the left factor.
        b: the right factor.
    """
    return reshape(operand(a), (-1, 1)) * ravel(operand(b))


def kron(a: Numeric, b: Numeric) -> Numeric:
    """The Kronecker product: a copy of `b` for each entry of `a`, scaled by that entry."""
    a, b = operand(a), operand(b)
    left, right = (1,) * (b.ndim - a.ndim) + a.shape, (1,) * (a.ndim - b.ndim) + b.shape
    a = reshape(a, [length for n in left for length in (n, 1)])
    b = reshape(b, [length for n in right for length in (1, n)])
    return reshape(a * b, [n * m for n, m in zip(left, right, strict=True)])


def cross(a: Numeric, b: Numeric) -> Numeric:
    """The cross product of vectors of length 3, along the last axis."""
    if shape_of(a)[-1:] != (3,) or shape_of(b)[-1:] != (3,):
        raise ValueError(f"cross needs a last axis of 3, got shapes {shape_of(a)}, {shape_of(b)}")
    return roll(a, -1, -1) * roll(b, 1, -1) - roll(a, 1, -1) * roll(b, -1, -1)


def _einsum(*arrays: Numeric, terms: Sequence[str], output: str) -> Numeric:
    lengths: dict[str, int] = {}
    for term, x in zip(terms, arrays, strict=True):
        lengths.update(pair for pair in zip(term, shape_of(x), strict=True) if pair[1] != 1)
    planned = len(terms) > 1 and math.prod(lengths.values()) > 20_000  # a path search is slow
    return np.einsum(f"{','.join(terms)}->{output}", *arrays, optimize=planned)


def _einsum_vjp(
    g: Numeric,
    out: Numeric,
    inputs: Sequence[Numeric],
    needed: Sequence[bool],
    terms: Sequence[str],
    output: str,
) -> list[Numeric]:
    def gradient(i: int) -> Numeric:
        # Swap the output and input i. Along an index that only input i has, this is broadcast.
        others, shape = (output, *terms[:i], *terms[i + 1 :]), shape_of(inputs[i])
        shared = "".join(letter for letter in terms[i] if letter in "".join(others))
        part = einsum_p(g, *inputs[:i], *inputs[i + 1 :], terms=others, output=shared)
        lengths = dict(zip(shared, shape_of(part), strict=True))
        part = reshape(part, [lengths.get(letter, 1) for letter in terms[i]])
        return sum_to(broadcast_to(part, np.broadcast_shapes(shape_of(part), shape)), shape)

    return [gradient(i) if need else None for i, need in enumerate(needed)]


def _einsum_batch(
    op: Op, inputs: Sequence[Numeric], mapped: Mapped, size: int, terms: Sequence[str], output: str
) -> Numeric:
    new = next(letter for letter in LETTERS if letter not in "".join(terms))
    terms = tuple(new * has + term for term, has in zip(terms, mapped, strict=True))
    return op(*inputs, terms=terms, output=new + output)


# In this op's options, no term has an ellipsis or a letter twice.
einsum_p: Op = Primitive("einsum", _einsum, vjp=_einsum_vjp, batch=_einsum_batch)


def einsum(
    subscripts: str | ArrayLike, *operands: ArrayLike, optimize: bool | str = True
) -> Tensor:
    """Einstein summation, as in NumPy. The order of work is always chosen by size.

    Args:
        subscripts: a letter for each axis, as in "ij,jk->ik". Those missing on the right are
            summed.
        *operands: the factors.
        optimize: taken for NumPy's sake. It changes nothing.

    >>> from autograd import Tensor
    >>> einsum("ij,j->i", Tensor([[1.0, 2.0], [3.0, 4.0]]), [1.0, 1.0])
    Tensor([3., 7.])
    """
    if not isinstance(optimize, bool) and optimize not in ("greedy", "optimal"):
        raise ValueError(f"einsum chooses its own order of work, so it cannot take {optimize!r}")
    if not isinstance(subscripts, str):
        subscripts, operands = _from_lists((subscripts, *operands))
    arrays = [operand(x) for x in operands]
    terms, output = _parsed(subscripts.replace(" ", ""), arrays)
    for i, term in enumerate(terms):
        while twice := next((letter for letter in term if term.count(letter) > 1), ""):
            first, last = term.index(twice), term.rindex(twice)
            if arrays[i].shape[first] != arrays[i].shape[last]:
                raise ValueError(f"einsum: the axes {twice!r} differ in shape {arrays[i].shape}")
            arrays[i] = as_view(
                diagonal_entries, arrays[i], writable=True, offset=0, axis1=first, axis2=last
            )
            term = terms[i] = term[:first] + term[first + 1 : last] + term[last + 1 :] + twice
    if len(terms) == 1 and 0 < len(output) == len(terms[0]):  # with no sum, NumPy gives a view
        order = [terms[0].index(letter) for letter in output]
        return arrays[0][...] if output == terms[0] else transpose(arrays[0], order)
    return einsum_p(*arrays, terms=tuple(terms), output=output)


def _from_lists(arguments: Sequence[Any]) -> tuple[str, tuple[Numeric, ...]]:
    """NumPy's other form, `einsum(a, [0, 1], b, [1], [0])`, as text and operands."""

    def text(axes: Numeric) -> str:
        return "".join("..." if i is Ellipsis else LETTERS[as_shape(i)[0]] for i in axes)

    output = f"->{text(arguments[-1])}" if len(arguments) % 2 else ""
    return ",".join(map(text, arguments[1::2])) + output, tuple(arguments[:-1:2])


def _parsed(subscripts: str, arrays: Sequence[Numeric]) -> tuple[list[str], str]:
    """A letter for each axis of each operand, and of the output."""
    left, arrow, output = subscripts.partition("->")
    terms = left.split(",")
    if len(terms) != len(arrays):
        raise ValueError(f"einsum: {subscripts!r} names {len(terms)} operands, got {len(arrays)}")
    spare, batch = "".join(letter for letter in LETTERS if letter not in subscripts), ""
    for i, x in enumerate(arrays):
        hidden = spare[: max(x.ndim - len(terms[i]) + 3, 0)][::-1] if "..." in terms[i] else ""
        terms[i], batch = terms[i].replace("...", hidden, 1), max(batch, hidden, key=len)
        if len(terms[i]) != x.ndim:
            raise ValueError(f"einsum: operand {i} of shape {x.shape} does not fit {subscripts!r}")
    if not arrow:
        output = "..." + "".join(letter for letter in LETTERS if left.count(letter) == 1)
    if batch and "..." not in output:
        raise ValueError(f"einsum: the output of {subscripts!r} needs '...' too")
    return terms, output.replace("...", batch, 1)
