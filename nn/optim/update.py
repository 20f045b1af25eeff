"""Runs an optimiser's update formula on each parameter, and collects the new values."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, SupportsFloat, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor, Value
from autograd.extend import from_array, peek, update_on_kernel

Group = dict[str, Any]
State = dict[str, Any]
# What a formula computes with: arrays, or Tensors while `compile` records the step.
Array: TypeAlias = Tensor | NDArray[np.floating]
Formula = Callable[[Array, Array, State, Group], Array]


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


def updates(
    formula: Formula, groups: list[Group], states: dict[Tensor, State], kind: Hashable = None
) -> list[tuple[Tensor, Array]]:
    """Each parameter that has a gradient, and each tensor of its state, with its next value.

    A `kind` stands for a formula that may run on a kernel: one that tests numbers only for zero.
    """
    pending = []
    for group in groups:
        pairs = [(p, g) for p in group["params"] if (g := p.grad) is not None and p.requires_grad]
        if kind is None or not (new := _on_kernel(formula, kind, group, pairs, states)):
            new = _op_by_op(formula, group, pairs, states)
        pending += new
    return pending


def _op_by_op(
    formula: Formula, group: Group, pairs: list[tuple[Tensor, Tensor]], states: dict[Tensor, State]
) -> list[tuple[Tensor, Array]]:
    pending, state = [], _PendingState()
    state.states = states
    for p, grad in pairs:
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


def _on_kernel(
    formula: Formula,
    kind: Hashable,
    group: Group,
    pairs: list[tuple[Tensor, Tensor]],
    states: dict[Tensor, State],
) -> list[tuple[Tensor, Array]] | None:
    """What `_op_by_op` gives, from one kernel for the whole group, if it has one by now."""
    if not pairs or isinstance(peek(pairs[0][0]), Tensor):  # a tool is watching the ops
        return None
    kept = [states.get(p, {}) for p, _ in pairs]
    targets = [x for (p, _), state in zip(pairs, kept, strict=True) for x in (p, *state.values())]
    if not all(isinstance(x, Tensor) for x in targets):
        return None

    def recorded(given: list[Tensor]) -> list[Tensor]:
        """The next value of each target, from twins of the targets and of the gradients."""
        twins, own, new_pairs = iter(given), {}, []
        for state, grad in zip(kept, given[len(targets) :], strict=True):
            new_pairs.append((p := next(twins), grad))
            own[p] = {key: next(twins) for key in state}
        new: dict[Tensor, Any] = dict(_op_by_op(formula, group, new_pairs, own))
        is_complete = len(new) == len(targets) and all(x in new for x in given[: len(targets)])
        return [new[x] for x in given[: len(targets)]] if is_complete else []

    settings = [(key, _branch(x)) for key, x in group.items() if key != "params"]
    structure = kind, *settings, *map(tuple, kept)
    arrays = [peek(x) for x in targets] + [peek(grad) for _, grad in pairs]
    results = update_on_kernel(recorded, structure, arrays, group)
    return list(zip(targets, results, strict=True)) if results else None


def _branch(setting: object) -> Hashable:
    """All of a setting that decides which ops a formula runs."""
    if type(setting) is tuple:
        return tuple(map(type, setting))
    return type(setting), setting != 0 if isinstance(setting, int | float) else None


def _flushed(average: Array, due: np.bool_ | Tensor) -> Array:
    """Zero in place of subnormal numbers, which are slow. A dead unit would keep them for ever."""
    return np.where(abs(average) < due * np.finfo(np.result_type(average)).tiny, 0, average)
