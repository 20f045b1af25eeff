"""The ways out of the graph: numbers, arrays, text and pickles. None may cut it unnoticed."""

import sys
from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.modes import local
from autograd.ops.operands import Operand
from autograd.spellings import protocols
from autograd.support.site import GraphWarning, warn
from autograd.support.source import Conversion, conversion_in

_ASSIGNMENT = (
    "assignment into an array would cut the graph of a tracked node. Fill a Tensor instead, such "
    "as np.zeros_like(t), or stack() a list of nodes; .item() leaves the graph on purpose."
)


class Conversions(Operand):
    """A node that Python and NumPy can take the value of."""

    __slots__ = ()

    def item(self) -> Any:
        """The one entry as a Python number, outside the graph."""
        return self._number(".item()")

    def numpy(self) -> NDArray[Any]:
        """A copy of the data as an array, outside the graph."""
        return np.array(self._read(".numpy()"))

    def to_numpy(self) -> NDArray[Any]:
        """`numpy()`, under the name that matplotlib looks for."""
        return self.numpy()

    def _number(self, how: str) -> Any:
        data = np.asarray(self._read(how))
        if data.size != 1:
            raise ValueError(f"{how} needs exactly one entry, but the shape is {data.shape}")
        return data.item()

    def __float__(self) -> float:
        if local.modes.tracking and self.requires_grad:
            conversion = conversion_in(sys._getframe(1))
            if conversion is Conversion.ASSIGNMENT:
                if isinstance(self, Sized):  # NumPy will bury the error under one of its own
                    warn(_ASSIGNMENT, GraphWarning)
                raise TypeError(_ASSIGNMENT)
            if local.modes.differentiating:
                raise TypeError(
                    "float() of a tracked node would cut the graph that is being differentiated. "
                    "Use np.exp for math.exp, and so on; .item() leaves the graph on purpose."
                )
            if conversion is Conversion.HIDDEN:
                warn(
                    "a tracked node is taken as a plain number here, which cuts its graph. Make "
                    "a Tensor of the array that it goes with; .item() leaves the graph on purpose.",
                    GraphWarning,
                )
        return float(self._number("float()"))

    def __int__(self) -> int:
        return int(self._number("int()"))

    def __bool__(self) -> bool:
        return bool(self._number("a truth test"))

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        data = np.asarray(self._read("formatting"))
        return np.array2string(data, separator=", ", formatter={"all": lambda x: format(x, spec)})

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a node gives NumPy a copy of its data; .data is the array itself")
        return np.asarray(protocols.to_array(self, "conversion to an array"), dtype)

    @property
    def _mask(self) -> Any:
        """`np.ma` takes any object's `_data` without asking, but it also looks for this."""
        protocols.to_array(self, "arithmetic with a masked array", "Use its .filled(value).")
        return np.ma.nomask

    def __reduce__(self: Any) -> tuple[Any, ...]:
        if self.op is not None:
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

    @classmethod
    def _restore(cls: Any, data: Any, requires_grad: bool) -> Any:
        """Pickles name this method."""
        node = cls._leaf(data)
        if node.requires_grad != requires_grad:
            node._tracked = requires_grad
        return node
