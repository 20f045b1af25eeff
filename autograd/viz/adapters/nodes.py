"""Nodes that stand for the tensors or scalars of another engine."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from autograd.core.tensor import Tensor
from autograd.core.value import Value
from autograd.ops.op import Op, Rule


class ForeignTensor(Tensor):
    """A PyTorch tensor's value and gradient. `source()` gives that tensor while it is alive."""

    __slots__ = ("source",)
    source: Callable[[], object]


class ForeignValue(Value):
    """The value and gradient of a node of a micrograd-like engine. `source()` gives that node."""

    __slots__ = ("source",)
    source: Callable[[], object]


def foreign_op(name: str, vjp: Rule | None) -> Op:
    """One call that another engine has made. It can be differentiated, but not run again."""

    def forward(*inputs: object, **options: object) -> NoReturn:
        raise TypeError(f"op {name!r} was recorded from another engine, and cannot be run again")

    return Op(name, forward, vjp=vjp)
