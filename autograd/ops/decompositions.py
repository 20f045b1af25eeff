"""More ops behind `autograd.linalg`: QR, the pseudo-inverse, triangular systems and expm."""

from collections.abc import Sequence

import numpy as np

from autograd.core.op import Op, Primitive
from autograd.modes import no_grad
from autograd.ops import reduce
from autograd.ops.arrange import tril, triu
from autograd.ops.batching import broadcasting, solve_batch
from autograd.ops.elementwise import absolute, gate, safe_divisor, select
from autograd.ops.logic import require_within
from autograd.ops.matrices import (
    adjoint,
    hermitian_from_lower,
    matrix_transpose,
    skew,
    solve_p,
    svdvals_p,
    thin_vectors,
)
from autograd.ops.operands import Numeric, dtype_of, is_complex, quiet
from autograd.ops.shape import concatenate, sum_to
from autograd.support.extras import scipy

# Triangular systems


@quiet
def _triangular_solve(a: Numeric, b: Numeric, lower: bool) -> Numeric:
    if a.ndim == b.ndim == 2 and b.size:
        return scipy("linalg").solve_triangular(a, b, lower=lower, check_finite=False)
    # NumPy's solver takes a whole batch at once, and swaps no rows of an upper triangle.
    if lower:
        return np.linalg.solve(np.triu(a[..., ::-1, ::-1]), b[..., ::-1, :])[..., ::-1, :]
    return np.linalg.solve(np.triu(a), b)


def _triangular_solve_vjp(
    g: Numeric, out: Numeric, inputs: Sequence[Numeric], needed: Sequence[bool], lower: bool
) -> list[Numeric]:
    a, b = inputs
    for_b = solve_triangular_p(matrix_transpose(a), g, lower=not lower)
    for_a = (
        sum_to((tril if lower else triu)(-for_b @ matrix_transpose(out)), a.shape)
        if needed[0]
        else None
    )
    return [for_a, sum_to(for_b, b.shape)]


solve_triangular_p: Op = Primitive(
    "solve_triangular", _triangular_solve, vjp=_triangular_solve_vjp, batch=solve_batch
)

# Orthonormal bases


def _qr_numerator(g: Numeric, q: Numeric) -> Numeric:
    """The gradient of a = Q @ R, times R.T, from the gradient `g` of Q."""
    return g - q @ hermitian_from_lower(adjoint(g) @ q)


def _orthonormal_rule(g: Numeric, q: Numeric, a: Numeric) -> Numeric:
    return adjoint(solve_p(triu(adjoint(q) @ a), adjoint(_qr_numerator(g, q))))


@quiet
def _complement(a: Numeric, of: str) -> Numeric:
    if of == "Q":
        whole = np.linalg.qr(a, "complete").Q
    else:
        whole = np.linalg.svd(a).U if of == "U" else adjoint(np.linalg.svd(adjoint(a)).Vh)
    return whole[..., a.shape[-1] :]


def _complement_rule(g: Numeric, out: Numeric, a: Numeric, of: str) -> Numeric:
    # The gradient has two parts: the columns stay orthogonal to `a`, and they rotate within their
    # span. For Householder's reflections, out = [0; I] + gap @ mix, with gap = [I; 0] - Q.
    (m, n), dtype = a.shape[-2:], dtype_of(out)
    q, inverse = qr_p(a), pinv_p(a, cutoff=1e-15)
    gap = np.eye(m, n, dtype=dtype) - q
    inner = pinv_p(adjoint(gap[..., :n, :]), cutoff=1e-15)
    mix, turn = inner @ adjoint(q[..., n:, :]), skew(adjoint(out) @ g)
    with no_grad():
        other = _largest(np.eye(m, m - n, -n, dtype) + gap @ mix - out)
        tolerance = np.finfo(dtype).eps ** 0.5
        unknown = ((other > tolerance) | is_complex(a)) & (_largest(turn) > tolerance * _largest(g))
    require_within(
        unknown,
        0,
        0,
        f"the result depends on how LAPACK chooses the vectors that fill {of} up to a square, "
        "which has no derivative here. Use svd(a, full_matrices=False).",
    )
    turning = out @ turn
    back = adjoint(turning) @ gap @ inner
    for_q = concatenate([mix @ back, back], -2) - turning @ adjoint(mix)
    return _qr_numerator(for_q, q) @ adjoint(inverse @ q) - out @ adjoint(inverse @ g)


def _largest(a: Numeric) -> Numeric:
    return reduce.max(absolute(a), (-2, -1))


# Q of a = Q @ R, for `a` with no more columns than rows.
qr_p: Op = Primitive(
    "qr", quiet(lambda a: np.linalg.qr(a).Q), _orthonormal_rule, batch=broadcasting
)
# The columns that fill Q, U or V up to a square, for `a` with more rows than columns.
complement_p = Primitive("complement", _complement, _complement_rule, batch=broadcasting)

# The pseudo-inverse


def _pinv_rule(g: Numeric, out: Numeric, a: Numeric, cutoff: float) -> Numeric:
    # Golub and Pereyra's formula, in an order that forms no square on the longer side.
    if a.shape[-2] < a.shape[-1]:
        return adjoint(_pinv_rule(adjoint(g), adjoint(out), adjoint(a), cutoff))
    p, back = adjoint(out), adjoint(g)
    left, right = back @ (out @ p), p @ (out @ back)
    gradient = -p @ (g @ p) + (left - a @ (out @ left)) + (right - right @ (out @ a))
    rounding = np.finfo(dtype_of(out)).eps * max(*a.shape[-2:], 5)
    return gradient if cutoff <= rounding else gradient + _truncation_term(back, a, cutoff)


def _truncation_term(g: Numeric, a: Numeric, cutoff: float) -> Numeric:
    """What Golub and Pereyra's formula lacks if the dropped singular values are not zeros."""
    (u, v), s = thin_vectors(a), svdvals_p(a)
    rows, columns, least = s[..., :, None], s[..., None, :], cutoff * s[..., :1, None]
    across = (rows > least) != (columns > least)
    kept = select(across, select(rows > least, rows, columns), 1.0)
    ratio = gate(select(rows > least, columns, rows), across) / kept
    inner = adjoint(u) @ g @ v
    return u @ (ratio * (ratio * inner + adjoint(inner)) / (1 - ratio**2) / kept**2) @ adjoint(v)


pinv_p: Op = Primitive(
    "pinv", quiet(lambda a, cutoff: np.linalg.pinv(a, cutoff)), _pinv_rule, batch=broadcasting
)

# The matrix exponential


def _expm_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    # The derivative is a corner of the exponential of [[a.T, g], [0, a.T]]. It is linear in g,
    # which is scaled so that it does not decide how often that matrix is squared.
    with no_grad():
        unit = safe_divisor(reduce.sum(absolute(g), (-2, -1), keepdims=True))
    n, back = a.shape[-1], matrix_transpose(a)
    rows = [concatenate([back, g / unit], -1), concatenate([gate(back, False), back], -1)]
    return unit * expm_p(concatenate(rows, -2))[..., :n, n:]


expm_p: Op = Primitive(
    "expm", quiet(lambda a: scipy("linalg").expm(a)), _expm_rule, batch=broadcasting
)
