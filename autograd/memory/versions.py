"""A tracked write makes a tensor another node. Those computed from it before keep the old one.

The nodes that used the tensor still point to it. Each is redirected to the earlier version when a
walk of the graph finds that its input is newer than itself.
"""

from __future__ import annotations

import bisect
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING

from autograd.core.node import Node
from autograd.memory.ownership import data_to_save

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

# The record of a tensor: the fields that make it a node of a graph, apart from its data.
RECORD = ("op", "inputs", "needed", "saved", "options", "scope", "serial", "_tracked")
_LONGEST_WALK = 200  # nodes; past them, a reference cycle is left to the garbage collector


def take_record(tensor: Tensor, result: Tensor) -> None:
    """Become the node `result`, and keep what it was for the nodes that have used it."""
    earlier = tensor._result_type._leaf(
        tensor._data if tensor._copy_on_write else data_to_save(tensor)
    )
    for field in RECORD:
        setattr(earlier, field, getattr(tensor, field))
        setattr(tensor, field, getattr(result, field))
    earlier._grad, earlier.label, tensor._grad = tensor._grad, tensor.label, None
    earlier._grad_hooks, tensor._grad_hooks = getattr(tensor, "_grad_hooks", None), None
    for node, source in ((earlier, tensor), (tensor, result)):
        with suppress(AttributeError):  # only an observer notes the line
            node.site = source.site
    versions = tensor._versions = getattr(tensor, "_versions", [])
    if not (versions and versions[-1].saved is None and earlier.saved is None):
        versions.append(earlier)  # one freed node can stand for a run of them: each only raises


def version_used_by(tensor: Tensor, user: Node) -> Node:
    """What the tensor was when `user` was computed from it. `user` points to that from now on."""
    versions = tensor._versions
    earlier = versions[bisect.bisect_left(versions, user.serial, key=attrgetter("serial")) - 1]
    user.inputs = tuple([earlier if x is tensor else x for x in user.inputs])
    return earlier


def break_cycles(tensor: Tensor) -> None:
    """Point the nodes that lead here to the earlier records of the tensor and of its views.

    Any walk of the graph does that too. Done now, it lets the graph be freed as soon as its
    output is dropped.
    """
    nodes: list[Node] = [tensor]
    since, found = tensor._versions[-1].serial, {id(tensor)}
    for node in islice(nodes, _LONGEST_WALK):  # the list grows as it is read
        for x in node.inputs:
            if not isinstance(x, Node):
                continue
            view = getattr(x, "_view", None)
            if view and view.base is tensor and not view.is_alias and x.serial < node.serial:
                take_record(x, tensor._leaf(x._data))  # type: ignore[arg-type]
                view.serial = None
            if x.serial >= node.serial:
                x = x._version_used_by(node)
            if x.serial > since and id(x) not in found:
                found.add(id(x))
                nodes.append(x)
