"""Saving the state of nodes, so that a call can be taken back and a dry run leaves no trace."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from autograd.core.node import Node
from autograd.core.tensor import Tensor
from autograd.memory.ownership import data_to_save

_VALUE_FIELDS = "_data", "_grad"
_TENSOR_FIELDS = *_VALUE_FIELDS, "_layout", "_copy_on_write", "_tracked", "_view"


class Snapshot:
    """Some leaves, each as it was when it was first added.

    It holds their arrays, so the engine no longer writes into those, with one exception: an array
    that the user holds, from `.data`, is updated in place. `lent` has a copy of each of them.
    """

    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self._nodes: dict[int, Node] = {}
        self._fields: list[tuple[object, str, object]] = []
        self.lent: dict[Tensor, Any] = {}
        for node in nodes:
            self.add(node)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes.values())

    def add(self, node: Node) -> None:
        """Save `node`, unless it is saved already."""
        if id(node) in self._nodes:
            return
        self._nodes[id(node)] = node
        if isinstance(node, Tensor) and not node._copy_on_write:
            data = data_to_save(node)
            if data is not node._data:
                self.lent[node] = data
        fields = _TENSOR_FIELDS if isinstance(node, Tensor) else _VALUE_FIELDS
        self._fields += [(node, field, getattr(node, field)) for field in fields]
        if isinstance(node, Tensor) and node._view is not None and node._view.base is not None:
            self._fields.append((node._view, "source", None))  # which makes the view stale

    def forget_gradients(self, ids: Collection[int]) -> None:
        """Save None as the gradient of the nodes with these ids, which frees the old ones."""
        self._fields = [
            (node, field, None if field == "_grad" and id(node) in ids else value)
            for node, field, value in self._fields
        ]

    def restore(self) -> None:
        """Put all fields back. It is one call into C, which Ctrl-C cannot cut short."""
        if self._fields:
            list(map(setattr, *zip(*self._fields, strict=True)))

    def restore_apart(self) -> None:
        """`restore`, with copies in place of the user's arrays, which thus stay as they are."""
        self.restore()
        for tensor, copy in self.lent.items():
            tensor._data, tensor._copy_on_write = copy, True
