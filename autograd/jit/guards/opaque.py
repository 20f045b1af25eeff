"""The state of objects that cannot be watched by their attributes, such as a DataFrame.

It is whatever they would pickle. One that refuses to be pickled cannot be watched.
"""

import io
import pickle
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.node import Node
from autograd.core.op import Op
from autograd.jit.constants import kept, matches


class _Pickler(pickle.Pickler):
    """Notes code and nodes by their identity, since they are watched in other ways."""

    def __init__(self, x: Any) -> None:
        file = io.BytesIO()
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.met: list[Any] = []
        self.dump(x)
        self.state: NDArray[np.uint8] = np.frombuffer(file.getbuffer(), np.uint8)

    def reducer_override(self, x: Any) -> Any:
        if issubclass(type(x), type | FunctionType | ModuleType | Node | Op):
            self.met.append(x)
            return id, (id(x),)
        if type(x) is BuiltinFunctionType and x is not id and isinstance(x.__self__, ModuleType):
            return id, (id(x),)
        return NotImplemented


class Pickled:
    """The state that `x` has now. `met` is the code and the nodes that it holds."""

    def __init__(self, x: Any) -> None:
        pickler = _Pickler(x)
        self._x, self._state, self.met = x, kept(pickler.state), pickler.met

    def holds(self) -> bool:
        """Whether the object still has this state."""
        try:
            return matches(_Pickler(self._x).state, self._state)
        except Exception:  # its own pickling code may raise anything
            return False
