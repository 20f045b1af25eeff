"""Sylvester's equation, and the square root of a matrix, whose derivative solves one."""

from collections.abc import Callable, Sequence

import numpy as np

from autograd.core.op import Op, Primitive
from autograd.ops.batching import broadcasting
from autograd.ops.matrices import matrix_transpose
from autograd.ops.operands import Numeric
from autograd.ops.shape import sum_to
from autograd.support.extras import scipy


def _for_each_matrix(name: str, signature: str) -> Callable[..., Numeric]:
    """SciPy's function, over leading axes that broadcast."""

    def forward(*inputs: Numeric) -> Numeric:
        arrays = [np.asarray(x, np.result_type(*inputs, np.float32)) for x in inputs]
        if not all(x.size for x in arrays):
            batch = np.broadcast_shapes(*(x.shape[:-2] for x in arrays))
            return np.zeros(batch + arrays[-1].shape[-2:], arrays[0].dtype)
        function = getattr(scipy("linalg"), name)
        out = np.vectorize(function, [np.complex128], signature=signature)(*arrays)
        is_real = arrays[0].dtype.kind == "f" and not out.imag.any()
        return (
            out.real.astype(arrays[0].dtype)
            if is_real
            else out.astype(np.result_type(arrays[0], 1j))
        )

    return forward


def _sylvester_vjp(
    g: Numeric, out: Numeric, inputs: Sequence[Numeric], needed: Sequence[bool]
) -> list[Numeric]:
    a, b, _ = inputs
    for_q, x = sylvester_p(matrix_transpose(a), matrix_transpose(b), g), matrix_transpose(out)
    parts = -for_q @ x, -x @ for_q, for_q
    return [sum_to(part, x.shape) for part, x in zip(parts, inputs, strict=True)]


# The x with a @ x + x @ b == q.
sylvester_p: Op = Primitive(
    "solve_sylvester",
    _for_each_matrix("solve_sylvester", "(m,m),(n,n),(m,n)->(m,n)"),
    vjp=_sylvester_vjp,
    batch=broadcasting,
)
sqrtm_p = Primitive(
    "sqrtm",
    _for_each_matrix("sqrtm", "(n,n)->(n,n)"),
    lambda g, out, a: sylvester_p(matrix_transpose(out), matrix_transpose(out), g),
    batch=broadcasting,
)
