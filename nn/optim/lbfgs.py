"""Limited-memory BFGS: descent that learns the curvature from its last few steps."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor
from autograd.extend import peek, quiet, trees
from nn.optim.line_search import Trial, strong_wolfe
from nn.optim.optimizer import Loss, Optimizer, Params, assign_all
from nn.optim.update import Group, State, number

__all__ = ["LBFGS"]

Vector = NDArray[np.float64]


# The memory holds past steps s and the changes y that they made in the gradient, oldest first, in
# blocks: matrices S and Y with a row for each. A block's "ro" is the inverse of the upper triangle
# of S Yᵀ, which for a single row is ρ = 1 / (s · y). This is Byrd, Nocedal and Schnabel's compact
# form (1994): a few matrix products do the work of a Python loop over the rows.
_MEMORY = "old_stps", "old_dirs", "ro"
_BLOCK_ROWS, _BLOCK_ENTRIES = 32, 1 << 15  # a larger block would cost more to copy than it saves


def _direction(gradient: Vector, state: State) -> Vector:
    """−H · gradient, where H estimates the inverse Hessian: Nocedal's two-loop recursion.

    Over the rows of one block, each loop solves a triangular system, so it is a product with `rho`.
    """
    blocks = list(zip(state["old_stps"], state["old_dirs"], state["ro"], strict=True))
    direction, alphas = -gradient, []
    for S, Y, rho in reversed(blocks):
        alphas.append(rho.dot(S.dot(direction)))
        direction -= alphas[-1].dot(Y)
    direction *= state["H_diag"]
    for S, Y, rho in blocks:
        direction += (alphas.pop() / rho.diagonal() - Y.dot(direction)).dot(rho).dot(S)
    return direction


def _remembered(state: State, gradient: Vector, group: Group) -> State:
    """The memory with the last step `s`, and the change `y` that it made in the gradient."""
    if "d" not in state:
        return {"old_stps": [], "old_dirs": [], "ro": [], "H_diag": 1.0}
    s, y = state["t"] * state["d"], gradient - state["prev_flat_grad"]
    curvature, change = float(y.dot(s)), float(y.dot(y))
    # H stays positive definite only with positive curvature. A tight tolerance needs small steps
    # to count too.
    if not (curvature > min(1e-10, group["tolerance_change"] / 10) and change > 0):
        return state
    steps, changes, rhos = [*state["old_stps"]], [*state["old_dirs"]], [*state["ro"]]
    if rhos and len(rhos[-1]) < _BLOCK_ROWS and steps[-1].size < _BLOCK_ENTRIES:
        rho = np.zeros((len(rhos[-1]) + 1,) * 2)  # the inverse gains a column, and the rest stays
        rho[:-1, :-1], rho[-1, -1] = rhos[-1], 1 / curvature
        rho[:-1, -1] = rhos[-1].dot(steps[-1].dot(y)) / -curvature
        steps[-1], rhos[-1] = np.concatenate([steps[-1], s[None]]), rho
        changes[-1] = np.concatenate([changes[-1], y[None]])
    else:
        steps, changes = [*steps, s[None]], [*changes, y[None]]
        rhos.append(np.array([[1 / curvature]]))
    for _ in range(sum(map(len, rhos)) - group["history_size"]):
        steps[0], changes[0], rhos[0] = steps[0][1:], changes[0][1:], rhos[0][1:, 1:].copy()
        if not len(rhos[0]):
            del steps[0], changes[0], rhos[0]
    return {"old_stps": steps, "old_dirs": changes, "ro": rhos, "H_diag": curvature / change}


def _array(tensor: Tensor) -> NDArray[Any]:
    return np.asarray(peek(tensor))  # under an observer, `peek` gives a Tensor


def _without_tensor(x: object) -> object:
    """PyTorch's state holds tensors where this one has float64 arrays and floats."""
    if not isinstance(x, Tensor):
        return x
    return _array(x).astype(np.float64) if x.ndim else x.item()


def _largest(vector: Vector) -> float:
    sizes = np.abs(vector)
    return float(sizes[sizes.argmax()])  # `max` takes twice as long on a short vector


class FlatLoss:
    """A loss as a function of one float64 vector that holds all the parameters.

    `function` gives the loss and then each gradient, as arrays, at the parameters as they are.
    While this object is used, nothing else may change them.
    """

    def __init__(self, parameters: list[Tensor], function: Callable[[], Sequence[Any]]) -> None:
        self.function, self.calls = function, 0
        self.position = np.concatenate([*map(_array, parameters)], None, dtype=np.float64)
        ends = list(accumulate(p.size for p in parameters))
        self._places = [*zip(parameters, map(slice, [0, *ends], ends), strict=True)]
        self._here: tuple[float, Vector] | None = None

    def move(self, position: Vector) -> None:
        if position is not self.position:
            self.position, self._here = position, None
            assign_all([(p, position[part].reshape(p.shape)) for p, part in self._places])

    def evaluate(self) -> tuple[float, Vector]:
        """The loss and the gradient at the position, where they are computed only once."""
        if self._here is None:
            self.calls += 1
            loss, *gradients = self.function()
            self._here = loss.item(), np.concatenate(gradients, None, dtype=np.float64)
        return self._here

    def search(self, start: Trial, direction: Vector, t: float, resolution: float) -> Trial:
        """Move to an acceptable point along `direction`; after an exception, stay at the start."""
        origin = self.position
        visited = {0.0: origin}

        def trial(t: float) -> Trial:
            visited[t] = origin + (direction if t == 1 else t * direction)
            self.move(visited[t])
            loss, gradient = self.evaluate()
            return Trial(t, loss, float(gradient.dot(direction)), gradient)

        found = start
        try:
            found = strong_wolfe(trial, start, t, resolution)
        finally:
            self.move(visited[found.t])
            self._here = found.loss, found.gradient
        return found


class LBFGS(Optimizer):
    """A quasi-Newton method for smooth losses on the whole batch.

    Args:
        params: tensors, which are treated as one vector.
        lr: the length of a step, or of the line search's first trial.
        max_iter: the most iterations in one `step(closure)`.
        max_eval: the most calls of the closure in one step. None is 1.25 times `max_iter`.
        tolerance_grad: stop when no entry of the gradient is larger.
        tolerance_change: stop when the loss or the weights change by less.
        history_size: how many past steps the curvature is estimated from.
        line_search_fn: None, or "strong_wolfe", with which no rate needs tuning.

    Attributes:
        converged: whether the last step ended because a tolerance was met.

    >>> w = Tensor([0.0, 0.0], requires_grad=True)
    >>> optimizer = LBFGS([w], line_search_fn="strong_wolfe")
    >>> def closure():
    ...     optimizer.zero_grad()
    ...     loss = (w[0] - 3) ** 2 + 50 * (w[1] - w[0]) ** 2
    ...     loss.backward()
    ...     return loss
    >>> first_loss = optimizer.step(closure)
    >>> w.numpy().round(4), optimizer.converged
    (array([3., 3.]), True)
    """

    _is_flat = False  # whether the last step ended at a gradient within `tolerance_grad`

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, defaults)
        self.converged = False

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Add `param_group`, which must be the only one."""
        if self.param_groups:
            raise ValueError("LBFGS treats all parameters as one vector, so it takes one group")
        super().add_param_group(param_group)

    def _check(self, group: Group) -> None:
        super()._check(group)
        if (search := group["line_search_fn"]) not in (None, "strong_wolfe"):
            raise ValueError(f"line_search_fn must be None or 'strong_wolfe', got {search!r}")
        for key in ("max_iter", "max_eval", "history_size"):
            if not isinstance(group[key], int) or group[key] < 1:
                raise ValueError(f"{key} must be a whole number, 1 or more, got {group[key]!r}")

    def _fitting_state(self, p: Tensor, state: State) -> State:
        size = sum(q.size for q in self._parameters())
        if "d" in state and len(state["d"]) > size:
            raise ValueError(f"the state is for {len(state['d'])} weights, but there are {size}")
        return super()._fitting_state(p, trees.mapped(_without_tensor, state))

    @quiet  # a trial step may overflow; the search then backs off
    def step(self, closure: Callable[[], Loss] | None = None) -> Loss:
        """Iterate, and return the first loss.

        Args:
            closure: a function that clears the gradients, computes the loss, calls `backward()` and
                returns the loss.
        """
        if closure is None:
            raise TypeError("LBFGS evaluates the loss several times: call step(closure)")
        tracked = [p for p in self._parameters() if p.requires_grad]
        if not tracked:
            raise ValueError("LBFGS has nothing to change: all its parameters are frozen")
        losses: list[Loss] = []

        def evaluate() -> list[Any]:
            loss = closure()
            if loss is None or all(p.grad is None for p in tracked):
                raise RuntimeError(
                    "the closure of LBFGS must call loss.backward() and return the loss"
                )
            losses[:] = losses or [loss]
            gradients = [np.zeros(p.size) if p.grad is None else _array(p.grad) for p in tracked]
            return [np.float64(number(loss)), *gradients]

        self._descend(FlatLoss(tracked, evaluate))
        return losses[0]

    def _descend(self, objective: FlatLoss) -> None:
        """`step`, for a caller that keeps the `objective`, and so its last evaluation."""
        group, objective.calls = self.param_groups[0], 0
        state = self.state.setdefault(group["params"][0], {"n_iter": 0, "func_evals": 0})
        if "d" in state and len(state["d"]) != len(objective.position):
            del state["d"]  # parameters were frozen or thawed, so the memory is of another space
        if state.get("ro") and np.ndim(state["ro"][0]) < 2:  # as PyTorch's, with a vector a step
            state.update({key: [np.array(x, ndmin=2) for x in state[key]] for key in _MEMORY})
        self.converged = self._iterate(objective, state, group)
        state["func_evals"] += objective.calls

    def _iterate(self, objective: FlatLoss, state: State, group: Group) -> bool:
        """Descend until the budget is spent, or until a tolerance is met, which gives True."""
        flat, tolerance = group["tolerance_grad"], group["tolerance_change"]
        loss, gradient = objective.evaluate()
        self._is_flat = _largest(gradient) <= flat
        if self._is_flat:
            return True
        for remaining in reversed(range(group["max_iter"])):
            memory = _remembered(state, gradient, group)
            direction, t = _direction(gradient, memory), group["lr"]
            if "d" not in state:  # no curvature is known yet, so be careful
                t *= min(1.0, 1 / float(np.abs(gradient).sum()))
            slope = float(gradient.dot(direction))
            if not math.isfinite(slope):
                return False
            if slope >= -tolerance:
                return True

            before, previous, length = loss, gradient, _largest(direction)
            if group["line_search_fn"] is None:
                objective.move(objective.position + t * direction)
            else:
                start = Trial(0.0, loss, slope, gradient)
                t, loss, _, gradient = objective.search(start, direction, t, tolerance / length)
            state.update(
                memory, d=direction, t=t, prev_flat_grad=previous, n_iter=state["n_iter"] + 1
            )
            if group["line_search_fn"] is None:
                if not remaining:  # the next step starts with this evaluation
                    return False
                loss, gradient = objective.evaluate()

            self._is_flat = _largest(gradient) <= flat
            if self._is_flat or t * length <= tolerance or abs(loss - before) < tolerance:
                return True
            if objective.calls >= group["max_eval"]:
                break
        return False
