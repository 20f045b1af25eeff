"""Tensor: a node that holds an array."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.core.arrays import as_array, as_constant, as_output, run_users_op
from autograd.core.backward import backward
from autograd.core.node import NO_OPTIONS, Node, next_serial, require_graph
from autograd.core.ownership import held_elsewhere
from autograd.modes import escape, local, switch
from autograd.ops import elementwise, index, logic, products
from autograd.ops import shape as shapes
from autograd.ops.op import Op, Shape, shape_of
from autograd.spellings.methods import ArrayMethods
from autograd.spellings.operators import binary, unary

__all__ = ["Tensor"]


class Tensor(ArrayMethods):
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
        if not isinstance(label, str):
            raise TypeError(f"the label of a Tensor is text, got {label!r}")
        if not isinstance(data, Tensor) or (data._tracked and local.modes.tracking):
            data = Tensor._leaf(as_array(data, copy=True))
        else:
            data = data.detach()
        if dtype is None and requires_grad and data.dtype.kind != "f":
            dtype = np.float64
        self._start((data if dtype is None else shapes.astype(data, dtype))._data)
        if requires_grad is not False:
            self.requires_grad = requires_grad
        self.label = label

    def _start(self, data: Any) -> None:
        # Node._start is written out, since a training step makes dozens of tensors.
        self._data = data
        self._grad = self.op = None
        self.inputs = self.needed = self.seen = ()
        self.options = NO_OPTIONS
        self.label = ""
        self.scope = local.modes.scope
        self.serial = next_serial()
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
        operands, data, needed = [*inputs], [], []
        for x in inputs:
            if isinstance(x, Tensor):
                if observer is not None:
                    observer.reads(x, "data")
                    x._shared = True
                data.append(x._data if x._shared else x._snapshot())
                needed.append(x._tracked)
            elif isinstance(x, Node):
                data.append(x._data)
                needed.append(True)
            elif type(x) is list or type(x) is tuple:  # it may hold nodes
                return op(*inputs, **options)
            else:
                x = operands[len(data)] = as_constant(x)
                data.append(x)
                needed.append(False)

        tracked = modes.tracking and True in needed
        try:
            if op.builtin:
                out = op.forward(*data, **options) if options else op.forward(*data)
            else:
                out = run_users_op(op, data, options, tracked)
        except Exception:
            escape(f"it catches an error of {op.name}")  # which is a branch on the data
            raise
        if type(out) is not np.ndarray or out.dtype.kind not in "fiub":
            out = as_output(op, out)
        elif observer is not None:
            out = out.view()  # observers tell results apart by identity
        result = object.__new__(Tensor)
        result._start(out)
        if tracked and out.dtype.kind == "f":
            result.op = op
            result.inputs = tuple(operands)
            result.needed = tuple(needed)
            result.seen = (out, *data)
            result.options = options
            result._tracked = True
        if observer is not None:
            observer.forward(op, operands, (out, *data), options, result)
        return result

    def _snapshot(self) -> Any:
        """The data for an op to keep, safe from whoever still holds what `.data` gave them."""
        if held_elsewhere(self):
            return self._data.copy()
        self._shared = True
        return self._data

    def backward(
        self, gradient: Any = None, *, create_graph: bool = False, retain_graph: bool = True
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of every leaf that it depends on.

        A tensor with several entries needs `gradient`, the weight of each. `create_graph` makes
        the gradients differentiable. `retain_graph=False` frees the graph on the way.
        """
        require_graph(self, "call backward() on")
        if gradient is not None:
            gradient = self._like_self(gradient, "gradient").copy()
        elif self._data.size == 1:
            gradient = Tensor._leaf(np.array(1, self.dtype, ndmin=self._data.ndim))
        else:
            raise ValueError(
                f"backward() needs one number to differentiate, but the shape is {self.shape}. "
                "Reduce it with .sum() or .mean(), or pass a `gradient` of that shape."
            )
        backward(self, gradient, create_graph, retain_graph)

    def _like_self(self, x: Any, what: str) -> Tensor:
        """`x` as a Tensor of this dtype; its shape must already agree."""
        if shape_of(x) != self.shape:
            raise ValueError(f"the {what} has shape {shape_of(x)}, but the tensor {self.shape}")
        tensor: Tensor = shapes.astype(as_tensor(x), self.dtype)
        return tensor

    def _store(self, gradient: Any) -> None:
        is_leaf, observer = self.op is None, local.modes.observer
        if type(gradient) is np.ndarray and observer is None:
            array, gradient = gradient, object.__new__(Tensor)
            gradient._start(array)
        elif gradient is not None:
            gradient = self._like_self(gradient, "gradient")
            if is_leaf:  # `a + b` hands one gradient to both, and each may be updated by itself
                gradient = gradient.copy()
        if not is_leaf:
            self._grad = gradient
        elif gradient is not None and self._tracked:
            if observer is not None:
                observer.reads(self, "grad")
                observer.writes(self, "grad")
            self._grad = gradient if self._grad is None else self._grad + gradient

    def _announce(self, field: str) -> None:
        observer = local.modes.observer
        if observer is not None:
            observer.writes(self, field)

    def _bind(self, new: Any) -> None:
        """Take a new array, or the array of an op's result. The old one stays with its graphs."""
        self._announce("data")
        if isinstance(new, Tensor):
            new = new._data if new._shared else new._snapshot()
        self._data = np.asarray(new)
        self._shared = True

    @property
    def data(self) -> NDArray[Any]:
        """The array. Writing to it changes the tensor, and no graph that is already built."""
        self._read(".data")
        if self._shared:
            if held_elsewhere(self) or not _is_own(self._data):
                self._data = np.array(self._data)
            self._shared = False
        data: NDArray[Any] = self._data
        return data

    @data.setter
    def data(self, data: Any) -> None:
        if data is self._data:  # the end of `t.data -= step`
            return
        with switch("tracking", False):
            new = Tensor(data)
            if self.dtype.kind == "f":
                new = shapes.astype(new, self.dtype)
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
            if isinstance(grad, int | float | np.number):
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
            twin: Tensor = self.copy()
        return twin

    def zero_(self) -> Self:
        """Set every entry to 0 and return the tensor, as in `w.grad.zero_()`."""
        self[...] = 0
        return self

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
        self._bind(shapes.astype(result, self.dtype))
        return self

    def __setitem__(self, key: Any, values: Any) -> None:
        # Only the statement itself holds the `t[0]` of `t[0][1] = v`. Python 3.14 counts otherwise.
        is_temporary = sys.getrefcount(self) <= 3 and sys.version_info < (3, 14)
        if is_temporary and self._data.base is not None:
            raise RuntimeError(
                "this assignment would be lost: a slice, a reshape or a transpose of a Tensor is "
                "a Tensor of its own, not a view. Index once: t[i, j] = v for t[i][j] = v."
            )
        modes = local.modes
        if modes.observer is None and not (modes.tracking and self._tracked):
            values = shapes.operand(values) if shapes.holds_node(values) else as_constant(values)
            if not (modes.tracking and getattr(values, "requires_grad", False)):
                self.data[key] = values  # in place, so that filling a tensor in a loop is linear
                return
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
        ndim: int = self._data.ndim
        return ndim

    @property
    def size(self) -> int:
        size: int = self._data.size
        return size

    @property
    def dtype(self) -> np.dtype[Any]:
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

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int:  # a loop over rows has no key to take apart
            return self._apply(index.gather, (self,), {"key": (key,)})
        return index.getitem(self, key)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length and cannot be iterated")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, number: Any) -> bool:
        return bool((self == number).any())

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


def _is_own(array: Any) -> bool:
    """Whether `array` is no view of another, and can be written to."""
    return type(array) is np.ndarray and array.base is None and array.flags.writeable
