"""The interface between the checker and each kind of code: the user's function and its ops."""

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from autograd.check.compare import Measurement
from autograd.check.differences import FLOAT32_STEP
from autograd.check.differentiable import (
    Array,
    Data,
    Differentiable,
    Point,
    entry_sizes,
    random_signed,
)
from autograd.check.report import Fault, listing
from autograd.check.snapshot import Snapshot
from autograd.check.surrogates import Surrogates
from autograd.core.node import Node, raw, refreshed
from autograd.support import trees

Rule = Callable[..., Any]


class Variable(NamedTuple):
    """An array whose gradient is checked."""

    name: str
    argument: int | None  # the position of the argument that holds it; None for a parameter
    is_number: bool = False  # it was passed as a number, and not as an array


class OpCall:
    """One call of an op that has a gradient rule of its own."""

    op: Hashable  # the same for all calls of one op
    name: str
    positions: Sequence[int]  # of the inputs that depend on a variable
    node: Node | None = None  # for a drawing to mark
    forward: Rule | None  # the function that gives the op's value
    builtin = False  # it is one of this engine's own ops
    pure = False  # it cannot keep state between calls
    may_need_caller = False  # a right rule may raise when it runs outside the function
    has_jvp = False  # it has a forward-mode rule

    @property
    def site(self) -> str:
        """The user's line, and the modules that it is in."""
        raise NotImplementedError

    def isolated(self, positions: Sequence[int]) -> Differentiable:
        """The op by itself, as a function of the inputs that it saw at `positions`."""
        raise NotImplementedError

    def rule(self, position: int) -> tuple[str, Rule | None]:
        """What a report calls the rule for an input, and its function, if there is one."""
        raise NotImplementedError

    def jvp_rule(self) -> tuple[str, Rule | None]:
        """The same for the forward-mode rule."""
        return self.rule(self.positions[0])

    def argument(self, position: int) -> int:
        """Which of the op's arguments holds the input at a position."""
        return position

    def input_name(self, position: int) -> str:
        """The name that the op's code gives an input, or ""."""
        raise NotImplementedError

    def rule_calls(self) -> Sequence["OpCall"]:
        """The calls of ops that this op's rules make."""
        raise NotImplementedError


class OpInput(NamedTuple):
    """One input of one call."""

    call: OpCall
    position: int


@dataclass
class Remarks:
    """The calls that had no fault when they were checked alone, but are worth a remark."""

    kinks: list[OpCall] = field(default_factory=list)
    singular: list[OpCall] = field(default_factory=list)  # no finite slope exists
    unresolved: list[OpCall] = field(default_factory=list)  # round-off hides the slope
    random: list[OpCall] = field(default_factory=list)  # equal inputs give different outputs
    unchecked: list[OpCall] = field(default_factory=list)  # it raises outside the function
    constrained: list[OpCall] = field(default_factory=list)  # right only as its inputs can move
    refused: dict[OpCall, Exception] = field(default_factory=dict)  # a built-in rule declines
    solvers: dict[OpCall, float] = field(default_factory=dict)  # each with its relative error


class UserFunction(Differentiable):
    """The function `f` that was given to `gradcheck`, as a function of its variables."""

    f: Callable[..., Any]
    variables: Sequence[Variable]
    arity: int  # the number of arguments
    notes: Sequence[str] = ()
    calls: Sequence[OpCall] = ()
    state: Snapshot  # what is restored before each call
    surrogates: Surrogates | None = None  # what replaces the ops in `inexact=`
    whole = True
    hand_derived = ""  # what a report calls the gradient, if it does not come from a graph
    source = "the graph"  # what a report says that the gradient comes from

    # Calling it

    def call(self, f: Callable[..., Any], point: Point) -> Any:
        """Call any function with this one's arguments, and undo its side effects."""
        raise NotImplementedError

    def call_plain(self, f: Callable[..., Any], point: Point) -> Any:
        """`call`, for a function whose result is not differentiated, such as `expected=`."""
        return self.call(f, point)

    def first_call(self, f: Callable[..., Any]) -> Any:
        """`call` at the point, which also finds the tensors and modules that `f` uses."""
        return self.call(f, self.point)

    def reference_result(self, reference: Callable[..., Any]) -> Any:
        """The result of `reference`, which is written for this function's arrays or for NumPy's."""
        try:
            return self.call_plain(reference, self.point)
        except Exception:
            return self.call(lambda *xs: reference(*trees.mapped(self.to_numpy, xs)), self.point)

    def builds_graph(self) -> bool:
        """Whether the function uses tracked tensors, though it is given none."""
        self.first_call(self.f)
        return False

    def record(self) -> None:
        """Call the function at the point, and fill in `calls`."""

    @property
    def code(self) -> list[Callable[..., Any]]:
        """The user's functions that run during the check."""
        return [self.f]

    def from_numpy(self, array: Data) -> Any:
        """A copy of a NumPy array, as the kind of array that the function works on."""
        return np.array(array)[()]

    def to_numpy(self, x: Any) -> Any:
        """One of the function's arrays as NumPy's; anything else as it is."""
        return raw(refreshed(x))

    def replaced(self, **attributes: object) -> Self:
        """A copy with some other attributes, which has computed nothing yet."""
        twin = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(twin, name)
        vars(twin).update(attributes)
        return twin

    # How the inputs of an op move with the variables

    def input_directions(self, call: OpCall) -> list[dict[int, Array]]:
        """Some random directions that a call's inputs can take, by position; none if unknown."""
        k, directions = self.calls.index(call), list[dict[int, Array]]()
        for step, *sides in self._calls_nearby:
            twins = [calls[k] for calls in sides if len(calls) == len(self.calls)]
            if [(twin.name, twin.positions) for twin in twins] != [(call.name, call.positions)] * 2:
                return []  # the step led into another branch
            points = (c.isolated(call.positions).point for c in (call, *twins))
            directions.append({})
            for position, x, before, after in zip(call.positions, *points, strict=True):
                if not x.shape == before.shape == after.shape:
                    return []
                directions[-1][position] = np.where(np.isfinite(x), after - before, 0) / (2 * step)
        return directions

    @cached_property
    def _calls_nearby(self) -> list[tuple[float, Sequence[OpCall], Sequence[OpCall]]]:
        """For two random directions: a step, and the calls one step back and one step ahead."""

        def calls_at(direction: Point, step: float) -> Sequence[OpCall]:
            pairs = zip(self.point, direction, strict=True)
            twin = self.replaced(point=[np.asarray(x + step * delta) for x, delta in pairs])
            twin.record()
            return twin.calls

        rng, nearby = np.random.default_rng(4), []
        try:
            step = FLOAT32_STEP / 10 if self.low_precision else 1e-6
            for _ in range(2):
                direction = [
                    self._allowed(i, random_signed(rng, x.shape) * entry_sizes(x))
                    for i, x in enumerate(self.point)
                ]
                nearby.append((step, calls_at(direction, -step), calls_at(direction, step)))
        except Exception:  # a step left the function's domain, or a rule raises
            return []
        return nearby

    # What a report says

    def is_inexact(self, cut: str) -> bool:
        """Whether `inexact=` names a way of cutting the graph, such as ".detach()"."""
        return self.surrogates is not None and cut.strip(".()") in self.surrogates.names

    def variables_upstream(self, inputs: Sequence[OpInput]) -> list[int] | None:
        """The variables that some inputs were computed from, or None if that is not known."""
        return None

    def origin(self, test: Callable[[Array], Array]) -> OpCall | None:
        """The first call that gave an entry for which `test` holds, if that is known."""
        return None

    def explain(self, i: int, fault: Fault, measured: Measurement, ops: Remarks, kind: str) -> bool:
        """Say in `fault` why the gradient of variable `i` is wrong, though no op's rule is.

        It returns False if there is no cause to give, and the measurement may be at fault.
        """
        raise NotImplementedError

    def cross_check(self, i: int, entry: int, measured: Measurement) -> str:
        """What another source of gradients says of an entry that is wrong."""
        return ""

    def value_mismatch(self) -> Fault | None:
        """How the value with a graph differs from the value on plain arrays, if it does."""
        return None

    def other_faults(self, measured: bool) -> list[Fault]:
        """What is wrong apart from the slopes, which have been `measured` or could not be."""
        return []

    def unused(self) -> list[int]:
        """The variables on which the output is known not to depend."""
        return []

    def root(self, faults: Sequence[Fault]) -> Node | None:
        """A node to draw, which leads to every output and every fault."""
        return None


def described(calls: Sequence[OpCall]) -> str:
    """Some calls, as in "'relu' at train.py:12: h = z.relu()"."""
    return listing([*dict.fromkeys(f"{call.name!r} at {call.site}" for call in calls)], limit=2)


def held_fixed(names: Sequence[str], why: str = "integers or untracked") -> list[str]:
    """The note on the data that is not checked, if there is any."""
    return [f"held fixed, as {why}: {listing([*dict.fromkeys(names)])}"] if names else []
