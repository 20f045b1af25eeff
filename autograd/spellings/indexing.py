"""What a Tensor has and a Value lacks: a shape, entries to index, and the operators of arrays."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.ops import arrange, index, logic, products
from autograd.ops.operands import Shape, quiet, shape_of
from autograd.spellings.methods import ArrayMethods
from autograd.spellings.operators import binary, in_place, unary


class TensorMethods(ArrayMethods):
    """The methods that need an array as `_data`."""

    __slots__ = ()
    _data: Any

    @property
    def shape(self) -> Shape:
        """The length of each axis, as a tuple."""
        shape: Shape = self._data.shape
        return shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        ndim: int = self._data.ndim
        return ndim

    @property
    def size(self) -> int:
        """The number of entries."""
        size: int = self._data.size
        return size

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries, as a NumPy dtype."""
        dtype: np.dtype[Any] = self._data.dtype
        return dtype

    @property
    def at(self) -> index.At:
        """`t.at[i].set(v)` and `t.at[i].add(v)` give a changed copy, with gradients for both."""
        return index.At(self)

    __matmul__, __rmatmul__ = binary(products.matmul)
    __and__, __rand__ = binary(logic.bitwise_and)
    __or__, __ror__ = binary(logic.bitwise_or)
    __xor__, __rxor__ = binary(logic.bitwise_xor)
    __invert__ = unary(logic.invert)
    __imatmul__ = in_place(products.matmul)
    __iand__ = in_place(logic.bitwise_and)
    __ior__ = in_place(logic.bitwise_or)
    __ixor__ = in_place(logic.bitwise_xor)

    def sort(  # type: ignore[override]
        self: Any, axis: int = -1, kind: str | None = None, *, stable: bool | None = None
    ) -> None:
        """Sort in place, as NumPy does. `np.sort(t)` gives a sorted copy."""
        self[...] = arrange.sort(self, operator.index(axis), kind, stable=stable)

    def fill(self: Any, value: Any) -> None:
        """Set every entry to `value`."""
        if shape_of(value):
            raise ValueError(f"fill takes one number, got shape {shape_of(value)}: use t[...] = v")
        self[...] = value

    def tolist(self) -> Any:
        """The data as nested lists, outside the graph."""
        return np.asarray(self._read(".tolist()")).tolist()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length and cannot be iterated")
        return self.shape[0]

    def __iter__(self: Any) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, number: Any) -> bool:
        return bool((self == number).any())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.shape:
            raise TypeError("only a 0-d tensor of integers can stand for an integer")
        return int(self)

    @quiet
    def __repr__(self: Any) -> str:
        def shown(data: Any, prefix: str) -> str:
            return np.array2string(data, separator=", ", prefix=prefix, precision=4)

        start = f"{type(self).__name__}("
        parts = [shown(self._read("printing"), start)]
        if self.size > np.get_printoptions()["threshold"] or (self.ndim > 1 and not self.size):
            parts.append(f"shape={self.shape}")
        if self.dtype.name not in ("float64", "int64", "bool"):
            parts.append(f"dtype={self.dtype}")
        if self.label:
            parts.append(f"label={self.label!r}")
        if self.requires_grad:
            parts.append("requires_grad=True" if self.op is None else f"op={self.op.name}")
        if self._grad is not None:
            below = f"\n{' ' * len(start)}grad="
            grad = shown(self.grad._data, below[1:])
            return f"{start}{', '.join(parts)},{below if self.ndim else ' grad='}{grad})"
        return f"{start}{', '.join(parts)})"
