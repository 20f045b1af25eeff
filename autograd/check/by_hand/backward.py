"""`backward=`: a forward and a backward function, as courses on neural networks write them."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from autograd.check.by_hand.base import HandDerived
from autograd.check.by_hand.matching import Gradients, Matcher, same_layout
from autograd.check.compare import Measurement
from autograd.check.differentiable import Array, Data, Point, Pullback, flat
from autograd.check.function import Remarks, UserFunction
from autograd.check.naming import (
    FixedNames,
    argument_names,
    definition,
    outer_variables,
    parameter_names,
    raised_at,
)
from autograd.check.patterns import shape_pattern
from autograd.check.report import Fault, listing
from autograd.support import trees
from autograd.support.site import package_of


class BackwardFunction(HandDerived):
    """Forward gives its outputs and a cache, and backward the inputs' gradients."""

    source, hand_derived, upstream_name, whole = "backward", "the backward function", "dout", False

    def __init__(self, host: UserFunction, backward: Callable[..., Any], fixed: FixedNames) -> None:
        super().__init__(host, fixed)
        self.backward = backward
        self.matcher = Matcher(host, self._fits, "backward=", self.fixed)
        self.writes: dict[str, Fault] = {}  # of backward to the caller's arrays
        self.overwritten: set[str] = set()  # the inputs that forward writes to
        self.returned: Gradients = {}  # at the point
        self.error = ""
        self._save_shared_state()
        wanted = [i for i in range(len(host.point)) if i not in self.fixed]
        self._choose(wanted)
        host.first_call(lambda *inputs: self._arguments(host.f(*inputs), None) and None)
        if not self.base.size:
            return
        try:
            given = self._run(self.point, self.upstream(self.weights), watching=True)
        except Exception as error:  # which is as wrong as a wrong number
            self.error = f"it raised {type(error).__name__}: {error}, at {raised_at(error)}"
            return
        self.returned = self.matcher.match(given)
        # A plain number with no gradient is a setting, such as dropout's p or a norm's eps.
        chosen = [i for i in wanted if i in self.returned or not host.variables[i].is_number]
        self._choose(chosen or wanted)
        if self.overwritten:
            self.notes = [*self.notes, f"forward writes to {listing(sorted(self.overwritten))}"]

    @property
    def code(self) -> list[Callable[..., Any]]:
        return [self.f, self.backward]

    def _save_shared_state(self) -> None:
        """What both functions name is their cache or their weights, even if it is a global."""
        self.state.add_layers_of(self.backward)
        in_backward = outer_variables(self.backward)
        for name, x in outer_variables(self.f).items():
            if in_backward.get(name) is x:
                self.state.add(name, x, package_of(type(x)))

    def _fits(self, i: int, shape: tuple[int, ...]) -> bool:
        """Whether a gradient may be meant for variable `i`. To pass, it needs the very shape."""
        return same_layout(shape, self.host.point[i].shape)

    # The calling conventions

    @cached_property
    def _required(self) -> int | None:
        """How many arguments backward must be given, if its signature tells."""
        with suppress(TypeError, ValueError):
            parameters = inspect.signature(self.backward).parameters.values()
            if all(p.kind is not p.VAR_POSITIONAL for p in parameters):
                return sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)
        return None

    def _split(self, result: Any) -> tuple[Any, list[Any]]:
        """The outputs, and a list with the cache; an object's methods may keep theirs to itself."""
        paired = isinstance(result, tuple | list) and len(result) > 1
        if paired == (self._required == 1):
            raise TypeError(
                "with backward=, the function must return (out, cache), and backward must take "
                f"(dout, cache). Here it returns a {type(result).__name__}"
                + ", and backward takes one argument"
                * paired
            )
        if not paired:
            return result, []
        return result[0] if len(result) == 2 else tuple(result[:-1]), [result[-1]]

    def _arguments(self, result: Any, upstream: Sequence[Any] | None) -> list[Any]:
        """What backward is called with: the gradients of several outputs go together or apart."""
        out, cache = self._split(result)
        rest = iter(upstream or ())
        douts = trees.mapped(lambda y: next(rest, None) if self._floats(y) else None, out)
        several = isinstance(out, tuple | list) and cache
        apart = several and (len(result) > 2 if self._required is None else self._required > 2)
        arguments = [*(douts if apart else [douts]), *cache]
        if self._required is not None and self._required > len(arguments):
            raise TypeError(
                f"backward takes {self._required} arguments, but there are {len(arguments)}: the "
                "gradient of each output, and the cache. Bind the others with a lambda."
            )
        return arguments

    def _floats(self, tree: Any) -> list[Array]:
        arrays = [np.array(self.host.to_numpy(x)) for x in trees.leaves(tree)]
        if any(x.dtype.kind == "c" for x in arrays):
            raise TypeError("with backward=, return complex outputs as two real ones")
        return [x for x in arrays if x.dtype.kind == "f"]

    def outputs(self, point: Point) -> list[Data]:
        def forward(*arguments: Any) -> list[Array]:
            return self._floats(self._split(self.f(*arguments))[0])

        outputs: list[Data] = self.host.call(forward, self._host_point(point))
        return outputs

    def _run(self, point: Point, upstream: Sequence[Data], watching: bool = False) -> Any:
        """What backward returns. When `watching`, writes to the caller's arrays are noted."""

        def contents(names: Sequence[str], arguments: Sequence[Any]) -> set[tuple[str, bytes]]:
            named = zip(names, arguments, strict=True) if watching else ()
            arrays = (
                (n, x) for n, tree in named for x in trees.leaves(tree) if hasattr(x, "shape")
            )
            return {(name, flat(self._floats(x)).tobytes()) for name, x in arrays}

        def both(*inputs: Any) -> Any:
            names = argument_names(self.f, len(inputs))
            given = contents(names, inputs)
            result = self.f(*inputs)
            before = contents(names, inputs)
            # A dict of settings may gain entries, such as running means: that is no write.
            self.overwritten |= {name for name, _ in given - before}
            arguments = self._arguments(result, [*map(self.host.from_numpy, upstream)])
            douts = arguments[:-1] or arguments
            own = [name or "dout" for name in parameter_names(self.backward, len(douts))]
            sent = contents(own, douts)
            gradients = trees.mapped(self.host.to_numpy, self.backward(*arguments))
            for name, _ in sent - contents(own, douts):
                self._note_write(
                    f"its argument {name}", "the caller may pass it to another branch too"
                )
            for name, _ in before - contents(names, inputs):
                self._note_write(f"the input {name}", "the cache holds the caller's own array")
            return gradients

        return self.host.call(both, self._host_point(point))

    def _note_write(self, what: str, why: str) -> None:
        cause = f"{why}. Copy the array before you change it"
        self.writes[what] = self._fault(f"backward writes to {what}", cause=cause)

    def _fault(self, title: str, **details: Any) -> Fault:
        return Fault(title, defined=definition(self.backward), **details)

    def pullback(self, point: Point) -> Pullback:
        def pull(upstream: Sequence[Data]) -> list[Any]:
            found = self.returned and self.matcher.match(self._run(point, upstream))
            fitting = {i: g for i, g in found.items() if self._fits(i, g.shape)}
            return [
                fitting[i].reshape(x.shape) if i in fitting else None
                for i, x in zip(self.chosen, point, strict=True)
            ]

        return pull

    def other_faults(self, measured: bool) -> list[Fault]:
        if self.error:
            names = [variable.name for variable in self.variables]
            return [self._fault("backward raises an error", cause=self.error, affected=names)]
        faults = []
        for i, (name, position, _), x in zip(self.chosen, self.variables, self.point, strict=True):
            if i not in self.returned:
                fault = self._fault(f"backward gives no gradient of {name}")
                fault.cause = f"it is None or left out. If it is meant to be, pass fixed=[{name!r}]"
            elif (shape := self.returned[i].shape) != x.shape:
                fault = self._fault(
                    f"backward's gradient of {name} has shape {shape}, not {x.shape}"
                )
                fault.pattern = shape_pattern(shape, x.shape)
                if not fault.pattern and any(self._fits(j, shape) for j in self.returned):
                    fault.pattern = (
                        "that is another input's shape: return them in the inputs' order"
                    )
            else:
                continue
            fault.position, fault.affected = position, [name]
            faults.append(fault)
        return [*faults, *self.writes.values()]

    def explain(self, i: int, fault: Fault, measured: Measurement, ops: Remarks, kind: str) -> bool:
        fault.title = f"backward's gradient of {self.variables[i].name} is wrong"
        fault.position, fault.defined = self.variables[i].argument, definition(self.backward)
        self._explain_flat(i, fault, measured)
        if not fault.cause and self._backward_takes_a_step():
            fault.cause = (
                "backward changes what forward computes, as a step on the weights does. Take all "
                "gradients before the step"
            )
        return True

    def _backward_takes_a_step(self) -> bool:
        def forward_again(with_backward: bool, *inputs: Any) -> Array:
            result = self.f(*inputs)
            if with_backward:
                upstream = map(self.host.from_numpy, self.upstream(self.weights))
                self.backward(*self._arguments(result, list(upstream)))
            return flat(self._floats(self._split(self.f(*inputs))[0]))

        with suppress(Exception):  # a layer may refuse a second call
            calls = (partial(forward_again, with_backward) for with_backward in (False, True))
            before, after = (self.host.call(call, self.host.point) for call in calls)
            return not np.array_equal(before, after, equal_nan=True)
        return False
