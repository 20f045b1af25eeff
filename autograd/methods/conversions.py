"""The ways out of the graph: numbers, arrays, text and pickles. None may cut it unnoticed."""

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.dispatch import protocols
from autograd.dispatch.unsupported import cure_for, scipy_function
from autograd.methods.torch_shapes import OpError
from autograd.modes import Escape, local
from autograd.ops.operands import Operand, quiet


def item(self: Operand) -> Any:
    """The one entry as a Python number, outside the graph."""
    return _number(self, ".item()")


def numpy(self: Operand) -> NDArray[Any]:
    """A copy of the data as an array, outside the graph."""
    return np.array(self._read(".numpy()"))


def to_numpy(self: Operand) -> NDArray[Any]:
    """`numpy()`, under the name that matplotlib looks for."""
    return numpy(self)


def _number(self: Operand, how: str) -> Any:
    data = np.asarray(self._read(how))
    if data.size != 1:
        raise OpError(f"{how} needs exactly one entry, but the shape is {data.shape}")
    return data.item()


def _refuse_cut(self: Any, how: str) -> None:
    modes = local.modes
    if modes.tracking and self.requires_grad and not getattr(modes.observer, "reports_cuts", 0):
        self._refresh()
        # No gradient is lost where backward() has been through, or where there is no graph.
        is_done = self.saved is None or (self.op is not None and self._grad is not None)
        if modes.differentiating or not is_done:
            raise TypeError(
                f"{how} would cut the graph of a tracked {type(self).__name__}. To keep the "
                "gradient, use np.exp for math.exp, and so on, and fill a Tensor such as "
                "np.zeros_like(t) in place of an array. For the number alone, use .item()."
            )


def to_float(self: Operand) -> float:
    _refuse_cut(self, "float()")
    return float(_number(self, "float()"))


def to_complex(self: Operand) -> complex:
    _refuse_cut(self, "complex()")
    return complex(_number(self, "complex()"))


def to_int(self: Operand) -> int:
    return int(_number(self, Escape.INTEGER))


def to_bool(self: Operand) -> bool:
    return bool(_number(self, Escape.TRUTH))


@quiet
def formatted(self: Operand, spec: str) -> str:
    if not spec:
        return str(self)
    data = np.asarray(self._read(Escape.FORMATTING))
    return np.array2string(data, separator=", ", formatter={"all": lambda x: format(x, spec)})


def to_array(
    self: Operand, dtype: DTypeLike | None = None, copy: bool | None = None
) -> NDArray[Any]:
    """Unless NumPy asks for a copy, the array is read-only, so that no write to it is lost."""
    if protocols.is_sparse_product(sys._getframe().f_back):
        return np.empty((), object)  # SciPy then leaves the product to `__rmatmul__`
    return np.array(protocols.to_array(self, "conversion to an array"), dtype, copy=copy)


def reduce_for_pickle(self: Any) -> tuple[Any, ...]:
    self._refresh()
    if self.op is not None:
        if called := scipy_function():
            raise TypeError(f"{called} would cut the graph of a tracked node. {cure_for(called)}")
        raise TypeError(
            f"cannot copy or pickle the result of {self.op.name!r}, because its graph would "
            "be lost. Only leaves can be copied: use .detach() for the value alone."
        )
    data, grad = self._read("copying or pickling"), self._grad
    if getattr(grad, "op", None) is not None:  # left by create_graph=True
        grad = grad._leaf(grad._data)
    state = {"label": self.label, "_grad": grad, **getattr(self, "__dict__", {})}
    data = data.copy() if isinstance(data, np.ndarray) else data
    return type(self)._restore, (data, self.requires_grad), (None, state)
