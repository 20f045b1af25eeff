"""Tensor: a node that holds an array."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from autograd.core.backward import backward
from autograd.core.checks import check_call, checked_output, op_and_output, warn_of_widening
from autograd.core.hooks import Hook, Hooks, RemovableHandle, add_hook
from autograd.core.node import Node, raw, require_graph
from autograd.core.op import Op
from autograd.core.origins import Origin, note_origin
from autograd.memory import versions, views, writes
from autograd.memory.arrays import as_array, snapshot, with_constants
from autograd.memory.layout import Layout, is_contiguous
from autograd.memory.ownership import data_to_save
from autograd.methods.tensor import TensorMethods
from autograd.methods.torch_conversions import require_cpu
from autograd.modes import escape, local, no_grad, switch
from autograd.ops.elementwise import copy_p, identity
from autograd.ops.operands import NO_OPTIONS, shape_of
from autograd.ops.persistent import PersistentArray
from autograd.ops.shape import astype, astype_p

__all__ = ["Tensor"]

_COPIES = (identity, copy_p, astype_p)  # of a 0-d array, NumPy's give another 0-d array


class Tensor(Node, TensorMethods):
    """An array that remembers how it was computed, if it or an input `requires_grad`.

    Args:
        data: an array, a nested list, a number or another tensor. It is copied.
        requires_grad: whether ops on it build a graph, so that `backward()` fills its `.grad`.
        dtype: the type of the entries. None keeps that of the data, and Python's floats are
            float64.
        label: its name in drawings and messages.

    >>> w = Tensor([1.0, 2.0, 3.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> w.grad
    Tensor([2., 4., 6.])

    Dtypes follow NumPy's rules, except that no scalar widens an array of floats, so
    `np.float64(3) * t` keeps float32. Integers and booleans with `requires_grad` become float64. A
    gradient has the shape and dtype of its tensor. pandas' Series and DataFrames are taken as data.
    Another array type that handles NumPy's calls itself gets its turn, as next to an array.

    Single entries and 0-d results, such as `t.sum()`, act as numbers do in NumPy: `total += x`
    makes a new tensor, and other names keep the old one. A 0-d tensor made from data, such as
    `Tensor(0.0)`, is changed in place unless `x` is tracked. `total[...] += x` always writes in
    place.
    """

    __slots__ = (
        "__weakref__", "_copy_on_write", "_grad_hooks", "_is_number", "_layout", "_origin",
        "_retains", "_tracked", "_versions", "_view",
    )  # fmt: skip
    _origin: Origin  # only where an untracked op has made NaN or infinity: see origins.py
    _copy_on_write: bool  # False while a user may hold the array itself, from `.data`
    _grad_hooks: Hooks | None  # only once one has been registered
    _is_number: bool  # only in an untracked 0-d result, where NumPy gives a scalar: see `is_number`
    _layout: Layout | None
    _retains: bool  # only after `retain_grad()`
    _tracked: bool
    _versions: list[Tensor]  # what it was before each tracked write, if there has been one
    _view: views.View | None  # the link to its base, if it is a view

    _rank = 2
    _result_type: ClassVar[type[Tensor]]  # of op results and gradients: a Parameter's is Tensor
    _has_0d_views: ClassVar[bool] = False  # in PyTorch `t[0]` of a vector is a view, not a number
    _is_tracer: ClassVar[bool] = False  # it takes the place of an array while `compile` records

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        dtype: DTypeLike | None = None,
        label: str = "",
        *,
        device: str | None = None,
    ) -> None:
        if not isinstance(label, str):
            raise TypeError(f"the label of a Tensor is text, got {label!r}")
        if not isinstance(data, Tensor) or (data.requires_grad and local.modes.tracking):
            data = Tensor._leaf(as_array(data, copy=True))
        else:
            data = data.copy()
        if dtype is None and requires_grad and data.dtype.kind not in "fc":
            dtype = np.float64
        require_cpu(device)
        self._start((data if dtype is None else astype(data, dtype))._data)
        if requires_grad is not False:
            self.requires_grad = requires_grad
        self.label = label

    def _start(
        self,
        data: Any,
        op: Op | None = None,
        inputs: tuple[Any, ...] = (),
        needed: tuple[bool, ...] = (),
        saved: tuple[Any, ...] | None = (),
        options: Mapping[str, Any] = NO_OPTIONS,
    ) -> Self:
        self._tracked, self._copy_on_write = op is not None, True
        self._view = self._layout = None
        return Node._start(self, data, op, inputs, needed, saved, options)

    @classmethod
    def _apply(cls, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
        """Run `op` on the data of its inputs, and make the node of the result."""
        if (options or len(inputs) != len(op.rules)) and not (op.vjp and op.builtin):
            check_call(op, inputs, options)
        modes = local.modes
        observer = modes.observer
        data, needed, all_plain = [], [], True
        for x in inputs:
            if isinstance(x, Tensor):
                if observer is not None:
                    observer.reads(x, "data")
                if x._view is not None:
                    x._refresh()
                data.append(x._data if x._copy_on_write else data_to_save(x))
                needed.append(x._tracked)
            elif type(x) is float or type(x) is int:
                data.append(x)
                needed.append(False)
            elif type(x) is list or type(x) is tuple:  # it may hold nodes
                return op(*inputs, **options)
            else:
                data.append(raw(x))
                needed.append(isinstance(x, Node))
                all_plain &= type(data[-1]) is float  # as that of a Value is
        tracked = modes.tracking and True in needed
        if not all_plain:
            inputs, data = with_constants(inputs, data, tracked)

        try:
            if observer is not None and (vmap := observer.level_of(op, inputs)):
                out = vmap.run(op, inputs, options)
            elif op.builtin:
                out = op.forward(*data, **options) if options else op.forward(*data)
            else:
                options = {key: snapshot(x) for key, x in options.items()} if tracked else options
                out = checked_output(op, data, options, tracked)
        except Exception:
            escape(f"it catches an error of {op.name}")  # which is a branch on the data
            raise
        if type(out) is not np.ndarray or out.dtype.kind not in "fiub" or not op.builtin:
            op, out = op_and_output(op, out, data)
        if observer is not None and type(out) is not PersistentArray:
            out = out.view()  # observers tell results apart by identity

        result, tracked = object.__new__(cls._result_type), tracked and out.dtype.kind in "fc"
        result._tracked, result._copy_on_write = tracked, True
        result._view = result._layout = None
        if tracked:
            Node._start(result, out, op, inputs, tuple(needed), (out, *data), options)
            if modes.scope is not None and False in needed and out.itemsize == 8:
                warn_of_widening(op, data, needed)
        else:
            Node._start(result, out)
            if not out.ndim and op not in _COPIES:
                result._is_number = True
            if modes.scope is not None and modes.tracking and not modes.sweeping:
                note_origin(result, op, inputs, data)
        if op.view and len(inputs) == 1 and isinstance(inputs[0], Tensor):
            views.link(result, inputs[0], views.Step(op, options))
        if observer is not None:
            observer.forward(op, inputs, (out, *data), options, result)
        elif modes.on_node is not None and tracked:
            modes.on_node(result)
        return result

    def backward(
        self, gradient: Any = None, *, create_graph: bool = False, retain_graph: bool = True
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of every leaf that it depends on.

        A tensor with several entries needs `gradient`, the weight of each. `create_graph` makes
        the gradients differentiable. `retain_graph=False` frees the graph on the way.

        The inner nodes get a `.grad` too, which shows the latest pass only. If a rule raises, no
        `.grad` changes.
        """
        require_graph(self, "call backward() on")
        if gradient is not None:
            gradient = identity(self._as_gradient(gradient))
        elif self.dtype.kind == "c":
            raise TypeError("backward() needs a real number: use abs(z) or z.real, or a `gradient`")
        elif self._data.size == 1:
            gradient = Tensor._leaf(np.array(1, self.dtype, ndmin=self._data.ndim))
        else:
            raise ValueError(
                f"backward() needs one number to differentiate, but the shape is {self.shape}. "
                "Reduce it with .sum() or .mean(), or pass a `gradient` of that shape."
            )
        backward(self, gradient, create_graph, retain_graph)

    def _store(self, gradient: Any, create_graph: bool) -> None:
        if self.op is not None:
            self._grad = gradient  # most are never looked at, so `.grad` makes the Tensor
        elif gradient is not None and self._tracked:
            plain = type(gradient) is np.ndarray and local.modes.observer is None
            # `a + b` hands one gradient to both, and each may be updated by itself
            kind = self._result_type
            gradient = kind._leaf(gradient) if plain else identity(self._as_gradient(gradient))
            before = None if plain and self._grad is None else self.grad
            writes.announce(self, "grad")
            self._grad = gradient if before is None else before + gradient
            self._grad._is_number = False

    @property
    def grad(self) -> Tensor | None:
        """The gradient from `backward()`: summed over calls in a leaf, the latest elsewhere."""
        observer = local.modes.observer
        if observer is not None:
            observer.reads(self, "grad")
        if self._grad is not None and not isinstance(self._grad, Tensor):
            with switch("tracking", isinstance(self._grad, Node)):
                self._grad = self._as_gradient(self._grad)
        grad: Tensor | None = self._grad
        return grad

    @grad.setter
    def grad(self, grad: Any) -> None:
        if grad is not None:
            is_number = isinstance(grad, int | float | np.number)
            grad = self._as_gradient(np.full(self.shape, grad) if is_number else grad)
            if grad._view is not None and grad._view.read_only:
                grad = grad.copy()
            grad._is_number = False
        writes.announce(self, "grad")
        self._grad = grad

    def register_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook` with this tensor's gradient whenever that is complete, and return a handle.

        If the hook returns a tensor, that is the gradient from there on.
        """
        require_graph(self, "register a hook on")
        return add_hook(self, hook)

    def retain_grad(self) -> None:
        """Have `backward()` store the `.grad` of this inner node, however large the graph is.

        Without this call, `.grad` can be read too. In a large graph, that costs a second sweep.
        """
        require_graph(self, "retain the gradient of")
        self._retains = True

    def _as_gradient(self, x: ArrayLike) -> Tensor:
        """`x` as a Tensor of this dtype; its shape must already agree."""
        if shape_of(x) != self.shape:
            raise ValueError(f"the gradient has shape {shape_of(x)}, but the tensor {self.shape}")
        x = astype(as_tensor(x), self.dtype)
        return x if x._rank >= self._rank else cast(Tensor, self._apply(identity, (x,), NO_OPTIONS))

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor build a graph. It can be set on a leaf."""
        view = self._view
        if view is not None and view.base is not None and not (view.is_alias or view.is_untracked):
            return bool(view.base._tracked)
        return self._tracked

    @requires_grad.setter
    def requires_grad(self, tracked: bool) -> None:
        if not isinstance(tracked, bool | np.bool_):
            cure = ". For a shape, write zeros(2, 3)" if type(tracked) is int else ""
            raise TypeError(f"requires_grad must be True or False, got {tracked!r}{cure}")
        self._refresh()
        if self.op is not None and not tracked:
            raise RuntimeError("only a leaf can stop being tracked: use .detach()")
        if tracked and self.dtype.kind not in "fc":
            raise TypeError(f"only floats have gradients, but the dtype is {self.dtype}")
        writes.announce(self, "requires_grad")
        if tracked and not self._tracked and not (self._view and self._view.is_alias):
            self._view = None
        self._tracked, self._is_number = bool(tracked), False

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return the tensor. A view becomes a leaf with its own data."""
        self.requires_grad = requires_grad
        return self

    @property
    def data(self) -> NDArray[Any]:
        """The array. Writing to it changes the tensor, and no graph that is already built.

        It follows the tensor's updates until another array is assigned to `.data`.
        """
        observer = local.modes.observer
        if observer is not None and (tracer := observer.lends(self)) is not None:
            return tracer  # type: ignore[no-any-return]
        self._read(".data")
        return writes.writable_array(self)

    @data.setter
    def data(self, data: ArrayLike) -> None:
        writes.set_data(self, data)

    def copy(self, order: Literal["C", "K"] = "C") -> Self:
        """A tensor of its own with the same data; the gradient flows through.

        Args:
            order: "C" lays the entries out last axis fastest, and "K" as they lie now.
        """
        self._refresh()
        data = self._data
        if data.flags.c_contiguous if type(data) is np.ndarray else self._is_contiguous():
            return identity(self)  # the two share the array until one of them is written to
        return copy_p(self, order=order)

    def detach(self) -> Self:
        """A read-only snapshot of the data, outside the graph. Its `.copy()` can be written to."""
        with no_grad():
            twin: Self = self._apply(identity, (self,), NO_OPTIONS)
        twin._view = views.DETACHED
        return twin

    def _read(self, how: str) -> Any:
        if self._view is not None:
            if local.modes.observer is not None:
                local.modes.observer.reads(self, "data")
            self._refresh()
        return super()._read(how)

    def _is_contiguous(self) -> bool:
        self._refresh()
        return not self.ndim or is_contiguous(self)

    # Views and writes, which the files in memory/ explain.
    __getitem__ = views.getitem
    __setitem__ = writes.setitem
    _update = writes.update
    _replace = writes.replace
    _refresh = views.refresh
    _is_stale = views.is_stale
    _link = views.link_composed
    _version_used_by = versions.version_used_by

    @classmethod
    def _with_data(cls, node: Node, data: Any) -> Any:
        return super(Tensor, cls._result_type)._with_data(node, data)


Tensor._result_type = Tensor


def as_tensor(x: Any) -> Tensor:
    """A Tensor as it is, a Value as a 0-d Tensor that carries its gradient, other data copied."""
    if isinstance(x, Tensor) and not x._is_tracer:
        return x
    if isinstance(x, Node):
        tensor: Tensor = Tensor._apply(identity, (x,), NO_OPTIONS)
        return tensor
    return Tensor._leaf(x if type(x) is PersistentArray else snapshot(as_array(x)))
