"""A JAX function, and each `custom_vjp` and `custom_jvp` that it calls."""

import inspect
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np

from autograd.check import quiet
from autograd.check.adapters.causes import blame_cuts
from autograd.check.adapters.foreign import Borrowed, Foreign
from autograd.check.compare import Probe
from autograd.check.naming import argument_names, caller, parameter_names, place, visible
from autograd.check.program import Call, Findings, Variable, held_fixed
from autograd.check.report import Fault
from autograd.check.subject import Array, Lapse, Point, Pullback, Subject, flat, length
from autograd.support.site import Site, package_of

jax = Borrowed("jax")

# JAX caches what it traces, callbacks included. So they report to whichever watch is on now.
_watches: list[list["CustomCall"]] = []


def is_jaxs(f: Any, inputs: Sequence[Any]) -> bool:
    """Whether `gradcheck` was given JAX's arrays, or a function that JAX has wrapped."""
    if not jax:
        return False
    wrapped = package_of(type(f)) in ("jax", "jaxlib")
    return wrapped or any(
        isinstance(x, jax.Array) for x in jax.tree.leaves(inputs, is_leaf=_is_opaque)
    )


def _is_opaque(x: Any) -> bool:
    """JAX sorts the keys of a dict, which not all keys allow."""
    return isinstance(x, dict) and len({type(key) for key in x}) > 1


def _is_array(x: Any) -> bool:
    return isinstance(x, jax.Array | np.ndarray | np.generic)


def _is_float(x: Any) -> bool:
    return _is_array(x) and jax.numpy.issubdtype(x.dtype, jax.numpy.floating)


def _as_array(x: Any) -> Any:
    if not _is_float(x):
        return x
    return np.array(x, np.float32 if x.dtype == jax.numpy.bfloat16 else None)  # which NumPy lacks


def _floats(result: Any) -> list[Any]:
    """The parts of a result that can have a gradient."""
    parts = []
    for y in jax.tree.leaves(result):
        parts += [y.real, y.imag] if _is_array(y) and jax.numpy.iscomplexobj(y) else [y]
    return [jax.numpy.asarray(y) for y in parts if _is_float(y) or isinstance(y, float)]


def _like(arrays: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    return [jax.numpy.asarray(np.asarray(x, y.dtype)) for x, y in zip(arrays, others, strict=True)]


class _Differentiable(Subject):
    """A function of some of the leaves of its arguments, differentiated by `jax.vjp`."""

    f: Callable[..., Any]

    def _take(self, arguments: Any, chosen: Sequence[int], wide: bool) -> None:
        self._leaves, self._tree = jax.tree.flatten(arguments)
        self._chosen, self.wide = chosen, wide
        self.point = [np.array(self._leaves[i], np.float64) for i in chosen]

    def _precision(self) -> Any:
        return jax.enable_x64(True) if self.wide else ExitStack()

    def _lifted(self, point: Point) -> list[Any]:
        """A point as JAX's arrays. Making one takes time, and a step mostly moves only one."""
        places = zip(point, self.point, self._unmoved, strict=True)
        return [old if x is at else jax.device_put(np.array(x, old.dtype)) for x, at, old in places]

    @cached_property
    def _unmoved(self) -> list[Any]:
        own = [jax.numpy.result_type(self._leaves[i]) for i in self._chosen]
        dtypes = [np.float64] * len(own) if self.wide else own
        return list(jax.device_put([*map(np.array, self.point, dtypes)]))

    def _arguments(self, xs: Sequence[Any]) -> Any:
        moved = dict(zip(self._chosen, xs, strict=True))
        leaves = [moved.get(i, x) for i, x in enumerate(self._leaves)]
        if self.wide:
            narrow = [_is_float(x) and x.dtype != np.float64 for x in leaves]
            leaves = [x.astype(np.float64) if n else x for x, n in zip(leaves, narrow, strict=True)]
        return jax.tree.unflatten(self._tree, leaves)

    def _function(self, xs: Sequence[Any]) -> list[Any]:
        return _floats(self.f(*self._arguments(xs)))

    @cached_property
    def _fast(self) -> Callable[[Sequence[Any]], list[Any]]:
        """The function, compiled if that pays. Without `jit`, JAX compiles a loop at each call."""
        xs = self._lifted(self.point)
        plain = flat(map(_as_array, self._function(xs)))
        with suppress(Exception):  # it may branch on its data
            compiled: Any = jax.jit(self._function)
            if self.whole or re.search(r"\b(scan|while|cond)\[", str(compiled.trace(xs).jaxpr)):
                same = np.allclose(flat(map(_as_array, compiled(xs))), plain, 1e-5, 0, True)
                return compiled if same else self._function  # jit would freeze random draws
        return self._function

    def outputs(self, point: Point) -> list[Any]:
        with self._precision():
            return [*map(_as_array, self._fast(self._lifted(point)))]

    def pullback(self, point: Point) -> Pullback:
        with self._precision():
            outputs, back = jax.vjp(self._function, self._lifted(point))

        def pull(upstream: Sequence[Any]) -> list[Any]:
            with self._precision():
                return [*map(_as_array, back(_like(upstream, outputs))[0])]

        return pull

    def _gradient(self, xs: Sequence[Any], upstream: Sequence[Any]) -> Any:
        outputs, back = jax.vjp(self._function, xs)
        return back([g.astype(y.dtype) for g, y in zip(upstream, outputs, strict=True)])[0]

    def pullback_twice(self, point: Point, upstream: Sequence[Any]) -> Pullback:
        def pull(second: Sequence[Any]) -> list[Any]:
            with self._precision():
                first = [*map(jax.numpy.asarray, upstream)]
                gradients, back = jax.vjp(self._gradient, self._lifted(point), first)
                return [*map(_as_array, jax.tree.leaves(back(_like(second, gradients))))]

        return pull


class JaxProgram(_Differentiable, Foreign):
    """The user's function of JAX's arrays, which may be in any pytree."""

    source = "JAX"
    ways_out = "stop_gradient"

    def __init__(self, f: Any, inputs: Sequence[Any], wide: bool) -> None:
        self.f, self.arity = f, len(inputs)
        if not any(map(_is_array, jax.tree.leaves(inputs))):
            inputs = [np.array(x) if isinstance(x, float | list) else x for x in inputs]
        names, parts = argument_names(f, len(inputs)), jax.tree.leaves_with_path(tuple(inputs))
        found = [
            Variable(names[k.idx] + jax.tree_util.keystr(path), k.idx) for (k, *path), _ in parts
        ]
        for variable, (_, x) in zip(found, parts, strict=True):
            if _is_array(x) and jax.numpy.iscomplexobj(x):
                raise TypeError(f"{variable.name} is complex: pass its real and imaginary parts")
        self._take(tuple(inputs), [i for i, (_, x) in enumerate(parts) if _is_float(x)], wide)
        self.variables = [found[i] for i in self._chosen]
        data = [(v.name, x) for v, (_, x) in zip(found, parts, strict=True) if not _is_float(x)]
        fixed = [name for name, x in data if _is_array(x) or isinstance(x, float)]
        self.notes = held_fixed(fixed, "integers or Python's numbers")

    def call(self, f: Callable[..., Any], point: Point) -> Any:
        with self._precision():
            return f(*self._arguments(self._lifted(point)))

    def lifted(self, array: Array) -> Any:
        return jax.numpy.asarray(array)

    def lowered(self, x: Any) -> Any:
        return _as_array(x)

    def record(self) -> None:
        with quiet.heard():
            self.shapes = self.outputs(self.point)
        with self._precision():
            self.calls, self.cuts = _watched(self._function, self._lifted(self.point), self.wide)

    def explain(self, i: int, fault: Fault, probe: Probe, findings: Findings, kind: str) -> bool:
        if self.cuts and np.isfinite(probe.analytic):
            cuts = [("stop_gradient", site) for site in self.cuts]
            blame_cuts(fault, self.variables[i].name, kind, self.analytic[i], cuts)
        return bool(fault.cause) or super().explain(i, fault, probe, findings, kind)


def _tap(leaves: Sequence[Any], heard: Callable[[list[int], Sequence[Any]], None]) -> None:
    """If some of the arrays are being differentiated, tell `heard` which, and the value of all.

    If they are tracers of `vmap` or `checkpoint`, the values have to come by a callback.
    """

    def rule(values: Sequence[Any], tangents: Sequence[Any]) -> tuple[tuple[()], tuple[()]]:
        zero = jax.custom_derivatives.SymbolicZero
        moving = [
            i for i, t in enumerate(tangents) if not isinstance(t, zero) and _is_float(values[i])
        ]
        if moving and not any(isinstance(x, jax.core.Tracer) for x in values):
            heard(moving, values)
        elif moving:
            jax.debug.callback(lambda *xs: heard(moving, xs), *values)
        return (), ()

    tap = jax.custom_jvp(lambda *_: ())
    tap.defjvp(rule, symbolic_zeros=True)
    tap(*leaves)


def _marked(y: Any, used: set[int], k: int) -> Any:
    """`y` again. If the backward pass gets there, `k` joins `used`."""

    def backward(_: None, g: Any) -> tuple[Any]:
        used.add(k)
        return (g,)

    mark = jax.custom_vjp(lambda y: y)
    mark.defvjp(lambda y: (y, None), backward)
    return mark(y)


def _is_users(op: Any) -> bool:
    parts = [op.fun, getattr(op, "bwd", None) or op.jvp]
    if any(getattr(part, "__globals__", None) is globals() for part in parts):
        return False
    return isinstance(op, jax.custom_vjp) or any(package_of(part) != "jax" for part in parts)


def _watched(function: Any, xs: Any, wide: bool) -> tuple[list["CustomCall"], list[Site]]:
    """The calls of custom rules in a function, and the lines of its `stop_gradient`s."""
    thread, cuts = threading.get_ident(), list[Site]()

    def watching(original: Any, op: Any, /, *args: Any, **kwargs: Any) -> Any:
        if threading.get_ident() != thread or not _is_users(op):
            return original(op, *args, **kwargs)
        result = original(op, *args, **kwargs)
        if kwargs or len(args) < len(inspect.signature(op.fun).parameters):
            bound = inspect.signature(op.fun).bind(*args, **kwargs)
            bound.apply_defaults()
            args = bound.args
        leaves, tree = jax.tree.flatten(args)
        slots = [i for i, x in enumerate(leaves) if isinstance(x, jax.Array)]
        site, used = caller(), set[int]()

        def heard(moving: list[int], values: Sequence[Any]) -> None:
            seen = dict(zip(slots, values, strict=True))
            arguments = jax.tree.unflatten(tree, [seen.get(i, x) for i, x in enumerate(leaves)])
            for calls in _watches[-1:]:
                calls.append(
                    CustomCall(op, arguments, [slots[i] for i in moving], site, used, wide)
                )

        _tap([leaves[i] for i in slots], heard)
        outputs, shape = jax.tree.flatten(result)
        if sum(map(_is_float, outputs)) > 1:  # a rule may ignore an output that leads nowhere
            outputs = [_marked(y, used, k) if _is_float(y) else y for k, y in enumerate(outputs)]
        return jax.tree.unflatten(shape, outputs)

    def stopping(original: Any, x: Any) -> Any:
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(x)):
            cuts.append(caller())
        return original(x)

    calls: list[CustomCall] = []
    with ExitStack() as undo:
        _watches.append(calls)
        undo.callback(_watches.pop)
        undo.enter_context(_wrapped(jax.custom_vjp, "__call__", watching))
        undo.enter_context(_wrapped(jax.custom_jvp, "__call__", watching))
        undo.enter_context(_wrapped(jax.lax, "stop_gradient", stopping))
        undo.enter_context(jax.disable_jit())  # or a function traced before would call nothing
        try:
            outputs, back = jax.vjp(function, xs)
            back([*map(jax.numpy.ones_like, outputs)])
        except Exception:  # the checker meets the same error, and looks for the rule to blame
            for call in calls:
                call.used.clear()
        jax.effects_barrier()
    return calls, cuts


@contextmanager
def _wrapped(owner: Any, name: str, wrapper: Any) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))
    try:
        yield
    finally:
        setattr(owner, name, original)


class CustomCall(Call):
    """One call of a `custom_vjp` or `custom_jvp`. Its positions count the arguments' leaves."""

    def __init__(
        self,
        custom: Any,
        arguments: Any,
        positions: list[int],
        line: Site,
        used: set[int],
        wide: bool,
    ) -> None:
        self.custom, self.arguments, self.positions = custom, arguments, positions
        self._line, self.used, self.wide = line, used, wide
        self.kind = type(custom).__name__
        self.forward = custom.fun
        self.backward = custom.bwd if isinstance(custom, jax.custom_vjp) else custom.jvp
        if package_of(self.backward) == "jax":  # custom_gradient and defjvps wrap the user's code
            self.forward = self.backward = visible(custom.fun).get("fun", custom.fun)
        self.name = getattr(getattr(self.forward, "func", self.forward), "__name__", self.kind)
        # A function that is defined inside another is a new object at each call.
        self.op = self.name, getattr(self.backward, "__code__", self.backward)

    @property
    def site(self) -> str:
        return place(self._line)

    def alone(self, positions: Sequence[int]) -> "OneCustom":
        return OneCustom(self, positions)

    def rule(self, position: int) -> tuple[str, Any]:
        return f"the rule of {self.kind} {self.name!r}", self.backward

    def argument(self, position: int) -> int:
        number: int = jax.tree.leaves_with_path(self.arguments)[position][0][0].idx
        return number

    def input_name(self, position: int) -> str:
        (k, *path), _ = jax.tree.leaves_with_path(self.arguments)[position]
        name = parameter_names(self.forward, k.idx + 1)[-1]
        return name and name + jax.tree_util.keystr(path)

    def helpers(self) -> Sequence[Call]:
        return self.alone(self.positions).helpers()


class OneCustom(_Differentiable):
    """A custom rule alone, as a function of the inputs that it saw at `positions`."""

    upstream_name = "g"

    def __init__(self, call: CustomCall, positions: Sequence[int]) -> None:
        self.call = call
        self._take(call.arguments, positions, call.wide)

    def _function(self, xs: Sequence[Any]) -> list[Any]:
        outputs = enumerate(jax.tree.leaves(self.call.custom(*self._arguments(xs))))
        return _floats([y for k, y in outputs if k in self.call.used or not self.call.used])

    def lapse(self) -> Lapse | None:
        with self._precision():
            outputs = jax.vjp(self._function, self._lifted(self.point))[0]
        gaps = (flat(map(_as_array, outputs)) - self.base) * self.finite
        if length(gaps) <= 1000 * self.precision * length(self.base) + 1000 * self.noise:
            return None
        cause = (
            f"the value that it returns is off by up to {np.nanmax(np.abs(gaps)):.3g}, so under "
            "grad the ops after it get other inputs"
        )
        return Lapse("computes another value than the function does", cause)

    def helpers(self) -> list[CustomCall]:
        with self._precision():
            upstream = [*map(jax.numpy.asarray, self.upstream(self.weights))]
            point = (self._lifted(self.point), upstream)
            calls = _watched(lambda both: self._gradient(*both), point, self.wide)[0]
        return [call for call in calls if call.op != self.call.op]
