"""How data from outside becomes the arrays that ops work on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.node import Node
from autograd.ops.op import Op, hint, locked


def as_array(data: Any, copy: bool | None = None) -> NDArray[Any]:
    """Users' data as an array of real numbers or booleans."""
    if type(data) is not np.ndarray and hasattr(data, "filled") and hasattr(data, "mask"):
        raise TypeError("a masked array would lose its mask: use .filled(value) first")
    array = np.array(data, copy=copy)
    if array.dtype.kind == "O":  # a table with columns of several types, or huge integers
        if not all(hasattr(x, "__float__") and not isinstance(x, Node) for x in array.flat):
            kind = type(data).__name__
            found = f"this {kind} holds other things" if array.ndim else f"got a {kind}"
            raise TypeError(f"expected numbers, but {found}")
        array = array.astype(np.float64)
    if array.dtype.kind not in "fiub":
        kind = "complex numbers" if array.dtype.kind == "c" else f"data of dtype {array.dtype}"
        raise TypeError(f"expected real numbers or booleans, got {kind}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_constant(x: Any) -> Any:
    """An operand that is not a node. NumPy's scalars become Python's, which never widen."""
    if type(x) in (float, int, bool) or (type(x) is np.ndarray and x.dtype.kind in "fiub"):
        return x
    if isinstance(x, np.floating | np.integer | np.bool_):
        return x.item()
    return as_array(x)


def run_users_op(op: Op, data: Sequence[Any], options: Mapping[str, Any], tracked: bool) -> Any:
    """The result of a forward function that is not the library's, held to the contract."""
    try:
        out = op.forward(*map(locked, data), **options)
    except Exception as error:
        error.add_note(f"This was in the forward function of op {op.name!r}.{hint(error)}")
        raise
    out = as_output(op, out)
    if tracked and out.dtype.kind != "f" and (op.vjp or any(op.rules)):
        raise TypeError(
            f"op {op.name!r} has a gradient rule, but its forward function returned {out.dtype} "
            "data, which cannot carry a gradient. Return floats: .astype(x.dtype)."
        )
    return out


def as_output(op: Op, out: Any) -> NDArray[Any]:
    """What a forward function returned, as an array."""
    if isinstance(out, np.floating):
        return np.asarray(out)
    if isinstance(out, Node | tuple):
        raise TypeError(
            f"the forward function of op {op.name!r} must return one plain number or array, not a "
            f"{type(out).__name__}. Pass every Value or Tensor that it uses as an input."
        )
    try:
        return as_array(out)
    except TypeError as error:
        raise TypeError(f"the result of op {op.name!r}: {error}") from None
