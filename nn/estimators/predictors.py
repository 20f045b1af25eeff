"""Classifiers and regressors: how targets become outputs, and outputs become answers."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from autograd import Tensor
from nn.estimators import criteria, inputs
from nn.estimators.inputs import Array
from nn.estimators.learner import Criterion, Examples, Learner


def uneven(weights: Array) -> Array | None:
    """The weights of the rows, or None if a plain mean does as well."""
    return None if (weights == weights[0]).all() else weights


class Classifier(Learner):
    """A learner whose targets are labels."""

    _estimator_type = "classifier"
    class_weight: Any
    classes_: Array

    def _output_count(self, classes: int) -> int:
        return 1 if classes == 2 else classes

    def _learn_outputs(self, y: Any, rows: int, classes: Any, resume: bool) -> int:
        if classes is not None:
            given = np.unique(inputs.labels(list(classes), len(classes)))
            if resume and given.tolist() != self.classes_.tolist():
                raise ValueError(f"classes is {given.tolist()}, but was {self.classes_.tolist()}")
            self.classes_ = given
        elif not resume:
            self.classes_ = np.unique(inputs.labels(y, rows))
        if len(self.classes_) < 2:
            raise ValueError(
                f"y holds only one class, {self.classes_.tolist()[0]!r}, and a classifier needs "
                "at least two. With partial_fit, list them all as classes=."
            )
        return self._output_count(len(self.classes_))

    def _weighed(self, y: Any, rows: int, sample_weight: Any) -> tuple[Array, Array, Array]:
        """Each row's class index and sample weight, and each class's weight."""
        index = inputs.class_indices(inputs.labels(y, rows), self.classes_)
        weights = inputs.row_weights(sample_weight, rows)
        return (
            index,
            weights,
            inputs.class_weights(self.class_weight, self.classes_, index, weights),
        )

    def _examples(self, X: Array, y: Any, sample_weight: Any) -> Examples:
        index, weights, by_class = self._weighed(y, len(X), sample_weight)
        return Examples(X, index, weights * by_class[index])

    def _bits(self) -> Array | None:
        """Each class's code, where the outputs are bits. None where there is one for each class."""
        k = len(self.classes_)
        return None if self._design["outputs"] == k else inputs.binary_codes(k)

    def _coded(self, index: Array) -> Array:
        """The outputs that each row should have, as 0 and 1."""
        bits = self._bits()
        wanted = index[:, None] == np.arange(len(self.classes_)) if bits is None else bits[index]
        coded: Array = wanted.astype(self._dtype)
        return coded

    def _class_scores(self, X: Array) -> Array:
        """A score for each class. For bits, that is log P(its code) up to a shared term."""
        z, bits = self._outputs(X), self._bits()
        return z if bits is None else z @ bits.T.astype(z.dtype)

    def _choose(self, X: Array) -> Array:
        index: Array = self._class_scores(X).argmax(1)
        return index

    def _score(self, examples: Examples) -> float:
        return float(np.average(self._choose(examples.X) == examples.y, weights=examples.weights))

    def decision_function(self, X: Any) -> Array:
        """A score for each row and class; with two classes, the second one's lead."""
        scores = self._class_scores(self._features(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Array:
        """The label of each row."""
        index = self._choose(self._features(X))
        labels: Array = self.classes_[index]
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy: the share of the rows that get the right label."""
        predicted = self.predict(X)
        labels = inputs.labels(y, len(predicted))
        if isinstance(labels[0], str) != isinstance(predicted[0], str):
            raise ValueError(f"y holds {labels.tolist()[0]!r}, but the classes are {self.classes_}")
        weights = inputs.row_weights(sample_weight, len(labels))
        return float(np.average(predicted == labels, weights=weights))

    @property
    def partial_fit(self) -> Callable[..., Self]:
        """`partial_fit(X, y, classes=None, sample_weight=None)`: one more epoch, on these rows.

        On the first call, `classes` must list every label if `y` does not hold them all.
        """
        self._require_incremental()
        return self._partial_fit

    def _partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        if isinstance(self.class_weight, str):
            raise ValueError("partial_fit sees too few rows to balance classes: pass a dict")
        return self._fit(X, y, sample_weight, True, classes)


class ProbabilisticClassifier(Classifier):
    """A classifier whose scores are logarithms of probabilities."""

    criterion: str

    def _check_params(self) -> None:
        super()._check_params()
        self._require_choice("criterion", ("log_loss", "squared_error"))

    def _objective(self, examples: Examples) -> tuple[Criterion, Array, Array | None]:
        squared, weights = self.criterion == "squared_error", uneven(examples.weights)
        if self._bits() is not None:
            criterion = criteria.sigmoid_squared_error if squared else criteria.logistic_loss
            return criterion, self._coded(examples.y), weights
        if squared:
            return criteria.softmax_squared_error, self._coded(examples.y), weights
        return criteria.softmax_cross_entropy, examples.y, weights

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, exact also where that rounds to 0."""
        logarithms: Array = Tensor(self._class_scores(self._features(X))).log_softmax(1).numpy()
        return logarithms

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`, for each row."""
        probabilities: Array = np.exp(self.predict_log_proba(X))
        return probabilities


class Regressor(Learner):
    """A learner whose targets are numbers, one or several for each row."""

    _estimator_type = "regressor"

    def _learn_outputs(self, y: Any, rows: int, classes: Any, resume: bool) -> int:
        outputs: int = inputs.targets(y, rows).shape[1]
        return outputs

    def _examples(self, X: Array, y: Any, sample_weight: Any) -> Examples:
        targets, outputs = inputs.targets(y, len(X)), self._design["outputs"]
        if targets.shape[1] != outputs:
            raise ValueError(f"y has {targets.shape[1]} target(s), but the model has {outputs}")
        return Examples(X, targets, inputs.row_weights(sample_weight, len(X)))

    def _objective(self, examples: Examples) -> tuple[Criterion, Array, Array | None]:
        return criteria.squared_error, examples.y.astype(self._dtype), uneven(examples.weights)

    def _score(self, examples: Examples) -> float:
        y, weights = examples.y.astype(np.float64), examples.weights
        errors = weights @ (y - self._outputs(examples.X)) ** 2
        spread = weights @ (y - np.average(y, 0, weights)) ** 2
        varies = (y != y[0]).any(0) & (spread > 0)
        return float(np.where(varies, 1 - errors / np.where(varies, spread, 1), errors == 0).mean())

    def predict(self, X: Any) -> Array:
        """A number for each row, or a row of them if there are several targets."""
        outputs = self._outputs(self._features(X))
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance that is explained, averaged over the targets."""
        return self._score(self._examples(self._features(X), y, sample_weight))

    @property
    def partial_fit(self) -> Callable[..., Self]:
        """`partial_fit(X, y, sample_weight=None)`: one more epoch, on these rows."""
        self._require_incremental()
        return self._partial_fit

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, True)
