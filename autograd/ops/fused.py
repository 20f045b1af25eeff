"""Whole layers as single ops, for eager code on large arrays.

Composed of other ops, such a layer sends an array to memory and back for each of them, and the
graph keeps them all, with their gradients. These ops keep only their inputs and their result. They
work through blocks that stay in the cache, and their rules compute again what they need.

Callers check shapes, and use the composed formula unless `fuses` says otherwise. `*=` and its kin
save an array where the operands are arrays, and make a new node where they are nodes.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from autograd.core.op import Elementwise, Primitive
from autograd.modes import local
from autograd.ops.batching import Mapped, broadcast_batch
from autograd.ops.elementwise import erf, exp, select, sigmoid, sqrt, tanh
from autograd.ops.operands import Shape, quiet
from autograd.ops.reduce import softmax
from autograd.ops.shape import concatenate, stack, sum_to

LARGE = 1 << 14  # entries; below this, the formula's own steps are worth seeing in a drawing
BLOCK = 1 << 16  # entries, of which a handful of arrays fit in the second-level cache
QUERIES = 128  # that attend at once; causal attention skips the keys after the last of them

Key = tuple[Any, ...]


def fuses(*inputs: Any, entries: int | None = None) -> bool:
    """Whether to use a fused op, for work on `entries` entries: by default, the first input's.

    They must be many, the inputs must be NumPy's floats of one dtype, and no observer, such as
    `compile`, `vmap` or `detect_anomaly`, may be there to see each step.
    """
    x, *others = [getattr(x, "_data", x) for x in inputs]
    return (
        type(x) is np.ndarray
        and (entries or x.size) >= LARGE
        and x.dtype in (np.float32, np.float64)
        and x.strides[-1] == x.itemsize
        and local.modes.observer is None
        and all(type(y) is np.ndarray and y.dtype == x.dtype and y.size for y in others)
    )


def _blocks(shape: Shape, each: int = 1) -> Iterator[Key]:
    """Keys that cut the leading axes `shape` into blocks. A position has `each` entries."""
    inner = math.prod(shape[1:]) * each
    if not shape:
        yield ()
    elif inner > BLOCK:
        yield from ((i, *rest) for i in range(shape[0]) for rest in _blocks(shape[1:], each))
    else:
        step = BLOCK // max(1, inner)
        yield from ((slice(i, i + step),) for i in range(0, shape[0], step))


def _are_arrays(*inputs: Any) -> bool:
    return all(type(x) is np.ndarray for x in inputs)


def _one_by_one(op: Any, inputs: Sequence[Any], mapped: Mapped, size: int, **options: Any) -> Any:
    inputs = broadcast_batch(inputs, mapped, size)
    if not size:  # any one example gives the shape
        return op(*(x.sum(0) for x in inputs), **options)[None][:0]
    return stack([op(*(x[i] for x in inputs), **options) for i in range(size)])


# GELU: x · Φ(x)

_LINEAR = math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR


def _entrywise(function: Callable[..., Any], *inputs: Any, **options: Any) -> Any:
    if not _are_arrays(*inputs) or inputs[0].size <= BLOCK:
        return function(*inputs, **options)
    out = np.empty(inputs[0].shape, np.result_type(*inputs))
    for key in _blocks(out.shape):
        out[key] = function(*(x[key] for x in inputs), **options)
    return out


def _normal_cdf(x: Any, approximate: str) -> Any:
    if approximate == "tanh":
        inner = x * x
        inner *= _CUBIC
        inner += _LINEAR
        inner *= x
        cdf = tanh(inner)
    else:
        cdf = erf(x * math.sqrt(0.5))
    cdf *= 0.5
    cdf += 0.5
    return cdf


def _gelu(x: Any, approximate: str) -> Any:
    out = _normal_cdf(x, approximate)
    out *= x
    return out


def _gelu_gradient(g: Any, x: Any, approximate: str) -> Any:
    cdf = _normal_cdf(x, approximate)
    if approximate == "tanh":  # the density is 2 Φ (1 - Φ) times the slope of tanh's argument
        slope = x * x
        slope *= 6 * _CUBIC
        slope += 2 * _LINEAR
        slope *= 1 - cdf
        slope *= cdf
    else:
        slope = exp(-0.5 * x * x) * (0.5 * _LINEAR)
    slope *= x
    slope += cdf
    slope *= g
    return slope


gelu = Elementwise(
    "gelu",
    quiet(lambda x, approximate: _entrywise(_gelu, x, approximate=approximate)),
    lambda g, out, x, approximate: _entrywise(_gelu_gradient, g, x, approximate=approximate),
)


# Layer norm, over the last axis


def _row_sums(x: Any) -> Any:
    """As a product, which on short rows takes a third of the time of NumPy's sum."""
    return x @ np.ones((x.shape[-1], 1), x.dtype)


def _standardised(x: Any, eps: float) -> tuple[Any, Any]:
    """The rows with mean 0 and variance 1, and the factor that has given them that variance."""
    n = x.shape[-1]
    unit = x - _row_sums(x) / n
    factor = 1 / sqrt(_row_sums(unit * unit) / n + eps)
    unit *= factor
    return unit, factor


def _layer_norm(x: Any, weight: Any, bias: Any, eps: float) -> Any:
    out = np.empty(x.shape, x.dtype)
    for key in _blocks(x.shape[:-1], x.shape[-1]):
        unit, _ = _standardised(x[key], eps)
        unit *= weight
        np.add(unit, bias, out=out[key])
    return out


def _layer_norm_parts(g: Any, x: Any, weight: Any, eps: float) -> tuple[Any, Any, Any]:
    (unit, factor), (n,) = _standardised(x, eps), weight.shape
    along, shares = g * unit, weight[:, None] / n
    for_x = g * weight
    for_x -= g @ shares
    unit *= along @ shares
    for_x -= unit
    for_x *= factor
    return for_x, sum_to(along, (n,)), sum_to(g, (n,))


def _layer_norm_vjp(g: Any, out: Any, inputs: Sequence[Any], needed: Any, eps: float) -> Any:
    x, weight, _ = inputs
    if not _are_arrays(g, *inputs):
        return _layer_norm_parts(g, x, weight, eps)
    for_x, for_weight, for_bias = np.empty_like(out), np.zeros_like(weight), np.zeros_like(weight)
    for key in _blocks(x.shape[:-1], x.shape[-1]):
        for_x[key], to_weight, to_bias = _layer_norm_parts(g[key], x[key], weight, eps)
        for_weight += to_weight
        for_bias += to_bias
    return for_x, for_weight, for_bias


layer_norm = Primitive("layer_norm", quiet(_layer_norm), vjp=_layer_norm_vjp, batch=_one_by_one)


# Attention: softmax(Q Kᵀ · scale) V, where all three have the same leading axes

_MODERATE = 40  # the exp of a score this large, and its reciprocal, are far from float32's limits


def _tiles(q: Any, k: Any, causal: bool) -> Iterator[tuple[Key, Key, Any]]:
    """The index of some queries, that of their keys, and 1 or 0 for whether each pair attends."""
    (*heads, queries, _), keys = q.shape, k.shape[-2]
    for start in range(0, queries, QUERIES):
        stop = min(queries, start + QUERIES)
        end = min(keys, stop) if causal else keys
        seen = np.tri(stop - start, end, start, q.dtype) if causal else None
        for key in _blocks(tuple(heads), (stop - start) * end):
            rows, columns = (slice(start, stop), slice(None)), (slice(end), slice(None))
            yield (*key, ..., *rows), (*key, ..., *columns), seen


def _dots(a: Any, b: Any) -> Any:
    """a bᵀ. With short rows, OpenBLAS gains more from a transposed copy than that costs."""
    return a @ (b.mT.copy() if _are_arrays(b) and b.shape[-1] < 64 else b.mT)


def _weights(q: Any, k: Any, seen: Any) -> Any:
    scores = _dots(q, k)
    if not (_are_arrays(scores) and -_MODERATE < scores.min() <= scores.max() < _MODERATE):
        lowest = float(np.finfo(scores.dtype).min)
        return softmax(scores if seen is None else select(seen != 0, scores, lowest))
    weights = np.exp(scores, out=scores)  # with no need to find each row's peak, which is slow
    if seen is not None:
        weights *= seen
    weights *= 1 / _row_sums(weights)
    return weights


def _attention(q: Any, k: Any, v: Any, scale: float, causal: bool) -> Any:
    out = np.empty_like(q, shape=(*q.shape[:-1], v.shape[-1]))  # so that heads join without a copy
    for rows, columns, seen in _tiles(q, k, causal):
        np.matmul(_weights(q[rows] * scale, k[columns], seen), v[columns], out=out[rows])
    return out


def _attention_parts(g: Any, out: Any, q: Any, k: Any, v: Any, scale: float, seen: Any) -> Any:
    q = q * scale
    weights, for_scores = _weights(q, k, seen), _dots(g, v)
    for_scores -= _row_sums(g * out)
    for_scores *= weights
    return (for_scores @ k) * scale, for_scores.mT @ q, weights.mT @ g


def _attention_vjp(
    g: Any, out: Any, inputs: Sequence[Any], needed: Any, scale: float, causal: bool
) -> Any:
    q, k, v = inputs
    if not _are_arrays(g, *inputs):
        seen = np.tri(q.shape[-2], k.shape[-2], dtype=q.dtype) if causal else None
        return _attention_parts(g, out, q, k, v, scale, seen)
    for_q, for_k, for_v = np.empty_like(q), np.zeros_like(k), np.zeros_like(v)
    for rows, columns, seen in _tiles(q, k, causal):
        tile = g[rows], out[rows], q[rows], k[columns], v[columns]
        for_q[rows], to_k, to_v = _attention_parts(*tile, scale, seen)
        for_k[columns] += to_k
        for_v[columns] += to_v
    return for_q, for_k, for_v


attention = Primitive(
    "attention",
    quiet(_attention),
    vjp=_attention_vjp,
    batch=lambda op, xs, mapped, size, **how: op(*broadcast_batch(xs, mapped, size), **how),
)


# A GRU's state at every step. `x` is the input's share of the three gates: (steps, batch, 3 n).


def _gates(x: Any, h: Any, weight: Any, bias: Any) -> tuple[Any, Any, Any, Any]:
    """The reset and update gates, the new state on offer, and the old state's share of that."""
    n, hidden = h.shape[-1], h @ weight.T + bias
    both, share = sigmoid(x[:, : 2 * n] + hidden[:, : 2 * n]), hidden[:, 2 * n :]
    reset, update = both[:, :n], both[:, n:]
    return reset, update, tanh(x[:, 2 * n :] + reset * share), share


def _gru(x: Any, h: Any, weight: Any, bias: Any) -> Any:
    out = np.empty((len(x), *h.shape), h.dtype)
    for t, from_x in enumerate(x):
        _, update, new, _ = _gates(from_x, h, weight, bias)
        h = np.add(new, update * (h - new), out=out[t])
    return out


def _gru_vjp(g: Any, out: Any, inputs: Sequence[Any], needed: Any) -> Any:
    (x, h, weight, bias), (steps, batch, n) = inputs, out.shape
    # With all states known, the gates and their slopes need no loop.
    old = concatenate([h[None], out[:-1]]).reshape(-1, n)
    reset, update, new, share = _gates(x.reshape(-1, 3 * n), old, weight, bias)
    to_new = (1 - update) * (1 - new * new)
    to_share = to_new * reset
    to_gates = [to_share * share * (1 - reset), (old - new) * update * (1 - update)]
    to_hidden = stack([*to_gates, to_share], 1).reshape(steps, batch, 3, n)

    totals, for_hidden, for_h, update = [], [], 0.0, update.reshape(out.shape)
    for t in reversed(range(steps)):
        totals.append(total := g[t] + for_h)
        for_hidden.append((to_hidden[t] * total[:, None]).reshape(batch, 3 * n))
        for_h = total * update[t] + for_hidden[-1] @ weight
    hidden = concatenate(for_hidden[::-1])
    for_x = concatenate([hidden[:, : 2 * n], to_new * concatenate(totals[::-1])], 1)
    return for_x.reshape(x.shape), for_h, hidden.T @ old, hidden.sum(0)


gru = Primitive("gru", quiet(_gru), vjp=_gru_vjp, batch=_one_by_one)
