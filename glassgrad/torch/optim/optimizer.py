"""The optimisers.

`foreach`, `fused` and `capturable` choose among PyTorch's kernels for one formula, so they are
taken and change nothing.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

import autograd
from autograd import extend
from autograd.modes import switch
from glassgrad.torch._adapters import converted, refuse_options, zero_in_place
from glassgrad.torch._missing import lacks
from glassgrad.torch._tensor import as_torch
from nn import optim
from nn.optim.optimizer import Params
from nn.optim.update import Group

__all__ = ["LBFGS", "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop"]
__getattr__ = lacks(__name__)

T = TypeVar("T")

required = object()  # in a subclass, the default of a setting that each group must have


class Optimizer(optim.Optimizer):
    """The base of the optimisers. A group may hold any keys besides the settings."""

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Take on more parameters, with settings of their own."""
        if not isinstance(param_group, Mapping):
            raise TypeError(f"a parameter group is a dict, got a {type(param_group).__name__}")
        others = self._other_keys(param_group)
        group = {key: x for key, x in param_group.items() if key not in others}
        if isinstance(group.get("params"), Iterator | list | tuple):
            group["params"] = params = list(group["params"])
            if len(set(map(id, params))) < len(params):
                raise ValueError(
                    "a parameter is listed twice, for which PyTorch would take two steps in one. "
                    "List it once, as dict.fromkeys(parameters) does."
                )
        super().add_param_group(group)
        self.param_groups[-1].update(others)
        if missing := [key for key, x in self.param_groups[-1].items() if x is required]:
            raise ValueError(f"a parameter group lacks the required setting {missing[0]!r}")

    def _other_keys(self, group: Mapping[str, Any]) -> Group:
        known = self._known_settings() | {"params"}
        return {key: x for key, x in group.items() if key not in known}

    def _check(self, group: Group) -> None:
        if extend.is_library(type(self).step):  # a user's optimiser checks its own settings
            super()._check(group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set each parameter's `.grad` to None, or else fill it with zeros."""
        if set_to_none:
            super().zero_grad()
        else:
            zero_in_place(self._parameters())

    def step(self, closure: Callable[[], T] | None = None) -> T | None:
        """Update each parameter that has a `.grad`, tracked or not. Returns `closure()`."""
        with switch("tracking", True):
            loss = None if closure is None else closure()
        untracked = [p for p in self._parameters() if not p.requires_grad and p.grad is not None]
        try:
            for p in untracked:  # `nn` passes these over
                p.requires_grad = True
            super().step()
        finally:
            for p in untracked:
                p.requires_grad = False
        return loss

    def state_dict(self) -> dict[str, Any]:
        """The state and the settings, by the parameters' positions. It shares the tensors."""
        position = {p: i for i, p in enumerate(self._parameters())}
        state = {position[p]: converted(dict(own)) for p, own in self.state.items()}
        return super().state_dict() | {"state": state}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue from a `state_dict()`, also from one that PyTorch wrote."""
        super().load_state_dict(state_dict)
        for group, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            group.update(self._other_keys(saved))
        for state in self.state.values():
            for key in state.keys() - self._state_keys:  # a user's optimiser writes to these
                state[key] = extend.trees.mapped(_own_copy, state[key])


def _own_copy(x: object) -> object:
    return as_torch(x).clone() if isinstance(x, autograd.Tensor) else x


class SGD(optim.SGD, Optimizer):
    """`nn.optim.SGD`."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        refuse_options("SGD", differentiable=differentiable)
        super().__init__(params, lr, momentum, dampening, weight_decay, nesterov, maximize=maximize)


class Adagrad(optim.Adagrad, Optimizer):
    """`nn.optim.Adagrad`."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        refuse_options("Adagrad", differentiable=differentiable)
        settings = lr, lr_decay, weight_decay, initial_accumulator_value, eps
        super().__init__(params, *settings, maximize=maximize)


class Adadelta(optim.Adadelta, Optimizer):
    """`nn.optim.Adadelta`."""

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        refuse_options("Adadelta", differentiable=differentiable)
        super().__init__(params, lr, rho, eps, weight_decay, maximize=maximize)


class RMSprop(optim.RMSprop, Optimizer):
    """`nn.optim.RMSprop`."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        refuse_options("RMSprop", differentiable=differentiable)
        settings = lr, alpha, eps, weight_decay, momentum, centered
        super().__init__(params, *settings, maximize=maximize)


class Adam(optim.Adam, Optimizer):
    """`nn.optim.Adam`."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        refuse_options(
            "Adam", differentiable=differentiable, decoupled_weight_decay=decoupled_weight_decay
        )
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)


class AdamW(Adam, optim.AdamW):
    """`nn.optim.AdamW`."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        refuse_options("AdamW", differentiable=differentiable)
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)


class LBFGS(optim.LBFGS, Optimizer):  # type: ignore[misc]  # its step() needs a closure
    """`nn.optim.LBFGS`."""

    def state_dict(self) -> dict[str, Any]:
        """The state and the settings, with tensors for arrays, which `torch.load` would refuse."""
        state: dict[str, Any] = extend.trees.mapped(
            lambda x: as_torch(autograd.Tensor(x)) if isinstance(x, np.ndarray) else x,
            super().state_dict(),
        )
        return state
