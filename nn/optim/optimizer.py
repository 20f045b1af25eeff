"""What all optimisers share: parameter groups, state, and a step that is applied whole."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar, SupportsFloat, TypeAlias, TypeVar

import numpy as np

from autograd import Tensor, Value
from autograd.extend import assign, from_array, peek
from nn import migrations
from nn.optim.update import (
    Array,
    Group,
    State,
    keep_freed_memory,
    state_dtype,
    updated_on_kernel,
    updates,
    with_gradients,
)
from nn.state import changed_by_cast

__all__ = ["Optimizer"]

# Parameters, named parameters, or groups of them with their settings.
Params: TypeAlias = Tensor | Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]
Loss = TypeVar("Loss", bound=SupportsFloat)
LABELS = {"name", "initial_lr"}  # what a group may hold besides its parameters and settings


def assign_all(pending: Sequence[tuple[Tensor, Array]]) -> None:
    """Give each tensor its new data. Ctrl-C takes effect only when all of them have it."""
    try:
        for tensor, new in pending:
            assign(tensor, new)
    except KeyboardInterrupt:
        for tensor, new in pending:
            assign(tensor, new)
        raise


def distinct_tensors(parameters: Any) -> list[Tensor]:
    """The tensors of an iterable, each once, in order."""
    if isinstance(parameters, Tensor):
        return [parameters]
    if isinstance(parameters, set | frozenset):
        raise TypeError("a set of parameters has no fixed order: pass a list")
    if hasattr(parameters, "parameters"):
        raise TypeError("expected parameters, not a module: pass model.parameters()")
    tensors = [p[1] if _is_named(p) else p for p in parameters]
    for p in tensors:
        if not isinstance(p, Tensor):
            cure = ". Update Values with `p.data -= lr * p.grad`" if isinstance(p, Value) else ""
            raise TypeError(f"parameters must be Tensors, not {type(p).__name__}{cure}")
    return list(dict.fromkeys(tensors))


def _is_named(entry: object) -> bool:
    """Whether it is an entry of `named_parameters()`."""
    return isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], str)


def _plain(setting: Any) -> Any:
    """A setting in Python's numbers, which never widen float32."""
    # A tracked Tensor stays, to be refused: as a number it would silently get no gradient.
    untracked = isinstance(setting, Tensor) and not setting.requires_grad
    if untracked or isinstance(setting, np.generic | np.ndarray):
        setting = setting.tolist()
    return tuple(map(_plain, setting)) if isinstance(setting, tuple | list) else setting


class Optimizer:
    """The base of the optimisers.

    It also takes `named_parameters()`, and drops the names. The step of a float16 weight is
    computed in float32, which is also the dtype of its averages, since float16 would give NaN. A
    step too small for float16 is still lost.

    New values are stored only once all are computed, so Ctrl-C leaves no half step. Every 128
    steps, subnormal averages are set to zero, since they are slow to compute with.

    Args:
        params: the tensors to train, such as `model.parameters()`, or groups of them with settings
            of their own, such as `{"params": ..., "lr": 0.1}`.
        defaults: the settings of a group that names none. In `param_groups` they may be changed
            between steps.
    """

    # The keys of a parameter's state: "step" is a count, the others are shaped like the parameter.
    _state_keys: ClassVar[tuple[str, ...]] = ()

    __setstate__ = migrations.set_state

    def __init__(self, params: Params, defaults: Mapping[str, Any]) -> None:
        self.defaults = {key: _plain(value) for key, value in defaults.items()}
        self.param_groups: list[Group] = []
        self._rate_changes = 0  # how often schedules have changed a rate
        # `fit` notes here the state of its DataLoader's generators after each epoch, so that a
        # checkpoint has it. `nn.load` leaves it in the second for the next `fit` to restore.
        self._loader_state: dict[str, Any] | None = None
        self._loader_state_to_restore: dict[str, Any] | None = None
        self.state: dict[Tensor, State] = defaultdict(dict)
        if isinstance(params, Tensor | set | frozenset) or hasattr(params, "parameters"):
            params = distinct_tensors(params)
        given: list[Any] = list(params)
        if not given:
            raise ValueError(f"{type(self).__name__} was given no parameters")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)
        keep_freed_memory()

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Take on more parameters, with settings of their own.

        Args:
            param_group: a dict with the tensors under "params", and any settings, such as "lr".
        """
        if not isinstance(param_group, Mapping) or "params" not in param_group:
            raise TypeError("a parameter group is a dict such as {'params': [...], 'lr': 0.1}")
        settings = {key: _plain(value) for key, value in param_group.items() if key != "params"}
        if unknown := settings.keys() - self._known_settings():
            raise TypeError(
                f"{type(self).__name__} has no setting {sorted(unknown)[0]!r}. "
                f"Its settings are {', '.join(self.defaults)}."
            )
        params = distinct_tensors(param_group["params"])
        for p in params:
            if p.dtype.kind == "c":
                raise TypeError("cannot optimise a complex tensor: make it a + 1j * b of real ones")
            if p.op is not None:
                raise ValueError(
                    f"only leaves can be optimised, but a parameter is the result of "
                    f"{p.op.name!r}. Make it with Tensor(data, requires_grad=True)."
                )
        if not set(params).isdisjoint(self._parameters()):
            raise ValueError("a parameter is in two groups, so its settings would be ambiguous")
        group = {"params": params, **self.defaults, **settings}
        self._check(group)
        self.param_groups = [*self.param_groups, group]

    def _known_settings(self) -> set[str]:
        has_formula = type(self)._update is not Optimizer._update
        return self.defaults.keys() | LABELS | ({"maximize"} if has_formula else set())

    def _check(self, group: Group) -> None:
        """Refuse settings that make no sense."""
        for key, default in self.defaults.items():
            value = group[key]
            numeric = key == "lr" or (isinstance(default, Real) and not isinstance(default, bool))
            if numeric and not (isinstance(value, int | float) and 0 <= value < math.inf):
                raise ValueError(f"{key} must be a number that is 0 or more, got {value!r}")

    def _parameters(self) -> list[Tensor]:
        return [p for group in self.param_groups for p in group["params"]]

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, since `backward()` adds to what is there.

        Args:
            set_to_none: whether each `.grad` becomes None, or else zeros.
        """
        for group in self.param_groups:
            for p in group["params"]:
                if set_to_none:
                    p.grad = None
                elif p.grad is not None:
                    p.grad = np.zeros(p.shape, p.dtype)

    def step(self, closure: Callable[[], Loss] | None = None) -> Loss | None:
        """Update each parameter that has a gradient. Returns the result of `closure`, if given."""
        loss = None if closure is None else closure()
        groups, kind = self.param_groups, type(self)._update
        entries = with_gradients(groups)
        may_fuse = kind.__module__ == "nn.optim.descent"  # another formula may branch on anything
        if not (may_fuse and updated_on_kernel(self._directed, kind, groups, entries, self.state)):
            assign_all(updates(self._directed, entries, self.state))
        return loss

    def _directed(self, w: Array, g: Array, state: State, group: Group) -> Array:
        return self._update(w, -g if group.get("maximize") else g, state, group)

    def _update(self, w: Array, g: Array, state: State, group: Group) -> Array:
        """The next weights, entry by entry. The next state is written to `state`."""
        raise NotImplementedError(f"{type(self).__name__} must define step()")

    def state_dict(self) -> dict[str, Any]:
        """A snapshot of the state and the settings, in which parameters go by their position."""
        position = {p: i for i, p in enumerate(self._parameters())}
        return {
            "state": {
                position[p]: {key: _snapshot(value) for key, value in state.items()}
                for p, state in self.state.items()
            },
            "param_groups": [
                {k: [position[p] for p in v] if k == "params" else _plain(v) for k, v in g.items()}
                for g in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue from a `state_dict()`. One that does not fit is refused and changes nothing."""
        if not isinstance(state_dict, Mapping) or {"state", "param_groups"} - state_dict.keys():
            raise ValueError("an optimiser's state has the keys 'state' and 'param_groups'")
        groups = self._fitting_groups(state_dict["param_groups"])
        positions = [i for group in state_dict["param_groups"] for i in group["params"]]
        parameter = dict(zip(positions, self._parameters(), strict=True))
        if state_dict["state"].keys() - parameter.keys():
            raise ValueError("the state belongs to parameters that are in none of its groups")
        states = {
            parameter[i]: self._fitting_state(parameter[i], state)
            for i, state in state_dict["state"].items()
        }
        # Schedules and compiled steps hold the groups and the tensors, so those stay the same.
        for group, settings in zip(self.param_groups, groups, strict=True):
            group.pop("maximize", None)
            group.update(settings)
        for p, old in self.state.items():
            for key in old.keys() & self._state_keys:
                new = states.setdefault(p, {})
                assign(old[key], peek(new[key]) if key in new else np.zeros(old[key].shape))
                new[key] = old[key]
        self.state.clear()
        self.state.update(states)

    def _fitting_groups(self, groups: Sequence[Group]) -> list[Group]:
        saved, own = ([len(g["params"]) for g in gs] for gs in (groups, self.param_groups))
        if saved != own:
            raise ValueError(
                f"the state has groups of {saved} parameters, but this optimiser has {own}"
            )
        settings = [{k: _plain(v) for k, v in g.items() if k != "params"} for g in groups]
        known = self._known_settings()  # PyTorch's others choose only how it computes
        for group in settings:
            if missing := self.defaults.keys() - group.keys() - {"maximize"}:
                raise ValueError(
                    f"the state is from another kind of optimiser than {type(self).__name__}: "
                    f"it lacks {', '.join(sorted(missing))}"
                )
            if group.get("maximize") and "maximize" not in known:
                raise ValueError(f"the state has maximize=True, which {type(self).__name__} lacks")
            self._check(group)
        return [{k: v for k, v in group.items() if k in known} for group in settings]

    def _fitting_state(self, p: Tensor, state: State) -> State:
        fitting = {key: _snapshot(value) for key, value in state.items() if value is not None}
        for key in fitting.keys() & self._state_keys:
            shape, dtype = ((), np.float64) if key == "step" else (p.shape, state_dtype(p))
            saved = np.asarray(fitting[key])
            if (lost := changed_by_cast(saved, np.dtype(dtype))).size:
                raise ValueError(f"the saved {key} has {lost[0]}, which {dtype} cannot hold")
            fitting[key] = from_array(saved.astype(dtype), p._result_type)
            if fitting[key].shape != shape:
                raise ValueError(
                    f"the saved {key} has shape {fitting[key].shape}, but {shape} is needed"
                )
        return fitting

    def __repr__(self) -> str:
        groups = [
            ", ".join(
                [f"{len(group['params'])} tensors"]
                + [f"{key}={value!r}" for key, value in group.items() if key != "params"]
            )
            for group in self.param_groups
        ]
        return f"{type(self).__name__}({'; '.join(groups)})"


def _snapshot(value: Any) -> Any:
    if isinstance(value, list):
        return [_snapshot(x) for x in value]
    if isinstance(value, np.ndarray):
        return value.copy()
    return Tensor.detach(value) if isinstance(value, Tensor) else value
