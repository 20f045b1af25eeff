"""Multilayer perceptrons as estimators."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nn import init
from nn.estimators.inputs import Array, binary_codes, dense
from nn.estimators.learner import Examples, start_at
from nn.estimators.predictors import ProbabilisticClassifier, Regressor
from nn.estimators.solvers import Minimiser
from nn.layers import MLP
from nn.layers.activations import Activation
from nn.storage import register

__all__ = ["MLPClassifier", "MLPRegressor"]


class Network(Minimiser):
    """A learner whose module is an MLP, with scikit-learn's initial weights and penalty."""

    _rate_name = "learning_rate_init"
    hidden_layer_sizes: Any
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

    def _blueprint(self) -> dict[str, Any]:
        hidden = np.ravel(self.hidden_layer_sizes).tolist()
        return {
            "hidden_layer_sizes": hidden,
            "activation": self.activation,
            "dropout": self.dropout,
        }

    def _build(self, dtype: Any) -> MLP:
        design = self._design
        sizes = [self.n_features_in_, *design["hidden_layer_sizes"], design["outputs"]]
        network = MLP(sizes, design["activation"], design["dropout"], dtype=dtype)
        spread = 2 if design["activation"] in ("logistic", "sigmoid") else 6
        for layer in network:
            if hasattr(layer, "in_features"):  # Glorot and Bengio's bounds
                bound = math.sqrt(spread / (layer.in_features + layer.out_features))
                init.uniform_(layer.weight, -bound, bound)
                init.uniform_(layer.bias, -bound, bound)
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

    def _penalised_weight(self, examples: Examples, batch_size: int) -> float:
        return float(examples.weights.mean()) * batch_size

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, shaped (inputs, outputs) as in scikit-learn."""
        return [layer.weight.data.T for layer in self._layers()]

    @coefs_.setter
    def coefs_(self, values: Any) -> None:
        self._start_from(values, None)

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases."""
        return [layer.bias.data for layer in self._layers() if layer.bias is not None]

    @intercepts_.setter
    def intercepts_(self, values: Any) -> None:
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
class MLPClassifier(Network, ProbabilisticClassifier):
    """A multilayer perceptron that predicts classes, with scikit-learn's parameters.

    It has one sigmoid output for two classes and k softmax outputs for k. With `output_encoding`
    "onehot" it always has k, and with "binary" ⌈log₂ k⌉ sigmoid outputs that spell the class.

    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [False, True, True, False]
    >>> MLPClassifier((4,), "tanh", solver="lbfgs", random_state=0).fit(X, y).predict(X)
    array([False,  True,  True, False])
    """

    output_encoding: str

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: Activation = "relu",
        *,
        output_encoding: str = "auto",
        criterion: str = "log_loss",
        class_weight: Any = None,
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
        random_state: Any = None,
        compile: bool | str = "auto",
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _check_params(self) -> None:
        super()._check_params()
        self._require_choice("output_encoding", ("auto", "onehot", "binary"))

    def _output_count(self, classes: int) -> int:
        if self.output_encoding == "binary":
            return len(binary_codes(classes)[0])
        return classes if self.output_encoding == "onehot" else super()._output_count(classes)

    @property
    def out_activation_(self) -> str:
        """What turns the outputs of `module_` into probabilities: "softmax" or "logistic"."""
        return "softmax" if self.n_outputs_ == len(self.classes_) else "logistic"


@register
class MLPRegressor(Network, Regressor):
    """A multilayer perceptron that predicts one number or several, by the loss ½ |y - t|².

    >>> x = np.linspace(-2, 2, 40)[:, None]
    >>> model = MLPRegressor((8,), "tanh", solver="lbfgs", tol=1e-3, random_state=0)
    >>> model.fit(x, x**2).score(x, x**2) > 0.99
    True
    """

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
        random_state: Any = None,
        compile: bool | str = "auto",
        verbose: bool = False,
    ) -> None:
        self._store(locals())
