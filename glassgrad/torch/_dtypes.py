"""Dtypes, devices and shapes as PyTorch shows them, and the default dtype."""

from __future__ import annotations

import builtins
import enum
import math
from typing import Any, Self, SupportsIndex, overload

import numpy as np
from numpy.typing import DTypeLike

from autograd.methods.torch_conversions import require_cpu

__all__ = [
    "Size",
    "bfloat16",
    "bool",
    "cdouble",
    "cfloat",
    "channels_last",
    "complex64",
    "complex128",
    "contiguous_format",
    "device",
    "double",
    "dtype",
    "finfo",
    "float",
    "float16",
    "float32",
    "float64",
    "get_default_dtype",
    "half",
    "iinfo",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "long",
    "memory_format",
    "preserve_format",
    "set_default_dtype",
    "short",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]  # fmt: skip

BY_NUMPY: dict[np.dtype[Any], dtype] = {}


class dtype:
    """The type of a tensor's entries. NumPy takes it for its own dtype of that name.

    No tensor can have bfloat16 or a complex dtype. Programs can name them, and using one raises.
    """

    def __init__(self, name: str, kind: str, itemsize: builtins.int, usable: builtins.bool) -> None:
        self.name, self.kind, self.itemsize = name, kind, itemsize
        self.is_floating_point, self.is_complex = kind == "f", kind == "c"
        self.is_signed = kind not in "ub"
        if usable:
            self.dtype = np.dtype(name)  # NumPy looks for an attribute of this name
            self.type = self.dtype.type
            BY_NUMPY[self.dtype] = self

    def __eq__(self, other: object) -> builtins.bool:
        if other is None or isinstance(other, dtype) or not hasattr(self, "dtype"):
            return self is other
        return self.dtype == other

    def __hash__(self) -> builtins.int:
        return hash(getattr(self, "dtype", self.name))

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return self.name


bool = dtype("bool", "b", 1, True)
uint8 = dtype("uint8", "u", 1, True)
uint16 = dtype("uint16", "u", 2, True)
uint32 = dtype("uint32", "u", 4, True)
uint64 = dtype("uint64", "u", 8, True)
int8 = dtype("int8", "i", 1, True)
int16 = short = dtype("int16", "i", 2, True)
int32 = int = dtype("int32", "i", 4, True)
int64 = long = dtype("int64", "i", 8, True)
float16 = half = dtype("float16", "f", 2, True)
float32 = float = dtype("float32", "f", 4, True)
float64 = double = dtype("float64", "f", 8, True)
bfloat16 = dtype("bfloat16", "f", 2, False)
complex64 = cfloat = dtype("complex64", "c", 8, False)
complex128 = cdouble = dtype("complex128", "c", 16, False)

_default = float32


def as_numpy(given: DTypeLike | None, otherwise: DTypeLike | None = None) -> np.dtype[Any]:
    """The NumPy dtype for an argument `dtype`. None is `otherwise`, or else the default dtype."""
    given = given if given is not None else _default if otherwise is None else otherwise
    if isinstance(given, dtype) and not hasattr(given, "dtype"):
        raise TypeError(f"glassgrad.torch has no tensors of {given}")
    return np.dtype(given)


def get_default_dtype() -> dtype:
    """The dtype of floats for which none is asked: float32, until `set_default_dtype`."""
    return _default


def set_default_dtype(d: DTypeLike) -> None:
    """Make `d` the dtype of floats for which none is asked, in the whole process."""
    global _default
    if d is None or as_numpy(d).kind != "f":
        raise TypeError(f"the default dtype must be one of floats, got {d}")
    _default = BY_NUMPY[as_numpy(d)]


class finfo:
    """The limits of a dtype of floats, as Python's numbers."""

    def __init__(self, type: DTypeLike | None = None) -> None:
        info = np.finfo(as_numpy(type))
        self.dtype, self.bits = info.dtype.name, info.bits
        self.min, self.max = builtins.float(info.min), builtins.float(info.max)
        self.eps, self.resolution = builtins.float(info.eps), 10.0**-info.precision
        self.tiny = self.smallest_normal = builtins.float(info.tiny)


class iinfo:
    """The limits of a dtype of integers."""

    def __init__(self, type: DTypeLike) -> None:
        info = np.iinfo(as_numpy(type))
        self.dtype, self.bits, self.min, self.max = info.dtype.name, info.bits, info.min, info.max


class device(str):
    """The name of a device. Any can be named, but tensors are only on "cpu"."""

    __slots__ = ()

    def __new__(cls, type: str, index: builtins.int | None = None) -> Self:
        if not isinstance(type, str):
            raise TypeError(f"a device is named by text, such as 'cpu', got {type!r}")
        return super().__new__(cls, type if index is None else f"{type}:{index}")

    @property
    def type(self) -> str:
        """The name without a number: "cuda" for "cuda:0"."""
        return str(self).partition(":")[0]

    @property
    def index(self) -> builtins.int | None:  # type: ignore[override]
        """The number after the colon, if there is one."""
        number = str(self).partition(":")[2]
        return builtins.int(number) if number else None

    def __eq__(self, other: object) -> builtins.bool:
        """As in PyTorch, a device is not equal to its name."""
        return isinstance(other, device) and str(self) == str(other)

    def __ne__(self, other: object) -> builtins.bool:
        return not self == other

    __hash__ = str.__hash__

    def __enter__(self) -> Self:
        require_cpu(self)
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"


CPU = device("cpu")


class Size(tuple[builtins.int, ...]):
    """The shape of a tensor: a tuple of the lengths of its axes."""

    __slots__ = ()

    def numel(self) -> builtins.int:
        """The number of entries."""
        return math.prod(self)

    @overload
    def __getitem__(self, key: SupportsIndex) -> builtins.int: ...
    @overload
    def __getitem__(self, key: slice) -> Size: ...
    def __getitem__(self, key: SupportsIndex | slice) -> builtins.int | Size:
        if isinstance(key, slice):
            return Size(tuple.__getitem__(self, key))
        length: builtins.int = tuple.__getitem__(self, key)
        return length

    def __add__(self, other: tuple[builtins.int, ...]) -> Size:  # type: ignore[override]
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


class memory_format(enum.Enum):
    """An order of the entries in memory. It changes no result, so any is taken and none is used."""

    preserve_format = enum.auto()
    contiguous_format = enum.auto()
    channels_last = enum.auto()

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    __str__ = __repr__


preserve_format, contiguous_format, channels_last = memory_format
