"""The dense layer, table look-up, and the functions that draw noise."""

# mypy: no-warn-return-any

import math

import numpy as np
from numpy.typing import ArrayLike

import autograd
from autograd import Tensor, extend, rand, where
from nn.functional.common import cast_like, floats, folded, probability, shape_error, written

__all__ = ["dropout", "dropout2d", "embedding", "gumbel_softmax", "linear", "one_hot"]

# For fewer, BLAS is faster than a kernel.
_LEAST_PRODUCTS, _LEAST_ROWS = 1 << 18, 16


def linear(input: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None) -> Tensor:
    """x @ weight.T + bias, over the last axis of x.

    Args:
        input: the input, of shape (..., in_features).
        weight: a matrix of shape (out_features, in_features).
        bias: a number to add to each output, or None.
    """
    weight = extend.as_tensor(weight)
    if len(shape := weight.shape) != 2:
        raise ValueError(f"the weight must have shape (outputs, inputs), but has {shape}")
    x = cast_like(input, weight) if weight.dtype.kind == "f" else floats(input)
    if (given := x.shape)[-1:] != shape[1:]:
        outputs, inputs = shape
        raise shape_error(f"Linear({inputs}, {outputs})", f"(..., {inputs})", x)
    if (size := math.prod(given)) * shape[0] < _LEAST_PRODUCTS or size < _LEAST_ROWS * shape[1]:
        return _linear(x, weight, bias)
    return _large_linear(x, weight, bias)


def _linear(x: Tensor, weight: Tensor, bias: ArrayLike | None) -> Tensor:
    return x @ weight.T if bias is None else extend.linear(x, weight, bias)


_large_linear = extend.on_kernels("linear")(_linear)


def _indices(input: ArrayLike, count: int, what: str) -> Tensor:
    """Whole numbers below `count`, as integers. NumPy would count a negative one from the end."""
    given = extend.as_tensor(input)
    message = f"{what} takes whole numbers from 0 to {count - 1}, but got {{}}"
    extend.require_within(given, 0, count - 1, message)
    if given.dtype.kind == "f":
        extend.require_within(given * (given != given.floor()), 0, 0, message)
    return given.astype(np.int64)


def one_hot(tensor: ArrayLike, num_classes: int = -1) -> Tensor:
    """Labels as rows of integers with a single 1; by default, as long as the largest needs.

    Args:
        tensor: the labels: integers from 0 on.
        num_classes: the length of each row. -1 is the largest label plus 1.

    >>> one_hot([2, 0], 3).tolist()
    [[0, 0, 1], [1, 0, 0]]
    """
    if num_classes == -1:
        num_classes = int(autograd.max(extend.as_tensor(tensor))) + 1
    labels = _indices(tensor, num_classes, "one_hot")
    return (labels.reshape(*labels.shape, 1) == np.arange(num_classes)).astype(np.int64)


@folded
def embedding(input: ArrayLike, weight: ArrayLike, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` at the given indices. The row `padding_idx` gets no gradient.

    Args:
        input: integers, in any shape. The result has one more axis.
        weight: the table, with a row for each index.
        padding_idx: the index of a row that gets no gradient, for the padding of short sequences.
    """
    weight = extend.as_tensor(weight)
    indices = _indices(input, len(weight), "Embedding")
    rows = weight[indices] if indices.ndim else weight[indices].copy()  # and no view of the table
    if padding_idx is None:
        return rows
    padding = indices.reshape(*indices.shape, 1) == range(len(weight))[padding_idx]
    return where(padding, Tensor.detach(rows), rows)


@folded
def dropout(
    input: ArrayLike, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Set each entry to 0 with probability `p`, and scale the rest to keep the mean.

    Args:
        p: the probability of being set to 0.
        training: whether to drop anything. Pass a module's `self.training`.
        inplace: whether the result is written into the input, if that is a Tensor.
    """
    x = extend.as_tensor(floats(input))
    return written(input, _dropped(x, x.shape, p, training), inplace)


@folded
def dropout2d(
    input: ArrayLike, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Set each whole channel (axis 1) to 0 with probability `p`, and scale the rest up.

    Args:
        p: the probability of being set to 0.
        training: whether to drop anything. Pass a module's `self.training`.
        inplace: whether the result is written into the input, if that is a Tensor.
    """
    x = extend.as_tensor(floats(input))
    if x.ndim not in (3, 4):
        raise shape_error("Dropout2d", "(batch, channels, height, width)", x)
    return written(input, _dropped(x, (*x.shape[:2], *[1] * (x.ndim - 2)), p, training), inplace)


def _dropped(x: Tensor, shape: tuple[int, ...], p: float, training: bool) -> Tensor:
    p = probability("the dropout probability", p)
    if not training or p == 0:
        return x
    return _masked(x, dropout_mask(shape, p), p)


def dropout_mask(shape: tuple[int, ...], p: float) -> Tensor:
    """Which entries stay. The draws are float32, so a seed gives one mask in every precision."""
    return rand(shape, dtype=np.float32) >= p


def masked(x: Tensor, kept: Tensor, p: float) -> Tensor:
    """`x` with zeros outside a `dropout_mask`, and scaled up inside it."""
    return x * (kept.astype(x.dtype) * (1 / (1 - p) if p < 1 else 0.0))


_masked = extend.on_kernels("dropout", least=1 << 16)(masked)


@folded
def gumbel_softmax(
    logits: ArrayLike, tau: float = 1.0, hard: bool = False, *, dim: int = -1
) -> Tensor:
    """A differentiable draw of a class: softmax((logits + Gumbel noise) / tau).

    Args:
        logits: the log-probabilities of the classes, up to a constant.
        tau: the temperature. The lower, the nearer a draw is to one-hot.
        hard: whether the result is one-hot, with the gradient of the soft draw.
        dim: the axis of the classes.
    """
    z = extend.as_tensor(floats(logits))
    uniform = rand(z.shape, dtype=np.float64).clip(min=np.finfo(np.float64).tiny)
    soft = ((z - (-uniform.log()).log().astype(z.dtype)) / tau).softmax(dim)
    if not hard:
        return soft
    classes = np.arange(z.shape[dim]).reshape(-1, *[1] * (z.ndim - dim % z.ndim - 1))
    chosen = soft.argmax(dim, keepdims=True) == classes
    return chosen.astype(z.dtype) + (soft - Tensor.detach(soft))
