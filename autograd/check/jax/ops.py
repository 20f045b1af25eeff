"""Recording a JAX function's calls of `custom_vjp` and `custom_jvp`, and running each alone."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import numpy as np

from autograd.check.differentiable import Violation, flat, norm
from autograd.check.function import OpCall, Rule
from autograd.check.jax.arrays import Arrays, JaxDifferentiable, Jitted, is_differentiable
from autograd.check.jax.interception import Custom, Interceptor, code_of, from_bytes, to_bytes
from autograd.check.naming import caller, parameter_names, place
from autograd.support.site import Site

# The calls whose values have arrived. A trace that JAX has cached keeps the callbacks of the
# recording that made it, so they all report here. Only one check runs at a time.
_arrived: list[Callable[[], "CustomCall"]] = []
_OP_BY_OP = 0  # the one cache key of all uncompiled recordings, so that they share compiled ops


class Recorder(Interceptor):
    """Finds the calls of custom rules in `f(xs)`, with the values of their arguments."""

    def __init__(self, f: Callable[[Any], Arrays], double: bool) -> None:
        super().__init__()
        self.f, self.double = f, double
        self.cuts: list[Site] = []  # the lines that call stop_gradient
        self.jitted: dict[Hashable, tuple[dict[str, Jitted], list[int]]] = {}  # see `IsolatedCall`
        self._pass = Jitted(self._forward_and_backward)
        self._counter = itertools.count()
        self._has_rules: bool | None = None

    def record(self, xs: Any) -> list["CustomCall"]:
        """The calls at `xs`. It runs compiled if it can, and not at all if there are none."""
        if self._has_rules is None:
            with suppress(Exception), self.installed():  # it may branch on its data
                jax.eval_shape(lambda xs: self.f(xs), xs)
                self._has_rules = next(self._counter) > 0
        if self._has_rules is False:
            return []
        if self._has_rules and self.cache_key != _OP_BY_OP:
            with suppress(Exception):
                calls = self._collect(partial(self._pass, xs))
                for call in {call.op: call for call in calls}.values():
                    _ = call.isolated(call.positions).analytic  # raises if it holds a tracer
                return calls
        self._has_rules, self.cache_key = True, _OP_BY_OP
        with jax.disable_jit():
            return self._collect(partial(self._forward_and_backward, jax.device_put(xs), False))

    def _forward_and_backward(self, xs: Any, strict: bool = True) -> None:
        try:
            outputs, pull = jax.vjp(self.f, xs)
            pull([*map(jax.numpy.ones_like, outputs)])
        except Exception:  # the checker meets the same error, and looks for the rule to blame
            if strict:
                raise
            for make in _arrived:
                make().used.clear()

    def _collect(self, run: Callable[[], None]) -> list["CustomCall"]:
        _arrived.clear()
        with self.installed():
            run()
            jax.effects_barrier()
        calls = [make() for make in _arrived]
        _arrived.clear()
        for call in calls:
            call.recorder = self
        return sorted(calls, key=lambda call: call.number)

    def gradient_stopped(self, tree: Any) -> Any:
        self.cuts.append(caller())
        return tree

    def custom_called(self, custom: Custom, args: tuple[Any, ...], result: Any) -> Any:
        leaves, structure = jax.tree.flatten(args)
        slots = [i for i, x in enumerate(leaves) if isinstance(x, jax.Array)]
        floats = {
            i: jax.ShapeDtypeStruct(leaves[i].shape, leaves[i].dtype)
            for i in slots
            if is_differentiable(leaves[i])
        }
        site, number, used = caller(), next(self._counter), set[int]()

        def make_call(positions: list[int], *values: jax.Array) -> CustomCall:
            seen = {
                i: from_bytes(x, floats[i]) if i in floats else x
                for i, x in zip(slots, values, strict=True)
            }
            seen = {i: jax.numpy.asarray(x) for i, x in seen.items()}
            arguments = jax.tree.unflatten(
                structure, [seen.get(i, x) for i, x in enumerate(leaves)]
            )
            return CustomCall(custom, arguments, positions, site, number, used)

        def report(values: Arrays, tangents: Sequence[object]) -> tuple[tuple[()], tuple[()]]:
            """As a jvp rule, it learns which of the arguments are being differentiated."""
            zero = jax.custom_derivatives.SymbolicZero
            moving = [
                i
                for i, t in zip(slots, tangents, strict=True)
                if i in floats and not isinstance(t, zero)
            ]

            def arrive(*values: jax.Array) -> None:
                _arrived.append(partial(make_call, moving, *values))

            if moving:
                values = [
                    to_bytes(x) if i in floats else x for i, x in zip(slots, values, strict=True)
                ]
                is_traced = any(isinstance(x, jax.core.Tracer) for x in values)
                (partial(jax.debug.callback, arrive) if is_traced else arrive)(*values)
            return (), ()

        tap = jax.custom_jvp(lambda *_: ())
        tap.defjvp(report, symbolic_zeros=True)
        tap(*(leaves[i] for i in slots))
        outputs, shape = jax.tree.flatten(result)
        if sum(map(is_differentiable, outputs)) > 1:  # a rule may ignore an output that is not used
            outputs = [
                _marked(y, used, k) if is_differentiable(y) else y for k, y in enumerate(outputs)
            ]
        return jax.tree.unflatten(shape, outputs)


def _marked(y: jax.Array, used: set[int], k: int) -> jax.Array:
    """`y` again. If the backward pass gets there, `k` joins `used`."""

    def backward(_: None, g: jax.Array) -> tuple[jax.Array]:
        used.add(k)
        return (g,)

    mark = jax.custom_vjp(lambda y: y)
    mark.defvjp(lambda y: (y, None), backward)
    return mark(y)


class CustomCall(OpCall):
    """One call of a `custom_vjp` or `custom_jvp`. Its positions count the arguments' leaves."""

    recorder: Recorder
    pure = True  # as JAX requires
    may_need_caller = True  # it may close over tracers

    def __init__(
        self,
        custom: Custom,
        arguments: tuple[Any, ...],
        positions: list[int],
        line: Site,
        number: int,
        used: set[int],
    ) -> None:
        self.custom, self.arguments, self.positions = custom, arguments, positions
        self._line, self.number = line, number
        self.used = used  # the outputs that lead on to the function's; empty for all
        self.name, self.forward, self._rule = code_of(custom)
        self.has_jvp = isinstance(custom, jax.custom_jvp)
        # A function that is defined inside another is a new object at each call.
        self.op = self.name, getattr(self._rule, "__code__", self._rule)

    @property
    def site(self) -> str:
        return place(self._line)

    def isolated(self, positions: Sequence[int]) -> "IsolatedCall":
        return IsolatedCall(self, positions)

    def rule(self, position: int) -> tuple[str, Rule]:
        return f"the rule of {type(self.custom).__name__} {self.name!r}", self._rule

    def argument(self, position: int) -> int:
        number: int = jax.tree_util.tree_leaves_with_path(self.arguments)[position][0][0].idx
        return number

    def input_name(self, position: int) -> str:
        (k, *path), _ = jax.tree_util.tree_leaves_with_path(self.arguments)[position]
        name = parameter_names(self.forward, k.idx + 1)[-1]
        return name and name + str(jax.tree_util.keystr(tuple(path)))

    def rule_calls(self) -> list[OpCall]:
        op = self.isolated(self.positions)
        (xs, traced), upstream = op.arrays(op.point), op.upstream(op.weights)
        recorder = Recorder(lambda both: op.gradient(both[0], traced, both[1]), op.double)
        with op.running():
            return [call for call in recorder.record((xs, upstream)) if call.op != self.op]


class IsolatedCall(JaxDifferentiable):
    """A custom rule alone, as a function of the inputs that it saw at `positions`."""

    upstream_name = "g"

    def __init__(self, call: CustomCall, positions: Sequence[int]) -> None:
        self.call, leaves = call, jax.tree.leaves(call.arguments)
        others = [
            i for i, x in enumerate(leaves) if isinstance(x, jax.Array) and i not in positions
        ]
        super().__init__(call.arguments, positions, others, call.recorder.double)
        # Calls that differ only in the entries of their arrays share their compiled code.
        kinds = [(x.shape, x.dtype) if isinstance(x, jax.Array) else id(x) for x in leaves]
        key = call.custom, self.structure, *kinds, tuple(positions), frozenset(call.used)
        self.jitted, self.complex_outputs = call.recorder.jitted.setdefault(key, ({}, []))

    def apply(self, tree: tuple[Any, ...]) -> list[Any]:
        outputs = enumerate(jax.tree.leaves(self.call.custom(*tree)))
        return [y for k, y in outputs if k in self.call.used or not self.call.used]

    def value_under_grad(self, xs: Arrays, traced: Arrays) -> Arrays:
        """The outputs as the rule computes them."""
        outputs: Arrays = jax.vjp(partial(self.value, traced=traced), xs)[0]
        return outputs

    def violation(self) -> Violation | None:
        gaps = (flat(self.evaluate(self.value_under_grad, self.point)) - self.base) * self.finite
        if norm(gaps) <= 1000 * self.precision * norm(self.base) + 1000 * self.noise:
            return None
        cause = (
            f"the value that it returns is off by up to {np.nanmax(np.abs(gaps)):.3g}, so under "
            "grad the ops after it get other inputs"
        )
        return Violation("computes another value than the function does", cause)
