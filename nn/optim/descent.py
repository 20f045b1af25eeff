"""The first-order optimisers. Each `_update` is its paper's formula for one parameter.

It gets the weights `w`, their gradient `g` and their `state`, whose entries start at zero, and
returns the new weights. These are arrays, or Tensors while `compile` records the step. So a formula
computes with `setting(group, key)`, and branches only on `group[key]`.
"""

# mypy: no-warn-return-any

import numpy as np

from autograd import Tensor, where
from autograd.extend import setting
from nn.optim.optimizer import Optimizer, Params
from nn.optim.update import Array, Group, State

__all__ = ["SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "RMSprop"]


def _penalised(g: Array, w: Array, group: Group) -> Array:
    """The gradient with that of the penalty ½ · weight_decay · |w|²."""
    return g + setting(group, "weight_decay") * w if group["weight_decay"] != 0 else g


def _direction(maximize: bool) -> Group:
    """The setting `maximize`, which a group that descends does not hold."""
    return {"maximize": True} if maximize else {}


def _like(w: Array, number: float | Tensor) -> float | Tensor:
    """A number that comes from the float64 count of steps, in a form that does not widen `w`."""
    return number.astype(w.dtype) if isinstance(number, Tensor) else number


def _step(w: Array, rate: float | Tensor, direction: Array) -> Array:
    """w − rate · direction, which fills one array in place of two."""
    step = direction * -rate
    step += w
    return step


def _scaled_step(
    w: Array, rate: float | Tensor, g: Array, squares: Array, eps: float | Tensor
) -> Array:
    """w − rate · g / (√squares + eps), which fills one array in place of four."""
    step = np.sqrt(squares)
    step += eps
    step = np.divide(g, step, out=step) if isinstance(step, np.ndarray) else g / step
    step *= -rate
    step += w
    return step


class SGD(Optimizer):
    """Gradient descent, with momentum, Nesterov's look-ahead and weight decay on request.

    Each step does w ← w - lr · v, where v ← momentum · v + gradient.

    Args:
        params: the tensors to train, such as `model.parameters()`, or groups of them with settings
            of their own, such as `{"params": ..., "lr": 0.1}`.
        lr: the learning rate.
        momentum: the share of the last step's velocity that carries over.
        dampening: the share of each gradient, from the second on, that the velocity leaves out.
        weight_decay: the factor of a penalty ½|w|².
        nesterov: step along the velocity that the next step will have.
        maximize: climb the gradient, in place of descending it.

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
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
        }
        super().__init__(params, defaults | _direction(maximize))

    def _check(self, group: Group) -> None:
        super()._check(group)
        if group["nesterov"] and (group["momentum"] == 0 or group["dampening"] != 0):
            raise ValueError("nesterov=True needs a momentum above 0 and no dampening")

    def _update(self, w: Array, g: Array, state: State, group: Group) -> Array:
        lr, g = setting(group, "lr"), _penalised(g, w, group)
        if group["momentum"] == 0:
            return _step(w, lr, g)
        if group["dampening"] != 0:
            t = state["step"] = state["step"] + 1
            g = where(t == 1, g, (1 - setting(group, "dampening")) * g)
        momentum = setting(group, "momentum")
        v = state["momentum_buffer"] = momentum * state["momentum_buffer"] + g
        return _step(w, lr, g + momentum * v if group["nesterov"] else v)


class Adagrad(Optimizer):
    """Descent in which each gradient is divided by the root of the sum of its past squares.

    Args:
        params: the tensors to train, such as `model.parameters()`, or groups of them with settings
            of their own, such as `{"params": ..., "lr": 0.1}`.
        lr: the learning rate.
        lr_decay: step t uses the rate lr / (1 + (t − 1) · lr_decay).
        weight_decay: the factor of a penalty ½|w|².
        initial_accumulator_value: where the sum of squares starts.
        eps: added to the root, so that it is never zero.
        maximize: climb the gradient, in place of descending it.
    """

    _state_keys = ("step", "sum")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "lr_decay": lr_decay,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
            "eps": eps,
        }
        super().__init__(params, defaults | _direction(maximize))

    def _update(self, w: Array, g: Array, state: State, group: Group) -> Array:
        lr, eps, g = setting(group, "lr"), setting(group, "eps"), _penalised(g, w, group)
        t = state["step"] = state["step"] + 1
        if group["initial_accumulator_value"] != 0:
            state["sum"] = where(t == 1, setting(group, "initial_accumulator_value"), state["sum"])
        squares = state["sum"] = state["sum"] + g * g
        rate = lr / (1 + (t - 1) * setting(group, "lr_decay"))
        return _scaled_step(w, _like(w, rate), g, squares, eps)


class Adadelta(Optimizer):
    """Descent that scales each gradient by the size of past steps over that of past gradients.

    Args:
        params: the tensors to train, such as `model.parameters()`, or groups of them with settings
            of their own, such as `{"params": ..., "lr": 0.1}`.
        lr: the factor of each step.
        rho: the share of the two running mean squares that carries over.
        eps: added under both roots. It sets the size of the first steps.
        weight_decay: the factor of a penalty ½|w|².
        maximize: climb the gradient, in place of descending it.
    """

    _state_keys = ("square_avg", "acc_delta")

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {"lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, defaults | _direction(maximize))

    def _update(self, w: Array, g: Array, state: State, group: Group) -> Array:
        rho, eps, g = setting(group, "rho"), setting(group, "eps"), _penalised(g, w, group)
        squares = state["square_avg"] = rho * state["square_avg"] + (1 - rho) * g * g
        delta = np.sqrt((state["acc_delta"] + eps) / (squares + eps)) * g
        state["acc_delta"] = rho * state["acc_delta"] + (1 - rho) * delta * delta
        return w - setting(group, "lr") * delta


class RMSprop(Optimizer):
    """Descent in which each gradient is divided by its running root mean square.

    With `centered`, a variance that rounding has made negative counts as zero, where PyTorch gives
    NaN.

    Args:
        params: the tensors to train, such as `model.parameters()`, or groups of them with settings
            of their own, such as `{"params": ..., "lr": 0.1}`.
        lr: the learning rate.
        alpha: the share of the running mean that each step keeps.
        eps: added to the root, so that it is never zero.
        weight_decay: the factor of a penalty ½|w|².
        momentum: the share of the last step that carries over.
        centered: divide by the gradient's running standard deviation instead.
        maximize: climb the gradient, in place of descending it.
    """

    _state_keys = ("step", "square_avg", "grad_avg", "momentum_buffer")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "alpha": alpha,
            "eps": eps,
            "weight_decay": weight_decay,
            "momentum": momentum,
            "centered": centered,
        }
        super().__init__(params, defaults | _direction(maximize))

    def _check(self, group: Group) -> None:
        super()._check(group)
        if group["alpha"] > 1:
            raise ValueError(f"alpha must be between 0 and 1, got {group['alpha']}")

    def _update(self, w: Array, g: Array, state: State, group: Group) -> Array:
        lr, alpha, eps = setting(group, "lr"), setting(group, "alpha"), setting(group, "eps")
        g = _penalised(g, w, group)
        state["step"] = state["step"] + 1
        v = state["square_avg"] = alpha * state["square_avg"] + (1 - alpha) * g * g
        if group["centered"]:
            m = state["grad_avg"] = alpha * state["grad_avg"] + (1 - alpha) * g
            v = np.maximum(v - m * m, 0)  # rounding takes a steady gradient's variance below 0
        if group["momentum"] == 0:
            return _scaled_step(w, lr, g, v, eps)
        momentum, step = setting(group, "momentum"), g / (np.sqrt(v) + eps)
        step = state["momentum_buffer"] = momentum * state["momentum_buffer"] + step
        return _step(w, lr, step)


class Adam(Optimizer):
    """Descent along the running mean of the gradient, divided by its running root mean square.

    So a weight whose gradient is steady moves by about `lr` in a step, whatever its size.

    Args:
        params: the tensors to train, such as `model.parameters()`, or groups of them with settings
            of their own, such as `{"params": ..., "lr": 0.1}`.
        lr: the learning rate.
        betas: the shares that each step keeps of the mean gradient, and of its mean square.
        eps: added to the root, so that it is never zero.
        weight_decay: the factor of a penalty ½|w|².
        amsgrad: divide by the largest mean square so far, so that no weight's rate ever rises.
        maximize: climb the gradient, in place of descending it.

    >>> w = Tensor([1.0, -2.0], requires_grad=True)
    >>> optimizer = Adam([w], lr=0.1)
    >>> optimizer.zero_grad()
    >>> (w * w).sum().backward()
    >>> optimizer.step()
    >>> w.numpy().round(3)
    array([ 0.9, -1.9])
    """

    _state_keys = ("step", "exp_avg", "exp_avg_sq", "max_exp_avg_sq")

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
        }
        super().__init__(params, defaults | _direction(maximize))

    def _check(self, group: Group) -> None:
        super()._check(group)
        betas = group["betas"]
        if not isinstance(betas, tuple) or len(betas) != 2 or not all(0 <= b < 1 for b in betas):
            raise ValueError(f"betas must be two numbers from 0 up to 1, without 1, got {betas!r}")

    def _update(self, w: Array, g: Array, state: State, group: Group) -> Array:
        return _adam(w, _penalised(g, w, group), state, group)


def _adam(w: Array, g: Array, state: State, group: Group) -> Array:
    """Algorithm 1 of Kingma and Ba, "Adam: a method for stochastic optimization".

    As at the end of their section 2, the bias corrections are made on the rate and on eps, and not
    on the arrays: this equals w − lr · m̂ / (√v̂ + eps).
    """
    lr, (beta1, beta2), eps = setting(group, "lr"), setting(group, "betas"), setting(group, "eps")
    t = state["step"] = state["step"] + 1
    m = state["exp_avg"] = beta1 * state["exp_avg"] + (1 - beta1) * g
    v = state["exp_avg_sq"] = beta2 * state["exp_avg_sq"] + (1 - beta2) * g * g
    if group["amsgrad"]:
        v = state["max_exp_avg_sq"] = np.maximum(state["max_exp_avg_sq"], v)
    root = (1 - beta2**t) ** 0.5
    lr_t, eps_hat = lr * root / (1 - beta1**t), eps * root
    return _scaled_step(w, _like(w, lr_t), m, v, _like(w, eps_hat))


class AdamW(Adam):
    """Adam in which weight decay shrinks the weights directly, and stays out of the averages.

    Args:
        params: the tensors to train, such as `model.parameters()`, or groups of them with settings
            of their own, such as `{"params": ..., "lr": 0.1}`.
        lr: the learning rate.
        betas: the shares that each step keeps of the mean gradient, and of its mean square.
        eps: added to the root, so that it is never zero.
        weight_decay: each step takes the share lr · weight_decay off the weights.
        amsgrad: divide by the largest mean square so far, so that no weight's rate ever rises.
        maximize: climb the gradient, in place of descending it.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)

    def _update(self, w: Array, g: Array, state: State, group: Group) -> Array:
        if group["weight_decay"] != 0:
            w = (1 - setting(group, "lr") * setting(group, "weight_decay")) * w
        return _adam(w, g, state, group)
