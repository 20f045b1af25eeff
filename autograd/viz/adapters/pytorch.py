"""Recording a run of PyTorch code as a graph of this engine's nodes.

A `TorchFunctionMode` sees each call such as `F.linear` or `x + y`, and makes a node with a copy of
its result. Which nodes gradient flows back to is read from PyTorch's own graph, so custom
Functions and writes through views, which the mode does not see as such, are connected rightly too.
"""

from __future__ import annotations

import inspect
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

try:
    import torch
    from torch.overrides import TorchFunctionMode
    from torch.utils.weak import WeakIdKeyDictionary
except ImportError as error:
    raise ImportError(
        "capture runs code on PyTorch itself, which cannot be imported. The tensors of autograd "
        "and glassgrad.torch need no capture: pass them to draw or explore."
    ) from error

from autograd.core.node import Node
from autograd.modes import Scope
from autograd.support import trees
from autograd.support.site import LIBRARY, Site, package_of
from autograd.viz.adapters.nodes import ForeignTensor, foreign_op
from autograd.viz.adapters.pytorch_formulas import FORMULAS
from autograd.viz.adapters.pytorch_graph import (
    CallVjp,
    Edge,
    edge_of,
    gradients,
    inputs_behind,
    name_of,
    to_numpy,
)
from autograd.viz.adapters.pytorch_modules import Modules

# Pictures write the ops of these names with a sign, as in a × b.
_ARITHMETIC = {
    "add": "add", "sub": "subtract", "mul": "multiply", "div": "divide", "truediv": "divide",
    "pow": "power", "neg": "negative", "matmul": "matmul",
}  # fmt: skip
_NEEDS_NO_CAPTURE = (
    "capture is for code on PyTorch itself. This code uses glassgrad's tensors, which record their "
    "own graph: call it, and pass its result to draw, explore or explain."
)


@dataclass
class Recording:
    """The function's result with nodes for its tensors, and what each module call returned."""

    result: Any
    module_outputs: list[tuple[Scope, list[Node]]]


def record(
    f: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> Recording:
    """Run `f`, and then PyTorch's backward pass if one of its results is a tracked number."""
    if not callable(f):
        raise TypeError(
            f"capture takes a module or a function, and then its arguments; got a "
            f"{type(f).__name__}. For example: capture(lambda x: model(x).sum(), x)"
        )
    is_our_module = any(package_of(kind) in LIBRARY for kind in type(f).__mro__)
    if is_our_module or any(isinstance(x, Node) for x in trees.leaves([args, dict(kwargs)])):
        raise TypeError(_NEEDS_NO_CAPTURE)
    if torch.is_inference_mode_enabled():
        raise RuntimeError("capture needs gradients: call it outside torch.inference_mode()")
    recorder = _Recorder()
    for name, argument in _named_arguments(f, args, kwargs):
        if isinstance(argument, torch.Tensor):
            recorder.node_of(argument).label = name
    with (
        torch.enable_grad(),
        _uncompiled(),
        recorder.modules.hooked(recorder.enter_module, recorder.leave_module),
        recorder,
    ):
        result = f(*args, **kwargs)
    if any(isinstance(x, Node) for x in trees.leaves(result)):
        raise TypeError(_NEEDS_NO_CAPTURE)
    if not (tensors := _tensors(result)):
        raise TypeError(f"capture needs a function that returns a tensor, not {result!r:.60}")
    losses = {recorder.node_of(x) for x in tensors if x.requires_grad and x.numel() == 1}
    if len(losses) == 1:
        recorder.backward(*losses)
    nodes = trees.mapped(lambda x: recorder.node_of(x) if torch.is_tensor(x) else x, result)
    return Recording(nodes, recorder.module_outputs)


def _uncompiled() -> AbstractContextManager[object]:
    """Switch torch.compile off, if Dynamo is loaded. Importing it for this would take seconds."""
    return (
        torch.compiler.set_stance("force_eager")
        if "torch._dynamo" in sys.modules
        else nullcontext()
    )


class _State(NamedTuple):
    """A tensor's latest node, and the tensor's version counter and edge when that was made."""

    node: ForeignTensor
    version: int
    edge: Edge | None


class _Recorder(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.modules = Modules(self.node_of)
        self.module_outputs: list[tuple[Scope, list[Node]]] = []
        self._scope: Scope | None = None
        self._paused = False
        self._states = WeakIdKeyDictionary()  # of each tensor that the run has made or copied
        self._copies = WeakIdKeyDictionary()  # of each tensor that existed before
        self._nodes: dict[Edge, ForeignTensor] = {}
        self._edges: dict[ForeignTensor, Edge] = {}  # where each node's whole gradient arrives

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: tuple[object, ...] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        kwargs = kwargs or {}
        if self._paused:
            return func(*args, **kwargs)
        if func in (torch.Tensor.backward, torch.autograd.backward):
            raise RuntimeError(
                "capture runs the backward pass itself, and leaves every .grad as it was. Let the "
                "function return the loss, without calling backward()."
            )
        if func not in FORMULAS:
            return self._call(func, args, kwargs)
        formula, title = FORMULAS[func]
        outer = self._scope
        self._scope = Scope(title, outer, folded=True) if title else outer
        try:
            with self:  # PyTorch takes a mode off its stack while the mode handles a call
                return formula(self._label, *args, **kwargs)
        finally:
            self._scope = outer

    @contextmanager
    def _pause(self) -> Iterator[None]:
        """Hooks and formulas run under the mode, which must not record the recorder's own calls."""
        self._paused = True
        try:
            yield
        finally:
            self._paused = False

    def _label(self, tensor: torch.Tensor, name: str) -> None:
        with self._pause():
            node = self.node_of(tensor)
        if node.op is not None:
            node.label = node.label or name

    def enter_module(self, module: torch.nn.Module) -> None:
        self._scope = Scope(type(module).__name__, self._scope)
        with self._pause():
            self._scope.owner = self.modules[module]

    def leave_module(self, output: object) -> None:
        assert self._scope is not None
        with self._pause():
            self.module_outputs.append((self._scope, [*map(self.node_of, _tensors(output))]))
        self._scope = self._scope.parent

    def _call(
        self, func: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
    ) -> object:
        args, kwargs = _substituted(self._working_copy, (args, kwargs))
        tensors = _tensors((args, kwargs))
        before = {id(x): self.node_of(x) for x in tensors}
        versions = [x._version for x in tensors]
        bases = [x._base for x in tensors]
        with torch.autograd.graph.saved_tensors_hooks(_pack, _unpack):
            result = func(*self._distinct(args, before), **kwargs)

        written = [x for x, version in zip(tensors, versions, strict=True) if x._version != version]
        if func == torch.Tensor.data.__set__:  # which raises no version counter
            written = tensors[:1]
        base = result._base if isinstance(result, torch.Tensor) else None
        if base is not None and base not in self._states and not any(base is x for x in bases):
            # A view of the call's own temporary: a later write to it would bypass its edge.
            result = _substituted(torch.clone, result)
        outputs = [x for x in _tensors(result) if id(x) not in before]
        if not outputs and not written:
            return result
        name, operands, options = _describe(func, args, kwargs)
        operands = [before.get(id(x), x) for x in operands]
        for x in written[:1] + outputs:
            if id(x) in before and (edge := edge_of(x)) and self._nodes.get(edge) is before[id(x)]:
                # A write that autograd does not see: the same node has new data for later ops.
                before[id(x)]._data = to_numpy(x.detach().clone())
            elif x._base is not None and x.requires_grad and id(x) in before:
                # PyTorch puts a write through a view into the history of the view's base.
                others = [y for y in operands if y is not before[id(x)]]
                self._add(x._base, name, others, options)
            else:
                self._add(x, name, operands, options)
        return result

    def _distinct(self, args: tuple[object, ...], nodes: Mapping[int, Node]) -> list[object]:
        """The arguments, with an alias for a repeated one: in x * x each factor gets an edge."""
        distinct: list[object] = []
        for x in args:
            if isinstance(x, torch.Tensor) and x.requires_grad and any(x is y for y in distinct):
                node, x = nodes[id(x)], x.view_as(x)
                if edge := edge_of(x):
                    self._nodes[edge] = node  # type: ignore[assignment]
            distinct.append(x)
        return distinct

    def _working_copy(self, tensor: torch.Tensor) -> torch.Tensor:
        """The tensor itself if the run has made it. Otherwise a clone, which writes go to."""
        if tensor in self._states:
            return tensor
        if tensor not in self._copies:
            if tensor.is_meta:
                raise ValueError("capture shows values, and a tensor on the meta device has none")
            with torch.enable_grad():
                copy = self._copies[tensor] = tensor.clone()
                edge = edge_of(copy)
            # Only untracked copies are written to, such as the running mean of a batch norm.
            node = ForeignTensor._leaf(to_numpy(copy if edge else copy.clone()))
            node.source, node.scope, node._tracked = weakref.ref(tensor), None, edge is not None
            self._states[copy] = _State(node, copy._version, edge)
            if edge is not None:
                self._edges[node] = edge[0].next_functions[0]
                self._nodes[edge] = self._nodes[self._edges[node]] = node
        return self._copies[tensor]

    def node_of(self, tensor: torch.Tensor) -> ForeignTensor:
        """The node for the present contents of a tensor."""
        tensor = self._working_copy(tensor)
        state: _State = self._states[tensor]
        if state.edge and tensor.grad_fn is None and tensor.requires_grad:
            edge: Edge | None = state.edge
        else:
            edge = edge_of(tensor)
        if edge in self._nodes:
            return self._nodes[edge]
        if edge is None and state.edge is None and state.version == tensor._version:
            return state.node
        # It changed unseen: a custom Function returned it, or another view of it was written to.
        node = self._add(tensor, name_of(edge) if edge else "", [], {})
        if state.node.op is None and node.op is None:
            node.label, node.source = state.node.label, state.node.source
        elif state.edge is None and hasattr(state.node, "site"):
            node.site = state.node.site
        return node

    def _add(
        self,
        tensor: torch.Tensor,
        name: str,
        operands: Sequence[ForeignTensor | float],
        options: Mapping[str, object],
    ) -> ForeignTensor:
        """Make the node of a call's result. Inputs that only PyTorch's graph shows come first."""
        edge, data = edge_of(tensor), to_numpy(tensor.detach().clone())
        behind = inputs_behind(edge, self._nodes) if edge else []
        for leaf in (x for x in behind if x not in self._nodes):
            self.node_of(leaf[0].variable)
        inputs, edges = list(operands), list[Edge | None]()
        for x in operands:
            edges.append(next((e for e in behind if self._nodes[e] is x and e not in edges), None))
        unseen = [e for e in behind if e not in edges]
        inputs, edges = [*map(self._nodes.__getitem__, unseen), *inputs], [*unseen, *edges]

        node = ForeignTensor._leaf(data)
        if any(isinstance(x, Node) for x in inputs) and (behind or not edge):
            vjp = CallVjp(edge, edges, tensor) if edge else lambda *_, **__: [None] * len(inputs)
            seen = (data, *(x._data if isinstance(x, Node) else x for x in inputs))
            needed = tuple(e is not None for e in edges)
            node._start(data, foreign_op(name, vjp), tuple(inputs), needed, seen, options)
        node._tracked, node.scope = edge is not None, self._scope
        node.source, node.site = weakref.ref(tensor), _user_line()
        self._states[tensor] = _State(node, tensor._version, edge)
        if edge is not None:
            self._nodes[edge], self._edges[node] = node, edge
        return node

    def backward(self, loss: ForeignTensor) -> None:
        """Store PyTorch's gradient of `loss` as the `.grad` of each node."""
        found = gradients(self._edges[loss], np.ones_like(loss._data), list(self._edges.values()))
        for node, gradient in zip(self._edges, found, strict=True):
            node._grad = gradient


# Saving through these hooks overrides those of torch.utils.checkpoint, which would run the model
# again on its real buffers. PyTorch leaves the check for in-place writes to whoever sets hooks.
def _pack(tensor: torch.Tensor) -> tuple[torch.Tensor, int]:
    return tensor.detach(), tensor._version


def _unpack(saved: tuple[torch.Tensor, int]) -> torch.Tensor:
    tensor, version = saved
    if tensor._version != version:
        raise RuntimeError(
            f"a tensor of shape {tuple(tensor.shape)} that PyTorch needs for the gradient has been "
            "modified by an inplace operation. Use the operation that returns a new tensor."
        )
    return tensor


def _tensors(tree: object) -> list[torch.Tensor]:
    return [x for x in trees.leaves(tree) if isinstance(x, torch.Tensor)]


def _substituted(replace: Callable[[torch.Tensor], torch.Tensor], tree: Any) -> Any:
    if isinstance(tree, torch.Tensor):
        return replace(tree)
    if isinstance(tree, slice) or not trees.is_container(tree) or not _tensors(tree):
        return tree
    return trees.remade(tree, lambda key, branch: _substituted(replace, branch))


def _describe(
    func: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[str, list[Any], dict[str, object]]:
    """The name, the operands and the options with which a call is written in a picture."""
    name = getattr(func, "__name__", "op")
    name = func.__self__.__name__ if name in ("__get__", "__set__") else name  # type: ignore[attr-defined]
    stem = name.strip("_")
    reflected = stem[:1] == "r" and stem[1:] in _ARITHMETIC
    stem = stem[1:] if stem[:1] in "ri" and stem[1:] in _ARITHMETIC else stem
    if stem in _ARITHMETIC and not kwargs and len(args) <= 2:
        return _ARITHMETIC[stem], list(args[::-1] if reflected else args), {}
    if name == "__getitem__":
        parts = args[1] if isinstance(args[1], tuple) else (args[1],)
        if all(x is None or x is ... or isinstance(x, int | slice) for x in parts):
            return "index", [args[0]], {"key": parts}
    options = {key: x for key, x in kwargs.items() if type(x) in (int, float, str)}
    return stem if name.startswith("__") else name, _tensors((args, kwargs)), options


def _named_arguments(
    f: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> list[tuple[str, object]]:
    try:
        signature = inspect.signature(f.forward if isinstance(f, torch.nn.Module) else f)
        return list(signature.bind(*args, **kwargs).arguments.items())
    except (TypeError, ValueError):  # a builtin has no signature; a wrong call raises when made
        return []


def _user_line() -> Site:
    """The innermost line on the call stack that is neither PyTorch's nor this library's."""
    frame = sys._getframe()
    while frame.f_back is not None and package_of(frame) in ("torch", "contextlib", *LIBRARY):
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno)
