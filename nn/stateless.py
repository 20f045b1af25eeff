"""A module as a function of its weights."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any, TypeVar, cast

from numpy.typing import ArrayLike

from autograd import Tensor, extend
from nn.module import Module, Parameter

__all__ = ["functional_call"]

T = TypeVar("T")
Weights = Mapping[str, ArrayLike]


def functional_call(
    module: Module,
    parameters: Weights | Sequence[Weights],
    args: object = (),
    kwargs: Mapping[str, object] | None = None,
) -> Any:
    """What `module(*args, **kwargs)` returns with other weights. The module keeps its own.

    Gradients go to the given tensors, so `grad` and `vmap` work on any module. Tied weights stay
    tied. The call runs on a shallow copy of the module, so other threads may use it meanwhile.

    Args:
        module: the module to call.
        parameters: tensors or arrays under the names of `named_parameters()` and `named_buffers()`,
            in one dict or a tuple of them. Names that it lacks keep the module's.
        args: a tuple of arguments, or the only one.
        kwargs: a dict of keyword arguments.

    >>> from autograd import grad
    >>> from nn import Linear
    >>> layer = Linear(2, 1)
    >>> output = lambda weights: functional_call(layer, weights, Tensor([3.0, 4.0])).sum()
    >>> grad(output)(layer.state_dict())["weight"]
    Tensor([[3., 4.]], dtype=float32)
    """
    if not isinstance(module, Module):
        raise TypeError(f"functional_call takes a Module first, got a {type(module).__name__}")
    if any(inner._is_lazy for inner in Module.modules(module)):
        raise ValueError("a lazy layer has no weights yet: call the module once first")
    replacements = _replacements(module, parameters)
    replicas = _Replicas(module, replacements)
    inputs = args if isinstance(args, tuple) else (args,), dict(kwargs or {})
    start = Tensor(0).serial
    result = replicas.of(module)(*inputs[0], **inputs[1])
    _refuse_originals(result, replacements.keys() - map(id, extend.trees.leaves(inputs)), start)
    replicas.write_back()
    return result


def _replacements(module: Module, parameters: Weights | Sequence[Weights]) -> dict[int, Tensor]:
    """What takes the place of each of the module's tensors, by its `id`."""
    dicts = parameters if isinstance(parameters, Sequence) else [parameters]
    if not all(isinstance(given, Mapping) for given in dicts):
        raise TypeError("the weights go by name: pass a dict, as in dict(model.named_parameters())")
    own = dict(module.named_buffers()) | module._state()
    new: dict[int, Tensor] = {}
    first: dict[int, tuple[str, ArrayLike]] = {}
    for name, value in (pair for given in dicts for pair in given.items()):
        if name not in own:
            raise ValueError(
                f"{type(module).__name__} has no parameter or buffer {name!r}. "
                f"It has {', '.join(list(own)[:8]) or 'none'}{', ...' * (len(own) > 8)}."
            )
        old, tensor = own[name], extend.as_tensor(value)
        if tensor.shape != old.shape:
            raise ValueError(
                f"{name!r} has shape {old.shape} in the module, but was given {tensor.shape}. "
                "To run several sets of weights at once, use vmap."
            )
        first_name, first_value = first.setdefault(id(old), (name, value))
        if first_value is not value:
            raise ValueError(
                f"{first_name!r} and {name!r} are one tensor in the module, so give only one of "
                "them, as dict(model.named_parameters()) does"
            )
        if isinstance(old, Parameter):  # a forward() that asks for parameters() must find it
            tensor = old._replaced_by(tensor)
        if tensor is not old:
            new[id(old)] = tensor
    return new


class _Replicas:
    """Shallow copies of a module and of its submodules, which hold other tensors.

    A container, a bound method or a closure is copied only if it leads to one of those.
    """

    def __init__(self, module: Module, tensors: Mapping[int, Tensor]) -> None:
        self.modules = Module.modules(module)
        self.copies: dict[int, object] = {id(m): object.__new__(type(m)) for m in self.modules}
        self.copies |= tensors
        self.attributes = [{k: self.of(x) for k, x in [*vars(m).items()]} for m in self.modules]
        for original, attributes in zip(self.modules, self.attributes, strict=True):
            vars(self.of(original)).update(attributes)

    def of(self, x: T) -> T:
        """The copy of `x`, or `x` itself if it needs none."""
        if id(x) not in self.copies:
            if not isinstance(x, list | tuple | dict | MethodType | FunctionType | partial):
                return x
            self.copies[id(x)] = x  # which ends the recursion if `x` holds itself
            self.copies[id(x)] = self._copy(x)
        return cast(T, self.copies[id(x)])

    def _copy(self, x: Any) -> object:
        if isinstance(x, MethodType):
            return MethodType(x.__func__, self.of(x.__self__))
        if isinstance(x, partial):
            return partial(self.of(x.func), *self.of(x.args), **self.of(x.keywords))
        if isinstance(x, FunctionType):
            cells, defaults = tuple(map(self._cell, x.__closure__ or ())), self.of(x.__defaults__)
            if defaults is x.__defaults__ and [*map(id, cells)] == [*map(id, x.__closure__ or ())]:
                return x
            function = FunctionType(x.__code__, x.__globals__, x.__name__, defaults, cells)
            function.__kwdefaults__ = self.of(x.__kwdefaults__)
            return function
        changed = {
            k: new for k, old in extend.trees.branches(x) if (new := self.of(old)) is not old
        }
        if not changed:
            return x
        if isinstance(x, tuple):
            return extend.trees.remade(x, changed.get)
        container = copy.copy(x)
        for key, new in changed.items():
            container[key] = new
        return container

    def _cell(self, cell: CellType) -> CellType:
        with suppress(ValueError):  # the closure's variable is not assigned yet
            if (new := self.of(cell.cell_contents)) is not cell.cell_contents:
                return CellType(new)
        return cell

    def write_back(self) -> None:
        """Give the originals the attributes that `forward` has set, such as a kept activation."""
        for original, before in zip(self.modules, self.attributes, strict=True):
            for name, value in vars(self.of(original)).items():
                if name not in before or value is not before[name]:
                    vars(original)[name] = value


def _refuse_originals(result: object, replaced: set[int], start: int) -> None:
    """Raise if a node made since the serial number `start` has a replaced tensor as an input."""
    nodes = [x for x in extend.trees.leaves(result) if isinstance(x, Tensor) and x.serial > start]
    seen = set(map(id, nodes))
    for node in nodes:  # the list grows as it is read
        for x in node.inputs:
            if id(x) in replaced:
                raise RuntimeError(
                    f"forward() reaches the module's own {x.label or 'tensor'} through a global "
                    "or another object, where functional_call cannot replace it. Use `self`."
                )
            if isinstance(x, Tensor) and x.serial > start and id(x) not in seen:
                seen.add(id(x))
                nodes.append(x)
