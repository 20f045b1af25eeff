"""Classifiers: how labels become outputs, and outputs become labels."""

from __future__ import annotations

import functools
import math
import operator
from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor
from nn.estimators import criteria, inputs
from nn.estimators.criteria import Criterion
from nn.estimators.estimator import only_if
from nn.estimators.examples import Examples
from nn.estimators.inputs import Array, Rows
from nn.estimators.labels import Labels
from nn.estimators.learner import Learner
from nn.estimators.scores import Hits
from nn.estimators.source import DataSource
from nn.utils.spelling import RARE, require_clean_labels

ClassWeight = Mapping[Any, float] | str | None


class Classifier(Learner):
    """A learner whose targets are labels. With a `criterion`, its scores are log-probabilities."""

    _estimator_type = "classifier"
    _takes_several_labels: ClassVar[bool] = True
    _takes_one_hot: ClassVar[bool] = False  # as several labels, as scikit-learn's networks do
    class_weight: ClassWeight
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

    def _learn_outputs(self, source: DataSource, classes: Any, resume: bool) -> dict[str, Any]:
        if resume and self._multilabel:
            return {}
        if not resume:
            summary = functools.partial(Labels.of, may_have_columns=self._takes_several_labels)
            found: Labels = functools.reduce(operator.add, source.map_targets(summary))
            self.classes_ = found.classes
            if found.is_one_hot and not self._takes_one_hot and classes is None:
                inputs.require_one_label(found.shape)
            if found.has_columns:
                return {"outputs": len(found.classes), "multilabel": True}
            if classes is None and found.counts:
                require_clean_labels(found.counts)
        if classes is not None:
            given = Labels.of(list(classes), len(classes))
            if not resume:  # one call's rows cannot tell which labels are rare
                require_clean_labels(dict.fromkeys(given.counts, RARE + 1))
            elif (listed := given.classes.tolist()) != self.classes_.tolist():
                raise ValueError(f"classes is {listed}, but was {self.classes_.tolist()}")
            self.classes_ = given.classes
        if len(self.classes_) < 2:
            raise ValueError(
                f"y holds only one class, {self.classes_.tolist()[0]!r}, and a classifier needs "
                "at least two. With partial_fit, list them all as classes=."
            )
        return {"outputs": self._output_count(len(self.classes_))}

    def _encode(self, y: object, rows: int) -> Array:
        if not self._multilabel:
            return inputs.class_indices(inputs.labels(y, rows), self.classes_)
        if self.class_weight is not None:
            raise ValueError("class_weight needs one label for each row: use sample_weight")
        return inputs.indicators(y, rows, len(self.classes_))

    def _class_count(self) -> int:
        return 0 if self._multilabel else len(self.classes_)

    def _row_weights(self, y: Array, sample_weight: Array) -> Array:
        weights: Array = sample_weight * self._class_weights(y, sample_weight)
        return weights

    def _class_weights(self, index: Array, sample_weight: Array) -> Array:
        """The weight of each row's class."""
        if self.class_weight is None:
            return np.ones(len(index))
        weights: Array = inputs.class_weights(
            self.class_weight, self.classes_, index, sample_weight
        )[index]
        return weights

    def _criterion(self) -> Criterion:
        squared = self.criterion == "squared_error"
        if self._multilabel or self._bits() is not None:
            return criteria.sigmoid_squared_error if squared else criteria.logistic_loss
        return criteria.softmax_squared_error if squared else criteria.softmax_cross_entropy

    def _loss_of_guessing(self) -> float:
        n = self._design["outputs"]
        losses: dict[Criterion, float] = {
            criteria.softmax_cross_entropy: math.log(n),
            criteria.logistic_loss: n * math.log(2),
            criteria.softmax_squared_error: (1 - 1 / n) / 2,
            criteria.sigmoid_squared_error: n / 8,
        }
        return losses.get(self._criterion(), math.inf)

    def _targets(self, examples: Examples) -> Array:
        takes_indices = self._criterion() is criteria.softmax_cross_entropy
        return examples.y if takes_indices else self._coded(examples.y)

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

    def _score_sums(self, X: Rows, y: Array, weights: Array) -> Hits:
        return Hits.of(self._choose(X), y, weights)

    def decision_function(self, X: ArrayLike) -> Array:
        """A score for each row of `X` and each class; with two classes, the second one's lead."""
        return self._checked_source(X).predict(Classifier._decisions, self)

    def _decisions(self, X: Rows) -> Array:
        scores = self._class_scores(X)
        return scores[:, 1] - scores[:, 0] if self._class_count() == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        """The label of each row of `X`; after a `y` with several columns, 0 or 1 for each."""
        return self._checked_source(X).predict(Classifier._labels, self)

    def _labels(self, X: Rows) -> Array:
        labels: Array = self._choose(X) if self._multilabel else self.classes_[self._choose(X)]
        return labels

    def _require_probabilities(self) -> None:
        if not hasattr(self, "criterion"):
            raise AttributeError(
                f"{type(self).__name__} gives no probabilities: use decision_function"
            )

    @only_if("_require_probabilities")
    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The logarithm of `predict_proba(X)`, exact also where that rounds to 0."""
        return self._checked_source(X).predict(Classifier._log_probabilities, self)

    def _log_probabilities(self, X: Rows) -> Array:
        z = Tensor(self._class_scores(X))
        return (-(-z).softplus() if self._multilabel else z.log_softmax(1)).numpy()

    @only_if("_require_probabilities")
    def predict_proba(self, X: ArrayLike) -> Array:
        """The probability of each class, in the order of `classes_`, for each row of `X`."""
        probabilities: Array = np.exp(self.predict_log_proba(X))
        return probabilities

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy: the share of the rows of `X`, by `sample_weight`, that get their `y`."""
        return self._total_score(Classifier._hits, X, y, sample_weight)

    def _hits(self, X: Rows, y: object, weights: Array) -> Hits:
        """A label that is not among the classes counts as a miss, unless it looks misspelt."""
        if self._multilabel:
            return self._score_sums(X, inputs.indicators(y, len(X), len(self.classes_)), weights)
        labels = inputs.labels(y, len(X))
        if isinstance(labels[0], str) != isinstance(self.classes_[0], str):
            raise ValueError(f"y holds {labels.tolist()[0]!r}, but the classes are {self.classes_}")
        if isinstance(labels[0], str):
            require_clean_labels(Counter(labels.tolist()), known=self.classes_.tolist())
        return Hits.of(self._labels(X), labels, weights)

    @only_if("_require_incremental")
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """One more epoch, on the rows `X` with the labels `y` and the factors `sample_weight`.

        On the first call, `classes` must list every label if `y` does not hold them all.

        The penalty is weighed against the rows of this call, so small chunks need a larger `C` or a
        smaller `alpha`. In a linear model a row's weight multiplies the step, as in scikit-learn's
        `SGDClassifier`. In a network the sample weights are relative within a call.

        The "adaptive" schedule goes on at the rate that the last `fit` or `partial_fit` reached,
        and counts stalls across calls. `nn.DivergenceError` is raised once the loss still rises at
        1000 times both the first loss and that of an untrained model on the same rows.

        Returns:
            The estimator itself.
        """
        if isinstance(self.class_weight, str):
            raise ValueError("partial_fit sees too few rows to balance classes: pass a dict")
        return self._fit(X, y, sample_weight, partial=True, classes=classes)
