"""Recording a step on Values: a plain call under the watch, and then a dry run for the tape.

The plain call is the one that counts. The dry run follows only if that has left no trace in
Python's state, and ends at the first branch on a number. So nobody can tell that it took place.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from autograd.core.value import Value
from autograd.jit.guards.names import Guard, Names, is_plain, same_items
from autograd.jit.guards.running import uncollected
from autograd.jit.guards.watch import Watch
from autograd.jit.record.arguments import Arguments, mapped
from autograd.jit.scalars.arguments import Parts, contents, is_input
from autograd.jit.scalars.symbols import Symbol, Untraceable
from autograd.jit.scalars.tracer import Tracer, exchanged
from autograd.modes import local
from autograd.ops.random import generator


class NeedsTensors(Exception):
    """The step is written for Tensors in place of its arrays. The call has been taken back."""


@dataclass(frozen=True)
class Output:
    """Stands for a number in what the step returns, or for a new Value with its `grad`."""

    kind: type
    register: int
    grad: int = 0


class _Watch(Watch):
    """A watch that also notes the Values that the step can reach, as it finds them."""

    def __init__(self, *arguments: Any) -> None:
        self.values: dict[Value, tuple[Any, Any]] = {}
        super().__init__(*arguments)

    def _visit(self, label: str, x: Any, via: str | None) -> None:
        if issubclass(type(x), Value):
            self.values.setdefault(x, (x._data, x._grad))
        super()._visit(label, x, via)


class ValueRecording:
    """Calls `function` once, eagerly. The attributes mean what they do in a `Recording`."""

    bare = True

    @uncollected()
    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.names = names = Names()
        arguments, given = Arguments(args, kwargs, Names()), (args, kwargs)
        self.shapes, self._held = arguments.shapes(), arguments.objects  # known by their ids
        self.tracer, self.template = Tracer(), None
        self.refusal: str | None = None
        watch = _Watch(names, function, arguments.objects, True)
        self.parts = Parts(given, integers=True)
        before = repr(self.parts.numbers), self.parts.outline
        self.returned = self._call(function, args, kwargs, watch)

        stream = watch.drawn_from()
        self.refuse(watch.refusal or (stream and f"it draws from {stream}; pass the draws in"))
        if (repr((now := Parts(given, True)).numbers), now.outline) != before:
            self.refuse("it changes an argument in place")
        for x in contents(given):
            if hasattr(type(x), "__array__") and not (
                is_input(x) or is_plain(x) or type(x) is Value
            ):
                self.refuse(f"beside Values, an argument is a {type(x).__name__} that is no input")
        if watch.identities:
            self.refuse("it computes with Values and uses `is`, which tells a symbol from a number")
        change = None if self.refusal else watch.change()
        self.unsettled = watch.objection or (
            change and f"each call changes Python state ({change})"
        )
        if watch.has_side_effects():
            self.unsettled = self.unsettled or "it computes with Values, and has side effects"

        self.integers = True
        if not (self.refusal or self.unsettled):
            self._trace(function, given)
        if self.tracer.refusal:  # a whole number may be a size or an index, and then is fixed
            self.integers, count = False, len(self.parts.numbers)
            self.parts = Parts(given, integers=False)
            if len(self.parts.numbers) < count:
                self._trace(function, given)
        self.refuse(self.tracer.refusal)
        self._guard(watch)
        if not (self.refusal or self.unsettled) and (change := self.first_broken(args, kwargs)):
            self.refuse(f"each call changes Python state ({change})")

    def _call(self, function: Callable[..., Any], args: Any, kwargs: Any, watch: _Watch) -> Any:
        usual, draws = Value.backward, generator().bit_generator.state

        def backward(*arguments: Any, **options: Any) -> None:
            """The watch would make a sweep ten times as slow, and a tape has only our own rules."""
            hook = sys.getprofile()
            sys.setprofile(None)
            try:
                usual(*arguments, **options)
            finally:
                sys.setprofile(hook)

        watch.values |= {x: (x._data, x._grad) for x in self.parts.values}
        try:
            with exchanged({"backward": backward}), watch.over_call(lambda frame: None):
                return function(*args, **kwargs)
        except AttributeError:
            if watch.tensors or watch.has_side_effects() or not watch.is_untouched():
                raise
            for value, state in watch.values.items():
                value._data, value._grad = state
            generator().bit_generator.state = draws
            raise NeedsTensors from None

    def _trace(self, function: Callable[..., Any], given: Any) -> None:
        self.tracer = tracer = Tracer()
        self.inputs: list[int] = []

        def symbol(kind: type) -> Symbol:
            self.inputs.append(tracer.tape.given())
            return Symbol(tracer, self.inputs[-1], kind)

        args, kwargs = copy = self.parts.standing_in(given, symbol)
        before, draws = contents(copy), generator().bit_generator.state
        try:
            with suppress(Untraceable):
                with tracer.tracing():
                    returned = function(*args, **kwargs)
                if not same_items(contents(copy), before):
                    tracer.give_up("it changes an argument in place")
                self.template = mapped(self._output, returned)
        except Exception as error:
            tracer.refusal = f"beside Values, a symbol in place of a number gives {error!r}"
        finally:
            generator().bit_generator.state = draws

    def _output(self, x: Any) -> Any:
        tracer = self.tracer
        if type(x) is Symbol:
            return Output(x.kind, x.register)
        if type(x) is not Value:
            return x if is_plain(x) else tracer.give_up(f"it returns a {type(x).__name__}")
        if tracer.outlives(x):
            return x
        if x.op is not None and not tracer.swept:
            tracer.give_up(
                "it returns a Value and never calls backward(), so the caller may need the "
                "graph; compile the whole step, or call it under no_grad()"
            )
        return Output(Value, *(tracer.register(tracer.get(x, w)) for w in ("_data", "_grad")))

    def _guard(self, watch: _Watch) -> None:
        name, tracking = self.names.of, local.modes.tracking
        parts = f"(parts := {name(Parts)}((args, kwargs), {self.integers}))"
        self.signature = [
            Guard(f"local.modes.tracking is {tracking}", "no_grad() was entered or left"),
            Guard(
                f"{parts}.outline == {name(self.parts.outline)}",
                "an argument has another type, size or value",
            ),
        ]
        self.guards = [*self.signature, *watch.lasting(())]
        if given := self.parts.values:  # one Value under two names must stay one
            fixed = [x for x in watch._seen.values() if type(x) is Value]
            fixed += {x for x, _ in self.tracer.fields}.difference(given)
            test = f"{name(_twins)}({name(fixed)} + parts.values) == {name(_twins(fixed + given))}"
            self.guards.append(Guard(test, "an argument is another Value than was expected"))

    def refuse(self, reason: str | None) -> None:
        """Keep calls with such arguments eager, whatever else changes, if there is a reason."""
        self.refusal = self.refusal or reason

    @cached_property
    def first_broken(self) -> Callable[[Any, Any], str | None]:
        """A function that says why a call is not of this kind."""
        return self.names.first_broken(self.guards)

    @cached_property
    def first_broken_argument(self) -> Callable[[Any, Any], str | None]:
        """A function that says why the arguments of a call are not of this kind."""
        return self.names.first_broken(self.signature)


def _twins(values: list[Value]) -> list[int]:
    """For each Value, the first position that has it."""
    first: dict[Value, int] = {}
    return [first.setdefault(x, i) for i, x in enumerate(values)]
