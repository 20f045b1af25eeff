"""The solvers for a smooth loss: gradient descent, Adam and L-BFGS."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from autograd import Tensor, extend, no_grad
from nn.estimators import criteria
from nn.estimators.descent import Descent
from nn.estimators.estimator import ConvergenceWarning, warn
from nn.estimators.examples import TrainingSet
from nn.module import Module
from nn.optim import LBFGS, SGD, Adam, Optimizer
from nn.training import History, StalledWarning
from nn.training.watch import MOST_GROWTH, DivergenceWatch, has_blown_up

if TYPE_CHECKING:
    from nn.estimators.learner import Learner

STEEP = 0.01  # where L-BFGS gets no further with a gradient this large, rounding has stopped it
ABOVE_GUESSING = 1.1  # a loss this many times that of guessing is worse beyond doubt
SAMPLE = 2048  # rows that tell how large the scores are


def check_solver(learner: Learner) -> None:
    """Refuse settings of the solver that make no sense."""
    learner._require_choice("solver", ("lbfgs", "sgd", "adam"))
    learner._require_count("batch_size", also=("auto", None))
    learner._require_count("n_iter_no_change")
    learner._require_number("momentum", "[0, 1)")
    if learner.solver == "lbfgs" and learner.penalty == "l1":
        raise ValueError(
            "an L1 penalty has a kink at 0, and L-BFGS needs a smooth loss. "
            "Use solver='sgd' or 'adam', or penalty='l2'."
        )


def report_solver(learner: Learner) -> None:
    """Warn about the fit that has just ended, if there is cause."""
    name = type(learner).__name__
    stepping = (learner._rate_name, "learning_rate", "batch_size", "momentum")
    if learner.solver == "lbfgs" and (unused := [k for k in stepping if learner._is_changed(k)]):
        warn(
            f"{' and '.join(unused)} had no effect, because L-BFGS chooses its own steps. "
            f"For gradient descent, give {name} solver='sgd' or 'adam'."
        )
    if not learner.converged_ and learner.tol is not None and learner.n_iter_ == learner.max_iter:
        target = " and the target" if learner._estimator_type == "regressor" else ""
        warn(
            f"{name} did not converge in max_iter={learner.max_iter} iterations. Allow more, or "
            f"standardise the inputs{target}. With tol=None it makes them all and does not warn.",
            ConvergenceWarning,
        )


class Solver:
    """One call of `fit` or `partial_fit` with the learner's `solver`."""

    def __init__(self, learner: Learner, examples: TrainingSet, partial: bool) -> None:
        self.learner, self.partial = learner, partial
        self.descent = Descent(learner, examples, partial)
        self.training = training = self.descent.training
        self.stepwise = learner.solver != "lbfgs"
        size = 200 if isinstance(learner.batch_size, str) else learner.batch_size
        self.size = min(size, len(training)) if size and self.stepwise else len(training)
        self.penalised = learner._penalised_weight(training, self.size)
        # `nn.fit` scales the weights to average 1, which would cancel the weight of a single row.
        self.scale = learner._loss_scale(training) if partial else 1.0

    def _loss(self, module: Module | None = None) -> Tensor:
        loss: Tensor = self.scale * self.learner._loss(self.training, self.penalised, module)
        return loss

    @no_grad()
    def _measure(self, module: Module | None = None) -> float:
        return float(self._loss(module).item())

    def _optimizer(self) -> Optimizer:
        learner = self.learner
        parameters, params = learner.module_.parameters(), learner.get_params()
        if learner.solver == "sgd":
            nesterov = bool(params.get("nesterovs_momentum") and learner.momentum)
            return SGD(parameters, momentum=learner.momentum, nesterov=nesterov)
        if learner.solver == "adam":
            betas = params.get("beta_1", 0.9), params.get("beta_2", 0.999)
            return Adam(parameters, betas=betas, eps=params.get("epsilon", 1e-8))
        return LBFGS(
            parameters,
            max_iter=1,  # an epoch is one iteration, as scikit-learn counts them
            max_eval=50,
            tolerance_grad=learner.tol or 0.0,
            tolerance_change=1e-16,  # only `tol` or the end of the floats' precision stops it
            history_size=20,
            line_search_fn="strong_wolfe",
        )

    def _is_same_problem(self) -> bool:
        """Whether the loss is where the last fit left it. L-BFGS's memory is of that loss alone."""
        precision = 16 * float(np.finfo(self.learner._dtype).eps)
        return math.isclose(self._measure(), self.learner.loss_, rel_tol=precision)

    def run(self) -> History:
        """Train the learner's module, and set what a fit reports."""
        learner, optimizer, watch = self.learner, self._optimizer(), None
        moments = learner._moments.get(learner.solver)
        if moments and (self.stepwise or self._is_same_problem()):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(enumerate(moments))})
        is_fresh = not (learner.loss_curve_ or self.partial)
        if self.stepwise and is_fresh and hasattr(learner, "predict_proba"):
            watch = DivergenceWatch(learner.module_, optimizer, measure=self._measure).start()
        criterion = learner._criterion()
        if self.scale != 1:
            criterion = functools.partial(criteria.scaled, criterion, {"factor": self.scale})
        history = self.descent.run(
            optimizer,
            patience=int(learner.n_iter_no_change) + 1,  # as scikit-learn's networks count
            loss=criterion,
            batch_size=self.size,
            penalty=learner._penalty(self.penalised / self.scale),
            max_loss_growth=MOST_GROWTH if self.stepwise else None,  # a line search never climbs
        )
        if self.stepwise or learner.warm_start:  # L-BFGS's memory is 40 times the weights
            state = optimizer.state_dict()["state"]
            learner._moments[learner.solver] = [state[i] for i in sorted(state)]
        if history.stopped == "interrupted":
            learner.converged_ = False
            return history
        if watch is not None and history.epochs > 1:
            size = self.training.output_size(learner, SAMPLE)
            watch.limit_scores(learner.n_iter_, learner.loss_, size)
        if self.partial:
            self._limit_growth_over_calls(optimizer)
        is_flat = isinstance(optimizer, LBFGS) and optimizer._is_flat
        stuck = history.stopped == "converged" and not is_flat and self._is_steep()
        learner.converged_ = history.stopped in ("callback", "converged") and not stuck
        if stuck and learner.tol is not None:
            warn(
                f"{type(learner).__name__} did not converge: after {learner.n_iter_} iteration(s), "
                f"rounding in {learner._dtype} left L-BFGS no way down. Standardise the inputs.",
                ConvergenceWarning,
            )
        if learner.converged_:
            self._advise_if_worse_than_guessing()
        return history

    def _advise_if_worse_than_guessing(self) -> None:
        """The test of `tol` is also met by a loss that jumps about far above its minimum."""
        learner = self.learner
        if learner.loss_ <= (limit := ABOVE_GUESSING * (guess := learner._loss_of_guessing())):
            return
        with no_grad():  # without the penalty and dropout, which may be all that raises it
            loss = self.training.mean_loss(learner, learner.module_).item()
        if loss > limit:
            extend.warn(
                f"{type(learner).__name__} stopped improving after {learner.n_iter_} iteration(s) "
                f"at a loss of {loss:.3g}, which is worse than the {guess:.3g} of guessing. "
                "Standardise the inputs, or else try another learning rate.",
                StalledWarning,
            )

    def _limit_growth_over_calls(self, optimizer: Optimizer) -> None:
        """Each call brings other rows, which may just be harder. So a loss has diverged only if an
        untrained model does far better on them, and the steps have made it worse still."""
        learner, first = self.learner, self.learner.loss_curve_[0]
        if has_blown_up(learner.loss_, first) and not self._measure() <= learner.loss_:
            with extend.private_generator(0):
                untrained = max(first, self._measure(learner._build(learner._dtype).eval()))
            watch = DivergenceWatch(learner.module_, optimizer, measure=lambda: untrained).start()
            watch.limit_growth(learner.n_iter_, learner.loss_, first)

    def _is_steep(self) -> bool:
        """Whether the gradient is far from 0. Hidden layers may have a minimum in a kink."""
        learner = self.learner
        if len(learner._layers()) > 1:
            return False
        limit = max(learner.tol or 0.0, STEEP * math.sqrt(max(learner.loss_, 1)))
        learner.module_.zero_grad()
        self._loss().backward()
        gradients = [p.grad for p in learner.module_.parameters() if p.grad is not None]
        return any(abs(g.numpy()).max() > limit for g in gradients)
