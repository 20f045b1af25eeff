"""Multilayer perceptrons as estimators."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nn import init
from nn.estimators import criteria, inputs
from nn.estimators.classifier import Classifier, ClassWeight
from nn.estimators.criteria import Criterion
from nn.estimators.estimator import only_if, warn
from nn.estimators.examples import Examples, TrainingSet
from nn.estimators.inputs import Array, Rows, binary_codes, dense
from nn.estimators.learner import Learner, RandomState, start_at
from nn.estimators.scores import Residuals
from nn.estimators.source import DataSource
from nn.layers import MLP, Linear
from nn.layers.activations import Activation
from nn.storage import register

__all__ = ["MLPClassifier", "MLPRegressor"]


class ByLayer(list[Array]):
    """An array for each layer. Assigning to an item changes the network, as in scikit-learn."""

    def __init__(self, read: Callable[[], list[Array]], write: Callable[[Any], None]) -> None:
        super().__init__(read())
        self._read, self._write = read, write

    def __setitem__(self, index: Any, values: Any) -> None:
        arrays = self._read()
        arrays[index] = values
        self._write(arrays)
        super().__setitem__(slice(None), self._read())

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # a copy is a snapshot, with no tie to the network


class Network(Learner):
    """A learner whose module is an MLP, with scikit-learn's initial weights and penalty."""

    _rate_name = "learning_rate_init"
    hidden_layer_sizes: int | Sequence[int]
    activation: Activation
    alpha: float
    dropout: float

    def _check_params(self) -> None:
        super()._check_params()
        sizes = np.ravel(self.hidden_layer_sizes).tolist()
        if not all(isinstance(size, numbers.Integral) and int(size) > 0 for size in sizes):
            raise ValueError(
                "hidden_layer_sizes must list a whole number from 1 up for each hidden layer; "
                f"got {self.hidden_layer_sizes!r}"
            )
        self._require_number("alpha", "[0, inf)")
        self._require_number("epsilon", "(0, inf)")
        for name in ("dropout", "beta_1", "beta_2"):
            self._require_number(name, "[0, 1)")
        if self.dropout and self.solver == "lbfgs":
            raise ValueError(
                "dropout changes the loss at every step, and L-BFGS needs it to stay the same. "
                "Use solver='adam' or 'sgd'."
            )
        if self.solver == "lbfgs" and self.early_stopping:
            warn(
                "early_stopping=True holds out rows, and stops L-BFGS by their score. scikit-learn "
                "ignores it with solver='lbfgs': for that result, leave it out."
            )
        if self.solver == "adam" and self.learning_rate in ("invscaling", "adaptive"):
            warn(
                f"learning_rate={self.learning_rate!r} lowers Adam's rate as it does SGD's. "
                "scikit-learn ignores it with solver='adam': for that result, leave it out."
            )

    def _architecture(self) -> dict[str, Any]:
        hidden = np.ravel(self.hidden_layer_sizes).tolist()
        return {
            "hidden_layer_sizes": hidden,
            "activation": self.activation,
            "dropout": self.dropout,
        }

    def _build(self, dtype: DTypeLike) -> MLP:
        design = self._design
        sizes = [self.n_features_in_, *design["hidden_layer_sizes"], design["outputs"]]
        network = MLP(sizes, design["activation"], design["dropout"], dtype=dtype)
        gain = 2 if design["activation"] in ("logistic", "sigmoid") else 6
        for layer in network:
            if isinstance(layer, Linear):  # Glorot and Bengio's bounds
                bound = math.sqrt(gain / (layer.in_features + layer.out_features))
                for parameter in layer.parameters():
                    init.uniform_(parameter, -bound, bound)
        return network

    def _start_from(self, coef_init: Any, intercept_init: Any) -> None:
        layers = self._layers()
        for name, given in {"coef_init": coef_init, "intercept_init": intercept_init}.items():
            if given is None:
                continue
            if not hasattr(given, "__len__") or len(given) != len(layers):
                raise ValueError(f"{name} must list an array for each of the {len(layers)} layers")
            for i, (layer, values) in enumerate(zip(layers, given, strict=True)):
                if name == "intercept_init":
                    start_at(layer.bias, f"{name}[{i}]", values)
                else:
                    start_at(layer.weight, f"the transpose of {name}[{i}]", dense(values, name).T)

    def _strength(self, total_weight: float) -> float:
        return self.alpha / total_weight

    def _penalised_weight(self, examples: TrainingSet, batch_size: int) -> float:
        return examples.total_weight() / len(examples) * batch_size

    def _likely_epochs(self) -> int:
        # Small steps go on lowering the training loss for long, so the test of `tol` is met late.
        return super()._likely_epochs() if self.early_stopping or self.solver == "lbfgs" else 200

    def _loss_scale(self, examples: TrainingSet) -> float:
        # scikit-learn's networks divide by the sum of the sample weights.
        return examples.total_weight() / examples.total_weight(with_classes=False)

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, shaped (inputs, outputs) as in scikit-learn."""
        return ByLayer(
            lambda: [layer.weight.data.T for layer in self._layers()],
            lambda values: self._start_from(values, None),
        )

    @coefs_.setter
    def coefs_(self, values: Sequence[ArrayLike]) -> None:
        self._start_from(values, None)

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases."""
        return ByLayer(
            lambda: [layer.bias.data for layer in self._layers() if layer.bias is not None],
            lambda values: self._start_from(None, values),
        )

    @intercepts_.setter
    def intercepts_(self, values: Sequence[ArrayLike]) -> None:
        self._start_from(None, values)

    @property
    def n_layers_(self) -> int:
        """The number of layers, the inputs and the outputs included."""
        return len(self._layers()) + 1

    @property
    def n_outputs_(self) -> int:
        """The number of output units."""
        return self._layers()[-1].out_features

    @property
    def best_loss_(self) -> float:
        """The lowest training loss of any epoch."""
        return min([self.loss_, *self.loss_curve_])


@register
class MLPClassifier(Network, Classifier):
    """A multilayer perceptron that predicts classes, with scikit-learn's parameters.

    It has one sigmoid output for two classes and k softmax outputs for k. With `output_encoding`
    "onehot" it always has k, and with "binary" ⌈log₂ k⌉ sigmoid outputs that spell the class.
    Where y has a column of 0 and 1 for each of several labels, each has a sigmoid output.

    Each step lowers Σ loss + alpha · penalty, with the sum over one batch. Unlike in scikit-learn,
    a named schedule also applies to Adam and `early_stopping` to L-BFGS, and a warning says so.

    Args:
        hidden_layer_sizes: the number of units in each hidden layer.
        activation: what follows each hidden layer: a name such as "relu" or "tanh", or a function.
        output_encoding: "auto", "onehot" or "binary": which outputs stand for a class.
        criterion: "log_loss" for the cross-entropy, or "squared_error" for ½ (y - t)².
        class_weight: a dict with a factor for the rows of each label, or "balanced".
        penalty: "l2" (½ Σ w²), "l1" (Σ |w|) or None. Biases are free.
        alpha: the factor of the penalty.
        dropout: the share of the hidden units that is switched off in each step.
        solver: "lbfgs", which takes all rows at once and needs no rate, "sgd" or "adam".
        max_iter: the most epochs, or iterations of L-BFGS.
        tol: the least gain that counts as progress; L-BFGS stops at a gradient this small. None
            turns these tests off.
        batch_size: the rows in each step; None for all of them. "auto" is 200.
        learning_rate_init: the learning rate.
        learning_rate: the schedule: "constant", "invscaling", "adaptive" (a fifth of the rate
            whenever training stalls), or a function that gives the rate of epoch 1, 2, ...
        power_t: "invscaling" divides the rate by (rows seen + 1) to this power, for each epoch.
        momentum: the share of its last step that "sgd" carries over.
        nesterovs_momentum: whether momentum looks one step ahead.
        beta_1: the share of Adam's mean gradient that is kept in each step.
        beta_2: the share of Adam's mean squared gradient that is kept in each step.
        epsilon: what Adam adds to its divisor, so that it is never 0.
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
        coefs_: each layer's weights, shaped (inputs, outputs).
        intercepts_: each layer's biases.
        module_: the fitted network, an `nn.Module` to draw, check or train further.
        loss_curve_: the training loss of each epoch, or of each iteration of L-BFGS.
        n_iter_: the number of epochs or iterations that were run.
        converged_: whether training ended because its test was met, and not at `max_iter`.
        n_features_in_: the number of columns that `fit` saw.

    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [False, True, True, False]
    >>> MLPClassifier((4,), "tanh", solver="lbfgs", random_state=0).fit(X, y).predict(X)
    array([False,  True,  True, False])
    """

    _takes_one_hot = True
    output_encoding: str

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: Activation = "relu",
        *,
        output_encoding: str = "auto",
        criterion: str = "log_loss",
        class_weight: ClassWeight = None,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        dropout: float = 0.0,
        solver: str = "adam",
        max_iter: int = 200,
        tol: float | None = 1e-4,
        batch_size: int | str | None = "auto",
        learning_rate_init: float = 1e-3,
        learning_rate: str | Callable[[int], float] = "constant",
        power_t: float = 0.5,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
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
        self._require_choice("output_encoding", ("auto", "onehot", "binary"))

    def _encode(self, y: object, rows: int) -> Array:
        if self._multilabel and self.output_encoding != "auto":
            raise ValueError(
                f"output_encoding={self.output_encoding!r} needs one label for each row"
            )
        return super()._encode(y, rows)

    def _output_count(self, classes: int) -> int:
        if self.output_encoding == "binary":
            return len(binary_codes(classes)[0])
        return classes if self.output_encoding == "onehot" else super()._output_count(classes)

    @property
    def out_activation_(self) -> str:
        """What turns the outputs of `module_` into probabilities: "softmax" or "logistic"."""
        return (
            "softmax"
            if self.n_outputs_ == len(self.classes_) and not self._multilabel
            else "logistic"
        )


@register
class MLPRegressor(Network):
    """A multilayer perceptron that predicts one number or several, by the loss ½ |y - t|².

    Each step lowers Σ loss + alpha · penalty, with the sum over one batch. Unlike in scikit-learn,
    a named schedule also applies to Adam and `early_stopping` to L-BFGS, and a warning says so.

    Args:
        hidden_layer_sizes: the number of units in each hidden layer.
        activation: what follows each hidden layer: a name such as "relu" or "tanh", or a function.
        penalty: "l2" (½ Σ w²), "l1" (Σ |w|) or None. Biases are free.
        alpha: the factor of the penalty.
        dropout: the share of the hidden units that is switched off in each step.
        solver: "lbfgs", which takes all rows at once and needs no rate, "sgd" or "adam".
        max_iter: the most epochs, or iterations of L-BFGS.
        tol: the least gain that counts as progress; L-BFGS stops at a gradient this small. None
            turns these tests off.
        batch_size: the rows in each step; None for all of them. "auto" is 200.
        learning_rate_init: the learning rate.
        learning_rate: the schedule: "constant", "invscaling", "adaptive" (a fifth of the rate
            whenever training stalls), or a function that gives the rate of epoch 1, 2, ...
        power_t: "invscaling" divides the rate by (rows seen + 1) to this power, for each epoch.
        momentum: the share of its last step that "sgd" carries over.
        nesterovs_momentum: whether momentum looks one step ahead.
        beta_1: the share of Adam's mean gradient that is kept in each step.
        beta_2: the share of Adam's mean squared gradient that is kept in each step.
        epsilon: what Adam adds to its divisor, so that it is never 0.
        shuffle: whether each epoch takes the rows in a new order.
        early_stopping: hold out rows, stop by the score on them, and end with the best weights.
        validation_fraction: the share of the rows that early stopping holds out.
        n_iter_no_change: how many epochs without progress to wait for.
        warm_start: whether `fit` goes on from the last fit, with the solver's state.
        random_state: a seed or a generator. With None, draws follow `autograd.seed`.
        compile: True, False, or "auto" to compile the step when that pays.
        verbose: whether to show a progress bar.

    Attributes:
        coefs_: each layer's weights, shaped (inputs, outputs).
        intercepts_: each layer's biases.
        module_: the fitted network, an `nn.Module` to draw, check or train further.
        loss_curve_: the training loss of each epoch, or of each iteration of L-BFGS.
        n_iter_: the number of epochs or iterations that were run.
        converged_: whether training ended because its test was met, and not at `max_iter`.
        n_features_in_: the number of columns that `fit` saw.

    >>> x = np.linspace(-2, 2, 40)[:, None]
    >>> model = MLPRegressor((8,), "tanh", solver="lbfgs", tol=1e-3, random_state=0)
    >>> model.fit(x, x**2).score(x, x**2) > 0.99
    True
    """

    _estimator_type = "regressor"
    out_activation_ = "identity"

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: Activation = "relu",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        dropout: float = 0.0,
        solver: str = "adam",
        max_iter: int = 200,
        tol: float | None = 1e-4,
        batch_size: int | str | None = "auto",
        learning_rate_init: float = 1e-3,
        learning_rate: str | Callable[[int], float] = "constant",
        power_t: float = 0.5,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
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

    def _learn_outputs(self, source: DataSource, classes: object, resume: bool) -> dict[str, Any]:
        return {"outputs": source.map_targets(_target_count)[0]}

    def _encode(self, y: object, rows: int) -> Array:
        targets, outputs = inputs.targets(y, rows), self._design["outputs"]
        if targets.shape[1] != outputs:
            raise ValueError(f"y has {targets.shape[1]} target(s), but the model has {outputs}")
        return targets

    def _criterion(self) -> Criterion:
        return criteria.squared_error

    def _targets(self, examples: Examples) -> Array:
        return examples.y.astype(self._dtype)

    def _score_sums(self, X: Rows, y: Array, weights: Array) -> Residuals:
        return Residuals.of(self._outputs(X), y, weights)

    def predict(self, X: ArrayLike) -> Array:
        """A number for each row of `X`, or a row of them if there are several targets."""
        return self._checked_source(X).predict(MLPRegressor._predictions, self)

    def _predictions(self, X: Rows) -> Array:
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² on `X`: the explained share of the variance of `y`, by `sample_weight`.

        With several targets, it is the mean of theirs.
        """
        return self._total_score(MLPRegressor._residuals, X, y, sample_weight)

    def _residuals(self, X: Rows, y: object, weights: Array) -> Residuals:
        return self._score_sums(X, self._encode(y, len(X)), weights)

    @only_if("_require_incremental")
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """One more epoch, on the rows `X` with the targets `y` and the factors `sample_weight`.

        Weights, the schedule and divergence are treated as in `MLPClassifier.partial_fit`.

        Returns:
            The estimator itself.
        """
        return self._fit(X, y, sample_weight, partial=True)


def _target_count(y: object, rows: int) -> int:
    return int(inputs.targets(y, rows).shape[1])
