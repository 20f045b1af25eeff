"""When graphs are freed.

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
    "identity", "astype", "reshape", "transpose", "broadcast_to", "index", "concatenate", "stack",
    "add", "subtract", "negative", "sum", "mean",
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
            node.inputs, node.needed, node.seen, node._grad = (), (), None, None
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
