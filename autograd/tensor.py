"""Tensor: a node that holds an array."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.backward import backward
from autograd.modes import local, switch
from autograd.node import NO_OPTIONS, Node, require_graph
from autograd.op import Op, Shape, shape_of
from autograd.operators import Operators, binary, unary
from autograd.ops import (
    arrange,
    contractions,
    elementwise,
    index,
    logic,
    products,
    reduce,
    statistics,
)
from autograd.ops import shape as shapes


def as_array(data: Any, copy: bool | None = None) -> NDArray[Any]:
    """Users' data as an array of real numbers or booleans."""
    if isinstance(data, np.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask: use .filled(value) first")
    array = np.array(data, copy=copy)
    if array.dtype.kind == "O":  # a table with columns of several types, or huge integers
        if not all(hasattr(x, "__float__") and not isinstance(x, Node) for x in array.flat):
            raise TypeError(f"expected numbers, but this {type(data).__name__} holds other things")
        array = array.astype(np.float64)
    if array.dtype.kind not in "fiub":
        kind = "complex numbers" if array.dtype.kind == "c" else f"data of dtype {array.dtype}"
        raise TypeError(f"expected real numbers or booleans, got {kind}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _constant(x: Any) -> Any:
    """An operand that is not a node. NumPy's scalars become Python's, which never widen."""
    if isinstance(x, np.floating | np.integer | np.bool_):
        return x.item()
    if type(x) in (float, int, bool) or (type(x) is np.ndarray and x.dtype.kind in "fiub"):
        return x
    return as_array(x)


class Tensor(Operators):
    """An array that remembers how it was computed, if it or an input `requires_grad`.

    >>> w = Tensor([1.0, 2.0, 3.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> w.grad
    Tensor([2., 4., 6.])
    """

    # `_shared` is set once anything else may hold the array; `.data` then hands out a copy.
    __slots__ = ("__weakref__", "_shared", "_tracked")
    _rank = 2
    _shared: bool
    _tracked: bool

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        dtype: DTypeLike | None = None,
        label: str = "",
    ) -> None:
        if not isinstance(data, Tensor) or (data._tracked and local.modes.tracking):
            data = Tensor._leaf(as_array(data, copy=True))
        if dtype is None and requires_grad and data.dtype.kind != "f":
            dtype = np.float64
        with switch("tracking", False):
            self._start(data.astype(data.dtype if dtype is None else dtype).detach()._data)
        self.requires_grad = requires_grad
        self.label = label

    def _start(self, data: Any) -> None:
        Node._start(self, data)
        self._tracked = False
        self._shared = True

    def _link(self, *record: Any) -> None:
        Node._link(self, *record)
        self._tracked = True

    @classmethod
    def _restore(cls, data: Any, requires_grad: bool) -> Self:
        tensor = cls._leaf(data)
        tensor._tracked = requires_grad
        return tensor

    @classmethod
    def _stand_in(cls, node: Node, data: Any) -> Any:
        return super(Tensor, Tensor)._stand_in(node, data)

    @classmethod
    def _apply(cls, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
        if options or len(inputs) != len(op.rules):
            op._check_call(inputs, options)
        modes = local.modes
        observer = modes.observer
        operands, data, needed = [], [], []
        for x in inputs:
            if isinstance(x, Tensor):
                if observer is not None:
                    observer.reads(x, "data")
                x._shared = True
                data.append(x._data)
                needed.append(x._tracked)
            elif isinstance(x, Node):
                data.append(x._data)
                needed.append(True)
            else:
                x = _constant(x)
                data.append(x)
                needed.append(False)
            operands.append(x)

        out = op.forward(*data, **options) if options else op.forward(*data)
        if type(out) is not np.ndarray or out.dtype.kind not in "fiub":
            out = _checked_output(op, out)
        elif observer is not None:
            out = out.view()  # observers tell results apart by identity
        result = Tensor._leaf(out)
        if modes.tracking and True in needed and out.dtype.kind == "f":
            result._link(op, tuple(operands), tuple(needed), (out, *data), options)
        if observer is not None:
            observer.forward(op, operands, (out, *data), options, result)
        return result

    def backward(
        self, gradient: Any = None, *, create_graph: bool = False, retain_graph: bool = True
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of every leaf that it depends on.

        A tensor with several entries needs `gradient`, the weight of each. `create_graph` makes
        the gradients differentiable. `retain_graph=False` frees the graph on the way.
        """
        require_graph(self, "call backward() on")
        if gradient is None and self.size != 1:
            raise ValueError(
                f"backward() needs one number to differentiate, but the shape is {self.shape}. "
                "Reduce it with .sum() or .mean(), or pass a `gradient` of that shape."
            )
        if gradient is None:
            gradient = Tensor._leaf(np.ones(self.shape, self.dtype))
        backward(self, self._like_self(gradient, "gradient"), create_graph, retain_graph)

    def _like_self(self, x: Any, what: str) -> Tensor:
        """`x` as a Tensor of this dtype; its shape must already agree."""
        if shape_of(x) != self.shape:
            raise ValueError(f"the {what} has shape {shape_of(x)}, but the tensor {self.shape}")
        tensor: Tensor = shapes.astype(as_tensor(x), self.dtype)
        return tensor

    def _store(self, gradient: Any) -> None:
        if gradient is not None:
            if type(gradient) is np.ndarray and local.modes.observer is None:
                gradient = Tensor._leaf(gradient)
            else:
                gradient = self._like_self(gradient, "gradient")
        if self.op is not None:
            self._grad = gradient
        elif gradient is not None and self._tracked:
            before = self.grad
            self._announce("grad")
            self._grad = gradient if before is None else before + gradient

    def _announce(self, field: str) -> None:
        observer = local.modes.observer
        if observer is not None:
            observer.writes(self, field)

    def _bind(self, new: Any) -> None:
        """Take a new array, or the array of an op's result. The old one stays with its graphs."""
        self._announce("data")
        self._data = new._data if isinstance(new, Tensor) else np.asarray(new)
        self._shared = True

    @property
    def data(self) -> NDArray[Any]:
        """The array. Writing to it changes the tensor, and no graph that is already built."""
        self._read(".data")
        if self._shared:
            self._data, self._shared = np.array(self._data), False
        data: NDArray[Any] = self._data
        return data

    @data.setter
    def data(self, data: Any) -> None:
        if data is self._data:  # the end of `t.data -= step`
            return
        with switch("tracking", False):
            new = Tensor(data)
            if self.dtype.kind == "f":
                new = new.astype(self.dtype)
        if new.shape != self.shape:
            self.grad = None
        self._bind(new)

    @property
    def grad(self) -> Tensor | None:
        """The gradient from `backward()`: summed over calls in a leaf, the latest elsewhere."""
        observer = local.modes.observer
        if observer is not None:
            observer.reads(self, "grad")
        grad: Tensor | None = self._grad
        return grad

    @grad.setter
    def grad(self, grad: Any) -> None:
        if grad is not None:
            if isinstance(grad, int | float):
                grad = np.full(self.shape, grad)
            grad = self._like_self(grad, "gradient")
        self._announce("grad")
        self._grad = grad

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor build a graph. It can be set on a leaf."""
        return self._tracked

    @requires_grad.setter
    def requires_grad(self, tracked: bool) -> None:
        if not isinstance(tracked, bool | np.bool_):
            raise TypeError(f"requires_grad must be True or False, got {tracked!r}")
        if self.op is not None and not tracked:
            raise RuntimeError("only a leaf can stop being tracked: use .detach()")
        if tracked and self.dtype.kind != "f":
            raise TypeError(f"only floats have gradients, but the dtype is {self.dtype}")
        self._announce("requires_grad")
        self._tracked = bool(tracked)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad` and return the tensor."""
        self.requires_grad = requires_grad
        return self

    def detach(self) -> Tensor:
        """The same data as an untracked tensor."""
        with switch("tracking", False):
            return self.copy()

    def copy(self) -> Tensor:
        """A tensor of its own with the same data; the gradient flows through."""
        twin: Tensor = self._apply(elementwise.identity, (self,), NO_OPTIONS)
        return twin

    def tolist(self) -> Any:
        """The data as nested lists, outside the graph."""
        return np.asarray(self._read(".tolist()")).tolist()

    def _update(self, op: Op, other: Any) -> Any:
        tracking = local.modes.tracking
        if tracking and self._tracked and self.op is None:
            raise RuntimeError(
                "a tracked leaf cannot be changed in place while a graph is being built. "
                "Update it inside `with no_grad():`, or write `t = t + u` for a new node."
            )
        result = op(self, other)
        if result._tracked:
            return result
        if result.shape != self.shape or not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise ValueError(
                f"cannot update a {self.dtype} tensor of shape {self.shape} in place "
                f"with a {result.dtype} result of shape {result.shape}"
            )
        self._bind(result.astype(self.dtype))
        return self

    def __setitem__(self, key: Any, values: Any) -> None:
        result = self.at[key].set(values)
        if result._tracked:
            raise RuntimeError(
                "item assignment would lose the gradient of a tracked tensor. Write "
                "`t = t.at[i].set(v)` for a new node, or assign inside `with no_grad():`."
            )
        self._bind(result)

    @property
    def shape(self) -> Shape:
        shape: Shape = self._data.shape
        return shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        size: int = self._data.size
        return size

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._data.dtype
        return dtype

    @property
    def T(self) -> Any:
        """The tensor with its axes reversed."""
        return shapes.transpose(self)

    @property
    def at(self) -> index.At:
        """`t.at[i].set(v)` and `t.at[i].add(v)` give a changed copy, with gradients for both."""
        return index.At(self)

    def reshape(self, *shape: Any) -> Any:
        """The same entries in a new shape, in which one length may be -1."""
        return shapes.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        """Reorder the axes as NumPy does; by default, reverse them."""
        whole = len(axes) == 1 and not isinstance(axes[0], int)
        return shapes.transpose(self, axes[0] if whole else axes or None)

    __matmul__, __rmatmul__ = binary(products.matmul)
    __and__, __rand__ = binary(logic.bitwise_and)
    __or__, __ror__ = binary(logic.bitwise_or)
    __xor__, __rxor__ = binary(logic.bitwise_xor)
    __invert__ = unary(logic.invert)
    __getitem__ = index.getitem
    astype = shapes.astype
    ravel = flatten = shapes.ravel
    swapaxes = shapes.swapaxes
    squeeze = shapes.squeeze
    sum = reduce.sum
    prod = statistics.prod
    var = statistics.var
    std = statistics.std
    cumsum = statistics.cumsum
    dot = contractions.dot
    take = arrange.take
    mean = reduce.mean
    max = reduce.max
    min = reduce.min
    argmax = reduce.argmax
    argmin = reduce.argmin
    any = reduce.any
    all = reduce.all
    logsumexp = reduce.logsumexp
    softmax = reduce.softmax
    log_softmax = reduce.log_softmax

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length and cannot be iterated")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.shape:
            raise TypeError("only a 0-d tensor of integers can stand for an integer")
        return int(self)

    def __repr__(self) -> str:
        start, data = f"{type(self).__name__}(", np.asarray(self._read("printing"))
        parts = [np.array2string(data, separator=", ", prefix=start, precision=4)]
        if data.size > np.get_printoptions()["threshold"] or (data.ndim > 1 and not data.size):
            parts.append(f"shape={data.shape}")
        if data.dtype.name not in ("float64", "int64", "bool"):
            parts.append(f"dtype={data.dtype}")
        if self.label:
            parts.append(f"label={self.label!r}")
        if self._tracked:
            parts.append("requires_grad=True" if self.op is None else f"op={self.op.name}")
        if self._grad is not None:
            below = f"\n{' ' * len(start)}grad="
            grad = np.array2string(self._grad._data, separator=", ", prefix=below[1:], precision=4)
            return f"{start}{', '.join(parts)},{below if data.ndim else ' grad='}{grad})"
        return f"{start}{', '.join(parts)})"


def as_tensor(x: Any) -> Tensor:
    """A Tensor as it is, a Value as a 0-d Tensor that carries its gradient, other data copied."""
    if isinstance(x, Tensor):
        return x
    if isinstance(x, Node):
        tensor: Tensor = Tensor._apply(elementwise.identity, (x,), NO_OPTIONS)
        return tensor
    return Tensor._leaf(as_array(x, copy=True))


def _checked_output(op: Op, out: Any) -> NDArray[Any]:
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
