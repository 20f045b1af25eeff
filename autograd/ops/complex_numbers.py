"""The parts of a complex number, and the convention for complex gradients.

The gradient of a real loss L by z = x + iy is dL/dx + i dL/dy, the direction of steepest ascent, as
in PyTorch. Every `.grad`, hook and transform has that meaning.

For a holomorphic function f, the chain rule then gives g * conj(f'(z)). The op's rule computes
g * f'(z), as for real numbers, so `for_complex` wraps it: conj(rule(conj(g))). A real input takes
the real part of its gradient.
"""

from __future__ import annotations

from functools import cache, wraps
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.op import Elementwise, Op, Primitive, Rule
from autograd.ops.operands import Numeric, is_complex

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = ["conj"]

conj_p: Op = Elementwise("conj", np.conj, lambda g, out, z: conj_p(g))
real_p = Elementwise("real", lambda z: np.array(np.real(z)), lambda g, out, z: g)
imag_p = Elementwise("imag", lambda z: np.array(np.imag(z)), lambda g, out, z: g * 1j)


def conj(z: ArrayLike) -> Tensor:
    """The complex conjugate, entry by entry. Real numbers are returned as they are.

    Args:
        z: real or complex numbers.
    """
    return conj_p(z) if is_complex(z) else cast("Tensor", z)


def real_part(z: Numeric) -> Numeric:
    """The real part of complex numbers. Real ones are returned as they are."""
    return real_p(z) if is_complex(z) else z


def squared_magnitude(z: Tensor) -> Tensor:
    """|z|², which unlike `abs(z) ** 2` has all its derivatives at 0."""
    return cast("Tensor", real_part(z * conj(z)))


# The primitives that may give complex numbers. Any other refuses them.
HOLOMORPHIC = {
    "multiply", "divide", "power", "square", "sqrt", "reciprocal", "exp", "expm1", "log", "log1p",
    "log2", "log10", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh",
    "arcsinh", "arccosh", "arctanh", "sigmoid", "prod", "cumprod", "logsumexp", "softmax",
    "log_softmax", "matmul", "linear", "einsum", "correlate", "conv2d", "conv2d_input",
    "conv2d_weight", "solve", "solve_triangular", "inv", "det", "cofactors", "expm",
    "solve_sylvester", "sqrtm",
}  # fmt: skip
# These rules need no wrapping: they are linear with real coefficients, or conjugate by themselves.
SELF_CONJUGATING = {
    "identity", "copy", "negative", "add", "subtract", "gate", "where", "astype", "round", "sign",
    "conj", "reshape", "transpose", "broadcast_to", "concatenate", "stack", "index", "scatter",
    "set", "sum", "mean", "cumsum", "fft", "ifft", "rfft", "signdet", "cholesky", "eigenvectors",
    "singular_vectors", "qr", "complement", "pinv", "eigvals", "eig", "fixed_point",
    "sparse_matmul", "sparse_solve",
}  # fmt: skip


def for_complex(op: Op) -> Op:
    """The op that a node records in place of `op` when the call is on complex numbers."""
    if hasattr(op, "_is_conjugated"):
        return op
    if isinstance(op, Primitive):
        return _primitive_for_complex(op)
    return op if op.builtin else _with_conjugated_rules(op)  # the former sweeps a graph of ops


@cache
def _primitive_for_complex(op: Primitive) -> Op:
    if op.name not in HOLOMORPHIC | SELF_CONJUGATING:
        raise TypeError(
            f"{op.name} is not defined for complex numbers. Take .real, .imag or abs() first."
        )
    return _with_conjugated_rules(op) if op.name in HOLOMORPHIC else op


def _with_conjugated_rules(op: Op) -> Op:
    twin = object.__new__(type(op))
    vars(twin).update(vars(op), _is_conjugated=True)
    twin.rules = tuple(rule and _conjugated(rule) for rule in op.rules)
    twin.vjp = op.vjp and _conjugated(op.vjp)
    return twin


def _conjugated(rule: Rule) -> Rule:
    @wraps(rule)
    def wrapped(g: Numeric, /, *arguments: Numeric, **options: Any) -> Numeric:
        result = rule(conj(g), *arguments, **options)
        if isinstance(result, list | tuple):  # of a rule for all inputs
            return type(result)(conj(part) for part in result)
        return conj(result)

    return wrapped
