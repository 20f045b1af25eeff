"""The user's function as a subject: its variables, and calls that leave no trace."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from autograd.check.subject import SYMMETRIC_OPS, Array, Point, Subject, as_data_of, in_float64
from autograd.core.arrays import as_array
from autograd.core.node import Node, ancestors, next_serial, raw
from autograd.core.tensor import Tensor
from autograd.core.value import Value
from autograd.modes import Observer, local, observing, switch
from autograd.ops import random
from autograd.ops.elementwise import identity
from autograd.ops.op import dtype_of
from autograd.support import trees
from autograd.support.site import Site, user_line

_FIELDS = ("_data", "_grad", "_tracked", "op", "inputs", "needed", "seen")
_HARMLESS = ("printing", "formatting", "a truth test", "int()", "a Value is changed")


class Cut(NamedTuple):
    """A place where the value of a tracked node went on without its graph."""

    how: str
    site: Site
    node: Node

    @property
    def deliberate(self) -> bool:
        """Whether stopping the gradient is what this way out is for."""
        return self.how in (".detach()", "no_grad()")


@dataclass
class Variable:
    """A leaf whose gradient is checked. Its kind is "input" or "parameter"."""

    name: str
    node: Node
    kind: str


def is_module(x: Any) -> bool:
    return callable(getattr(type(x), "named_parameters", None))


class Sandbox(Observer):
    """Keeps the state of every older node that a function touches, and can put it back."""

    def __init__(self) -> None:
        self.start = next_serial()
        self.originals: dict[Node, dict[str, Any]] = {}
        self.working: dict[Node, dict[str, Any]] = {}  # what each call starts from
        self.modules: dict[int, tuple[Any, dict[str, Any]]] = {}
        self.generator = copy.deepcopy(random.generator())
        self.draws = self.generator.bit_generator.state
        self.cuts: list[Cut] = []
        self.noting = False  # whether to note lines and cuts, which takes time

    def keep(self, node: Any) -> None:
        """Save an older node, and plan for it to be a float64 leaf during the check."""
        if not isinstance(node, Node) or node.serial > self.start or node in self.originals:
            return
        if isinstance(node, Tensor):
            node._shared = True  # so that a write through `.data` goes to a copy
        state = {name: getattr(node, name) for name in _FIELDS if hasattr(node, name)}
        self.originals[node] = state
        # A result from before the call does not follow its own inputs when they are moved.
        leaf = {"op": None, "inputs": (), "needed": (), "seen": ()} if node.op else {}
        self.working[node] = state | leaf | {"_data": in_float64(node._data)}

    def keep_module(self, module: Any) -> None:
        if id(module) in self.modules:
            return
        self.modules[id(module)] = module, dict(getattr(module, "__dict__", {}))
        for _, node in (*module.named_parameters(), *getattr(module, "named_buffers", tuple)()):
            self.keep(node)
        for _, child in getattr(module, "named_children", tuple)():
            self.keep_module(child)

    def reset(self, states: Mapping[Node, Mapping[str, Any]]) -> None:
        for node, state in states.items():
            for name, value in state.items():
                setattr(node, name, value)
            if isinstance(node, Tensor):
                node._shared = True
        for module, attributes in self.modules.values():
            if attributes:
                vars(module).clear()
                vars(module).update(attributes)
        self.generator.bit_generator.state = self.draws

    def reads(self, tensor: Any, field: str) -> None:
        self.keep(tensor)

    def writes(self, tensor: Any, field: str) -> None:
        self.keep(tensor)

    def escape(self, how: str, node: Any = None) -> None:
        self.keep(node)
        if self.noting and node is not None and node.requires_grad and how not in _HARMLESS:
            self.cuts.append(Cut(how, user_line(), node))

    def forward(
        self,
        op: Any,
        inputs: Sequence[Any],
        seen: Sequence[Any],
        options: Mapping[str, Any],
        result: Any,
    ) -> None:
        if not self.noting:
            return
        result.site = user_line()
        for x in inputs:
            self.keep(x)
            tracked = isinstance(x, Node) and x.requires_grad
            if tracked and not local.modes.tracking and result.dtype.kind == "f":
                self.cuts.append(
                    Cut(".detach()" if op is identity else "no_grad()", result.site, x)
                )
        scope, owners = local.modes.scope, []
        while scope is not None:
            owners.append(scope.owner)
            scope = scope.parent
        for owner in filter(is_module, reversed(owners)):
            self.keep_module(owner)

    def call(self, f: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        with observing(self), switch("generator", self.generator):
            return f(*arguments)


@contextmanager
def sandboxed() -> Iterator[Sandbox]:
    """A sandbox, with tracking on and NumPy quiet about the steps that leave a domain."""
    sandbox = Sandbox()
    try:
        with (
            switch("tracking", True),
            switch("differentiating", False),
            switch("generator", sandbox.generator),
            np.errstate(all="ignore"),
        ):
            yield sandbox
    finally:
        sandbox.reset(sandbox.originals)


def outputs_of(result: Any) -> list[Any]:
    """The parts of a result that can have a gradient."""
    parts = [y for y in trees.leaves(result) if not isinstance(y, str)]
    parts = [y if isinstance(y, Node) or type(y) is float else as_array(y) for y in parts]
    return [y for y in parts if dtype_of(y).kind == "f"]


class Function(Subject):
    """`f(*arguments)` as a function of some leaves, which it reaches in any way it likes."""

    def __init__(
        self,
        f: Callable[..., Any],
        arguments: Sequence[Any],
        variables: Sequence[Variable],
        sandbox: Sandbox,
    ) -> None:
        self.f, self.arguments, self.variables, self.sandbox = f, arguments, variables, sandbox
        self.leaves = [variable.node for variable in variables]
        for leaf in self.leaves:
            sandbox.keep(leaf)
            if isinstance(leaf, Tensor):
                sandbox.working[leaf]["_tracked"] = True
            sandbox.working[leaf]["seen"] = ()
        self.point = [np.asarray(sandbox.working[leaf]["_data"]) for leaf in self.leaves]

    def run(self, point: Point) -> tuple[list[Node], list[Any]]:
        self.sandbox.reset(self.sandbox.working)
        for leaf, x in zip(self.leaves, point, strict=True):
            leaf._data = as_data_of(leaf._data, x)
        # Lists and dicts are made anew, in case the function changes them.
        arguments = trees.rebuilt(self.arguments, trees.leaves(self.arguments))
        return self.leaves, outputs_of(self.sandbox.call(self.f, arguments))

    def record(self) -> None:
        """Call the function at the point, noting the graph, the user's lines and the cuts."""
        self.sandbox.cuts, self.sandbox.noting = [], True
        try:
            self.outputs = self.run(self.point)[1]
        finally:
            self.sandbox.noting = False
        self.shapes = [raw(y) for y in self.outputs]
        self.cuts = self.sandbox.cuts
        self.nodes = graph_of(self.outputs, self.sandbox.start)
        calls = [node for node in self.nodes if node.op in SYMMETRIC_OPS]
        self.lopsided = [node for node in calls if node.seen and not _is_symmetric(node.seen[1])]
        matrices = [node.inputs[0] for node in calls]
        behind = set(graph_of(matrices, self.sandbox.start))
        self.symmetric = [
            i
            for i, (leaf, x) in enumerate(zip(self.leaves, self.point, strict=True))
            if any(leaf is matrix for matrix in matrices) or (leaf in behind and _is_symmetric(x))
        ]

    @cached_property
    def weights(self) -> Array:
        # With one output, the numbers in the report should be the gradient itself.
        return 1.0 * self.finite if self.base.size == 1 else super().weights


def _is_symmetric(x: Array) -> bool:
    return x.ndim >= 2 and x.shape[-1] == x.shape[-2] and np.allclose(x, x.swapaxes(-1, -2))


def graph_of(outputs: Sequence[Any], start: int) -> list[Node]:
    """The tracked nodes behind some outputs, in order, as far back as the first older ones."""
    roots = [y for y in outputs if isinstance(y, Node) and y.requires_grad]
    found: set[Node] = set(roots)
    waiting = list(found)
    for node in waiting:  # the list grows as it is read
        if node.serial > start:
            if node.seen is None and node.op is not None:
                ancestors(node, start)  # raises the engine's own error about a freed graph
            for x, needed in zip(node.inputs, node.needed, strict=True):
                if needed and x not in found:
                    found.add(x)
                    waiting.append(x)
    return sorted(found, key=lambda node: node.serial)


def as_leaf(x: Any) -> Node:
    """Plain data as a new float64 leaf: a Value for a number, else a Tensor."""
    if isinstance(x, float | int | np.generic):
        return Value(float(x))
    with switch("tracking", False):
        return Tensor(x, requires_grad=True, dtype=np.float64)
