"""How arguments enter a compiled function, and how its results leave it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from autograd.core.node import COMPILED, Node, raw
from autograd.core.tensor import Tensor
from autograd.jit.guards import Guard, Names
from autograd.modes import local
from autograd.ops import elementwise, shape
from autograd.ops.op import Op, like_numpy

_KEEP_WEAK = frozenset(x for x in vars(elementwise).values() if isinstance(x, Op)) - {
    elementwise.identity,
    shape.cast,
}


class Number(Tensor):
    """A float that may differ from call to call. Like any Python float, it never widens float32."""

    __slots__ = ()
    shape = ()
    size = 1
    ndim = 0
    dtype = np.dtype(np.float64)

    @classmethod
    def _apply(cls, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
        inputs = tuple(x.item() if isinstance(x, np.generic) else x for x in inputs)
        if op not in _KEEP_WEAK or not all(isinstance(x, Number | float | int) for x in inputs):
            return Tensor._apply(op, inputs, options)
        data = [raw(x) for x in inputs]
        result = Number._leaf(float(like_numpy(op.forward, data, options)))
        observer = local.modes.observer
        if observer is not None:
            observer.forward(op, inputs, (result._data, *data), options, result)
        return result

    def _update(self, op: Op, other: Any) -> Any:
        return op(self, other)


def is_numeric(x: Any) -> bool:
    """Whether `x` is an array that an op could take as it is."""
    plain = type(x) in (np.ndarray, np.memmap)
    return plain and x.dtype.kind in "fiub" and x.dtype.isnative


def rebuilt(container: Any, each: Callable[[Any, Any], Any]) -> Any:
    """A tuple, list or dict like `container`, of `each(key, item)`."""
    if isinstance(container, dict):
        return {key: each(key, item) for key, item in container.items()}
    items = [each(i, item) for i, item in enumerate(container)]
    return container._make(items) if hasattr(container, "_make") else type(container)(items)


def is_container(x: Any) -> bool:
    """Whether `rebuilt` can copy `x`."""
    return type(x) in (tuple, list, dict) or (isinstance(x, tuple) and hasattr(x, "_make"))


class Arguments:
    """One call's arguments as the function gets them, and the guards that know the like again.

    A path is the Python expression that reaches an argument, such as `args[0]`.
    """

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], names: Names) -> None:
        self.names = names
        self.guards: list[Guard] = []
        self.inputs: dict[str, Tensor] = {}  # what arrays and floats have been turned into
        self.tensors: dict[str, Tensor] = {}
        self.objects: dict[str, Any] = {}  # known by identity, and watched like a global
        self.refusal: str | None = None
        self._arrays: list[tuple[Any, Any, Tensor]] = []
        self._containers: list[tuple[Any, Any, Any]] = []
        self.args = self._enter(args, "args")
        self.kwargs = self._enter(kwargs, "kwargs")

    def _enter(self, x: Any, path: str, in_list: bool = False) -> Any:
        name = self.names.of

        def guard(test: str, what: str) -> None:
            self.guards.append(Guard(test, f"{path} has another {what}"))

        if is_numeric(x):
            guard(f"type({path}) is {name(type(x))}", "type")
            guard(
                f"{path}.shape == {x.shape} and {path}.dtype == {name(x.dtype)}", "shape or dtype"
            )
            self.inputs[path] = tensor = Tensor._leaf(np.array(x))
            self._arrays.append((x, tensor._data, tensor))
            return tensor
        if isinstance(x, float | np.floating) and not in_list:  # a list of floats is data
            guard(f"isinstance({path}, {name((float, np.floating))})", "type")
            self.inputs[path] = Number._leaf(float(x))
            return self.inputs[path]
        if is_container(x):
            if path not in ("args", "kwargs"):
                guard(f"type({path}) is {name(type(x))}", "type")
            keyed = isinstance(x, dict) and x
            guard(
                f"list({path}) == {name(list(x))}" if keyed else f"len({path}) == {len(x)}", "size"
            )
            copy = rebuilt(
                x,
                lambda key, item: self._enter(
                    item, f"{path}[{self.names.literal(key)}]", in_list or type(x) is list
                ),
            )
            self._containers.append((x, copy, rebuilt(copy, lambda key, item: item)))
            return copy
        if isinstance(x, Tensor) and not isinstance(x, Number):
            guard(f"type({path}) is {name(type(x))}", "type")
            self.tensors[path] = x
            return x
        if isinstance(x, Node) or (hasattr(type(x), "__array__") and not isinstance(x, np.generic)):
            guard(f"type({path}) is {name(type(x))}", "type")
            self.refusal = f"{path} is a {type(x).__name__}, not a Tensor or an array of numbers"
            return x
        guard(self.names.same(path, x), "value")
        self.objects[path] = x
        return x

    def write_back(self) -> bool:
        """Pass on to the caller what the function changed in place; say whether there was any."""
        changed = False
        for array, copy, tensor in self._arrays:
            if tensor._data is not copy and tensor._data.tobytes() != array.tobytes():
                array[...] = tensor._data
            changed |= tensor._data is not copy
        for original, copy, before in self._containers:
            if _identities(copy) != _identities(before):
                changed = True
                handed = {id(before[key]): original[key] for key in _keys(before)}
                after = rebuilt(copy, lambda key, item, handed=handed: handed.get(id(item), item))  # type: ignore[misc]
                original.clear()
                (original.update if isinstance(original, dict) else original.extend)(after)
        return changed


def _keys(container: Any) -> Any:
    return container if isinstance(container, dict) else range(len(container))


def _identities(container: Any) -> list[Any]:
    return [(key, id(container[key])) for key in _keys(container)]


def result_tensor(data: Any) -> Tensor:
    """A Tensor that can say, when asked for its graph, that it came out of a compiled call."""
    tensor = object.__new__(Tensor)
    tensor._start(data)
    tensor.scope = COMPILED
    return tensor
