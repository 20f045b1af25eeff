"""The ops behind `autograd.linalg`. Each works on the last two axes."""

from collections.abc import Sequence

import numpy as np

from autograd.core.op import Op, Primitive
from autograd.modes import no_grad
from autograd.ops.arrange import tril, triu
from autograd.ops.batching import broadcasting, solve_batch
from autograd.ops.complex_numbers import conj, imag_p, real_p
from autograd.ops.elementwise import absolute, gate, select
from autograd.ops.logic import require_within
from autograd.ops.operands import Numeric, dtype_of, is_complex, quiet, shape_of
from autograd.ops.shape import reshape, sum_to, swapaxes
from autograd.ops.statistics import product_of_others


def matrix_transpose(a: Numeric) -> Numeric:
    """Each matrix transposed."""
    return swapaxes(a, -1, -2)


def adjoint(a: Numeric) -> Numeric:
    """The conjugate transpose of each matrix."""
    return conj(swapaxes(a, -1, -2))


def _with_real_diagonal(a: Numeric) -> Numeric:
    return select(np.eye(a.shape[-1], dtype=bool), real_p(a), a) if is_complex(a) else a


def hermitian_from_lower(a: Numeric) -> Numeric:
    """The Hermitian matrix that LAPACK takes the lower triangle of `a` for."""
    return _with_real_diagonal(tril(a) + adjoint(tril(a, -1)))


def _per_matrix(number: Numeric) -> Numeric:
    return reshape(number, (*shape_of(number), 1, 1))


def _in_triangle(gradient: Numeric, UPLO: str = "L") -> Numeric:
    """The gradient of the triangle that is read, from that of the matrix which mirrors it."""
    if UPLO.upper() == "L":
        return _with_real_diagonal(tril(gradient) + tril(adjoint(gradient), -1))
    return _with_real_diagonal(triu(gradient) + triu(adjoint(gradient), 1))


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
        out[singular] = _per_matrix(sign) * conj((u * product_of_others(s)[..., None, :]) @ vt)
    return out


def _cofactors_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    # sum(g * cofactors(a)) is the sum, over i, of det(a with its row i taken from g).
    row = np.eye(a.shape[-1], dtype=bool)[:, :, None]
    return gate(cofactors_p(select(row, g[..., None, :, :], a[..., None, :, :])), ~row).sum(-3)


def _logdet_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    singular = _per_matrix(out == -np.inf)  # no slope there: NaN, as for any other domain error
    slope = adjoint(inv_p(select(singular, np.eye(a.shape[-1], dtype=a.dtype), a)))
    return _per_matrix(g) * select(singular, np.nan, slope)


def _signdet_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    if not is_complex(a):
        return gate(a, False)
    return 1j * _logdet_rule(imag_p(g * conj(out)), logdet_p(a), a)  # the sign is exp(i Im log det)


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
    _signdet_rule,
    batch=broadcasting,
)
logdet_p: Op = Primitive(
    "logdet", quiet(lambda a: np.linalg.slogdet(a).logabsdet), _logdet_rule, batch=broadcasting
)


def _cholesky_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    upper = adjoint(out)
    inner = upper @ g
    halved = (tril(inner) + tril(inner, -1)) / 2  # the lower triangle, with half the diagonal
    return _in_triangle(solve_p(upper, adjoint(solve_p(upper, halved))))


def _eigenvalues_rule(g: Numeric, out: Numeric, a: Numeric, UPLO: str) -> Numeric:
    vectors = eigenvectors_p(a, UPLO=UPLO)
    return _in_triangle((vectors * g[..., None, :]) @ adjoint(vectors), UPLO)


def _ratio(a: Numeric, b: Numeric) -> Numeric:
    """a / b, with 0 for 0 / 0, as on the diagonal."""
    both_zero = (a == 0) & (b == 0)
    return gate(a / (b + both_zero), ~both_zero)


def skew(a: Numeric) -> Numeric:
    """The skew-Hermitian part of each matrix."""
    return (a - adjoint(a)) / 2


def _rotation_term(inner: Numeric, values: Numeric) -> Numeric:
    """The term skew(V.T @ g) / (w[j] - w[i]) of the gradient of vectors V with `values` w.

    `inner` is V.T @ g, and `values` has the shape of a row.
    """
    return _over_gaps(skew(inner), inner, values)


def _over_gaps(x: Numeric, inner: Numeric, values: Numeric) -> Numeric:
    """x[i, j] / (w[j] - w[i]) off the diagonal. Raise if `inner` uses what has no derivative."""
    gaps, eps = values - matrix_transpose(values), float(np.finfo(dtype_of(values)).eps)
    diagonal = np.eye(inner.shape[-1], dtype=bool)
    with no_grad():
        # For a smooth f(a) = V f(w) V.T, the limit of 0 / 0 at equal values is f'(w), which this
        # rule cannot know. A column of zeros shows that a vector is unused, except where values
        # are exactly equal: it may then come from f(w) = 0.
        close = absolute(gaps) <= 4 * eps * absolute(values).sum(-1, keepdims=True)
        sizes = absolute(inner).sum(-2, keepdims=True)
        used = absolute(inner) > eps**0.75 * sizes
        unknown = ((close & used) | (gaps == 0)) & ~diagonal
    require_within(
        unknown,
        0,
        0,
        "the result uses the vectors of a matrix with equal eigenvalues or singular values, whose "
        "derivative is unknown. Move the matrix off that point, or use a function without vectors, "
        "such as expm, solve, cholesky or slogdet.",
    )
    if not is_complex(inner):
        return _ratio(x, gaps)
    with no_grad():
        size = sizes.sum(-1, keepdims=True)
        uses_phase = diagonal & (absolute(imag_p(inner)) > eps**0.5 * size)
    require_within(
        uses_phase,
        0,
        0,
        "the result depends on the phases of complex eigenvectors or singular vectors, which are "
        "arbitrary. Use what does not, such as abs(v), or v times its conjugate transpose.",
    )
    return _ratio(gate(x, ~diagonal), gaps)


def _eigenvectors_rule(g: Numeric, out: Numeric, a: Numeric, UPLO: str) -> Numeric:
    turn = _rotation_term(adjoint(out) @ g, eigvalsh_p(a, UPLO=UPLO)[..., None, :])
    return _in_triangle(out @ turn @ adjoint(out), UPLO)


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
def _eig(a: Numeric, part: int) -> Numeric:
    """NumPy's results are real for some matrices. A dtype must not depend on the values."""
    result = np.linalg.eig(a)[part]
    return result.astype(np.result_type(result.dtype, 1j), copy=False)


def _from_eigenbasis(gradient: Numeric, vectors: Numeric) -> Numeric:
    return solve_p(adjoint(vectors), gradient @ adjoint(vectors))


def _eigvals_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    return _from_eigenbasis(gate(g[..., None, :], np.eye(a.shape[-1], dtype=bool)), eig_p(a))


def _eig_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    inner = adjoint(out) @ g
    along = real_p((conj(out) * g).sum(-2, keepdims=True))  # the vectors keep the length 1
    across = inner - adjoint(out) @ out * along
    return _from_eigenbasis(_over_gaps(across, inner, conj(eigvals_p(a))[..., None, :]), out)


# The values and the vectors of a general matrix. Both come from `np.linalg.eig`, to have one order.
eigvals_p: Op = Primitive("eigvals", lambda a: _eig(a, 0), _eigvals_rule, batch=broadcasting)
eig_p: Op = Primitive("eig", lambda a: _eig(a, 1), _eig_rule, batch=broadcasting)


@quiet
def _singular_vectors(a: Numeric) -> Numeric:
    """U above V, for a = U @ diag(s) @ V.T: an op has one output."""
    if not np.isfinite(a).all():  # on which LAPACK may never return
        raise np.linalg.LinAlgError("svd needs finite entries")
    u, _, vt = np.linalg.svd(a, full_matrices=False)
    return np.concatenate([u, adjoint(vt)], -2)


def _split_u_v(joined: Numeric, a: Numeric) -> tuple[Numeric, Numeric]:
    return joined[..., : a.shape[-2], :], joined[..., a.shape[-2] :, :]


def thin_vectors(a: Numeric) -> tuple[Numeric, Numeric]:
    """U and V, with as many columns as `a` has singular values."""
    return _split_u_v(singular_vectors_p(a), a)


def _singular_values_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    u, v = thin_vectors(a)
    return (u * gate(g, out != 0)[..., None, :]) @ adjoint(v)


def _singular_vectors_rule(g: Numeric, out: Numeric, a: Numeric) -> Numeric:
    (u, v), (gu, gv), s = _split_u_v(out, a), _split_u_v(g, a), svdvals_p(a)[..., None, :]
    left, right = adjoint(u) @ gu, adjoint(v) @ gv
    turn = _rotation_term(left + right, s) + _ratio(skew(left - right), s + adjoint(s))
    # The vectors on the longer side can also leave the space that they span.
    if a.shape[-2] > a.shape[-1]:
        return (u @ turn + _ratio(gu - u @ left, s)) @ adjoint(v)
    if a.shape[-2] < a.shape[-1]:
        return u @ adjoint(v @ adjoint(turn) + _ratio(gv - v @ right, s))
    return u @ turn @ adjoint(v)


svdvals_p: Op = Primitive(
    "singular_values", quiet(np.linalg.svdvals), _singular_values_rule, batch=broadcasting
)
singular_vectors_p: Op = Primitive(
    "singular_vectors", _singular_vectors, _singular_vectors_rule, batch=broadcasting
)
