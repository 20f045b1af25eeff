"""Classifiers: how labels become outputs, and outputs become labels."""

from typing import Any, ClassVar, Self

import numpy as np

from autograd import Tensor
from nn.estimators import criteria, inputs
from nn.estimators.criteria import Criterion
from nn.estimators.estimator import only_if
from nn.estimators.examples import Examples
from nn.estimators.inputs import Array, Rows
from nn.estimators.learner import Learner
from nn.training.batches import warn_of_near_duplicates
from nn.training.spellings import folded
from nn.training.spread import on_dask


class Classifier(Learner):
    """A learner whose targets are labels. With a `criterion`, its scores are log-probabilities."""

    _estimator_type = "classifier"
    _takes_several_labels: ClassVar[bool] = True
    _takes_one_hot: ClassVar[bool] = False  # as several labels, as scikit-learn's networks do
    class_weight: Any
    criterion: str
    classes_: Array

    def _check_params(self) -> None:
        super()._check_params()
        if hasattr(self, "criterion"):
            self._require_choice("criterion", ("log_loss", "squared_error"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._takes_several_labels
        return tags

    @property
    def _multilabel(self) -> bool:
        """Whether a row can have several labels, or none: each output is then a yes or a no."""
        return bool(self._design.get("multilabel"))

    def _output_count(self, classes: int) -> int:
        return 1 if classes == 2 else classes

    def _learn_outputs(self, y: Any, rows: int, classes: Any, resume: bool) -> dict[str, Any]:
        if resume and self._multilabel:
            return {}
        if not resume and self._takes_several_labels and (count := inputs.label_count(y, rows)):
            one_hot = (inputs.indicators(y, rows, count).sum(1) == 1).all()
            if not one_hot or self._takes_one_hot or classes is not None:
                self.classes_ = np.arange(count)
                return {"outputs": count, "multilabel": True}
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
        if not resume:
            warn_of_near_duplicates(self.classes_.tolist())
        return {"outputs": self._output_count(len(self.classes_))}

    def _examples(self, X: Rows, y: Any, sample_weight: Any) -> Examples:
        if self._multilabel:
            if self.class_weight is not None:
                raise ValueError("class_weight needs one label for each row: use sample_weight")
            targets = inputs.indicators(y, len(X), len(self.classes_))
        else:
            targets = inputs.class_indices(inputs.labels(y, len(X)), self.classes_)
        weights = inputs.row_weights(sample_weight, len(X))
        return Examples(X, targets, weights, weights * self._class_weights(targets, weights))

    def _class_weights(self, index: Array, sample_weight: Array) -> Array:
        """The weight of each row's class."""
        if self.class_weight is None:
            return np.ones(len(index))
        weights: Array = inputs.class_weights(
            self.class_weight, self.classes_, index, sample_weight
        )[index]
        return weights

    def _objective(self, examples: Examples) -> tuple[Criterion, Array, Array | None]:
        squared, weights = self.criterion == "squared_error", examples.uneven_weights()
        if self._multilabel or self._bits() is not None:
            criterion = criteria.sigmoid_squared_error if squared else criteria.logistic_loss
            return criterion, self._coded(examples.y), weights
        if squared:
            return criteria.softmax_squared_error, self._coded(examples.y), weights
        return criteria.softmax_cross_entropy, examples.y, weights

    def _bits(self) -> Array | None:
        """Each class's code, where the outputs are bits. None where there is one for each class."""
        k = len(self.classes_)
        return None if self._design["outputs"] == k else inputs.binary_codes(k)

    def _coded(self, index: Array) -> Array:
        """The outputs that each row should have, as 0 and 1."""
        if self._multilabel:
            return index.astype(self._dtype)
        bits = self._bits()
        wanted = index[:, None] == np.arange(len(self.classes_)) if bits is None else bits[index]
        coded: Array = wanted.astype(self._dtype)
        return coded

    def _class_scores(self, X: Rows) -> Array:
        """A score for each class. For bits, that is log P(its code) up to a shared term."""
        z, bits = self._outputs(X), self._bits()
        return z if bits is None else z @ bits.T.astype(z.dtype)

    def _choose(self, X: Rows) -> Array:
        """Each row's class index, or its 0 or 1 for each label."""
        scores = self._class_scores(X)
        chosen: Array = (scores > 0).astype(np.int64) if self._multilabel else scores.argmax(1)
        return chosen

    def _score(self, examples: Examples) -> float:
        return accuracy(self._choose(examples.X), examples.y, examples.weights)

    @on_dask("predict")
    def decision_function(self, X: Any) -> Array:
        """A score for each row of `X` and each class; with two classes, the second one's lead."""
        scores = self._class_scores(self._features(X))
        is_binary = len(self.classes_) == 2 and not self._multilabel
        return scores[:, 1] - scores[:, 0] if is_binary else scores

    @on_dask("predict")
    def predict(self, X: Any) -> Array:
        """The label of each row of `X`; after a `y` with several columns, 0 or 1 for each."""
        chosen = self._choose(self._features(X))
        labels: Array = chosen if self._multilabel else self.classes_[chosen]
        return labels

    def _require_probabilities(self) -> None:
        if not hasattr(self, "criterion"):
            raise AttributeError(
                f"{type(self).__name__} gives no probabilities: use decision_function"
            )

    @only_if("_require_probabilities")
    @on_dask("predict")
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba(X)`, exact also where that rounds to 0."""
        z = Tensor(self._class_scores(self._features(X)))
        logarithms: Array = (-(-z).softplus() if self._multilabel else z.log_softmax(1)).numpy()
        return logarithms

    @only_if("_require_probabilities")
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`, for each row of `X`."""
        probabilities: Array = np.exp(self.predict_log_proba(X))
        return probabilities

    @on_dask("accuracy")
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy: the share of the rows of `X`, by `sample_weight`, that get their `y`."""
        predicted = self.predict(X)
        if self._multilabel:
            labels = inputs.indicators(y, *predicted.shape)
        else:
            labels = inputs.labels(y, len(predicted))
        if isinstance(labels[0], str) != isinstance(predicted[0], str):
            raise ValueError(f"y holds {labels.tolist()[0]!r}, but the classes are {self.classes_}")
        if isinstance(labels[0], str):
            known = {folded(label): label for label in self.classes_.tolist()}
            for label in sorted(set(labels.tolist()) - set(self.classes_.tolist())):
                if folded(label) in known:
                    warn_of_near_duplicates([known[folded(label)], label])
        return accuracy(predicted, labels, inputs.row_weights(sample_weight, len(labels)))

    @only_if("_require_incremental")
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One more epoch, on the rows `X` with the labels `y` and the factors `sample_weight`.

        On the first call, `classes` must list every label if `y` does not hold them all.
        """
        if isinstance(self.class_weight, str):
            raise ValueError("partial_fit sees too few rows to balance classes: pass a dict")
        return self._fit(X, y, sample_weight, True, classes)


def accuracy(predicted: Array, y: Array, weights: Array) -> float:
    """The weighted share of the rows in which every label is right."""
    return float(np.average((predicted == y).reshape(len(y), -1).all(1), weights=weights))
