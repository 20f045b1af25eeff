"""Runs an optimiser's update formula on each parameter, and collects the new values."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, SupportsFloat, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor, Value
from autograd.extend import from_array, may_update_on_kernel, peek, raw, update_on_kernel

Group = dict[str, Any]
State = dict[str, Any]
# What a formula computes with: arrays, or Tensors while `compile` records the step.
Array: TypeAlias = Tensor | NDArray[np.floating]
Entry = tuple[Tensor, Tensor, Group]  # a parameter, its gradient and its group
Formula = Callable[[Array, Array, State, Group], Array]

_LARGE = 1 << 14  # entries


@functools.cache
def keep_freed_memory() -> None:
    """Have glibc hold on to the arrays that one step frees, for the next step to use.

    It hands large blocks back at once, and then takes a page fault for every 4 kB of the next
    ones. But it raises that limit to the largest block that it has seen freed (mallopt(3), under
    M_MMAP_THRESHOLD). This block is never touched, so it costs no memory, and the effect is that
    of any program which drops a 16 MB array. A limit that the user has set stays.
    """
    np.empty(1 << 24, np.uint8)


def number(loss: SupportsFloat) -> float:
    """A loss or a metric as a float, also if it is a node that no backward() has been through."""
    return float(loss.item() if isinstance(loss, Tensor | Value) else loss)


def state_dtype(p: Tensor) -> np.dtype[Any]:
    """float32 at least: in float16, eps and the square of a small gradient are both zero."""
    return np.promote_types(p.dtype, np.float32)


class _PendingState(State):
    """One parameter's state as an update formula sees it.

    A key that is read comes from `states`, where it starts at zero. A key that is written stays
    here, so that no tensor changes before all new values are computed.
    """

    __slots__ = ("p", "states")
    states: dict[Tensor, State]  # a parameter gets an entry only if the formula has state
    p: Tensor

    def __missing__(self, key: str) -> Any:
        kept = self.states[self.p]
        if (tensor := kept.get(key)) is None:
            # State without a count, such as that of PyTorch's SGD, is past its first step.
            count = np.array(float(bool(kept)))
            start = count if key == "step" else np.zeros(self.p.shape, state_dtype(self.p))
            tensor = kept[key] = from_array(start, self.p._result_type)
        value = peek(tensor)
        return value.item() if key == "step" and type(value) is np.ndarray else value


def with_gradients(groups: list[Group]) -> list[Entry]:
    """Each parameter that has a gradient, with that and with its group."""
    return [
        (p, grad, group)
        for group in groups
        for p in group["params"]
        if (grad := p.grad) is not None and p.requires_grad
    ]


def updates(
    formula: Formula, entries: list[Entry], states: dict[Tensor, State]
) -> list[tuple[Tensor, Array]]:
    """Each parameter, and each tensor of its state, with its next value."""
    pending, state = [], _PendingState()
    state.states = states
    for p, grad, group in entries:
        w, g, state.p = peek(p), peek(grad), p
        if w.dtype.itemsize < 4:
            w, g = w.astype(state_dtype(p)), g.astype(state_dtype(p))
        pending.append((p, formula(w, g, state, group)))
        if "step" in state:
            t = state.pop("step")
            if type(t) is not float or t % 128 == 0:  # a recorded step must serve for any t
                due = np.floor(periods := t / 128) == periods
                state.update({key: _flushed(value, due) for key, value in state.items()})
            state["step"] = np.array(t) if type(t) is float else t
        while state:
            key, value = state.popitem()
            pending.append((states[p][key], value))
    return pending


def updated_on_kernel(
    formula: Formula,
    kind: Hashable,
    groups: list[Group],
    entries: list[Entry],
    states: dict[Tensor, State],
) -> bool:
    """Apply `updates` by one kernel, if there is one by now, and tell whether there is.

    `kind` stands for the formula, which may test a number among the settings only for zero.
    """
    size = sum([raw(p).size for p, _, _ in entries])
    # NumPy takes less time for small, plain descent than a kernel's bookkeeping.
    if (not states and size < _LARGE) or not may_update_on_kernel(size):
        return False
    targets: list[Tensor] = []
    structure: list[object] = [kind]
    latest = None
    for p, _, group in entries:
        state = states.get(p, {})
        targets += p, *state.values()
        if group is not latest:
            latest, position = group, [other is group for other in groups].index(True)
            structure += position, *group, *map(_branch, group.values())
        structure.append(tuple(state))

    def on_twins(given: list[Tensor]) -> list[Tensor]:
        """The next value of each target, given stand-ins for the targets and the gradients."""
        olds, grads = given[: len(targets)], given[len(targets) :]
        twins, twin_entries, twin_states = iter(olds), [], {}
        for (p, _, group), grad in zip(entries, grads, strict=True):
            twin_entries.append((twin := next(twins), grad, group))
            twin_states[twin] = {key: next(twins) for key in states.get(p, ())}
        new: dict[Tensor, Any] = dict(updates(formula, twin_entries, twin_states))
        if new.keys() != set(olds):  # the state is not set up yet, or has unused parts
            return []
        return [new[x].astype(x.dtype) for x in olds]

    grads = [grad for _, grad, _ in entries]
    return bool(entries) and update_on_kernel(on_twins, tuple(structure), targets, grads, groups)


def _branch(setting: object) -> object:
    """All of a setting that decides which ops a formula runs."""
    if type(setting) in (float, int, bool):
        return setting != 0
    return tuple(map(type, setting)) if type(setting) is tuple else type(setting)


def _flushed(average: Array, due: np.bool_ | Tensor) -> Array:
    """Zero in place of subnormal numbers, which are slow. A dead unit would keep them for ever."""
    return np.where(abs(average) < due * np.finfo(np.result_type(average)).tiny, 0, average)
