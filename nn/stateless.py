"""A module as a function of its weights."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from autograd import Tensor, extend
from nn.module import Module, Parameter

__all__ = ["functional_call"]

# Two threads that took turns in one module would each put back what the other had put in.
_ONE_AT_A_TIME = threading.RLock()


def functional_call(
    module: Module,
    parameters: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
) -> Any:
    """What `module(*args, **kwargs)` returns with other weights. The module keeps its own.

    Gradients go to the given tensors, so `grad` and `vmap` work on any module. Tied weights stay
    tied.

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
    with _ONE_AT_A_TIME, ExitStack() as undo:
        new, seen = _replacements(module, parameters), set[int]()
        for inner in module.modules():
            _swapped(vars(inner), new, undo, seen)
        return module(*(args if isinstance(args, tuple) else (args,)), **(kwargs or {}))


def _replacements(module: Module, parameters: Any) -> dict[int, Tensor]:
    """What takes the place of each of the module's tensors, by its `id`."""
    dicts = parameters if isinstance(parameters, tuple | list) else [parameters]
    if not all(isinstance(given, Mapping) for given in dicts):
        raise TypeError("the weights go by name: pass a dict, as in dict(model.named_parameters())")
    own = dict(module.named_buffers()) | module._state()
    new: dict[int, Tensor] = {}
    first: dict[int, tuple[str, Any]] = {}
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
        twin, its_value = first.setdefault(id(old), (name, value))
        if its_value is not value:
            raise ValueError(
                f"{twin!r} and {name!r} are one tensor in the module, so give only one of them, "
                "as dict(model.named_parameters()) does"
            )
        if isinstance(old, Parameter):  # a forward() that asks for parameters() must find it
            tensor = tensor.copy()
            tensor.__class__, tensor.label = Parameter, old.label
        new[id(old)] = tensor
    return new


def _swapped(x: Any, new: Mapping[int, Tensor], undo: ExitStack, seen: set[int]) -> Any:
    """`x` with the new tensors in it. Lists and dicts are changed in place, until `undo` ends."""
    if isinstance(x, tuple):
        parts = [_swapped(part, new, undo, seen) for part in x]
        if any(part is not old for part, old in zip(parts, x, strict=True)):
            return extend.trees.remade(x, lambda i, old: parts[i])
    elif isinstance(x, list | dict) and id(x) not in seen:
        seen.add(id(x))
        for key, old in list(extend.trees.branches(x)):
            if (part := _swapped(old, new, undo, seen)) is not old:
                undo.callback(x.__setitem__, key, old)
                x[key] = part
    return new.get(id(x), x)
