"""Linear classifiers that minimise a smooth loss."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nn import init
from nn.estimators import criteria
from nn.estimators.classifier import Classifier, ClassWeight
from nn.estimators.criteria import Criterion
from nn.estimators.inputs import Array, Rows
from nn.estimators.learner import RandomState, start_at
from nn.layers import Linear
from nn.storage import register

__all__ = ["LeastSquaresClassifier", "LogisticRegression", "SoftmaxRegression"]


class LinearClassifier(Classifier):
    """A classifier whose module is one Linear layer, which starts at zero."""

    _layer: ClassVar[type[Linear]] = Linear
    fit_intercept: bool
    module_: Linear

    def _architecture(self) -> dict[str, Any]:
        return {"fit_intercept": bool(self.fit_intercept)}

    def _build(self, dtype: DTypeLike) -> Linear:
        outputs, bias = self._design["outputs"], self._design["fit_intercept"]
        layer = self._layer(self.n_features_in_, outputs, bias, dtype=dtype)
        for parameter in layer.parameters():
            init.zeros_(parameter)
        return layer

    def _layers(self) -> list[Linear]:
        self._require_fitted()
        return [self.module_] if isinstance(self.module_, Linear) else super()._layers()

    def _start_from(self, coef_init: ArrayLike | None, intercept_init: ArrayLike | None) -> None:
        start_at(self.module_.weight, "coef_init", coef_init)
        start_at(self.module_.bias, "intercept_init", intercept_init)

    @property
    def coef_(self) -> Array:
        """The weights of `module_`, a row for each output."""
        return self._layers()[0].weight.data

    @coef_.setter
    def coef_(self, values: ArrayLike) -> None:
        start_at(self._layers()[0].weight, "coef_", values)

    @property
    def intercept_(self) -> Array:
        """The bias of each output."""
        bias = self._layers()[0].bias
        if bias is None:  # read-only, since a write could have no effect
            return np.broadcast_to(np.zeros(1, self._dtype), len(self.coef_))
        return bias.data

    @intercept_.setter
    def intercept_(self, values: ArrayLike) -> None:
        start_at(self._layers()[0].bias, "intercept_", values)


@register
class LogisticRegression(LinearClassifier):
    """A linear classifier that gives probabilities: y = σ(w · x + b).

    Beyond two classes, y is the softmax of one such score for each class.

    It minimises C · Σ loss + penalty, as scikit-learn's does. The loss is the cross-entropy, or
    ½ (y - t)² with `criterion="squared_error"`.

    Args:
        penalty: "l2" (½ Σ w²), "l1" (Σ |w|) or None. Biases are free.
        C: the factor of the summed loss beside the penalty, so a small one keeps weights small.
        criterion: "log_loss" for the cross-entropy, or "squared_error" for ½ (y - t)².
        fit_intercept: whether each score has a bias.
        class_weight: a dict with a factor for the rows of each label, or "balanced".
        solver: "lbfgs", which takes all rows at once and needs no rate, "sgd" or "adam".
        max_iter: the most epochs, or iterations of L-BFGS.
        tol: the least gain that counts as progress; L-BFGS stops at a gradient this small. None
            turns these tests off.
        batch_size: the rows in each step; None for all of them. "auto" is 200.
        eta0: the learning rate.
        learning_rate: the schedule: "constant", "invscaling", "adaptive" (a fifth of the rate
            whenever training stalls), or a function that gives the rate of epoch 1, 2, ...
        power_t: "invscaling" divides the rate by (rows seen + 1) to this power, for each epoch.
        momentum: the share of its last step that "sgd" carries over.
        shuffle: whether each epoch takes the rows in a new order.
        early_stopping: hold out rows, stop by the score on them, and end with the best weights.
        validation_fraction: the share of the rows that early stopping holds out.
        n_iter_no_change: how many epochs without progress to wait for.
        warm_start: whether `fit` goes on from the last fit, with the solver's state.
        random_state: a seed or a generator. With None, draws follow `autograd.seed`.
        compile: True, False, or "auto" to compile the step when that pays.
        verbose: whether to show a progress bar.

    Attributes:
        classes_: the labels that `fit` saw, sorted.
        coef_: the weights, a row for each output.
        intercept_: the bias of each output.
        module_: the fitted network, an `nn.Module` to draw, check or train further.
        loss_curve_: the training loss of each epoch, or of each iteration of L-BFGS.
        n_iter_: the number of epochs or iterations that were run.
        converged_: whether training ended because its test was met, and not at `max_iter`.
        n_features_in_: the number of columns that `fit` saw.

    >>> model = LogisticRegression().fit([[0], [1], [2], [3]], ["low", "low", "high", "high"])
    >>> model.predict([[0.5], [2.5]]).tolist(), model.predict_proba([[1.5]]).round(2)
    (['low', 'high'], array([[0.5, 0.5]]))
    """

    C: float

    def __init__(
        self,
        penalty: str | None = "l2",
        *,
        C: float = 1.0,
        criterion: str = "log_loss",
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float | None = 1e-4,
        batch_size: int | str | None = 32,
        eta0: float = 0.1,
        learning_rate: str | Callable[[int], float] = "constant",
        power_t: float = 0.5,
        momentum: float = 0.0,
        shuffle: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        warm_start: bool = False,
        random_state: RandomState = None,
        compile: bool | str = "auto",
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _check_params(self) -> None:
        super()._check_params()
        self._require_number("C", "(0, inf]")

    def _strength(self, total_weight: float) -> float:
        return 1 / (self.C * total_weight)


@register
class SoftmaxRegression(LogisticRegression):
    """y = softmax(W x + b), with a row of weights for each class, even if there are only two.

    Args:
        penalty: "l2" (½ Σ w²), "l1" (Σ |w|) or None. Biases are free.
        C: the factor of the summed loss beside the penalty, so a small one keeps weights small.
        criterion: "log_loss" for the cross-entropy, or "squared_error" for ½ (y - t)².
        fit_intercept: whether each score has a bias.
        class_weight: a dict with a factor for the rows of each label, or "balanced".
        solver: "lbfgs", which takes all rows at once and needs no rate, "sgd" or "adam".
        max_iter: the most epochs, or iterations of L-BFGS.
        tol: the least gain that counts as progress; L-BFGS stops at a gradient this small. None
            turns these tests off.
        batch_size: the rows in each step; None for all of them. "auto" is 200.
        eta0: the learning rate.
        learning_rate: the schedule: "constant", "invscaling", "adaptive" (a fifth of the rate
            whenever training stalls), or a function that gives the rate of epoch 1, 2, ...
        power_t: "invscaling" divides the rate by (rows seen + 1) to this power, for each epoch.
        momentum: the share of its last step that "sgd" carries over.
        shuffle: whether each epoch takes the rows in a new order.
        early_stopping: hold out rows, stop by the score on them, and end with the best weights.
        validation_fraction: the share of the rows that early stopping holds out.
        n_iter_no_change: how many epochs without progress to wait for.
        warm_start: whether `fit` goes on from the last fit, with the solver's state.
        random_state: a seed or a generator. With None, draws follow `autograd.seed`.
        compile: True, False, or "auto" to compile the step when that pays.
        verbose: whether to show a progress bar.

    Attributes:
        classes_: the labels that `fit` saw, sorted.
        coef_: the weights, a row for each output.
        intercept_: the bias of each output.
        module_: the fitted network, an `nn.Module` to draw, check or train further.
        loss_curve_: the training loss of each epoch, or of each iteration of L-BFGS.
        n_iter_: the number of epochs or iterations that were run.
        converged_: whether training ended because its test was met, and not at `max_iter`.
        n_features_in_: the number of columns that `fit` saw.

    >>> model = SoftmaxRegression().fit([[0, 1], [1, 0], [1, 1]], ["a", "b", "c"])
    >>> model.coef_.shape, model.predict([[0, 3]]).tolist()
    ((3, 2), ['a'])
    """

    _takes_several_labels = False

    def _output_count(self, classes: int) -> int:
        return classes


@register
class LeastSquaresClassifier(LinearClassifier):
    """Linear regression on targets of 0 and 1, with a threshold at ½; one-hot beyond two classes.

    It minimises Σ ½ (y - t)² + alpha · penalty. That punishes an answer for being too right, so
    rows far from the boundary drag it away.

    Args:
        alpha: the factor of the penalty.
        penalty: "l2" (½ Σ w²), "l1" (Σ |w|) or None. Biases are free.
        fit_intercept: whether each score has a bias.
        class_weight: a dict with a factor for the rows of each label, or "balanced".
        solver: "lbfgs", which takes all rows at once and needs no rate, "sgd" or "adam".
        max_iter: the most epochs, or iterations of L-BFGS.
        tol: the least gain that counts as progress; L-BFGS stops at a gradient this small. None
            turns these tests off.
        batch_size: the rows in each step; None for all of them. "auto" is 200.
        eta0: the learning rate.
        learning_rate: the schedule: "constant", "invscaling", "adaptive" (a fifth of the rate
            whenever training stalls), or a function that gives the rate of epoch 1, 2, ...
        power_t: "invscaling" divides the rate by (rows seen + 1) to this power, for each epoch.
        momentum: the share of its last step that "sgd" carries over.
        shuffle: whether each epoch takes the rows in a new order.
        early_stopping: hold out rows, stop by the score on them, and end with the best weights.
        validation_fraction: the share of the rows that early stopping holds out.
        n_iter_no_change: how many epochs without progress to wait for.
        warm_start: whether `fit` goes on from the last fit, with the solver's state.
        random_state: a seed or a generator. With None, draws follow `autograd.seed`.
        compile: True, False, or "auto" to compile the step when that pays.
        verbose: whether to show a progress bar.

    Attributes:
        classes_: the labels that `fit` saw, sorted.
        coef_: the weights, a row for each output.
        intercept_: the bias of each output.
        module_: the fitted network, an `nn.Module` to draw, check or train further.
        loss_curve_: the training loss of each epoch, or of each iteration of L-BFGS.
        n_iter_: the number of epochs or iterations that were run.
        converged_: whether training ended because its test was met, and not at `max_iter`.
        n_features_in_: the number of columns that `fit` saw.

    >>> model = LeastSquaresClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    >>> model.coef_.round(3), model.intercept_.round(3)
    (array([[0.4]]), array([-0.1]))
    """

    alpha: float

    def __init__(
        self,
        alpha: float = 0.0,
        *,
        penalty: str | None = "l2",
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        solver: str = "lbfgs",
        max_iter: int = 1000,
        tol: float | None = 1e-6,
        batch_size: int | str | None = 32,
        eta0: float = 0.01,
        learning_rate: str | Callable[[int], float] = "constant",
        power_t: float = 0.5,
        momentum: float = 0.0,
        shuffle: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        warm_start: bool = False,
        random_state: RandomState = None,
        compile: bool | str = "auto",
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _check_params(self) -> None:
        super()._check_params()
        self._require_number("alpha", "[0, inf)")

    def _strength(self, total_weight: float) -> float:
        return self.alpha / total_weight

    def _criterion(self) -> Criterion:
        return criteria.squared_error

    def _class_scores(self, X: Rows) -> Array:
        y = self._outputs(X)
        if self._multilabel:
            return np.asarray(y - 0.5)
        return np.hstack([np.full_like(y, 0.5), y]) if y.shape[1] == 1 else y
