"""Putting a surrogate in place of a PyTorch op, as `check/surrogates.py` defines it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from autograd.check.pytorch.graph import Tensors, is_differentiable, is_transformed, to_numpy
from autograd.check.pytorch.interception import Interceptor, cut_kind, in_forward, op_name
from autograd.check.surrogates import Surrogates, combined
from autograd.support import trees


class Substituter(Interceptor):
    """Replaces the Functions, operators, built-in functions and cuts that `inexact=` names."""

    def __init__(self, surrogates: Surrogates) -> None:
        self.surrogates = surrogates

    def _value(self, name: str, x: torch.Tensor | None, y: torch.Tensor) -> torch.Tensor:
        value = self.surrogates.value(name, to_numpy(x), to_numpy(y))
        return torch.tensor(value, dtype=y.dtype, device=y.device)

    def call(self, f: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        result = f(*args, **kwargs)
        tensors = [x for x in trees.leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        cut = cut_kind(f, result).strip(".()")
        name = cut or op_name(f)
        if name not in self.surrogates.names or in_forward() or any(map(is_transformed, tensors)):
            return result
        if not (tracked := [x for x in tensors if x.requires_grad]):
            return result
        if name in self.surrogates.positions:
            tracked = [args[i] for i in self.surrogates.positions[name]]

        def replaced(y: Any) -> Any:
            if not is_differentiable(y) or any(y is x for x in tensors):
                return y
            inputs = [x for x in tracked if not cut and x.is_complex() == y.is_complex()]
            x = combined(inputs, y.shape)
            return self._value(name, x, y) + (0 if x is None else x - x.detach())

        return trees.mapped(replaced, result)

    def function_starts(
        self, node: BackwardCFunction, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Callable[[Sequence[Any]], None] | None:
        name = node._forward_cls.__name__
        if name not in self.surrogates.names:
            return None
        positions = [i for i, x in enumerate(args) if isinstance(x, torch.Tensor)]
        chosen = [i for i in positions if i in self.surrogates.positions.get(name, ())]
        inputs = {i: args[i].detach().clone() for i in chosen}  # `forward` may write to them
        sources: dict[int, list[int]] = {}  # for each output, the inputs that its surrogate adds up

        def replace_values(outputs: Sequence[Any]) -> None:
            for k, y in enumerate(outputs):
                if not is_differentiable(y):
                    continue
                returned = [i for i in positions if args[i] is y]
                if returned and (returned[0] not in inputs or torch.equal(y, inputs[returned[0]])):
                    sources[k] = returned[:1]  # the identity is its own surrogate
                else:
                    sources[k] = [i for i in chosen if inputs[i].is_complex() == y.is_complex()]
                    y.data = self._value(
                        name, combined([inputs[i] for i in sources[k]], y.shape), y
                    )

        def replace_gradients(
            gradients: Tensors, upstream: Tensors
        ) -> tuple[torch.Tensor | None, ...]:
            def gradient(i: int, old: torch.Tensor) -> torch.Tensor:
                parts = [
                    g for k, g in enumerate(upstream) if g is not None and i in sources.get(k, ())
                ]
                parts = [g if g.shape == args[i].shape else g.sum() for g in parts]
                return sum(parts, torch.zeros_like(old))

            pairs = zip(positions, gradients, strict=True)
            return tuple(None if old is None else gradient(i, old) for i, old in pairs)

        node.register_hook(replace_gradients)
        return replace_values
