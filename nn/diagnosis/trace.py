"""One forward pass as a list of calls, in the same form for this engine and for PyTorch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Op, Tensor
from autograd.extend import Observer, Scope, raw, trees, user_line

Array = NDArray[Any]


@dataclass(eq=False)
class Call:
    """A leaf, an op, or a function such as `layer_norm` that drawings show as one box.

    Attributes:
        name: that of the op or the function; "" for a leaf.
        source: for a leaf, the tensor that it stands for.
        module: the innermost module that was running.
        line: the user's line.
    """

    name: str
    node: Tensor
    value: Array
    tracked: bool
    inputs: list[Call] = field(default_factory=list)
    source: object = None
    module: object = None
    line: object = None
    gradient: Array | None = None


@dataclass
class Trace:
    """The calls in order, with the model's first output tensor and the loss among them."""

    calls: list[Call]
    output: Call
    loss: Call


def ancestors(call: Call) -> set[Call]:
    """`call` and all that it was computed from."""
    found, waiting = {call}, [call]
    while waiting:
        new = set(waiting.pop().inputs) - found
        found |= new
        waiting += new
    return found


def descendants(sources: Iterable[Call], calls: Sequence[Call]) -> set[Call]:
    """`sources` and those of `calls` that were computed from them."""
    found = set(sources)
    for call in calls:
        if not found.isdisjoint(call.inputs):
            found.add(call)
    return found


def scopes(scope: Scope | None) -> list[Scope]:
    """A scope and those around it, innermost first."""
    return [] if scope is None else [scope, *scopes(scope.parent)]


def _is_function(scope: Scope) -> bool:
    return scope.folded and scope.owner is None


class Tracer(Observer):
    """Notes this engine's ops. Unlike the graph, it also sees the untracked ones."""

    reports_cuts = True

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.is_recording = True
        # An in-place op moves its result into another tensor, so a call is found by its array.
        self._by_array: dict[tuple[int, bool], Call] = {}
        self._by_node: dict[int, Call] = {}
        self._inner: list[Call] = []  # the ops of the function that is running
        self._alive: list[object] = []  # so that no id is used twice

    def call_of(self, node: Tensor, data: Array | None = None) -> Call:
        """The call that gave `node` its data, or a new leaf."""
        data = raw(node) if data is None else data
        call = self._by_array.get((id(data), node.requires_grad)) or self._by_node.get(id(node))
        if call is None:
            call = self._note(
                Call("", node, np.asarray(data), node.requires_grad, source=node), data
            )
            self.calls.append(call)
        return call

    def _note(self, call: Call, data: object) -> Call:
        self._by_array[id(data), call.tracked] = self._by_node[id(call.node)] = call
        self._alive += [data, call]
        return call

    def forward(
        self,
        op: Op,
        inputs: Sequence[object],
        saved: Sequence[Array],
        options: Mapping[str, object],
        result: object,
    ) -> None:
        if not (self.is_recording and isinstance(result, Tensor)):
            return
        pairs = zip(inputs, saved[1:], strict=True)
        used = [self.call_of(x, data) for x, data in pairs if isinstance(x, Tensor)]
        around = scopes(result.scope)
        module = next((scope.owner for scope in around if scope.owner is not None), None)
        result.site = line = user_line()
        call = Call(
            op.name, result, np.asarray(saved[0]), result.requires_grad, used, None, module, line
        )
        is_inner = any(map(_is_function, around))
        (self._inner if is_inner else self.calls).append(self._note(call, saved[0]))

    def returned(self, scope: Scope, result: object) -> None:
        if not _is_function(scope) or any(map(_is_function, scopes(scope.parent))):
            return
        inner, self._inner = dict.fromkeys(self._inner), []
        used = list(dict.fromkeys(x for call in inner for x in call.inputs if x not in inner))
        for tensor in trees.leaves(result):
            if inner and isinstance(tensor, Tensor) and (call := self.call_of(tensor)) in inner:
                call.name, call.inputs = scope.name, used
                self.calls.append(call)

    def escape(self, how: str, node: object = None) -> None:
        if (
            self.is_recording
            and isinstance(node, Tensor)
            and node.requires_grad
            and not self._inner
        ):
            left = self.call_of(node)
            self.calls.append(Call(how, node, left.value, False, [left], line=user_line()))

    def summed(self, node: Tensor, gradient: object) -> None:
        data = node.saved[0] if node.saved else raw(node)
        if call := self._by_array.get((id(data), True)) or self._by_node.get(id(node)):
            call.gradient = np.asarray(gradient)
            while call.name in ("identity", "copy") and call.inputs[0].value is call.value:
                call = call.inputs[0]  # it has the same array, under which it is no longer found
                call.gradient = np.asarray(gradient)
