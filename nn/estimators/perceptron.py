"""Rosenblatt's perceptron. Its update is the gradient of its criterion, taken from the graph."""

import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from autograd import Tensor, extend
from nn.estimators.classifier import ClassWeight
from nn.estimators.criteria import Criterion
from nn.estimators.descent import Descent
from nn.estimators.estimator import ConvergenceWarning, warn
from nn.estimators.examples import Examples, TrainingSet
from nn.estimators.inputs import Array, Rows
from nn.estimators.learner import RandomState
from nn.estimators.linear import LinearClassifier
from nn.estimators.scores import Hits
from nn.estimators.trace import Trace
from nn.functional.common import folded
from nn.models.threshold import WeightedSum
from nn.optim import SGD, Optimizer
from nn.storage import register
from nn.training import EarlyStopping, History
from nn.training.batches import is_dask

__all__ = ["Perceptron"]

MOST_TRACED = 10**8  # numbers in a trace
POCKET_CHECKS = 100  # of keep_best (the pocket algorithm) in an epoch; one a step would cost rows²
PATIENT_EXAMPLES = 500  # the least that "auto" waits for: five epochs of a truth table are too few


def mistakes(z: Any, t: Any, sign_zero: int) -> Any:
    """Where the score is on the wrong side for t. With a `sign_zero` of 0, a tie is wrong too."""
    if sign_zero == 0:
        return z * t <= 0
    return ((z >= 0) if sign_zero > 0 else (z > 0)) != (t > 0)


@folded
def perceptron_criterion(z: Tensor, t: Tensor, *, sign_zero: int, summed: bool = False) -> Tensor:
    """-t · z over the mistakes, so that descent adds rate · t · x to the weights for each.

    The mistakes are a mask. relu(-t · z) has the same value, but no slope at a start from zero.
    """
    signs = extend.peek(t)
    losses: Tensor = z * (-signs * mistakes(extend.peek(z), signs, sign_zero))
    return losses.sum() if summed else losses.sum(1)


class TruncatedSGD(Optimizer):
    """Descent with Tsuruoka, Tsujii and Ananiadou's cumulative L1 penalty, as in scikit-learn.

    After each step a weight moves towards 0, but not past it, by what it owes of the penalty: u is
    all that it could have been charged so far, and q the sum of the moves that it has made.
    """

    _state_keys = ("u", "q")

    def _update(self, w: Any, g: Any, state: Any, group: Any) -> Any:
        lr = extend.setting(group, "lr")
        w = w - lr * g
        u = state["u"] = state["u"] + lr * extend.setting(group, "l1")
        side = np.sign(w)
        new = side * np.maximum(0, abs(w) - (u + side * state["q"]))
        state["q"] = state["q"] + (new - w)
        return new


def _value_of(penalty: Callable[[], Tensor]) -> Tensor:
    return penalty().detach()


@register
class Perceptron(LinearClassifier):
    """A linear threshold unit that learns from its mistakes; one-vs-rest beyond two classes.

    There are three rules, for the score z = w · x + b and the class t = ±1:

    - "margin": w += rate · t · x for each row with t · z ≤ 0, as scikit-learn's does.
    - "error": w += rate · (y - ŷ) · x, with ŷ = sign(z) and sign(0) = `sign_zero`.
      Labels of -1 and 1 are used as they are; all others count as 0 and 1.
    - "batch": w += rate · Σ t · x over all rows with t · z ≤ 0, until a step is below `tol`.

    A score that only rounding keeps from 0 counts as 0 (|z| ≤ 8 ε |w| · |x|), so results agree with
    a calculation by hand. With a penalty, each step lowers Σ loss + alpha · penalty over its own
    rows. `keep_best` looks after every update, or 100 times an epoch if there are more rows than
    that. `n_iter_no_change="auto"` waits for 5 epochs, or for as many as make 500 rows.

    Args:
        rule: "margin", "error" or "batch".
        sign_zero: sign(0), 1 or -1, in the error rule and in `predict`.
        keep_best: end with the weights that made the fewest mistakes on the training rows, for data
            that no line separates.
        trace: keep the weights after each step, in `trace_`.
        fit_intercept: whether each score has a bias.
        class_weight: a dict with a factor for the rows of each label, or "balanced".
        penalty: "l2" (½ Σ w²), "l1" (Σ |w|) or None. Biases are free.
        alpha: the factor of the penalty.
        max_iter: the most epochs.
        tol: the least gain that counts as progress; None turns the test off.
        eta0: the learning rate.
        learning_rate: the schedule: "constant", "invscaling", "adaptive" (a fifth of the rate
            whenever training stalls), or a function that gives the rate of epoch 1, 2, ...
        power_t: "invscaling" divides the rate by (rows seen + 1) to this power, for each epoch.
        shuffle: whether each epoch takes the rows in a new order.
        early_stopping: hold out rows, stop by the score on them, and end with the best weights.
        validation_fraction: the share of the rows that early stopping holds out.
        n_iter_no_change: how many epochs without progress to wait for. "auto" is 5, and more if
            there are few rows.
        warm_start: whether `fit` goes on from the last fit, with the solver's state.
        random_state: a seed or a generator. With None, draws follow `autograd.seed`.
        compile: True, False, or "auto" to compile the step when that pays.
        verbose: whether to show a progress bar.

    Attributes:
        classes_: the labels that `fit` saw, sorted.
        coef_: the weights, a row for each output.
        intercept_: the bias of each output.
        module_: the fitted network, an `nn.Module` to draw, check or train further.
        loss_curve_: the training loss of each epoch.
        n_iter_: the number of epochs that were run.
        converged_: whether no training row is misclassified.
        n_features_in_: the number of columns that `fit` saw.
        trace_: with `trace`, the weights after each example and each epoch.

    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    >>> model = Perceptron(eta0=0.5, shuffle=False).fit(X, y)
    >>> model.intercept_, model.coef_, model.converged_
    (array([-2.]), array([[1.5, 1. ]]), True)
    """

    _layer = WeightedSum
    rule: str
    sign_zero: int
    keep_best: bool
    trace: bool
    alpha: float
    eta0: float
    trace_: Trace

    def __init__(
        self,
        rule: str = "margin",
        *,
        sign_zero: int = 1,
        keep_best: bool = False,
        trace: bool = False,
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        penalty: str | None = None,
        alpha: float = 1e-4,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        eta0: float = 1.0,
        learning_rate: str | Callable[[int], float] = "constant",
        power_t: float = 0.5,
        shuffle: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        warm_start: bool = False,
        random_state: RandomState = 0,
        compile: bool | str = "auto",
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _check_params(self) -> None:
        super()._check_params()
        self._require_choice("rule", ("margin", "error", "batch"))
        self._require_choice("sign_zero", (1, -1))
        self._require_number("alpha", "[0, inf)")
        self._require_count("n_iter_no_change", also=("auto",))
        if self.keep_best and self.early_stopping:
            raise ValueError(
                "keep_best picks weights by the training rows, and early_stopping by held-out "
                "ones: choose one of them"
            )

    def _strength(self, total_weight: float) -> float:
        return self.alpha

    def _fit(self, X: object, *data: object, **options: Any) -> Self:
        if is_dask(X):
            reason = (
                "is there to be followed step by step, on a table in memory"
                if self.rule == "batch"
                else "updates the weights after each row, so its result depends on the order of "
                "all rows, and no two workers could take part at once"
            )
            raise TypeError(
                f"Perceptron cannot be fitted on a Dask collection: its rule {self.rule!r} "
                f"{reason}. Use nn.LogisticRegression, or pass X.compute()."
            )
        return super()._fit(X, *data, **options)

    def _row_weights(self, y: Array, sample_weight: Array) -> Array:
        return sample_weight  # class weights act unit by unit, in `_targets`

    def _criterion(self) -> Criterion:
        return functools.partial(perceptron_criterion, sign_zero=self._tie)

    def _loss_weights(self, examples: Examples) -> None:
        return None

    def _targets(self, examples: Examples) -> Array:
        """The targets are ±1 times the length of each row's step, so they carry all weights."""
        wanted, by_class = (
            self._coded(examples.y),
            self._class_weights(examples.y, examples.weights),
        )
        # As in scikit-learn, the rest that a class stands against has no class weight.
        weighted = wanted if wanted.shape[1] > 1 else True
        lengths = examples.weights[:, None] * np.where(weighted, by_class[:, None], 1)
        if self.rule == "error" and self.classes_.tolist() == [-1, 1]:
            lengths = 2 * lengths  # y - ŷ
        targets: Array = ((2 * wanted - 1) * lengths).astype(self._dtype)
        return targets

    @property
    def _tie(self) -> int:
        """What sign(0) is in training."""
        return self.sign_zero if self.rule == "error" else 0

    def _choose(self, X: Rows) -> Array:
        return self._winners(self._outputs(X))

    def _winners(self, z: Array) -> Array:
        if z.shape[1] > 1 and not self._multilabel:
            return np.asarray(z.argmax(1))
        fires: Array = (z >= 0 if self.sign_zero > 0 else z > 0).astype(np.int64)
        return fires if self._multilabel else fires[:, 0]

    def _scores_of(self, X: Rows) -> Callable[[], Array]:
        """A function that gives `_outputs(X)` for the weights of the moment, epoch after epoch."""
        layer = self.module_
        is_ours = type(layer) is WeightedSum and extend.is_library(type(self)) and not layer._hooks
        if not (is_ours and isinstance(X, np.ndarray) and X.dtype == self._dtype):
            return lambda: self._outputs(X)
        assert isinstance(layer, WeightedSum)
        return layer._outputs_of(X, self._outputs)

    def _likely_epochs(self) -> int:
        # With several classes, some class is rarely separable, so the run ends only by stalling.
        return super()._likely_epochs() * (1 if self._design["outputs"] == 1 else 2)

    def _optimizer(self) -> tuple[Optimizer, Callable[[], Tensor] | None]:
        """The optimiser, and the penalty to add to the loss of each step."""
        penalty, (weight, *bias) = self._penalty(1.0), self.module_.parameters()
        if penalty is None or self.penalty != "l1":
            return SGD([weight, *bias]), penalty
        groups: list[dict[str, Any]] = [{"params": [weight], "l1": self.alpha}]
        groups += [{"params": [b]} for b in bias]
        # The optimiser applies this penalty itself, so the loss gets only its value.
        optimizer = TruncatedSGD(groups, {"lr": self.eta0, "l1": 0.0})
        return optimizer, functools.partial(_value_of, penalty)

    def _weights(self) -> Array:
        """(bias, w1, w2, ...) for each unit."""
        weight, bias = extend.peek(self.module_.weight), self.module_.bias
        first = np.zeros(len(weight), weight.dtype) if bias is None else extend.peek(bias)
        weights = np.concatenate([first[:, None], weight], 1)
        return weights[0] if len(weights) == 1 else weights

    def _train(self, examples: TrainingSet, partial: bool) -> History:
        assert isinstance(examples, Examples)  # `_fit` has refused Dask
        descent = Descent(self, examples, partial)
        training, held_out = descent.training, descent.held_out
        batch = self.rule == "batch"
        steps = 1 if batch else len(training)
        start = before = self._weights()
        if self.trace and start.size * steps * (1 if partial else self.max_iter) > MOST_TRACED:
            raise ValueError(
                f"a trace of {start.size} weights over {self.max_iter} epochs of {steps} steps "
                f"would exceed {MOST_TRACED:,} numbers: lower max_iter, or use fewer rows"
            )
        pocket, traced, rows, count = EarlyStopping(None), [], [], 0
        scores = self._scores_of(training.X)
        targets = functools.cache(lambda: self._targets(training))

        def check_rows(may_be_settled: bool = True) -> tuple[float, bool]:
            """The accuracy, and whether the rule has nothing left to correct."""
            z = scores()
            accuracy = Hits.of(self._winners(z), training.y, training.weights).score()
            settled = may_be_settled and not (mistakes(z, targets(), self._tie) * targets()).any()
            if self.keep_best:
                pocket.step(-(accuracy + settled), self.module_)
            return accuracy, settled

        def after_step(loss: float, row: Array) -> None:
            nonlocal count
            count += 1
            if self.trace:
                traced.append(self._weights())
                rows.append(-1 if batch else row[0])
            if self.keep_best and count % math.ceil(steps / POCKET_CHECKS) == 0:
                check_rows()

        def review() -> tuple[float | None, bool]:
            nonlocal before
            now = self._weights()
            change, before = (now - before).ravel(), now
            step = math.sqrt(change.dot(change))
            # That is a pass over all rows, so it is made only where its answer is used.
            scored = self.keep_best or (self.tol is not None and not batch and held_out is None)
            accuracy, settled = None, False
            if scored or step == 0:
                accuracy, settled = check_rows(self.keep_best or step == 0)
            if batch:
                return None, bool(step == 0 or step < (self.tol or 0))
            # As by hand, the last epoch is the one that confirms that nothing changes any more.
            return accuracy, bool(step == 0 and settled)

        if self.keep_best:
            check_rows()  # the starting weights may be the best
        patience, done = self.n_iter_no_change, len(self.loss_curve_)
        if isinstance(patience, str):  # "auto"
            patience = max(5, math.ceil(PATIENT_EXAMPLES / len(training)))
        optimizer, penalty = self._optimizer()
        history = descent.run(
            optimizer,
            patience=patience,
            review=review,
            loss=functools.partial(perceptron_criterion, sign_zero=self._tie, summed=True),
            batch_size=None if batch else 1,
            penalty=penalty,
            max_loss_growth=None,  # the rate only scales the weights, so no rate is too large
            after_step=after_step if self.trace or self.keep_best else None,
        )
        pocket.restore(self.module_)
        self.converged_ = bool((self._winners(scores()) == training.y).all())
        if self.trace and traced:
            numbers = np.where(np.array(rows) < 0, 0, training.row_numbers()[rows] + 1)
            places = np.column_stack([done + 1 + np.arange(len(rows)) // steps, numbers])
            self._extend_trace(start, np.array(traced), places)
        return history

    def _extend_trace(self, start: Array, steps: Array, places: Array) -> None:
        if earlier := vars(self).get("trace_"):
            start, steps = earlier.start, np.concatenate([earlier.steps, steps])
            places = np.concatenate([earlier.places, places])
        numbered = [f"w{i + 1}" for i in range(self.n_features_in_)]
        columns = ["bias", *getattr(self, "feature_names_in_", numbered)]
        if start.ndim == 2:
            columns = [f"{label}: {name}" for label in self.classes_ for name in columns]
        self.trace_ = Trace(start, steps, places, columns)

    def _report(self) -> None:
        if self.converged_:
            return
        cure = "raise max_iter" if self.tol is None else "set tol=None and raise max_iter"
        if not (self.keep_best or self.early_stopping):
            cure += "; to end with the best weights, set keep_best=True"
        warn(
            f"Perceptron did not converge: some rows are still misclassified after {self.n_iter_} "
            f"epoch(s), so the classes may not be linearly separable. To go on longer, {cure}.",
            ConvergenceWarning,
        )
