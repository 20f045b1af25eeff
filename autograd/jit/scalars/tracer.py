"""A dry run of a step, in which Values hold symbols. It writes the tape, and changes no Value.

The ops and their rules are the ordinary ones. Only those few methods of `Value` that insist on
floats are exchanged, for this thread and for the length of the run.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from autograd.core.node import next_serial, topological_order
from autograd.core.value import Value
from autograd.jit.scalars.symbols import NUMBERS, WITH_TENSORS, Entry, Page, Symbol, is_test
from autograd.modes import Observer, local, switch
from autograd.ops.elementwise import add, multiply
from autograd.ops.op import Op
from autograd.spellings.operators import binary

Field = tuple[Value, str]  # the "_data" or the "_grad" of a Value that outlives the call
_exchanging = threading.RLock()


class _Either:
    """A method or a property that is `ours` in one thread, and as usual in the others."""

    def __init__(self, ours: Any, usual: Any) -> None:
        self._by_thread, self._usual = {threading.get_ident(): ours}, usual

    def __get__(self, x: Any, owner: type | None = None) -> Any:
        return self._by_thread.get(threading.get_ident(), self._usual).__get__(x, owner)

    def __set__(self, x: Any, value: Any) -> None:
        self._by_thread.get(threading.get_ident(), self._usual).__set__(x, value)


@contextmanager
def exchanged(methods: Mapping[str, Any]) -> Iterator[None]:
    """Give `Value` other methods, in this thread, for a `with` block."""
    with _exchanging:
        usual = {word: vars(Value)[word] for word in methods}
        try:
            for word, method in methods.items():
                setattr(Value, word, _Either(method, usual[word]))
            yield
        finally:
            for word, method in usual.items():
                setattr(Value, word, method)


class Tracer(Page, Observer):
    """`loads` has the register for each field that the step reads before it writes it.

    `fields` has what each field that it uses holds in the end.
    """

    def __init__(self) -> None:
        super().__init__()
        self.loads: dict[Field, int] = {}
        self.fields: dict[Field, Any] = {}
        self.swept = False
        self._start = next_serial()

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """The block in which to call the step."""
        usual_init = Value.__init__

        def init(value: Value, data: Any, *rest: Any, **named: Any) -> None:
            is_symbolic = isinstance(data, Entry | Value)
            usual_init(value, 0.0 if is_symbolic else data, *rest, **named)
            if is_symbolic:
                value._data = self._entry(data)

        def field(word: str) -> property:
            return property(
                lambda value: Symbol(self, self.register(self.get(value, word))),
                lambda value, x: self._set(value, word, None if x is None else self._entry(x)),
            )

        methods = {
            "__init__": init,
            "_apply": staticmethod(self._apply),
            "__add__": self._written_out(add),
            "__mul__": self._written_out(multiply),
            "backward": lambda value, *rest, **named: self._backward(value, *rest, **named),
            "detach": lambda value: Value(value.data),
            "data": field("_data"),
            "grad": field("_grad"),
        }
        with exchanged(methods), switch("observer", self):
            yield

    def outlives(self, value: Value) -> bool:
        """Whether a Value was there before the call."""
        return value.serial < self._start

    def get(self, value: Value, word: str) -> Any:
        """What a field holds now: an Entry, or a plain number. A missing gradient is 0."""
        if value.serial > self._start:
            x = getattr(value, word)
        elif (x := self.fields.get((value, word), self)) is self:
            self.loads[value, word] = self.tape.given()
            self._set(value, word, x := Entry(self, self.loads[value, word]))
        return 0.0 if x is None else x

    def _set(self, value: Value, word: str, x: Entry | None) -> None:
        if value.serial > self._start:
            setattr(value, word, x)
        elif value.op is not None:
            self.give_up("it uses a Value whose graph was built outside it")
        elif type(value) is not Value:
            self.give_up(f"it uses a {type(value).__name__}, and only plain Values are compiled")
        else:
            self.fields[value, word] = x

    def _entry(self, x: Any) -> Entry:
        if isinstance(x, Value):  # as a `.grad`, it would keep its graph
            self.give_up("it puts a Value where a number belongs; use its .data")
        return Entry(self, self.register(x))

    def _apply(self, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
        seen, needed = [], []
        for x in inputs:
            needed.append(is_value := isinstance(x, Value))
            if is_value:
                x = self.get(x, "_data")
            elif isinstance(x, Entry):
                x = self._entry(x)
            elif type(x) is not float and isinstance(x, NUMBERS):
                x = float(x)
            seen.append(x)
        register = self.computed(op, seen, options)
        if is_test(op):
            return Symbol(self, register, bool)
        out, result = Entry(self, register), object.__new__(Value)
        if not local.modes.tracking:
            return result._start(out, seen=None)
        return result._start(out, op, inputs, tuple(needed), (out, *seen))

    def _written_out(self, op: Op) -> Callable[[Value, Any], Any]:
        """`_apply` for the sums and products that make up most graphs."""
        general, modes = binary(op)[0], local.modes

        def method(a: Value, b: Any) -> Any:
            if type(b) is not Value or not modes.tracking:
                return general(a, b)
            x = a._data if type(a._data) is Entry else self.get(a, "_data")
            y = b._data if type(b._data) is Entry else self.get(b, "_data")
            out = op.forward(x, y)
            return object.__new__(Value)._start(out, op, (a, b), (True, True), (out, x, y))

        return method

    def _backward(
        self, root: Value, gradient: Any = None, *, create_graph: bool = False, **how: bool
    ) -> None:
        if create_graph:
            self.give_up("it leaves a graph on a .grad (create_graph=True)")
        self.get(root, "_data")  # which refuses a graph from outside the call
        self.swept = True
        # The sweep's order of sums, without its checks of each part: the plain call made those.
        totals: dict[Any, Entry] = {root: self._entry(1.0 if gradient is None else gradient)}
        nodes: list[Any] = topological_order(root)
        for node in reversed(nodes):
            g = totals.get(node)
            if node.op is not None:
                node._grad = g
                for x, need, rule in zip(node.inputs, node.needed, node.op.rules, strict=True):
                    if need and rule and g is not None:
                        part, total = rule(g, *node.seen), totals.get(x)
                        totals[x] = part if total is None else total + part
            elif g is not None and (self.outlives(node) or node._grad is not None):
                self._set(node, "_grad", self.get(node, "_grad") + g)
            elif g is not None:
                node._grad = g

    # The observer's hooks. Values no longer call them, so whatever does is beyond a tape.

    def escape(self, how: str, node: Any = None) -> None:
        if node is None:
            self.give_up(how)
        self.give_up(f"a Value is read by {how}" if isinstance(node, Value) else WITH_TENSORS)

    def summed(self, node: Any, gradient: Any) -> None:
        self.give_up("it applies a transform to Values; give that an array, or use backward()")

    def reads(self, *news: Any) -> None:
        self.give_up(WITH_TENSORS)

    forward = writes = setting = reads  # type: ignore[assignment]
