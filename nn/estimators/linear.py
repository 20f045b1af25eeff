"""Linear classifiers that minimise a smooth loss."""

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

    Attributes:
        classes_, coef_, intercept_, module_, loss_curve_, n_iter_, converged_, n_features_in_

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

    Attributes:
        classes_, coef_, intercept_, module_, loss_curve_, n_iter_, converged_, n_features_in_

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

    Attributes:
        classes_, coef_, intercept_, module_, loss_curve_, n_iter_, converged_, n_features_in_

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
