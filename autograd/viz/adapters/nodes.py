"""Nodes that stand for the tensors or scalars of another engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NoReturn

from autograd.core.node import Node
from autograd.core.op import Op, Rule
from autograd.core.tensor import Tensor
from autograd.core.value import Value


class ForeignTensor(Tensor):
    """A PyTorch tensor's value and gradient. `source()` gives that tensor while it is alive."""

    __slots__ = ("source",)
    source: Callable[[], object]


class ForeignValue(Value):
    """The value and gradient of a node of a micrograd-like engine. `source()` gives that node."""

    __slots__ = ("source",)
    source: Callable[[], object]


def by_source(nodes: Sequence[Node]) -> dict[int, Node]:
    """The foreign nodes among `nodes`, by the `id` of what each stands for."""
    if {ForeignTensor, ForeignValue}.isdisjoint(map(type, nodes)):
        return {}
    sources = [(x.source(), x) for x in nodes if isinstance(x, ForeignTensor | ForeignValue)]
    return {id(source): x for source, x in sources if source is not None}


def foreign_op(name: str, vjp: Rule | None) -> Op:
    """One call that another engine has made. It can be differentiated, but not run again."""

    def forward(*inputs: object, **options: object) -> NoReturn:
        raise TypeError(f"op {name!r} was recorded from another engine, and cannot be run again")

    return Op(name, forward, vjp=vjp)
