"""The ops behind `autograd.linalg`. Each works on the last two axes."""

from collections.abc import Sequence

import numpy as np

from autograd.core.op import Op, Primitive
from autograd.modes import no_grad
from autograd.ops.arrange import tril, triu
from autograd.ops.batching import broadcasting, solve_batch
from autograd.ops.elementwise import absolute, gate, select
from autograd.ops.logic import require_within
from autograd.ops.operands import Numeric, dtype_of, quiet, shape_of
from autograd.ops.shape import reshape, sum_to, swapaxes
from autograd.ops.statistics import product_of_others


def matrix_transpose(a: Numeric) -> Numeric:
    """Each matrix transposed."""
    return swapaxes(a, -1, -2)


def _per_matrix(number: Numeric) -> Numeric:
    return reshape(number, (*shape_of(number), 1, 1))


def _in_triangle(gradient: Numeric, UPLO: str = "L") -> Numeric:
    """The gradient of the triangle that is read, from that of the matrix which mirrors it."""
    if UPLO.upper() == "L":
        return tril(gradient) + tril(matrix_transpose(gradient), -1)
    return triu(gradient) + triu(matrix_transpose(gradient), 1)


def _solve_vjp(
    g: Numeric, out: Numeric, inputs: Sequence[Numeric], needed: Sequence[bool]
) -> list[Numeric]:
    a, b = inputs
    for_b = solve_p(matrix_transpose(a), g)
    for_a = sum_to(-for_b @ matrix_transpose(out), a.shape) if needed[0] else None
    return [for_a, sum_to(for_b, b.shape)]


solve_p: Op = Primitive("solve", quiet(np.linalg.solve), vjp=_solve_vjp, batch=solve_batch)
inv_p = Primitive(
    "inv",
    quiet(np.linalg.inv),
    lambda g, out, a: -matrix_transpose(out) @ g @ matrix_transpose(out),
    batch=broadcasting,
)


def _cofactors(a: Numeric) -> Numeric:
    """det(a) * inv(a).T, which exists also where the inverse does not."""
    size = np.asarray(np.linalg.det(a))
    finite = np.isfinite(a).all((-2, -1))
    singular = finite & (np.abs(size) < np.finfo(size.dtype).tiny)
    regular = finite & ~singular
    out = np.full_like(a, np.nan, size.dtype)
    out[regular] = _per_matrix(size[regular]) * matrix_transpose(np.linalg.inv(a[regular]))
    if singular.any():
        u, s, vt = np.linalg.svd(a[singular])
        sign = np.sign(np.linalg.det(u @ vt))
        out[singular] = _per_matrix(sign) * (u * product_of_others(s)[..., None, :]) @ vt
    return out


def _cofactors_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    # sum(g * cofactors(a)) is the sum, over i, of det(a with its row i taken from g).
    row = np.eye(a.shape[-1], dtype=bool)[:, :, None]
    return gate(cofactors_p(select(row, g[..., None, :, :], a[..., None, :, :])), ~row).sum(-3)


def _logdet_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    singular = _per_matrix(out == -np.inf)  # no slope there: NaN, as for any other domain error
    slope = matrix_transpose(inv_p(select(singular, np.eye(a.shape[-1], dtype=a.dtype), a)))
    return _per_matrix(g) * select(singular, np.nan, slope)


cofactors_p: Op = Primitive("cofactors", quiet(_cofactors), _cofactors_rule, batch=broadcasting)
det_p = Primitive(
    "det",
    quiet(np.linalg.det),
    lambda g, out, a: _per_matrix(g) * cofactors_p(a),
    batch=broadcasting,
)
signdet_p = Primitive(
    "signdet",
    quiet(lambda a: np.linalg.slogdet(a).sign),
    lambda g, out, a: gate(a, False),
    batch=broadcasting,
)
logdet_p = Primitive(
    "logdet", quiet(lambda a: np.linalg.slogdet(a).logabsdet), _logdet_rule, batch=broadcasting
)


def _cholesky_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    upper = matrix_transpose(out)
    inner = upper @ g
    halved = (tril(inner) + tril(inner, -1)) / 2  # the lower triangle, with half the diagonal
    return _in_triangle(solve_p(upper, matrix_transpose(solve_p(upper, halved))))


def _eigenvalues_rule(g: Numeric, out: Numeric, a: Numeric, UPLO: str) -> Numeric:
    vectors = eigenvectors_p(a, UPLO=UPLO)
    return _in_triangle((vectors * g[..., None, :]) @ matrix_transpose(vectors), UPLO)


def _ratio(a: Numeric, b: Numeric) -> Numeric:
    """a / b, with 0 for 0 / 0: on the diagonal, and for equal values whose vectors are unused."""
    both_zero = (a == 0) & (b == 0)
    return gate(a / (b + both_zero), ~both_zero)


def skew(a: Numeric) -> Numeric:
    """The antisymmetric part of each matrix."""
    return (a - matrix_transpose(a)) / 2


def _rotation_term(inner: Numeric, values: Numeric) -> Numeric:
    """The term skew(V.T @ g) / (w[j] - w[i]) of the gradient of vectors V with `values` w.

    `inner` is V.T @ g, and `values` has the shape of a row.
    """
    gaps, eps = values - matrix_transpose(values), float(np.finfo(dtype_of(values)).eps)
    with no_grad():
        # For a smooth f(a) = V f(w) V.T, the limit of 0 / 0 at equal values is f'(w), which
        # this rule cannot know. An `inner` of zeros may come from f(w) = 0, so it counts as used.
        equal = absolute(gaps) <= 4 * eps * absolute(values).sum(-1, keepdims=True)
        size = absolute(inner).sum((-2, -1), keepdims=True)
        used = (absolute(inner) > eps**0.75 * size) | (size == 0)
        unknown = equal & used & ~np.eye(inner.shape[-1], dtype=bool)
    require_within(
        unknown,
        0,
        0,
        "the result uses the vectors of equal eigenvalues or singular values, which have no "
        "derivative. Move the matrix off that point, or use a function that needs no vectors, "
        "such as expm, solve, cholesky or slogdet.",
    )
    return _ratio(skew(inner), gaps)


def _eigenvectors_rule(g: Numeric, out: Numeric, a: Numeric, UPLO: str) -> Numeric:
    turn = _rotation_term(matrix_transpose(out) @ g, eigvalsh_p(a, UPLO=UPLO)[..., None, :])
    return _in_triangle(out @ turn @ matrix_transpose(out), UPLO)


cholesky_p = Primitive("cholesky", quiet(np.linalg.cholesky), _cholesky_rule, batch=broadcasting)
eigvalsh_p: Op = Primitive(
    "eigenvalues", quiet(np.linalg.eigvalsh), _eigenvalues_rule, batch=broadcasting
)
eigenvectors_p: Op = Primitive(
    "eigenvectors",
    quiet(lambda a, UPLO: np.linalg.eigh(a, UPLO).eigenvectors),
    _eigenvectors_rule,
    batch=broadcasting,
)


@quiet
def _singular_vectors(a: Numeric) -> Numeric:
    """U above V, for a = U @ diag(s) @ V.T: an op has one output."""
    if not np.isfinite(a).all():  # on which LAPACK may never return
        raise np.linalg.LinAlgError("svd needs finite entries")
    u, _, vt = np.linalg.svd(a, full_matrices=False)
    return np.concatenate([u, matrix_transpose(vt)], -2)


def _split_u_v(joined: Numeric, a: Numeric) -> tuple[Numeric, Numeric]:
    return joined[..., : a.shape[-2], :], joined[..., a.shape[-2] :, :]


def thin_vectors(a: Numeric) -> tuple[Numeric, Numeric]:
    """U and V, with as many columns as `a` has singular values."""
    return _split_u_v(singular_vectors_p(a), a)


def _singular_values_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    u, v = thin_vectors(a)
    return (u * gate(g, out != 0)[..., None, :]) @ matrix_transpose(v)


def _singular_vectors_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    (u, v), (gu, gv), s = _split_u_v(out, a), _split_u_v(g, a), svdvals_p(a)[..., None, :]
    left, right = matrix_transpose(u) @ gu, matrix_transpose(v) @ gv
    turn = _rotation_term(left + right, s) + _ratio(skew(left - right), s + matrix_transpose(s))
    # The vectors on the longer side can also leave the space that they span.
    if a.shape[-2] > a.shape[-1]:
        return (u @ turn + _ratio(gu - u @ left, s)) @ matrix_transpose(v)
    if a.shape[-2] < a.shape[-1]:
        return u @ matrix_transpose(v @ matrix_transpose(turn) + _ratio(gv - v @ right, s))
    return u @ turn @ matrix_transpose(v)


svdvals_p: Op = Primitive(
    "singular_values", quiet(np.linalg.svdvals), _singular_values_rule, batch=broadcasting
)
singular_vectors_p: Op = Primitive(
    "singular_vectors", _singular_vectors, _singular_vectors_rule, batch=broadcasting
)
