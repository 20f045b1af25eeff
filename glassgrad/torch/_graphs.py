"""The graph as PyTorch's programs see it: `grad_fn`, and when it is freed.

PyTorch frees a graph during `backward()`. Here it lasts until the next `backward()`, so the latest
loss can be drawn, while a running total of losses still does not fill the memory.
"""

from __future__ import annotations

import threading
import weakref

from autograd import Tensor
from autograd.core.node import Node, ancestors

# PyTorch saves nothing for these ops, so a program may use their results again and again, as with
# `W = torch.cat([a, b])` before its training loop.
_SAVE_NOTHING = {
    "copy",
    "identity", "astype", "reshape", "transpose", "broadcast_to", "index", "concatenate", "stack",
    "add", "subtract", "negative", "sum", "mean", "where",
}  # fmt: skip


class _Last(threading.local):
    """The nodes of this thread's last `backward()`, each with its serial number at the time."""

    nodes: tuple[tuple[weakref.ref[Tensor], int], ...] = ()


_last = _Last()


def free_previous(root: Tensor, retain: bool) -> None:
    """Free the graph of the last `backward()`, and unless `retain` have that of `root` be next."""
    graph = ancestors(root, since=0)
    in_use = set(graph)
    for reference, serial in _last.nodes:
        node = reference()
        # A write in place gives a tensor a new serial number, and a record that is not yet used.
        if node is not None and node.serial == serial and node not in in_use:
            node.inputs, node.needed, node.saved, node._grad = (), (), None, None
    _last.nodes = () if retain else tuple((weakref.ref(x), x.serial) for x in _freeable(graph))


def _freeable(graph: list[Node]) -> list[Tensor]:
    """The nodes, in topological order, that PyTorch could not go through a second time."""
    found: dict[Node, None] = {}
    for node in graph:
        if node.op is not None and (
            node.op.name not in _SAVE_NOTHING
            or any(isinstance(x, Node) and x in found for x in node.inputs)
        ):
            found[node] = None
    return [node for node in found if isinstance(node, Tensor)]


_PYTORCHS_NAMES = {
    "multiply": "Mul", "subtract": "Sub", "divide": "Div", "power": "Pow", "negative": "Neg",
    "copy": "Clone",
    "matmul": "Mm", "linear": "Addmm", "reshape": "View", "identity": "Clone", "astype": "ToCopy",
    "concatenate": "Cat", "broadcast_to": "Expand", "clip": "Clamp", "conv2d": "Convolution",
}  # fmt: skip


class GradFn:
    """What `t.grad_fn` is: the op that made `t`, named in PyTorch's style."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def name(self) -> str:
        """Such as "MulBackward0". A leaf at the end of `next_functions` is "AccumulateGrad"."""
        op = self._node.op
        if op is None:
            return "AccumulateGrad"
        if not op.builtin:
            return f"{op.name}Backward"
        return f"{_PYTORCHS_NAMES.get(op.name) or op.name.title().replace('_', '')}Backward0"

    @property
    def next_functions(self) -> tuple[tuple[GradFn | None, int], ...]:
        """For each input of the op, its `grad_fn` or None if it is untracked, paired with 0."""
        node = self._node
        inputs = zip(node.inputs, node.needed, strict=True)
        # An input that was changed in place since then keeps its earlier records.
        found = (x._before(node) if need and x.serial >= node.serial else x for x, need in inputs)
        return tuple(
            (GradFn(x) if need else None, 0) for x, need in zip(found, node.needed, strict=True)
        )

    def __repr__(self) -> str:
        return f"<{self.name()}>"
