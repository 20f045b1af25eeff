"""How arguments enter a compiled function, and how its results leave it."""

from collections.abc import Callable, Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd.core.node import COMPILED, Node
from autograd.core.tensor import Tensor
from autograd.jit.errors import Reason, Refusal
from autograd.jit.guards.names import Guard, Names, is_plain, same_items
from autograd.jit.record.tracers import ArrayArgument, Number, Tracer
from autograd.memory.views import is_number
from autograd.support import trees

Args: TypeAlias = tuple[Any, ...]
Kwargs: TypeAlias = dict[str, Any]
Tracers: TypeAlias = dict[str, Tensor]  # by the path of the argument that each replaces


def is_numeric(x: Any) -> bool:
    """Whether `x` is an array that an op could take as it is."""
    plain = type(x) in (np.ndarray, np.memmap)
    return plain and x.dtype.kind in "fiubc" and x.dtype.isnative


def is_tree(x: object) -> bool:
    """Whether `x` is a container of which `trees.remade` makes a faithful copy."""
    return type(x) in (tuple, list, dict) or (isinstance(x, tuple) and hasattr(x, "_make"))


def mapped(function: Callable[[Any], Any], x: Any) -> Any:
    """`trees.mapped`, for which a container of another class is a leaf."""
    return trees.remade(x, lambda _, item: mapped(function, item)) if is_tree(x) else function(x)


def contents(x: Any) -> list[Any]:
    """`x` and all keys and items in it, in order, to tell by identity whether it has changed."""
    if not is_tree(x):
        return [x, *x.flat] if type(x) is np.ndarray and x.dtype.hasobject else [x]
    items = [*x, *x.values()] if type(x) is dict else x
    return [x, *(y for item in items for y in contents(item))]


class Arguments:
    """One call's arguments by their kind, and the guards that accept other calls of that kind.

    They are listed by their path: the Python expression that reaches one, such as `args[0]`.
    """

    def __init__(self, args: Args, kwargs: Kwargs, names: Names) -> None:
        self.args, self.kwargs, self.names = args, kwargs, names
        self.guards: list[Guard] = []
        self.arrays: dict[str, NDArray[Any]] = {}
        self.floats: dict[str, float | np.floating[Any]] = {}
        self.tensors: dict[str, Tensor] = {}
        self.containers: dict[str, Collection[Any]] = {}
        self.objects: dict[str, object] = {}  # guarded by identity, and watched like a global
        self.refusal: Refusal | None = None
        self._enter(args, "args")
        self._enter(kwargs, "kwargs")
        self._contents = contents(args) + contents(kwargs)
        self._copies = {path: np.array(x) for path, x in self.arrays.items()}

    def _enter(self, x: Any, path: str, in_list: bool = False) -> None:
        name = self.names.of

        def guard(test: str, what: str) -> None:
            self.guards.append(Guard(test, f"{path} has another {what}"))

        def guard_type() -> None:
            guard(f"type({path}) is {name(type(x))}", "type")

        if is_numeric(x):
            guard_type()
            guard(self.names.laid_out(path, x), "shape or dtype")
            self.arrays[path] = x
        elif (type(x) is float or isinstance(x, np.floating)) and not in_list:  # else it is data
            guard_type()
            self.floats[path] = x
        elif is_tree(x):
            if path not in ("args", "kwargs"):
                guard_type()
                self.containers[path] = x
            size = f"[*{path}] == {name([*x])}" if type(x) is dict else f"len({path}) == {len(x)}"
            guard(size if x else f"not {path}", "size")
            for key, item in trees.branches(x):
                self._enter(item, self._path(path, key), in_list or type(x) is list)
        elif isinstance(x, Tensor):
            guard_type()
            self.tensors[path] = x
            if not x._data.ndim:  # `+=` changes a 0-d array, but not a number
                guard(f"{name(is_number)}({path}) is {is_number(x)}", "type")
            if hasattr(x, "__dict__"):
                self._enter_attributes(vars(x), path)
        elif isinstance(x, Node) or (hasattr(type(x), "__array__") and not is_plain(x)):
            guard_type()
            self.refusal = Refusal(Reason.ARGUMENT_TYPE, (path, type(x).__name__))
        else:
            guard(self.names.same(path, x), "value")
            self.objects[path] = x

    def _enter_attributes(self, attributes: dict[str, Any], path: str) -> None:
        """What a user has attached to a tensor is fixed, like any other object."""
        place, reason = f"{path}.__dict__", f"{path} has other attributes"
        self.guards.append(Guard(f"len({place}) == {len(attributes)}", reason))
        for word, x in attributes.items():
            self.guards.append(Guard(self.names.same(f"{place}[{word!r}]", x), reason))
            self.objects[f"{path}.{word}"] = x

    def _path(self, parent: str, key: object) -> str:
        return f"{parent}[{self.names.literal(key)}]"

    def shapes(self) -> tuple[object, ...]:
        """The sizes of the arguments, which a step may well see only once."""
        arrays = [*self.arrays.values(), *(x._data for x in self.tensors.values())]
        return *(x.shape for x in arrays), *map(len, self.containers.values())

    def have_changed(self) -> bool:
        """Whether an array or a container has been written to."""
        if not same_items(contents(self.args) + contents(self.kwargs), self._contents):
            return True
        return any(x.tobytes() != self._copies[path].tobytes() for path, x in self.arrays.items())

    def tracers(self) -> Tracers:
        """A new tracer for each array and float."""
        arrays = {path: ArrayArgument._leaf(np.array(x)) for path, x in self._copies.items()}
        return {**arrays, **{path: Number._leaf(x) for path, x in self.floats.items()}}

    def call_with(self, function: Callable[..., Any], new: Tracers) -> tuple[Any, bool]:
        """Call `function` with `new` at some paths. Give its result, and whether it wrote any."""

        def replaced(x: Any, path: str) -> Any:
            if not is_tree(x):
                return new.get(path, x)
            copy = trees.remade(x, lambda key, item: replaced(item, self._path(path, key)))
            return x if same_items(contents(copy)[1:], contents(x)[1:]) else copy

        args, kwargs = given = replaced(self.args, "args"), replaced(self.kwargs, "kwargs")
        before = contents(given) + [x._data for x in new.values()]
        result = function(*args, **kwargs)
        return result, not same_items(contents(given) + [x._data for x in new.values()], before)

    def identity_guards(self, takes_ids: bool) -> list[Guard]:
        """Guards for a function that may ask which object an argument is.

        One that `takes_ids` may look them up anywhere, so it has to get the very same objects.
        """
        mutable = {path: x for path, x in self.containers.items() if not isinstance(x, tuple)}
        objects = {**self.arrays, **self.tensors, **mutable}
        known = {id(x) for x in objects.values()} if takes_ids else self.names.identities()
        return self.names.same_aliasing(objects, known)


def result_tensor(data: NDArray[Any], kind: type[Tensor] = Tensor) -> Tensor:
    """A Tensor that can say, when asked for its graph, that it came out of a compiled call."""
    tensor = object.__new__(kind)._start(data)
    tensor.scope = COMPILED
    return tensor


def result_type(x: object) -> type[Tensor]:
    """The class that a replay gives in the place of `x`."""
    return x._result_type if isinstance(x, Tensor) and not isinstance(x, Tracer) else Tensor


def as_tensor_result(x: Any) -> Any:
    """A result of an eager call, with a Tensor for an array, as a replay would give."""
    is_scalar = isinstance(x, np.generic) and x.dtype.kind in "fiubc"
    return result_tensor(np.array(x)) if is_scalar or is_numeric(x) else x


def as_array_result(x: Any) -> Any:
    """A result for `as_numpy=True`: an array, or one of NumPy's scalars."""
    return np.array(x._read("as_numpy"))[()] if isinstance(x, Node) else x
