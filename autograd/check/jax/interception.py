"""Seeing a JAX function's calls of `custom_vjp`, `custom_jvp` and `stop_gradient`.

JAX has no hook for these, so they are wrapped for the length of a call. The wrappers pass the
calls of other threads straight on.
"""

import inspect
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from autograd.check.differentiable import Array
from autograd.check.isolation import undo_log
from autograd.check.jax.arrays import enable_x64, is_differentiable
from autograd.check.naming import outer_variables
from autograd.check.surrogates import Surrogates, combined
from autograd.support.site import is_library, package_of

Custom: TypeAlias = jax.custom_vjp | jax.custom_jvp

# JAX caches what it traces. This is part of the cache's key, so that a function that was traced
# before is traced again, and what is traced here is never used for the user's own calls.
_cache_key = jax.make_user_context(None)
_keys = itertools.count(1)


def guard_settings() -> None:
    """Have the end of the check restore JAX's switches, in case an interrupt skips their exit."""
    undo_log().add((switches := ExitStack()).close)
    switches.enter_context(enable_x64(jax.config.jax_enable_x64))
    switches.enter_context(jax.disable_jit(jax.config.jax_disable_jit))
    switches.enter_context(_cache_key(_cache_key.value))


def code_of(custom: Custom) -> tuple[str, Callable[..., Any], Callable[..., Any]]:
    """The name of a function with a custom rule, its own code, and the rule."""
    forward, rule = custom.fun, custom.bwd if isinstance(custom, jax.custom_vjp) else custom.jvp
    if package_of(rule) == "jax":  # custom_gradient and defjvps wrap the user's code
        forward = rule = outer_variables(forward).get("fun", forward)
    return (
        getattr(getattr(forward, "func", forward), "__name__", type(custom).__name__),
        forward,
        rule,
    )


def _is_users(custom: Custom) -> bool:
    parts = [custom.fun, getattr(custom, "bwd", None) or getattr(custom, "jvp", None)]
    if None in parts or any(map(is_library, parts)):
        return False
    return isinstance(custom, jax.custom_vjp) or any(package_of(part) != "jax" for part in parts)


class Interceptor:
    """What is told of the calls in a function. It may replace their results."""

    def __init__(self) -> None:
        self.cache_key = next(_keys)

    def custom_called(self, custom: Custom, args: tuple[Any, ...], result: Any) -> Any:
        raise NotImplementedError

    def gradient_stopped(self, tree: Any) -> Any:
        raise NotImplementedError

    @contextmanager
    def installed(self) -> Iterator[None]:
        thread, log = threading.get_ident(), undo_log()

        def call(original: Callable[..., Any], custom: Custom, /, *args: Any, **kwargs: Any) -> Any:
            result = original(custom, *args, **kwargs)
            if threading.get_ident() != thread or not _is_users(custom):
                return result
            signature = inspect.signature(custom.fun)
            if kwargs or len(args) < len(signature.parameters):
                bound = signature.bind(*args, **kwargs)
                bound.apply_defaults()
                args = bound.args
            return self.custom_called(custom, args, result)

        def stop(original: Callable[..., Any], /, x: Any) -> Any:
            is_ours = threading.get_ident() == thread
            return self.gradient_stopped(original(x)) if is_ours else original(x)

        def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
            original = getattr(owner, name)
            log.add(setattr, owner, name, original)
            setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))

        with log.scope(), _cache_key(self.cache_key):
            wrap(jax.custom_vjp, "__call__", call)
            wrap(jax.custom_jvp, "__call__", call)
            wrap(jax.lax, "stop_gradient", stop)
            yield


stop_gradient = jax.lax.stop_gradient  # which stays unwrapped


def to_bytes(x: jax.Array) -> jax.Array:
    """An array for a callback, which may run in a thread where JAX rounds floats to float32."""
    return jnp.ravel(stop_gradient(x)).view(np.uint8)


def from_bytes(data: jax.Array, like: jax.ShapeDtypeStruct) -> Array:
    array: Array = np.array(data).view(like.dtype).reshape(like.shape)
    return array


class Substituter(Interceptor):
    """Puts surrogates, as `check/surrogates.py` defines them, in place of the ops in `inexact=`."""

    def __init__(self, surrogates: Surrogates) -> None:
        super().__init__()
        self.surrogates = surrogates

    def custom_called(self, custom: Custom, args: tuple[Any, ...], result: Any) -> Any:
        name, leaves = code_of(custom)[0], enumerate(jax.tree.leaves(args))
        positions = self.surrogates.positions.get(name, ())
        return self._replaced(
            name, [x for i, x in leaves if i in positions and is_differentiable(x)], result
        )

    def gradient_stopped(self, tree: Any) -> Any:
        return self._replaced("stop_gradient", [], tree)

    def _replaced(self, name: str, inputs: Sequence[jax.Array], result: Any) -> Any:
        def replaced(y: Any) -> Any:
            if not is_differentiable(y):
                return y
            x = combined([x for x in inputs if jnp.iscomplexobj(x) == jnp.iscomplexobj(y)], y.shape)
            x = None if x is None else jnp.broadcast_to(x, y.shape).astype(y.dtype)
            like, data = jax.ShapeDtypeStruct(y.shape, y.dtype), to_bytes(y)

            def value(out: jax.Array, given: jax.Array | None) -> Array:
                array = None if given is None else from_bytes(given, like)
                return (
                    self.surrogates.value(name, array, from_bytes(out, like)).ravel().view(np.uint8)
                )

            shape = jax.ShapeDtypeStruct(data.shape, data.dtype)
            data = jax.pure_callback(
                value, shape, data, None if x is None else to_bytes(x), vmap_method="sequential"
            )
            y = data.view(y.dtype).reshape(y.shape)
            return y if x is None else y + (x - stop_gradient(x))

        return jax.tree.map(replaced, result) if name in self.surrogates.names else result
