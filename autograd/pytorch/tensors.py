"""Making and converting tensors, and asking about them, in PyTorch's words."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from autograd.core import creation, devices
from autograd.core.tensor import Tensor
from autograd.modes import switch
from autograd.ops.operands import Result, Shape, node_in
from autograd.ops.shape import astype
from autograd.pytorch.defaults import get_default_dtype
from autograd.pytorch.shapes import spread

__all__ = [
    "BoolTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor", "Size", "as_tensor",
    "clone", "device", "empty", "empty_like", "from_numpy", "is_tensor", "logspace", "numel",
    "tensor",
]  # fmt: skip

DTYPES: dict[str, np.dtype[Any]] = {
    **{name: np.dtype(name) for name in ("float16", "float32", "float64", "bool", "uint8")},
    **{name: np.dtype(name) for name in ("int8", "int16", "int32", "int64")},
}
CASTS = {
    "half": "float16", "float": "float32", "double": "float64", "bool": "bool", "byte": "uint8",
    "short": "int16", "int": "int32", "long": "int64",
}  # fmt: skip


class Size(tuple[int, ...]):
    """A shape. It is a tuple, so `t.shape == Size([2, 3])` works."""

    __slots__ = ()

    def numel(self) -> int:
        """The number of entries."""
        return math.prod(self)


class Count(int):
    """What `t.size` is: NumPy's number of entries, and when it is called PyTorch's shape."""

    _shape: Shape

    def __call__(self, dim: int | None = None) -> Any:
        return Size(self._shape) if dim is None else self._shape[dim]

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        # NumPy takes only a plain int as weak: a subclass would widen float32.
        plain = (int(x) if type(x) is Count else x for x in inputs)
        return getattr(ufunc, method)(*plain, **options)


def size(tensor: Tensor) -> Count:
    """The number of entries. Called, `size()` gives the shape and `size(dim)` one length."""
    count = Count(tensor._data.size)
    count._shape = tensor._data.shape
    return count


class device(str):
    """The name of a device, "cpu" or "cuda". It is text, which also has PyTorch's `.type`."""

    __slots__ = ()

    def __new__(cls, type: str) -> Self:
        if not isinstance(type, str):
            raise TypeError(f"a device is named by text, such as 'cpu', got {type!r}")
        return super().__new__(cls, type)

    @property
    def type(self) -> str:
        """The name without a number: "cuda" for "cuda:0"."""
        return self.partition(":")[0]


def _has_own_dtype(data: Any) -> bool:
    """Whether `data` holds anything but Python's numbers."""
    if isinstance(data, list | tuple):
        return not set(map(type, data)) <= {float, int, bool} and any(map(_has_own_dtype, data))
    return hasattr(data, "dtype") or hasattr(data, "__array__")


def tensor(
    data: Any, dtype: Any = None, *, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """A new leaf with a copy of `data`, on `device`, tracked if `requires_grad`.

    Without a `dtype`, Python's floats become float32 as in PyTorch; `Tensor(data)` keeps float64.

    >>> tensor([1.0, 2.0])
    Tensor([1., 2.], dtype=float32)
    """
    with switch("tracking", False):
        made = Tensor(
            Tensor._stack(data)
            if isinstance(data, list | tuple) and node_in(data) is not None
            else data
        )
        if dtype is None and made.dtype == np.float64 and not _has_own_dtype(data):
            dtype = get_default_dtype()
        made = devices.moved(made if dtype is None else astype(made, dtype), device)
    result: Tensor = made.requires_grad_() if requires_grad else made
    return result


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Result:
    """`data` in `dtype` and on `device`. A Tensor keeps its graph; anything else is copied."""
    if isinstance(data, Tensor):
        return to(data, dtype=dtype, device=device)
    return tensor(data, dtype, device=device)


def from_numpy(ndarray: Any) -> Tensor:
    """A tensor with a copy of `ndarray`. Unlike PyTorch's, it does not see later writes to it."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected a NumPy array, got a {type(ndarray).__name__}")
    return Tensor(ndarray)


def empty(
    *shape: Any, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """`zeros(*shape, dtype, device, requires_grad)`, to be filled. It is float32 by default."""
    dtype = get_default_dtype() if dtype is None else dtype
    return creation.zeros(*shape, dtype=dtype, device=device, requires_grad=requires_grad)


empty_like = creation.zeros_like


def logspace(
    start: float, end: float, steps: int, base: float = 10.0, *, dtype: Any = None
) -> Tensor:
    """`steps` numbers from `base ** start` to `base ** end`, in `dtype` or float32."""
    return tensor(np.logspace(start, end, steps, base=base).tolist(), dtype)


def _typed(dtype: str) -> Any:
    def make(*data: Any) -> Tensor:
        if all(isinstance(x, int | np.integer | Size) for x in data):
            return creation.zeros(spread(data or (0,)), dtype=dtype)
        (entries,) = data
        return tensor(entries, dtype)

    make.__doc__ = f"A tensor of {dtype}: a copy of `data`, or zeros if that is a shape's lengths."
    vars(make)["dtype"] = np.dtype(dtype)  # so that NumPy takes it for one, in t.type(FloatTensor)
    return make


FloatTensor, DoubleTensor, BoolTensor = _typed("float32"), _typed("float64"), _typed("bool")
IntTensor, LongTensor = _typed("int32"), _typed("int64")


def is_tensor(obj: Any) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


def numel(input: Any) -> int:
    """The number of entries of `input`."""
    return math.prod(input.shape)


def clone(input: Any) -> Result:
    """A copy of `input`, through which the gradient flows."""
    return input.copy()


def destination(targets: tuple[Any, ...], dtype: Any, device: Any) -> tuple[Any, Any]:
    """The dtype and the device that the arguments of `to` name."""
    for target in targets:
        if isinstance(target, Tensor):
            dtype, device = target.dtype, target.device
        elif isinstance(target, str) and target not in np.sctypeDict:
            device = str(target)
        elif target is not None:
            dtype = np.dtype(target)
    return dtype, device


def to(
    self: Any,
    *targets: Any,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Result:
    """The tensor in a `dtype`, on a `device`, or like another tensor. The gradient follows.

    If nothing changes it is the tensor itself, unless `copy`. `non_blocking` has no effect.
    """
    dtype, device = destination(targets, dtype, device)
    result = devices.moved(
        self if dtype is None or self.dtype == dtype else astype(self, dtype), device
    )
    return self.copy() if copy and result is self else result


def new(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The method `new_zeros` and its kin."""

    def method(self: Tensor, *arguments: Any, **options: Any) -> Tensor:
        return make(*arguments, **{"dtype": self.dtype, "device": self.device, **options})

    method.__doc__ = f"`{make.__name__}(...)`, with this tensor's dtype and device."
    return method
