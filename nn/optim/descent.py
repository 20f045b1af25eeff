"""The first-order optimisers.

Each formula runs on bare arrays, and on Tensors while `compile` records it. Operators such as `+=`
are used only on a formula's own intermediate results, where they save an allocation.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from autograd import Tensor, sqrt, where
from autograd.extend import peek, setting
from nn.optim.optimizer import Group, Optimizer, Updates

__all__ = ["SGD", "Adam", "AdamW", "RMSprop"]

# Each step frees the old weights and averages. glibc would hand that memory back to the system and
# fault it in again, which doubles the time of a step, unless it has once seen a larger block freed.
np.empty(1 << 24, np.uint8)


def _penalised(g: Any, p: Tensor, group: Group) -> Any:
    """The gradient with that of the penalty ½ · weight_decay · |p|²."""
    return _blend(p, setting(group, "weight_decay"), g) if group["weight_decay"] != 0 else g


def _blend(average: Tensor, keep: Any, news: Any) -> Any:
    """keep · average + news."""
    blend = peek(average) * keep
    blend += news
    return blend


def _towards(average: Tensor, news: Any, share: Any) -> Any:
    """average + share · (news − average)."""
    old = peek(average)
    moved = news - old
    moved *= share
    moved += old
    return moved


def _divided(x: Any, root: Any) -> Any:
    """x / root, in the memory of `root`."""
    return np.divide(x, root, out=root) if isinstance(root, np.ndarray) else x / root


def _squared(g: Any, weight: Any) -> Any:
    square = g * weight
    square *= g
    return square


def _moved(p: Tensor, rate: Any, direction: Any) -> Any:
    """p − rate · direction."""
    new = direction * -rate
    new += peek(p)
    return new


def _narrow(factor: Any, p: Tensor) -> Any:
    """A factor that comes from the float64 step count, in a form that leaves `p`'s dtype alone."""
    return factor.astype(p.dtype) if isinstance(factor, Tensor) else float(factor)


def _flush(t: Any, *averages: Any) -> None:
    """Now and then, zero the entries that have decayed so far that they are slow to compute with.

    The average of a dead unit would stay subnormal for ever.
    """
    if not isinstance(t, Tensor) and t % 128 == 0:
        for average in averages:
            if average.ndim and average.itemsize > 2:
                average[abs(average) < np.finfo(average.dtype).tiny] = 0


class SGD(Optimizer):
    """Gradient descent, with momentum, Nesterov's look-ahead and weight decay on request.

    >>> w = Tensor([1.0, -2.0], requires_grad=True)
    >>> optimizer = SGD([w], lr=0.25)
    >>> (w * w).sum().backward()
    >>> optimizer.step()
    >>> w.tolist()
    [0.5, -1.0]
    """

    _state_keys = ("step", "momentum_buffer")

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
        }
        super().__init__(params, defaults)

    def _check(self, group: Group) -> None:
        super()._check(group)
        if group["nesterov"] and (group["momentum"] == 0 or group["dampening"] != 0):
            raise ValueError("nesterov=True needs a momentum above 0 and no dampening")

    def _update(self, p: Tensor, g: Any, group: Group) -> Updates:
        g = _penalised(g, p, group)
        if group["momentum"] != 0:
            momentum, push = setting(group, "momentum"), g
            if group["dampening"] != 0:  # the first push is not damped
                step = self._kept(p, "step", steps="momentum_buffer" in self.state[p])
                push = where(peek(step) == 0, g, (1 - setting(group, "dampening")) * g)
                yield step, peek(step) + 1
            buffer = self._kept(p, "momentum_buffer")
            velocity = _blend(buffer, momentum, push)
            yield buffer, velocity
            if group["nesterov"]:
                velocity = velocity * momentum
                velocity += g
            g = velocity
        yield p, _moved(p, setting(group, "lr"), g)


class RMSprop(Optimizer):
    """Descent in which each gradient is divided by its running root mean square."""

    _state_keys = ("step", "square_avg", "grad_avg", "momentum_buffer")

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "alpha": alpha,
            "eps": eps,
            "weight_decay": weight_decay,
            "momentum": momentum,
            "centered": centered,
        }
        super().__init__(params, defaults)

    def _check(self, group: Group) -> None:
        super()._check(group)
        if group["alpha"] > 1:
            raise ValueError(f"alpha must be between 0 and 1, got {group['alpha']}")

    def _update(self, p: Tensor, g: Any, group: Group) -> Updates:
        g, alpha = _penalised(g, p, group), setting(group, "alpha")
        step, square_avg = self._kept(p, "step"), self._kept(p, "square_avg")
        t = peek(step) + 1
        spread = _blend(square_avg, alpha, _squared(g, 1 - alpha))
        _flush(t, spread)
        yield from ((step, t), (square_avg, spread))
        if group["centered"]:
            grad_avg = self._kept(p, "grad_avg")
            mean = _towards(grad_avg, g, 1 - alpha)
            yield grad_avg, mean
            spread = spread - mean * mean
        root = sqrt(spread)
        root += setting(group, "eps")
        direction = _divided(g, root)
        if group["momentum"] != 0:
            buffer = self._kept(p, "momentum_buffer")
            direction = _blend(buffer, setting(group, "momentum"), direction)
            yield buffer, direction
        yield p, _moved(p, setting(group, "lr"), direction)


class Adam(Optimizer):
    """Descent along the running mean of the gradient, divided by its running root mean square."""

    _state_keys = ("step", "exp_avg", "exp_avg_sq", "max_exp_avg_sq")
    _decoupled = False

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
        }
        super().__init__(params, defaults)

    def _check(self, group: Group) -> None:
        super()._check(group)
        betas = group["betas"]
        if not isinstance(betas, tuple) or len(betas) != 2 or not all(0 <= b < 1 for b in betas):
            raise ValueError(f"betas must be two numbers from 0 up to 1, without 1, got {betas!r}")

    def _update(self, p: Tensor, g: Any, group: Group) -> Updates:
        lr, (beta1, beta2) = setting(group, "lr"), setting(group, "betas")
        if not self._decoupled:
            g = _penalised(g, p, group)
        step = self._kept(p, "step")
        exp_avg, exp_avg_sq = self._kept(p, "exp_avg"), self._kept(p, "exp_avg_sq")
        t = peek(step) + 1
        m = _towards(exp_avg, g, 1 - beta1)
        v = _blend(exp_avg_sq, beta2, _squared(g, 1 - beta2))
        _flush(t, m, v)
        yield from ((step, t), (exp_avg, m), (exp_avg_sq, v))
        if group["amsgrad"]:
            largest = self._kept(p, "max_exp_avg_sq")
            v = np.maximum(peek(largest), v)
            yield largest, v

        # This is p − lr · m̂ / (√v̂ + eps), with m̂ = m / (1 − β₁ᵗ) and v̂ = v / (1 − β₂ᵗ). Both
        # corrections are moved onto scalars, which spares two passes over the weights.
        correction = (1 - beta2**t) ** 0.5
        root = sqrt(v)
        root += _narrow(setting(group, "eps") * correction, p)
        new = _divided(m, root)
        new *= _narrow(-lr * correction / (1 - beta1**t), p)
        if self._decoupled and group["weight_decay"] != 0:
            new += peek(p) * (1 - lr * setting(group, "weight_decay"))
        else:
            new += peek(p)
        yield p, new


class AdamW(Adam):
    """Adam in which weight decay shrinks the weights directly, and stays out of the averages."""

    _decoupled = True

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad)
