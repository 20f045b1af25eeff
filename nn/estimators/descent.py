"""How an estimator's parameters become a run of `nn.fit`: held-out rows, schedule and stopping."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from autograd import extend
from nn.estimators.examples import TrainingSet
from nn.optim import LBFGS, Optimizer
from nn.training import EarlyStopping, History, fit

if TYPE_CHECKING:
    from nn.estimators.learner import Learner

Rows = TypeVar("Rows", bound=TrainingSet)

SMALLEST_RATE = 1e-6  # where the "adaptive" schedule gives up


def check_descent(learner: Learner) -> None:
    """Refuse settings of the rate and of stopping that make no sense."""
    if isinstance(learner.learning_rate, numbers.Real):
        raise ValueError(
            "learning_rate names the schedule, as in scikit-learn. For the rate itself, "
            f"write {learner._rate_name}={learner.learning_rate}."
        )
    if not callable(learner.learning_rate):
        learner._require_choice("learning_rate", ("constant", "invscaling", "adaptive"))
    learner._require_number(learner._rate_name, "(0, inf)")
    learner._require_number("power_t", "[0, inf)")
    learner._require_number("validation_fraction", "(0, 1)")
    learner._require_count("max_iter")
    if learner.tol is not None:
        learner._require_number("tol", "[0, inf)")


class Descent(Generic[Rows]):
    """One call of `fit` or `partial_fit`: epochs over the examples, until progress stops."""

    def __init__(self, learner: Learner, examples: Rows, partial: bool) -> None:
        self.learner, self.partial = learner, partial
        self.training: Rows = examples
        self.held_out: Rows | None = None
        if learner.early_stopping:
            if partial:
                raise ValueError(
                    "partial_fit makes one epoch, so it cannot use early_stopping=True"
                )
            self.training, self.held_out = examples.split(learner.validation_fraction)

    def _rate(self, epoch: int, seen: int) -> float:
        """The rate for an epoch, counted from 1, that starts after `seen` examples."""
        learner = self.learner
        rate = getattr(learner, learner._rate_name)
        if callable(learner.learning_rate):
            rate = learner.learning_rate(epoch)
            if not (isinstance(rate, numbers.Real) and 0 <= float(rate) < math.inf):
                raise ValueError(f"learning_rate gives {rate!r} for epoch {epoch}, not a rate")
        elif learner.learning_rate == "invscaling":
            rate = rate / (seen + 1) ** learner.power_t
        return float(rate)

    def _stopping(self, patience: int) -> EarlyStopping:
        tol = self.learner.tol
        stopping = EarlyStopping(None if tol is None else patience)
        stopping.min_delta = math.nextafter(tol or 0, -1)  # for scikit-learn, `tol` itself counts
        return stopping

    def run(
        self,
        optimizer: Optimizer,
        *,
        patience: int,
        review: Callable[[], tuple[float | None, bool]] | None = None,
        **options: Any,
    ) -> History:
        """Run `nn.fit` until the loss, or the score on the held-out rows, stops improving.

        After each epoch, `review` may give a score in place of the loss, and whether to stop now.
        Ctrl-C is not passed on: the history says "interrupted", and `Learner._fit` raises once
        the estimator's attributes are complete.
        """
        learner, training, held_out = self.learner, self.training, self.held_out
        done, seen = len(learner.loss_curve_), learner.t_
        epochs = 1 if self.partial else learner.max_iter
        scheduled = not isinstance(optimizer, LBFGS)
        varies = learner.learning_rate != "constant"
        adaptive = scheduled and learner.learning_rate == "adaptive"
        stopping, scores = self._stopping(patience), []
        cuts = 0  # how often the "adaptive" schedule has divided the rate by 5
        if adaptive and self.partial and "adaptive" in learner._moments:
            cuts, stopping.best_loss, stopping.stalled = learner._moments["adaptive"]

        def set_rate(now: int) -> None:
            for group in optimizer.param_groups if scheduled else ():
                group["lr"] = self._rate(done + now + 1, seen + now * len(training)) / 5**cuts

        def end_of_epoch(history: History) -> bool:
            nonlocal cuts
            by_loss = -history["loss"][-1] if scheduled else None  # L-BFGS has its own test
            score, finished = review() if review else (by_loss, False)
            if held_out is not None:
                scores.append(score := held_out.score(learner))
            kept = None if held_out is None else learner.module_
            stalled = score is not None and stopping.step(-score, kept)
            if adaptive and stalled and optimizer.param_groups[0]["lr"] > SMALLEST_RATE:
                cuts, stopping.stalled, stalled = cuts + 1, 0, False
            if varies and history.epochs < epochs:
                set_rate(history.epochs)
            return finished or stalled

        set_rate(0)
        # Without a callback, `fit` knows that the run will last, and compiles from the start.
        may_stall = scheduled and learner.tol is not None and patience < epochs
        watched = review or held_out or may_stall or varies
        try:
            # Weight decay drives unused weights down to subnormal numbers, which are many times as
            # slow on some processors.
            with extend.flushing_subnormals():
                history = fit(
                    **training.fit_arguments(learner),
                    optimizer=optimizer,
                    epochs=epochs,
                    shuffle=learner.shuffle,
                    callback=end_of_epoch if watched else None,
                    progress=bool(learner.verbose),
                    advice=False,  # an estimator reports on its convergence itself
                    **options,
                )
        except KeyboardInterrupt as interrupt:
            history = vars(interrupt).get("history", History())
            if not history._steps or interrupt.__cause__:  # nothing was learnt, or the run failed
                raise
        stopping.restore(learner.module_)
        learner.loss_curve_ += history["loss"]
        learner.n_iter_ = history.epochs + done * self.partial
        learner.t_ = seen + history.epochs * len(training)
        learner._moments = {}
        if adaptive:  # partial_fit goes on at this rate. It watches the loss, not a held-out score.
            stall = [stopping.best_loss, stopping.stalled] if held_out is None else [math.inf, 0]
            learner._moments["adaptive"] = [cuts, *stall]
        if held_out is not None:
            learner.validation_scores_, learner.best_validation_score_ = scores, -stopping.best_loss
        return history
