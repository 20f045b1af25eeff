"""Value: a node that holds one float."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Never

import numpy as np

from autograd.core.backward import backward
from autograd.core.checks import check_call
from autograd.core.node import Node, next_serial, raw, require_graph
from autograd.core.op import Op
from autograd.core.tensor import Tensor
from autograd.memory.arrays import as_real_array
from autograd.memory.writes import refuse_tracked
from autograd.methods.node import NodeMethods
from autograd.methods.operators import binary
from autograd.modes import Escape, escape, local, switch
from autograd.ops import elementwise
from autograd.ops.operands import NO_OPTIONS, Shape, without_domain_errors

__all__ = ["Value"]

_NUMBERS = (float, int, np.floating, np.integer, np.bool_)


def _number(x: Any) -> float:
    if isinstance(x, float | int):
        return float(x)
    array = as_real_array(x)
    if array.size != 1:
        raise TypeError(f"a Value holds one number, not shape {array.shape}: use a Tensor")
    return float(array.item())


def _stays_a_value(out: Any, has_rule: bool) -> bool:
    """Whether a result stands for a float. A step with a rule of its own keeps its gradient."""
    if type(out) is np.ndarray:
        return bool(out.shape == () and out.dtype == np.float64)
    return isinstance(out, int) or (has_rule and isinstance(out, np.bool_ | np.integer))


def _arithmetic(op: Op) -> Callable[[Any, Any], Any]:
    """`_apply` and `_start` written out, for the sums and products that fill scalar graphs."""
    forward, new, general = op.forward, object.__new__, binary(op)[0]

    def method(a: Value, b: Any) -> Any:
        modes = local.modes
        if type(b) is Value:
            y, needed = b._data, (True, True)
        elif type(b) is float or type(b) is int:
            y, needed = b, (True, False)
        else:
            return general(a, b)
        if modes.observer is not None or not modes.tracking:
            return op(a, b)
        node, out = new(Value), forward(a._data, y)
        node._data, node._grad, node.label = out, None, ""
        node.op, node.inputs, node.options = op, (a, b), NO_OPTIONS
        node.needed, node.saved = needed, (out, a._data, y)
        node.scope, node.serial = modes.scope, next_serial()
        return node

    return method


class Value(Node, NodeMethods):
    """A number that remembers how it was computed.

    Args:
        data: a number.
        label: its name in drawings and messages.
        *micrograds: refused, with a message for those who pass micrograd's children and op.

    >>> x = Value(3.0, label="x")
    >>> (x * x + x).backward()
    >>> x
    Value(data=3.0, grad=7.0, label='x')

    Next to an array or a Tensor, a Value acts as a 0-d tensor. Comparisons give plain booleans.

    `total += x` makes a new Value, and other names keep the old one. Under `no_grad`, though, a
    leaf is changed in place by `-=`, and by any such operator with a plain number.
    """

    __slots__ = ()
    _rank = 1
    shape: Shape = ()
    ndim = 0
    size = 1
    dtype = np.dtype(np.float64)

    def __init__(self, data: Any, label: str = "", *micrograds: Never) -> None:
        if micrograds or not isinstance(label, str):
            raise TypeError(
                f"a Value takes a number and a label, which is text, but got {label!r}. In place "
                "of micrograd's children and _backward, a new op is Op(name, forward, rule)."
            )
        self._start(data)
        if type(data) is not float and not self._is_set_by_observer("data", data):
            self._data = _number(data)
        self.label = label

    __add__ = _arithmetic(elementwise.add)
    __sub__ = _arithmetic(elementwise.subtract)
    __mul__ = _arithmetic(elementwise.multiply)

    @classmethod
    def _apply(cls, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
        if options or len(inputs) != len(op.rules):
            check_call(op, inputs, options)
        modes = local.modes
        if modes.observer is not None:
            traced = modes.observer.applies_to_values(op, inputs, options)
            if traced is not None:
                return traced
        operands, data, needed = [], [], []
        for x in inputs:
            if not isinstance(x, Value) and type(x) is not float and type(x) is not int:
                # A plain condition does not make a Tensor of two Values.
                is_condition = op is elementwise.select and not (isinstance(x, Node) or np.ndim(x))
                if not (is_condition or isinstance(x, _NUMBERS)):
                    return Tensor._apply(op, inputs, options)
                x = x.item() if isinstance(x, np.generic | np.ndarray) else x
            operands.append(x)
            data.append(raw(x))
            needed.append(isinstance(x, Value))

        out = without_domain_errors(op.forward, *data, **options)
        if not isinstance(out, float):
            if isinstance(out, bool | np.bool_) and not (op.vjp or any(op.rules)):
                escape("a Value is compared")
                return bool(out)
            if not _stays_a_value(out, has_rule=bool(op.vjp or any(op.rules))):
                return Tensor._apply(op, inputs, options)

        result, saved = object.__new__(Value), (float(out), *data)
        if modes.tracking:
            result._start(saved[0], op, tuple(operands), tuple(needed), saved, options)
        else:
            result._start(saved[0], saved=None)
        if modes.observer is not None:
            modes.observer.forward(op, operands, saved, options, result)
        return result

    def backward(
        self, gradient: Any = None, *, create_graph: bool = False, retain_graph: bool = True
    ) -> None:
        """Add the derivative of this Value to the `.grad` of every leaf that it depends on.

        Args:
            gradient: the gradient to start from. None is 1.
            create_graph: whether each `.grad` is a Value, which can be differentiated in its turn.
            retain_graph: whether the graph stays, for another `backward()` or a drawing.
        """
        require_graph(self, "call backward() on")
        if not isinstance(gradient, Value):
            gradient = 1.0 if gradient is None else _number(gradient)
        backward(self, gradient, create_graph, retain_graph)

    def _store(self, gradient: Any, create_graph: bool) -> None:
        if gradient is not None and (create_graph or type(gradient) is not float):
            if self._is_set_by_observer("grad", gradient, adds=self.op is None):
                return
            gradient = as_value(gradient) if create_graph else float(raw(gradient))
        if self.op is not None or self._grad is None:
            self._grad = gradient
        elif gradient is not None:
            before = self._grad if create_graph else raw(self._grad)
            self._grad = before + gradient if isinstance(before, Value) or before else gradient

    def _from_observer(self, field: str) -> Any:
        """The symbol that `compile` has for "data" or "grad" while it traces a step, or None."""
        observer = local.modes.observer
        return None if observer is None else observer.reads_value(self, field)

    def _is_set_by_observer(self, field: str, number: Any, adds: bool = False) -> bool:
        observer = local.modes.observer
        return observer is not None and observer.writes_value(self, field, number, adds)

    @property
    def data(self) -> float:
        """The number. Setting it changes no graph that is already built."""
        symbol = self._from_observer("data")
        data: float = self._read(".data") if symbol is None else symbol
        return data

    @data.setter
    def data(self, data: Any) -> None:
        if self._is_set_by_observer("data", data):
            return
        escape(Escape.VALUE_CHANGED, self)
        if type(data) is not float:
            refuse_tracked(data, "assigning to .data")
            with switch("tracking", False):
                data = _number(data)
        self._data = data

    @property
    def grad(self) -> Any:
        """The derivative from `backward()`: summed over calls in a leaf, the latest elsewhere."""
        if (symbol := self._from_observer("grad")) is not None:
            return symbol
        escape("the gradient of a Value is read")
        return 0.0 if self._grad is None else self._grad

    @grad.setter
    def grad(self, grad: Any) -> None:
        if self._is_set_by_observer("grad", grad):
            return
        escape(Escape.VALUE_CHANGED, self)
        self._grad = grad if grad is None or isinstance(grad, Value) else _number(grad)

    def detach(self) -> Value:
        """A new leaf with the same number."""
        symbol = self._from_observer("data")
        return Value(self._read(".detach()") if symbol is None else symbol)

    def _update(self, op: Op, other: Any) -> Any:
        # `total = bias; total += w * x` must not change the bias, with or without no_grad. So
        # only a step on a leaf works in place: `p -= anything`, or any operator with a number.
        result = op(self, other)
        is_leaf = self.op is None and self.saved is not None
        is_step = op is elementwise.subtract or not isinstance(other, Node)
        if local.modes.tracking or not (is_leaf and is_step and not result.shape):
            return result
        self.data = result._data if isinstance(result, Value) else result
        return self

    @property
    def _prev(self) -> set[Node]:
        """The inputs under micrograd's name, so that code which walks its graphs walks these."""
        return {x for x in self.inputs if isinstance(x, Node)}

    @property
    def _op(self) -> str:
        """The op's name as micrograd spells it."""
        name = "" if self.op is None else self.op.name
        return {"add": "+", "multiply": "*", "relu": "ReLU"}.get(name, name)

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._read('printing')}, grad={raw(self.grad)}{label})"


def as_value(x: Any) -> Value:
    """A Value as it is, a 0-d Tensor as a Value that carries its gradient, a number as a leaf."""
    if isinstance(x, Value):
        return x
    return Value._with_data(x, float(x._read("Value"))) if isinstance(x, Node) else Value(x)
