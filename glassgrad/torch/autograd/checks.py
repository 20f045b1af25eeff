"""`gradcheck` with PyTorch's step and tolerances. `autograd.gradcheck` then finds the cause."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import autograd
from autograd import extend
from autograd.modes import switch
from glassgrad.torch._shapes import cat
from glassgrad.torch._tensor import Tensor, as_torch, leaf_copy
from glassgrad.torch.autograd.gradients import grad

__all__ = ["gradcheck", "gradgradcheck"]


def _of_tracked(
    func: Callable[..., object], inputs: object
) -> tuple[Callable[..., object], list[Tensor]]:
    """`func` as a function of only its tracked inputs, and those."""
    given: list[Any] = list(inputs) if isinstance(inputs, tuple | list) else [inputs]
    tracked = [i for i, x in enumerate(given) if isinstance(x, autograd.Tensor) and x.requires_grad]
    if not tracked:
        raise ValueError("gradcheck needs an input with requires_grad=True")

    def of_tracked(*tensors: Tensor) -> object:
        moved = dict(zip(tracked, map(as_torch, tensors), strict=True))
        return func(*(moved.get(i, x) for i, x in enumerate(given)))

    return func if len(tracked) == len(given) else of_tracked, [given[i] for i in tracked]


def _flat(results: object) -> Tensor:
    """The entries of all float tensors among `results`, as one vector."""
    tensors = [x for x in extend.trees.leaves(results) if isinstance(x, autograd.Tensor)]
    return cat([as_torch(x).reshape(-1) for x in tensors if x.dtype.kind == "f"])


def _vjp(y: Tensor, point: Sequence[Tensor], weights: Tensor, create_graph: bool = False) -> Tensor:
    if not y.requires_grad:
        return _flat([x.new_zeros(x.shape) for x in point])
    return _flat(grad(y, point, weights, create_graph=create_graph, materialize_grads=True))


def _jacobians(
    f: Callable[..., object], point: Sequence[Tensor], eps: float
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """The Jacobian from the gradient rules, and that from central differences."""
    y = _flat(f(*point))
    rows = [_vjp(y, point, leaf_copy(np.arange(len(y)) == i, y.dtype)) for i in range(len(y))]

    def moved(x: Tensor, index: tuple[int, ...], step: float) -> NDArray[np.floating]:
        # In place, since `f` may reach `x` by another name, as a module reaches its parameters.
        data = x.detach()
        old = data[index].item()
        data[index] = old + step
        try:
            return np.array(_flat(f(*point)).detach().numpy())
        finally:
            data[index] = old

    columns = [moved(x, i, eps) - moved(x, i, -eps) for x in point for i in np.ndindex(x.shape)]
    return np.array([row.numpy() for row in rows]), np.transpose(columns) / (2 * eps)


def _check(
    func: Callable[..., object],
    inputs: object,
    order: int,
    settings: tuple[float, float, float],
    raise_exception: bool,
) -> bool:
    (eps, atol, rtol), (f, point) = settings, _of_tracked(func, inputs)

    def gradient(*tensors: Tensor) -> Tensor:
        y = _flat(f(*tensors))
        weights = leaf_copy(np.random.default_rng(0).uniform(-1, 1, len(y)), y.dtype)
        return _vjp(y, tensors, weights, create_graph=True)

    with switch("tracking", True):
        analytical, numerical = _jacobians(f if order == 1 else gradient, point, eps)
    if (agree := np.allclose(analytical, numerical, rtol, atol)) or not raise_exception:
        return bool(agree)
    autograd.gradcheck(f, *point, order=order, raise_on_failure=True)  # it names a wrong rule
    raise RuntimeError(
        f"Jacobian mismatch of {np.abs(analytical - numerical).max():.3g} with eps={eps}, "
        f"atol={atol} and rtol={rtol}. autograd.gradcheck, which chooses its own step, finds no "
        "wrong gradient: use float64 inputs, away from kinks."
    )


def gradcheck(
    func: Callable[..., object],
    inputs: Tensor | Sequence[object],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    fast_mode: bool = False,
) -> bool:
    """Whether the gradients of `func` by its tracked `inputs` agree with finite differences.

    The differences have the step `eps`, and may be off by `atol` plus `rtol` times themselves.
    The error for a wrong gradient is that of `autograd.gradcheck`, which names the op at fault.
    """
    return _check(func, inputs, 1, (eps, atol, rtol), raise_exception)


def gradgradcheck(
    func: Callable[..., object],
    inputs: Tensor | Sequence[object],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    fast_mode: bool = False,
) -> bool:
    """`gradcheck` of the second derivatives."""
    return _check(func, inputs, 2, (eps, atol, rtol), raise_exception)
