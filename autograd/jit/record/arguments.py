"""How arguments enter a compiled function, and how its results leave it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from autograd.core.node import COMPILED, Node
from autograd.core.tensor import Tensor
from autograd.jit.errors import CompileWarning
from autograd.jit.guards.names import Guard, Names, same_items
from autograd.jit.record.stand_ins import Array, Doings, Number, marked, standing_in
from autograd.support import trees
from autograd.support.site import warn

LOST_WRITE = "it writes to memory that an array shares with another, and a Tensor does not"


def is_numeric(x: Any) -> bool:
    """Whether `x` is an array that an op could take as it is."""
    plain = type(x) in (np.ndarray, np.memmap)
    return plain and x.dtype.kind in "fiub" and x.dtype.isnative


def is_tree(x: Any) -> bool:
    """Whether `x` is a container of which `trees.remade` makes a faithful copy."""
    return type(x) in (tuple, list, dict) or (isinstance(x, tuple) and hasattr(x, "_make"))


def mapped(function: Callable[[Any], Any], x: Any) -> Any:
    """`trees.mapped`, for which a container of another class is a leaf."""
    return trees.remade(x, lambda _, item: mapped(function, item)) if is_tree(x) else function(x)


class Arguments:
    """One call's arguments as the function gets them, and the guards that know the like again.

    A path is the Python expression that reaches an argument, such as `args[0]`.
    """

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], names: Names) -> None:
        self.names = names
        self.guards: list[Guard] = []
        self.inputs: dict[str, Tensor] = {}  # the stand-ins for arrays and floats
        self.arrays: dict[str, Any] = {}  # the caller's own
        self.tensors: dict[str, Tensor] = {}
        self.objects: dict[str, Any] = {}  # known by identity, and watched like a global
        self.refusal: str | None = None
        self.doings = Doings()
        self._copies: dict[str, Any] = {}
        self._originals: dict[str, tuple[Any, bool]] = {}  # and whether the function gets another
        self._containers: list[tuple[Any, Any, Any]] = []
        self.args = self._enter(args, "args")
        self.kwargs = self._enter(kwargs, "kwargs")

    def _enter(self, x: Any, path: str, in_list: bool = False) -> Any:
        name = self.names.of

        def guard(test: str, what: str) -> None:
            self.guards.append(Guard(test, f"{path} has another {what}"))

        if is_numeric(x):
            guard(f"type({path}) is {name(type(x))}", "type")
            guard(self.names.laid_out(path, x), "shape or dtype")
            self.arrays[path], self._copies[path] = x, np.array(x)
            self.inputs[path] = Tensor._leaf(self._copies[path])
            self._originals[path] = x, True
            return self.inputs[path]
        if (type(x) is float or issubclass(type(x), np.floating)) and not in_list:  # else data
            guard(f"type({path}) is {name(type(x))}", "type")
            self.inputs[path] = Number._leaf(x)
            return self.inputs[path]
        if is_tree(x):
            if path not in ("args", "kwargs"):
                guard(f"type({path}) is {name(type(x))}", "type")
            size = f"[*{path}] == {name([*x])}" if type(x) is dict else f"len({path}) == {len(x)}"
            guard(size if x else f"not {path}", "size")
            entered = trees.remade(
                x,
                lambda key, item: self._enter(
                    item, f"{path}[{self.names.literal(key)}]", in_list or type(x) is list
                ),
            )
            copy = x if same_items(_items(entered), _items(x)) else trees.remade(entered, _item)
            self._containers.append((x, copy, entered))
            if path != "kwargs" and not isinstance(x, tuple):
                self._originals[path] = x, copy is not x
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

    def shapes(self) -> tuple[Any, ...]:
        """The sizes of the arguments, which a step may well see only once."""
        tensors = *self.inputs.values(), *self.tensors.values()
        return *(x.shape for x in tensors), *(len(x) for x, _, _ in self._containers)

    def call(self, function: Callable[..., Any]) -> Any:
        """Call `function` with the stand-ins."""
        with standing_in(self.doings):
            for path in self.arrays:
                self.doings.given.add(id(marked(self.inputs[path], Array)))
            return function(*self.args, **self.kwargs)

    def written(self) -> list[str]:
        """The paths of the arrays that the function has changed in place."""
        return [path for path, copy in self._copies.items() if self.inputs[path]._data is not copy]

    def missed_write(self, returned: Any) -> bool:
        """Whether an argument or a result lacks a write that was made to a slice of it."""
        if any(array.tobytes() != before for array, before in self.doings.lent):
            return True
        return False

    def split(self, known: set[int]) -> bool:
        """Whether a list or a dict was changed in its copy, and has a second, `known` name."""
        return any(
            copy is not original and id(original) in known and _has_changed(copy, before)
            for original, copy, before in self._containers
        )

    def twin(self, known: set[int]) -> str | None:
        """An argument that is another one, or a `known` object, while its stand-in is not."""
        counts = Counter(id(x) for x, _ in self._originals.values())
        twins = known | {identity for identity, count in counts.items() if count > 1}
        return next(
            (path for path, (x, stood) in self._originals.items() if stood and id(x) in twins), None
        )

    def identity_guards(self, known: set[int]) -> list[Guard]:
        """Guards for a function that may ask which object an argument is."""
        name, paths = self.names.of, self._originals
        tests = [
            f"{path} is {name(x)}" if id(x) in known else f"id({path}) not in {name(known)}"
            for path, (x, _) in paths.items()
        ]
        tests += [
            f"({a} is {b}) is {paths[a][0] is paths[b][0]}" for a, b in combinations(paths, 2)
        ]
        return [Guard(test, "an argument is another object than was expected") for test in tests]

    def overlap(self, others: list[Any]) -> bool:
        """Whether an array that was changed shares memory with another, unlike its stand-in."""
        written, arrays = self.written(), self.arrays
        pairs = [(a, b) for a, b in combinations(arrays, 2) if a in written or b in written]
        return any(np.may_share_memory(arrays[a], arrays[b]) for a, b in pairs) or any(
            np.may_share_memory(arrays[a], other) for a in written for other in others
        )

    def write_back(self) -> bool:
        """Pass on to the caller what the function changed in place; say whether there was any."""
        written = self.written()
        for path in written:
            array, new = self.arrays[path], np.asarray(self.inputs[path]._data)
            if new.tobytes() != array.tobytes():
                array[...] = new
        changed = [entry for entry in self._containers if _has_changed(*entry[1:])]
        for original, copy, before in changed:
            if copy is not original:
                given = dict(zip(map(id, _items(before)), _items(original), strict=True))
                after = trees.remade(copy, lambda _, x, given=given: given.get(id(x), x))  # type: ignore[misc]
                original.clear()
                (original.update if isinstance(original, dict) else original.extend)(after)
        return bool(written or changed)


def _item(key: Any, item: Any) -> Any:
    return item


def _items(container: Any) -> list[Any]:
    return [item for _, item in trees.branches(container)]


def _has_changed(container: Any, before: Any) -> bool:
    same_keys = not isinstance(before, dict) or same_items(container, list(before))
    return not (same_keys and same_items(_items(container), _items(before)))


def result_tensor(data: Any) -> Tensor:
    """A Tensor that can say, when asked for its graph, that it came out of a compiled call."""
    tensor = object.__new__(Tensor)._start(data)
    tensor.scope = COMPILED
    return tensor


def call_eagerly(function: Callable[..., Any], args: Any, kwargs: Any, bare: bool) -> Any:
    """Call `function` unrecorded. If `bare`, it gets the caller's arguments, and no stand-ins."""
    if bare:
        return mapped(_as_result, function(*args, **kwargs))
    arguments = Arguments(args, kwargs, Names())
    try:
        returned = arguments.call(function)
    finally:
        arguments.write_back()
    if arguments.missed_write(returned) or arguments.overlap([]):
        warn(f"this call may differ from the plain function's: {LOST_WRITE}", CompileWarning)
    return mapped(_without_number, returned)


def _as_result(x: Any) -> Any:
    is_scalar = isinstance(x, np.generic) and x.dtype.kind in "fiub"
    return result_tensor(np.array(x)) if is_scalar or is_numeric(x) else x


def _without_number(x: Any) -> Any:
    return result_tensor(np.array(x._data)) if type(x) is Number else x


def as_array_result(x: Any) -> Any:
    """A result for `as_numpy=True`: an array, or one of NumPy's scalars."""
    return np.array(x._read("as_numpy"))[()] if isinstance(x, Node) else x
