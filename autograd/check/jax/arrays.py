"""JAX's arrays as the checker's real ones, and functions of them that are differentiated."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from autograd.check.differentiable import (
    Array,
    Data,
    Differentiable,
    Direction,
    Point,
    Pullback,
    as_real,
    flat,
)

Arrays = list[jax.Array]

# Before JAX 0.8, the switch for float64 is experimental.
enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
_SMALL = 100_000  # entries, below which XLA's optimiser costs more time than it saves


def is_array(x: object) -> bool:
    return isinstance(x, jax.Array | np.ndarray | np.generic)


def is_differentiable(x: Any) -> bool:
    """Whether `x` is an array of a dtype that can have a gradient."""
    return is_array(x) and jnp.issubdtype(x.dtype, jnp.inexact)


def to_numpy(x: Any) -> Any:
    """A copy of an array of floats as NumPy's; anything else as it is."""
    if not is_differentiable(x):
        return x
    return np.array(x, np.float32 if x.dtype == jnp.bfloat16 else None)  # which NumPy lacks


def _to_real(y: jax.Array) -> jax.Array:
    """The layout of `as_real`. JAX's convention for complex gradients then does not matter."""
    return jnp.stack([y.real, y.imag], -1) if jnp.iscomplexobj(y) else y


class Jitted:
    """A function that is compiled at its first call, if that keeps its meaning.

    Run op by op, JAX would compile each op of it separately, which takes far longer.
    """

    def __init__(self, f: Callable[..., Any], allowed: bool = True, test_purity: bool = False):
        self.f, self.allowed, self.test_purity = f, allowed, test_purity
        self.compiled: Callable[..., Any] | None = None

    def __call__(self, *args: Any) -> Any:
        if self.allowed:
            self.allowed = False
            with suppress(Exception):  # it may branch on its data, or call NumPy
                self.compiled = self._compile(args)
        return self.f(*jax.device_put(args)) if self.compiled is None else self.compiled(*args)

    def _compile(self, args: Sequence[Any]) -> Callable[..., Any] | None:
        def lower() -> jax.stages.Lowered:
            return jax.jit(lambda *args: self.f(*args)).lower(*args)  # a new function is not cached

        lowered = lower()
        if self.test_purity and lowered.as_text() != lower().as_text():
            return None  # compiling would freeze NumPy's random draws
        small = sum(np.size(x) for x in jax.tree.leaves(args)) < _SMALL
        compiled: Callable[..., Any] = lowered.compile(
            {"xla_backend_optimization_level": 0} if small else None
        )
        return compiled


class JaxDifferentiable(Differentiable):
    """A function of some of the leaves of a pytree.

    Its methods that JAX traces take the variables `xs`, and the other arrays that are `traced`.
    """

    forward_only = False  # JAX cannot differentiate it in reverse mode

    def __init__(
        self, tree: object, chosen: Sequence[int], traced: Sequence[int], double: bool
    ) -> None:
        self.leaves, self.structure = jax.tree.flatten(tree)
        self.chosen, self.traced, self.double = chosen, traced, double
        self.point = [as_real(to_numpy(self.leaves[i])) for i in chosen]
        self.complex_inputs = [k for k, i in enumerate(chosen) if jnp.iscomplexobj(self.leaves[i])]
        self.complex_outputs: list[int] = []
        with self.running():
            own = [jnp.finfo(jnp.result_type(self.leaves[i])).dtype for i in chosen]
        self.dtypes = [np.dtype(np.float64) if double else dtype for dtype in own]

    def apply(self, tree: Any) -> object:
        """The user's code, on a pytree like the one that was given."""
        raise NotImplementedError

    def running(self) -> AbstractContextManager[object]:
        """JAX's settings for one call."""
        switch: AbstractContextManager[object] = enable_x64(
            self.double or jax.config.jax_enable_x64
        )
        return switch

    def arrays(self, point: Point) -> tuple[list[Array], list[Any]]:
        """`xs` and `traced` for a point."""
        return [*map(np.asarray, point, self.dtypes)], [self.leaves[i] for i in self.traced]

    def rebuilt(self, xs: Arrays, traced: Arrays) -> Any:
        """The pytree, with new arrays in it."""
        xs = [
            jax.lax.complex(x[..., 0], x[..., 1]) if k in self.complex_inputs else x
            for k, x in enumerate(xs)
        ]
        moved = dict(zip([*self.chosen, *self.traced], [*xs, *traced], strict=True))
        leaves = [moved.get(i, x) for i, x in enumerate(self.leaves)]
        if self.double:
            leaves = [
                x.astype(jnp.promote_types(x.dtype, np.float64)) if is_differentiable(x) else x
                for x in leaves
            ]
        return jax.tree.unflatten(self.structure, leaves)

    def value(self, xs: Arrays, traced: Arrays) -> Arrays:
        """The outputs that can have a gradient."""
        leaves = jax.tree.leaves(self.apply(self.rebuilt(xs, traced)))
        outputs = [jnp.asarray(y) for y in leaves if is_differentiable(y) or isinstance(y, float)]
        self.complex_outputs[:] = [k for k, y in enumerate(outputs) if jnp.iscomplexobj(y)]
        return [*map(_to_real, outputs)]

    def _vjp(self, f: Callable[[Any], Arrays], xs: Any, upstream: Arrays) -> Any:
        def weighted(xs: Any) -> jax.Array:
            return sum(jnp.sum(y * g) for y, g in zip(f(xs), upstream, strict=True))

        if self.forward_only:
            return jax.jacfwd(weighted)(xs)
        outputs, pull = jax.vjp(f, xs)
        return pull([g.astype(y.dtype) for g, y in zip(upstream, outputs, strict=True)])[0]

    def gradient(self, xs: Arrays, traced: Arrays, upstream: Arrays) -> Arrays:
        gradients: Arrays = self._vjp(partial(self.value, traced=traced), xs, upstream)
        return gradients

    def second_gradient(self, xs: Arrays, traced: Arrays, upstream: Arrays, second: Arrays) -> Any:
        return self._vjp(
            lambda both: self.gradient(both[0], traced, both[1]), (xs, upstream), second
        )

    def tangent(self, xs: Arrays, traced: Arrays, direction: Arrays) -> Arrays:
        tangents: Arrays = jax.jvp(partial(self.value, traced=traced), (xs,), (direction,))[1]
        return tangents

    @cached_property
    def jitted(self) -> dict[str, Jitted]:
        """The methods above that have been called, by name."""
        return {}

    def evaluate(
        self, method: Callable[..., Any], point: Point, *more: Sequence[Data]
    ) -> list[Any]:
        """The arrays that one of the methods above gives, as NumPy's."""
        name = method.__name__
        if name not in self.jitted:
            if name != "value":
                self.outputs(point)
            allowed = name == "value" or self.jitted["value"].compiled is not None
            self.jitted[name] = Jitted(method, allowed, test_purity=name == "value")
        with self.running():
            result = self.jitted[name](*self.arrays(point), *([*map(np.asarray, x)] for x in more))
            return [*map(to_numpy, jax.tree.leaves(result))]

    def outputs(self, point: Point) -> list[Data]:
        return self.evaluate(self.value, point)

    def pullback(self, point: Point) -> Pullback:
        def pull(upstream: Sequence[Data]) -> list[Data]:
            try:
                return self.evaluate(self.gradient, point, upstream)
            except Exception:
                if self.forward_only or not self._has_while_loop(point):
                    raise
            self.forward_only = True
            del self.jitted["gradient"]
            return pull(upstream)

        return pull

    def pullback_twice(self, point: Point, upstream: Sequence[Data]) -> Pullback:
        return lambda second: self.evaluate(self.second_gradient, point, upstream, second)

    def pushforward(self, direction: Direction) -> Array:
        deltas = [direction.get(i, np.zeros(x.shape)) for i, x in enumerate(self.point)]
        return flat(self.evaluate(self.tangent, self.point, self.arrays(deltas)[0]))

    def _has_while_loop(self, point: Point) -> bool:
        """Whether forward mode runs, and has a `while_loop`, which JAX cannot transpose."""

        def primitives(jaxpr: Any) -> Iterator[str]:
            for equation in getattr(getattr(jaxpr, "jaxpr", jaxpr), "eqns", ()):
                yield equation.primitive.name
                for param in jax.tree.leaves(list(equation.params.values())):
                    yield from primitives(param)

        with suppress(Exception), self.running():
            xs, traced = self.arrays(point)
            return "while" in primitives(jax.make_jaxpr(self.tangent)(xs, traced, xs))
        return False
