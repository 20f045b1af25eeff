"""Calls that leave no trace in the Values, Tensors, modules and generators that they touch."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autograd.check.adapters.graph import in_float64
from autograd.check.naming import is_module
from autograd.core.node import Node, next_serial
from autograd.core.tensor import Tensor
from autograd.modes import Observer, local, observing, switch
from autograd.ops import random
from autograd.ops.elementwise import identity
from autograd.support.site import Site, user_line

_RECORD = ("op", "inputs", "needed", "saved", "options", "scope", "serial")  # `t[i] = v` renews it
_FIELDS = ("_data", "_grad", "_tracked", "_view", *_RECORD)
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


class Sandbox(Observer):
    """Keeps the state of every older node that a function touches, and can put it back."""

    def __init__(self) -> None:
        self.start = next_serial()
        self.originals: dict[Node, dict[str, Any]] = {}
        self.working: dict[Node, dict[str, Any]] = {}  # what each call starts from
        self._versions: dict[Node, list[Any]] = {}  # what tensors were before each `t[i] = v`
        self.modules: dict[int, tuple[Any, dict[str, Any]]] = {}
        self.generator = copy.deepcopy(random.generator())
        self.draws = self.generator.bit_generator.state
        self.numpys_draws: Any = np.random.get_state(legacy=False)
        state = self.numpys_draws["state"]
        if "key" in state:  # NumPy reads these 624 numbers one by one, which is faster in a list
            state["key"] = state["key"].tolist()
        self.cuts: list[Cut] = []
        self.noting = False  # whether to note lines and cuts, which takes time

    def keep(self, node: Any) -> None:
        """Save an older node, and plan for it to be a float64 leaf during the check."""
        if not isinstance(node, Node) or node.serial > self.start or node in self.originals:
            return
        state = {name: getattr(node, name) for name in _FIELDS if hasattr(node, name)}
        self.originals[node] = state
        # A result from before the call does not follow its own inputs when they are moved.
        leaf = {"op": None, "inputs": (), "needed": (), "saved": ()} if node.op else {}
        self.working[node] = state | leaf | {"_data": in_float64(node._data)}
        if isinstance(node, Tensor):
            node._copy_on_write = True  # so that a write through `.data` goes to a copy
            self._versions[node] = getattr(node, "_versions", [])
            node._versions = list(self._versions[node])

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
                node._copy_on_write, node._versions = True, list(self._versions[node])
        for module, attributes in self.modules.values():
            if attributes:
                vars(module).clear()
                vars(module).update(attributes)
        self.generator.bit_generator.state = self.draws
        np.random.set_state(self.numpys_draws)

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
        saved: Sequence[Any],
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
    def noted(self) -> Iterator[None]:
        """Note the user's lines, the cuts and the modules of the calls in a block."""
        self.cuts, self.noting = [], True
        try:
            yield
        finally:
            self.noting = False


@contextmanager
def sandboxed() -> Iterator[Sandbox]:
    """A sandbox, with tracking on."""
    sandbox = Sandbox()
    try:
        with (
            switch("tracking", True),
            switch("differentiating", False),
            switch("generator", sandbox.generator),
        ):
            yield sandbox
    finally:
        sandbox.reset(sandbox.originals)
