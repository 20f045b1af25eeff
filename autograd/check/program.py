"""What an adapter gives the checker: the user's whole function, and the calls of ops in it."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.check import quiet
from autograd.check.compare import Probe
from autograd.check.report import Fault, listing
from autograd.check.subject import Array, Point, Subject
from autograd.core.node import Node, raw


class Variable(NamedTuple):
    """An array whose gradient is checked, and the argument that it is in; None for a parameter."""

    name: str
    argument: int | None


class Call:
    """One call of an op that has a gradient rule of its own."""

    op: Hashable  # the same for all calls of one op
    name: str
    positions: Sequence[int]  # the inputs that a variable reaches
    node: Node | None = None  # for a drawing to mark
    forward: Any  # the function that gives the op's value
    builtin = pure = False

    @property
    def site(self) -> str:
        """The user's line, and the modules that it is in."""
        raise NotImplementedError

    def alone(self, positions: Sequence[int]) -> Subject:
        """The op by itself, as a function of the inputs that it saw at `positions`."""
        raise NotImplementedError

    def rule(self, position: int) -> tuple[str, Any]:
        """What a report calls the rule for an input, and its function, if there is one."""
        raise NotImplementedError

    def argument(self, position: int) -> int:
        """Which of the op's arguments holds the input at a position."""
        return position

    def input_name(self, position: int) -> str:
        """The name that the op's code gives an input, or ""."""
        raise NotImplementedError

    def helpers(self) -> Sequence["Call"]:
        """The calls of ops that the rules make."""
        raise NotImplementedError


class Feed(NamedTuple):
    """One input of one call."""

    call: Call
    position: int


class Program(Subject):
    """The user's function `f`, as a function of its variables."""

    f: Callable[..., Any]
    variables: Sequence[Variable]
    arity: int  # the number of arguments
    notes: Sequence[str] = ()
    calls: Sequence[Call] = ()
    sample = 200  # calls of one op that are checked alone, unless the whole function fails
    whole = True
    claimed = ""  # what a verdict calls the gradient, if it was derived by hand
    source = "the graph"  # who claims the gradient

    @property
    def has_graph(self) -> bool:
        return not self.claimed

    def call(self, f: Callable[..., Any], point: Point) -> Any:
        """Call any function with this one's arguments, leaving no trace."""
        raise NotImplementedError

    def formula(self, f: Callable[..., Any], point: Point) -> Any:
        """`call`, for a function that gives a gradient and so needs no graph."""
        return self.call(f, point)

    def needs_graph(self) -> bool:
        """Make the first call without a graph. True if the function builds one all the same."""
        with quiet.heard():
            self.explore(self.f)
        return False

    def explore(self, f: Callable[..., Any]) -> Any:
        """`call` at the point for the first time, finding what later calls must leave as it is."""
        return self.call(f, self.point)

    def lifted(self, array: Array) -> Any:
        """A copy of a NumPy array, as the kind of array that the function works on."""
        return np.array(array)[()]

    def lowered(self, x: Any) -> Any:
        """One of the function's arrays as NumPy's; anything else as it is."""
        return raw(x)

    def behind(self, feeds: Sequence[Feed]) -> list[int] | None:
        """The variables that some inputs were computed from, or None if that is not known."""
        return None

    def origin(self, test: Callable[[Array], Array]) -> Call | None:
        """The first call that gave an entry for which `test` holds, if that is known."""
        return None

    def explain(self, i: int, fault: Fault, probe: Probe, findings: "Findings", kind: str) -> bool:
        """Say in `fault` why a gradient is wrong though each rule holds; False if it may not be."""
        raise NotImplementedError

    def second_opinion(self, i: int, entry: int, probe: Probe) -> str:
        """What another source of gradients says of an entry that is wrong."""
        return ""

    def discord(self) -> Fault | None:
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


class Findings:
    """The calls that were worth a remark when they were checked alone."""

    def __init__(self) -> None:
        self.kinks: list[Call] = []
        self.singular: list[Call] = []  # a rule gives NaN or infinity, and no slope exists
        self.unresolved: list[Call] = []
        self.random: list[Call] = []


def described(calls: Sequence[Call]) -> str:
    """Some calls, as in "'relu' at train.py:12: h = z.relu()"."""
    return listing([*dict.fromkeys(f"{call.name!r} at {call.site}" for call in calls)], limit=2)


def held_fixed(names: Sequence[str], why: str = "integers or untracked") -> list[str]:
    """The note on the data that is not checked, if there is any."""
    return [f"held fixed, as {why}: {listing([*dict.fromkeys(names)])}"] if names else []
