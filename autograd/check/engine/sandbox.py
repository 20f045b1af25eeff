"""Calling a function so that it leaves no change in Values, Tensors, modules and generators.

The sandbox is the engine's observer during each call, so it sees every tensor that is used,
however the function reaches it.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autograd.check.engine.graph import in_float64
from autograd.check.engine.surrogates import substitute
from autograd.check.isolation import undo_log
from autograd.check.naming import is_module
from autograd.check.snapshot import Snapshot
from autograd.check.surrogates import Surrogates
from autograd.core.node import Node, next_serial
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.memory.versions import RECORD
from autograd.modes import Escape, Observer, local, observing, switch
from autograd.ops import random
from autograd.ops.elementwise import identity
from autograd.ops.operands import dtype_of
from autograd.support.site import Site, user_line

_FIELDS = ("_data", "_grad", "_view", "_layout", "_copy_on_write", *RECORD)
# Ways of reading a value after which no gradient is expected.
_HARMLESS = (Escape.PRINTING, Escape.FORMATTING, Escape.TRUTH, Escape.INTEGER, Escape.VALUE_CHANGED)


class Cut(NamedTuple):
    """A place where the value of a tracked node went on without its graph."""

    how: str
    site: Site
    node: Node

    @property
    def deliberate(self) -> bool:
        """Whether the cut is one that is made on purpose, to stop a gradient."""
        return self.how in (".detach()", "no_grad()")


class Sandbox(Observer):
    """Keeps the state of every older node that a function touches, and can put it back."""

    reports_cuts = True  # so float() of a tracked node is recorded, where it would raise

    def __init__(self, state: Snapshot) -> None:
        self.state = state  # the attributes of modules and layers
        self.start = next_serial()  # nodes with a lower serial are older than the check
        self.originals: dict[Node, dict[str, Any]] = {}
        self.working: dict[Node, dict[str, Any]] = {}  # what each call starts from
        # A tensor's records from before each `t[i] = v`, and its base's serial if it is a view.
        self._versions: dict[Node, tuple[list[Tensor], int | None]] = {}
        self.modules: dict[int, Any] = {}
        self.generator = copy.deepcopy(random.generator())
        self.draws = self.generator.bit_generator.state
        self.numpys_draws: Any = np.random.get_state(legacy=False)
        state = self.numpys_draws["state"]
        if "key" in state:  # NumPy reads these 624 numbers one by one, which is faster in a list
            state["key"] = state["key"].tolist()
        self.cuts: list[Cut] = []
        self.recording = False  # whether to record lines and cuts, which takes time
        self.surrogates: Surrogates | None = None

        modes = {"tracking": True, "differentiating": False, "generator": self.generator}
        undo_log().add(self.reset, self.originals)
        undo_log().add(vars(local.modes).update, dict(vars(local.modes)))
        vars(local.modes).update(modes)

    def keep(self, node: object) -> None:
        """Save an older node. During the check it is a float64 leaf, or a view of one."""
        if not isinstance(node, Node) or node.serial > self.start or node in self.originals:
            return
        state = {name: getattr(node, name) for name in _FIELDS if hasattr(node, name)}
        view = state.get("_view")
        self._versions[node] = getattr(node, "_versions", []), getattr(view, "serial", None)
        self.working[node], self.originals[node] = dict(state), state
        if view is not None and view.base is not None:
            self.keep(view.base)
            if node.requires_grad == view.base.requires_grad:  # so it moves with its base
                self._put(node, self.working[node])
                return
        self.make_leaf(node)

    def make_leaf(self, node: Node) -> None:
        """Cut a saved node from its inputs or its base, so that it stays when they are moved."""
        state: dict[str, Any] = {}
        if node.op is not None:
            state = {"op": None, "inputs": (), "needed": (), "saved": ()}
        if isinstance(node, Tensor):
            with switch("observer", None):
                node._refresh()
            if not node._copy_on_write:  # the user may hold the array
                node._data = np.array(node._data)
            if node._view is not None and node._view.base is not None:
                node._view = state["_view"] = None
            node._copy_on_write = state["_copy_on_write"] = (
                True  # so that a write through `.data` goes to a copy
            )
            node._versions = list(self._versions[node][0])
        self.working[node] = self.working[node] | state | {"_data": in_float64(node._data)}

    def keep_module(self, module: Any) -> None:
        if id(module) in self.modules:
            return
        self.modules[id(module)] = module
        self.state.add("module", module)
        for _, node in (*module.named_parameters(), *getattr(module, "named_buffers", tuple)()):
            self.keep(node)
        for _, child in getattr(module, "named_children", tuple)():
            self.keep_module(child)

    def _put(self, node: Node, state: Mapping[str, Any]) -> None:
        for name, value in state.items():
            setattr(node, name, value)
        if isinstance(node, Tensor):
            earlier, serial = self._versions[node]
            node._versions = list(earlier)
            if node._view is not None and node._view.base is not None:
                # A view is computed again when it is next read; during the check, as a new node.
                node._view.source = None
                node._view.serial = -1 if state is self.working[node] else serial

    def reset(self, states: Mapping[Node, Mapping[str, Any]]) -> None:
        for node, state in states.items():
            self._put(node, state)
        self.state.restore()
        self.generator.bit_generator.state = self.draws
        np.random.set_state(self.numpys_draws)

    def reads(self, tensor: Tensor, field: str) -> None:
        self.keep(tensor)

    def writes(self, tensor: Tensor, field: str) -> None:
        self.keep(tensor)

    def escape(self, how: str, node: Node | None = None) -> None:
        self.keep(node)
        if self.recording and node is not None and node.requires_grad and how not in _HARMLESS:
            self.cuts.append(Cut(how, user_line(), node))

    def forward(
        self,
        op: Op,
        inputs: Sequence[Any],
        saved: Sequence[Any],
        options: Mapping[str, Any],
        result: Node,
    ) -> None:
        if self.surrogates is None and not self.recording:
            return
        cut = ""
        if not local.modes.tracking and dtype_of(result).kind in "fc":
            cut = ".detach()" if op is identity else "no_grad()"
        tracked = [x for x in inputs if isinstance(x, Node) and x.requires_grad]
        if self.surrogates is not None and tracked and not local.modes.sweeping:
            substitute(self.surrogates, cut.strip(".()") or op.name, result, saved)
        if not self.recording:
            return
        result.site = user_line()
        for x in inputs:
            self.keep(x)
        self.cuts += [Cut(cut, result.site, x) for x in tracked if cut]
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
    def recorded(self) -> Iterator[None]:
        """Record the user's lines, the cuts and the modules of the calls in a block."""
        self.cuts, self.recording = [], True
        try:
            yield
        finally:
            self.recording = False
