"""JAX, jitted with donated buffers, in its own layouts. Dispatch is "async" or "sync"."""

from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.workloads import Workload


def _mlp(work: Workload, weights: list[Any], x: Any) -> Any:
    for w, b in zip(weights[::2], weights[1::2], strict=True):
        x = getattr(jax.nn, work.activation)(x @ w + b)
    return x


def _cnn(work: Workload, weights: list[Any], x: Any) -> Any:
    for w, b in zip(weights[::2], weights[1::2], strict=True):
        layout = "NHWC", "HWIO", "NHWC"
        x = jax.lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=layout)
        window = 1, 2, 2, 1
        x = jax.lax.reduce_window(
            jax.nn.relu(x + b), -jnp.inf, jax.lax.max, window, window, "VALID"
        )
    return x.transpose(0, 3, 1, 2).reshape(len(x), -1)


def _gru(work: Workload, weights: list[Any], x: Any) -> Any:
    w_in, w_hidden, b_in, b_hidden = weights

    def cell(h: Any, given: Any) -> tuple[Any, None]:
        (xr, xz, xn), (hr, hz, hn) = (jnp.split(a, 3, 1) for a in (given, h @ w_hidden + b_hidden))
        r, z = jax.nn.sigmoid(xr + hr), jax.nn.sigmoid(xz + hz)
        return (1 - z) * jnp.tanh(xn + r * hn) + z * h, None

    start = jnp.zeros((len(x), len(w_hidden)))
    return jax.lax.scan(cell, start, x.swapaxes(0, 1) @ w_in + b_in)[0]


def _norm(x: Any, gain: Any, bias: Any) -> Any:
    return jax.nn.standardize(x, epsilon=1e-5) * gain + bias


def _gpt(work: Workload, weights: list[Any], tokens: Any) -> Any:
    (layers, heads, width, _), (wte, wpe, *rest) = work.sizes, weights
    x, allowed = wte.T[tokens] + wpe.T, jnp.tri(work.extent, dtype=bool)
    for i in range(layers):
        g1, b1, w_qkv, b_qkv, w_out, b_out, g2, b2, w_up, b_up, w_down, b_down = rest[12 * i :][:12]
        parts = jnp.split(_norm(x, g1, b1) @ w_qkv + b_qkv, 3, -1)
        q, k, v = (part.reshape(*tokens.shape, heads, -1).swapaxes(1, 2) for part in parts)
        scores = jnp.where(allowed, q @ k.mT * (width // heads) ** -0.5, -jnp.inf)
        x += (jax.nn.softmax(scores) @ v).swapaxes(1, 2).reshape(x.shape) @ w_out + b_out
        x += jax.nn.gelu(_norm(x, g2, b2) @ w_up + b_up) @ w_down + b_down
    return _norm(x, *rest[-2:]).reshape(-1, width) @ wte


def prepare(work: Workload, variant: str) -> tuple[Any, Any]:
    jax.config.update("jax_cpu_enable_async_dispatch", variant == "async")

    def scores(weights: list[Any], x: Any) -> Any:
        if work.kind == "gpt":
            return _gpt(work, weights, x)
        body = {"mlp": _mlp, "cnn": _cnn, "gru": _gru}[work.kind]
        return body(work, weights[:-2], x) @ weights[-2] + weights[-1]

    def loss(weights: list[Any], x: Any, y: Any) -> Any:
        z = scores(weights, x)
        if work.sizes[-1] == 1:
            return (jax.nn.softplus(z) - y * z).mean()
        return -(jax.nn.log_softmax(z) * jax.nn.one_hot(y, z.shape[1])).sum(1).mean()

    def update(state: Any, x: Any, y: Any) -> tuple[Any, Any]:
        weights, *moments = state
        value, grads = jax.value_and_grad(loss)(weights, x, y)
        if work.optimizer == "AdamW":
            weights = jax.tree.map(lambda w: w * (1 - 0.01 * work.rate), weights)
        if work.optimizer != "SGD":
            m, v, t = moments
            m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, grads)
            v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, grads)
            first, second = 1 / (1 - 0.9 ** (t + 1)), 1 / (1 - 0.999 ** (t + 1))
            grads = jax.tree.map(lambda m, v: m * first / (jnp.sqrt(v * second) + 1e-8), m, v)
            moments = [m, v, t + 1]
        return (jax.tree.map(lambda w, g: w - work.rate * g, weights, grads), *moments), value

    weights = [jnp.array(w.transpose(2, 3, 1, 0) if w.ndim == 4 else w.T) for w in work.weights()]
    state: Any = (weights,)
    if work.optimizer != "SGD":
        state += (*(jax.tree.map(jnp.zeros_like, weights) for _ in "mv"), jnp.zeros(()))
    jitted = jax.jit(update, donate_argnums=0)

    def step(x: Any, y: Any) -> Any:
        nonlocal state
        state, value = jitted(state, x, y)
        return value

    last = (0, 2, 3, 1) if work.kind == "cnn" else None
    batches = [(x.transpose(last) if last else x, y) for x, y in work.batches()]
    return step, [(jnp.array(x), jnp.array(y)) for x, y in batches]
