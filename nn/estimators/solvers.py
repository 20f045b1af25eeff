"""How an estimator's parameters become a run of `nn.fit`: optimiser, schedule and stopping."""

import math
import numbers
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from autograd import extend, no_grad
from nn.estimators.estimator import ConvergenceWarning, warn
from nn.estimators.learner import ROWS_AT_ONCE, Examples, Learner
from nn.module import Module
from nn.optim import LBFGS, SGD, Adam, Optimizer
from nn.training import DivergenceError, History, fit

MOST_GROWTH = 1000.0  # a loss this many times the first one has diverged
SATURATED = 1e4  # scores this large leave a sigmoid or a softmax without any slope
STEEP = 0.01  # where L-BFGS gets no further with a gradient this large, rounding has stopped it
SMALLEST_RATE = 1e-6  # where the "adaptive" schedule gives up


class Plateau:
    """Tells when `patience` scores in a row have failed to beat the best one by `tol`."""

    def __init__(self, tol: float | None, patience: int) -> None:
        self.tol, self.patience = tol, patience
        self.best, self.stalled = -math.inf, 0

    def reached(self, score: float) -> bool:
        stalls = self.tol is not None and score < self.best + self.tol
        self.stalled = self.stalled + 1 if stalls else 0
        self.best = max(self.best, score)
        return self.stalled >= self.patience


class Pocket:
    """Holds the weights with the highest score so far."""

    def __init__(self, module: Module) -> None:
        self.module, self.score, self.weights = module, -math.inf, module.state_dict()

    def offer(self, score: float) -> None:
        if score > self.score:
            self.score, self.weights = score, self.module.state_dict()

    def restore(self) -> None:
        if self.score > -math.inf:
            self.module.load_state_dict(self.weights)


class Descent(Learner):
    """A learner that steps through its examples, epoch by epoch, until they teach no more."""

    _rate_name: ClassVar[str] = "eta0"

    learning_rate: str | Callable[[int], float]
    power_t: float
    max_iter: int
    tol: float | None
    shuffle: bool
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: Any
    compile: Any
    verbose: bool
    n_iter_: int
    t_: int
    converged_: bool

    def _check_params(self) -> None:
        super()._check_params()
        if isinstance(self.learning_rate, numbers.Real):
            raise ValueError(
                "learning_rate names the schedule, as in scikit-learn. For the rate itself, "
                f"write {self._rate_name}={self.learning_rate}."
            )
        if not callable(self.learning_rate):
            self._require_choice("learning_rate", ("constant", "invscaling", "adaptive"))
        self._require_number(self._rate_name, "(0, inf)")
        self._require_number("power_t", "[0, inf)")
        self._require_number("validation_fraction", "(0, 1)")
        self._require_count("max_iter")
        if self.tol is not None:
            self._require_number("tol", "[0, inf)")

    def _rate(self, epoch: int, seen: int) -> float:
        """The rate for an epoch, counted from 1, that starts after `seen` examples."""
        rate = getattr(self, self._rate_name)
        if callable(self.learning_rate):
            rate = self.learning_rate(epoch)
            if not (isinstance(rate, numbers.Real) and 0 <= float(rate) < math.inf):
                raise ValueError(f"learning_rate gives {rate!r} for epoch {epoch}, not a rate")
        elif self.learning_rate == "invscaling":
            rate = rate / (seen + 1) ** self.power_t
        return float(rate)

    def _split(self, examples: Examples, partial: bool) -> tuple[Examples, Examples | None]:
        """The rows to train on and, for early stopping, those to hold out: some of each class."""
        if not self.early_stopping:
            return examples, None
        if partial:
            raise ValueError("partial_fit makes one epoch, so it cannot use early_stopping=True")
        order = extend.generator().permutation(len(examples))
        kinds = examples.y[order] if self._estimator_type == "classifier" else np.zeros(len(order))
        held = np.zeros(len(order), bool)
        for kind in np.unique(kinds):
            rows = order[kinds == kind]
            held[rows[: min(math.ceil(self.validation_fraction * len(rows)), len(rows) - 1)]] = True
        if held.sum() < 2:
            raise ValueError(
                f"early stopping needs at least 2 rows to validate on, but {len(examples)} rows "
                f"and validation_fraction={self.validation_fraction} give {held.sum()}"
            )
        return examples[~held], examples[held]

    def _descend(
        self,
        training: Examples,
        held_out: Examples | None,
        optimizer: Optimizer,
        *,
        partial: bool,
        patience: int,
        judge: Callable[[], tuple[float | None, bool]] | None = None,
        **options: Any,
    ) -> History:
        """Run `nn.fit` until the loss, or the score on the rows `held_out`, stops improving.

        After each epoch, a `judge` gives a score in place of the loss, and whether to stop now.
        """
        group = optimizer.param_groups[0]
        done, seen = len(self.loss_curve_), vars(self).get("t_", 0)
        epochs, scheduled = 1 if partial else self.max_iter, not isinstance(optimizer, LBFGS)
        plateau, best, scores = Plateau(self.tol, patience), Pocket(self.module_), []

        def end_of_epoch(history: History) -> bool:
            by_loss = -history["loss"][-1] if scheduled else None  # L-BFGS has its own test
            score, finished = judge() if judge else (by_loss, False)
            if held_out is not None:
                scores.append(score := self._score(held_out))
                best.offer(score)
            stalled = score is not None and plateau.reached(score)
            if scheduled and self.learning_rate == "adaptive":
                if stalled and group["lr"] > SMALLEST_RATE:
                    group["lr"], plateau.stalled, stalled = group["lr"] / 5, 0, False
            elif scheduled and history.epochs < epochs:
                now = history.epochs
                group["lr"] = self._rate(done + now + 1, seen + now * len(training))
            return finished or stalled

        if scheduled:
            group["lr"] = self._rate(done + 1, seen)
        # Without a callback, `fit` knows that the run will last, and compiles from the start.
        may_stall = scheduled and self.tol is not None and patience < epochs
        watched = judge or held_out or may_stall or self.learning_rate != "constant"
        criterion, targets, weights = self._objective(training)
        history = fit(
            self.module_,
            training.X,
            targets,
            loss=options.pop("loss", criterion),
            optimizer=optimizer,
            epochs=epochs,
            shuffle=self.shuffle,
            sample_weight=weights,
            callback=end_of_epoch if watched else None,
            progress=bool(self.verbose),
            compile=self.compile,
            **options,
        )
        best.restore()
        self.loss_curve_ += history["loss"]
        self.n_iter_ = history.epochs + done * partial
        self.t_ = seen + history.epochs * len(training)
        if held_out is not None:
            self.validation_scores_, self.best_validation_score_ = scores, best.score
        return history

    @property
    def loss_(self) -> float:
        """The training loss of the last epoch."""
        self._require_fitted()
        return self.loss_curve_[-1] if self.loss_curve_ else math.nan


class Minimiser(Descent):
    """A learner with a smooth loss, and so with a choice of `solver`."""

    solver: str
    batch_size: Any
    momentum: float

    def _check_params(self) -> None:
        super()._check_params()
        self._require_choice("solver", ("lbfgs", "sgd", "adam"))
        self._require_count("batch_size", also=("auto", None))
        self._require_count("n_iter_no_change")
        self._require_number("momentum", "[0, 1)")
        if self.solver == "lbfgs" and self.penalty == "l1":
            raise ValueError(
                "an L1 penalty has a kink at 0, and L-BFGS needs a smooth loss. "
                "Use solver='sgd' or 'adam', or penalty='l2'."
            )

    def _require_incremental(self) -> None:
        if self.solver == "lbfgs":
            raise AttributeError(
                "L-BFGS needs all the rows at once: for partial_fit, use solver='sgd' or 'adam'"
            )

    def _optimizer(self) -> Optimizer:
        parameters, params = self.module_.parameters(), self.get_params()
        if self.solver == "sgd":
            nesterov = bool(params.get("nesterovs_momentum") and self.momentum)
            return SGD(parameters, momentum=self.momentum, nesterov=nesterov)
        if self.solver == "adam":
            betas = params.get("beta_1", 0.9), params.get("beta_2", 0.999)
            return Adam(parameters, betas=betas, eps=params.get("epsilon", 1e-8))
        return LBFGS(
            parameters,
            max_iter=1,  # an epoch is one iteration, as scikit-learn counts them
            max_eval=50,
            tolerance_grad=self.tol or 0.0,
            tolerance_change=1e-16,  # only `tol` or the end of the floats' precision stops it
            history_size=20,
            line_search_fn="strong_wolfe",
        )

    def _penalised_weight(self, examples: Examples, batch_size: int) -> float:
        """The weight of the rows whose summed loss the penalty is set against."""
        return float(examples.weights.sum())

    def _train(self, examples: Examples, partial: bool) -> None:
        training, held_out = self._split(examples, partial)
        optimizer, stepwise = self._optimizer(), self.solver != "lbfgs"
        size = 200 if self.batch_size == "auto" else self.batch_size
        size = min(size, len(training)) if size and stepwise else len(training)
        if moments := self._moments.get(self.solver):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(enumerate(moments))})
        start, penalised = self.module_.state_dict(), self._penalised_weight(training, size)
        history = self._descend(
            training,
            held_out,
            optimizer,
            partial=partial,
            patience=self.n_iter_no_change + 1,  # as scikit-learn's networks count
            batch_size=size,
            penalty=self._penalty(penalised),
            max_loss_growth=MOST_GROWTH,
        )
        if partial and self.loss_ > max(MOST_GROWTH * self.loss_curve_[0], 1):  # over many calls
            raise DivergenceError(
                f"training diverged in epoch {self.n_iter_}: the loss grew from "
                f"{self.loss_curve_[0]:.4g} to {self.loss_:.4g}. Start anew with a smaller "
                f"{self._rate_name}, and standardise the inputs."
            )
        fresh = len(self.loss_curve_) == history.epochs > 1
        if stepwise and fresh and hasattr(self, "predict_proba"):
            self._require_unsaturated(training, start, penalised)
        state = optimizer.state_dict()["state"] if stepwise else {}
        self._moments = {self.solver: [state[i] for i in sorted(state)]}
        stuck = history.stopped == "converged" and self._is_steep(training, penalised)
        self.converged_ = history.stopped in ("callback", "converged") and not stuck
        if stuck and self.tol is not None:
            warn(
                f"{type(self).__name__} did not converge: after {self.n_iter_} iteration(s), "
                f"rounding in {self._dtype} left L-BFGS no way down. Standardise the inputs.",
                ConvergenceWarning,
            )

    def _is_steep(self, training: Examples, penalised: float) -> bool:
        """Whether the last gradient is far from 0. Hidden layers may have a minimum in a kink."""
        limit = max(self.tol or 0.0, STEEP * math.sqrt(max(self.loss_, 1)))
        self._loss(training, penalised).backward()
        gradients = [p.grad for p in self.module_.parameters() if p.grad is not None]
        return len(self._layers()) == 1 and any(abs(g.numpy()).max() > limit for g in gradients)

    @no_grad()
    def _require_unsaturated(self, training: Examples, start: Any, penalised: float) -> None:
        """Behind a sigmoid, a softmax or a tanh, a run can blow up and leave its loss small."""
        size = float(np.abs(self._outputs(training.X[:ROWS_AT_ONCE])).mean())
        if size < SATURATED:
            return
        end = self.module_.state_dict()
        self.module_.load_state_dict(start)
        first = self._loss(training, penalised).item()
        self.module_.load_state_dict(end)
        if self.loss_ > 0.99 * first:
            raise DivergenceError(
                f"training diverged in epoch {self.n_iter_} or before: the scores are about "
                f"{size:.2g}, which saturates the outputs, and the loss went from {first:.4g} to "
                f"{self.loss_:.4g}. Try a smaller {self._rate_name}, and standardise the inputs."
            )

    def _report(self) -> None:
        name = type(self).__name__
        stepping = (self._rate_name, "learning_rate", "batch_size", "momentum")
        if self.solver == "lbfgs" and (idle := [k for k in stepping if k in self._changed()]):
            warn(
                f"{' and '.join(idle)} had no effect, because L-BFGS chooses its own steps. "
                f"For gradient descent, give {name} solver='sgd' or 'adam'."
            )
        if not self.converged_ and self.tol is not None and self.n_iter_ == self.max_iter:
            warn(
                f"{name} did not converge in max_iter={self.max_iter} iterations. Allow more, or "
                "standardise the inputs. With tol=None it makes them all and does not warn.",
                ConvergenceWarning,
            )
