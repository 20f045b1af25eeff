"""Estimators that learn a module: the course of a fit, from users' data to trained weights."""

import functools
import math
import numbers
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ClassVar, Self

import numpy as np

from autograd import Tensor, extend, no_grad, seed
from nn.estimators import criteria, inputs, routing, solvers
from nn.estimators.criteria import Criterion
from nn.estimators.descent import check_descent
from nn.estimators.estimator import Estimator
from nn.estimators.examples import Examples
from nn.estimators.inputs import Array, Rows
from nn.estimators.sparse import SparseRows
from nn.layers import Linear
from nn.module import Module
from nn.training.spread import on_dask

ROWS_AT_ONCE = 2048  # in prediction, so that a large table needs little memory
WEIGHTLESS = "with these class and sample weights, every row weighs zero"


class Learner(Estimator):
    """An estimator around `module_`. A subclass says how to build that module and judge it."""

    _rate_name: ClassVar[str] = "eta0"

    penalty: str | None
    solver: str
    batch_size: Any
    momentum: float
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
    random_state: Any
    warm_start: bool
    module_: Module
    loss_curve_: list[float]
    validation_scores_: list[float]
    best_validation_score_: float
    n_iter_: int
    t_: int
    converged_: bool
    _design: dict[str, Any]  # `_blueprint()` and `_learn_outputs()` as they were at `fit`
    _moments: dict[str, Any]  # to go on from: a solver's or a schedule's state, under its name

    def _check_params(self) -> None:
        self._require_choice("penalty", ("l2", "l1", None))
        for name, default in self._defaults().items():
            if isinstance(default, bool) and name != "verbose":
                self._require_choice(name, (True, False))
        check_descent(self)
        if hasattr(self, "solver"):
            solvers.check_solver(self)

    def _blueprint(self) -> dict[str, Any]:
        """The parameters that shape the module."""
        raise NotImplementedError

    def _build(self, dtype: Any) -> Module:
        """A new module for `_design`."""
        raise NotImplementedError

    def _start_from(self, coef_init: Any, intercept_init: Any) -> None:
        raise NotImplementedError

    def _learn_outputs(self, y: Any, rows: int, classes: Any, resume: bool) -> dict[str, Any]:
        """What this `y` adds to the design: above all, the number of "outputs"."""
        raise NotImplementedError

    def _examples(self, X: Rows, y: Any, sample_weight: Any) -> Examples:
        raise NotImplementedError

    def _objective(self, examples: Examples) -> tuple[Criterion, Array, Array | None]:
        """The loss of each row, the targets that it takes, and the weights of the rows."""
        raise NotImplementedError

    def _strength(self, total_weight: float) -> float:
        """The factor of the penalty, beside the mean loss of rows that weigh this much in all."""
        raise NotImplementedError

    def _score(self, examples: Examples) -> float:
        raise NotImplementedError

    def _penalised_weight(self, examples: Examples, batch_size: int) -> float:
        """The weight of the rows whose summed loss the penalty is set against."""
        return float(examples.weights.sum())

    def _emphasis(self, examples: Examples) -> float:
        """How much more than rows of weight 1 these rows count, in `partial_fit`."""
        return float(examples.weights.mean())

    def _train(self, examples: Examples, partial: bool) -> None:
        solvers.Solver(self, examples, partial).run()

    def _report(self) -> None:
        solvers.report_solver(self)

    def _require_incremental(self) -> None:
        if getattr(self, "solver", None) == "lbfgs":
            raise AttributeError(
                "L-BFGS needs all the rows at once: for partial_fit, use solver='sgd' or 'adam'"
            )

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> Self:
        """Learn from the rows of `X`. After an error, the estimator is as it was before."""
        self._fit(X, y, sample_weight, False, None, (coef_init, intercept_init))
        self._report()
        return self

    @on_dask("fit_learner")
    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        partial: bool,
        classes: Any = None,
        start: tuple[Any, Any] = (None, None),
        teach: Callable[[], None] | None = None,
    ) -> Self:
        """With `teach`, which does the training, `X` and `y` only give the columns and classes."""
        self._check_params()
        resume = self.__sklearn_is_fitted__() and (partial or self.warm_start)
        data = self._features(X) if resume else inputs.features(X)
        with self._undone_on_error():
            if not resume:
                self._forget()
                self.n_features_in_, self.loss_curve_ = data.shape[1], []
                self.n_iter_, self.t_, self.converged_ = 0, 0, False
                if (names := inputs.column_names(X)) is not None:
                    self.feature_names_in_ = names
            design = self._blueprint() | self._learn_outputs(y, len(data), classes, resume)
            with self._seeded():
                if resume:
                    self._require_design(design)
                else:
                    self._design, self._moments = design, {}
                    self.module_ = self._build(data.dtype).eval()
                self._start_from(*start)
                if teach is None:
                    self._teach(self._examples(data, y, sample_weight), partial)
                else:
                    teach()
            self.module_.zero_grad()  # a gradient of the old weights would add to the next one
        return self

    def _teach(self, examples: Examples, partial: bool) -> None:
        counted = examples.weights > 0
        if counted.any():
            self._train(examples if counted.all() else examples[counted], partial)
        elif not partial:
            raise ValueError(WEIGHTLESS)

    def set_fit_request(self, **requests: routing.Request) -> Self:
        """With scikit-learn's metadata routing on, say what a pipeline passes to `fit`."""
        routing.request(self, "fit", requests)
        return self

    def set_partial_fit_request(self, **requests: routing.Request) -> Self:
        """As `set_fit_request`, with the `requests` of `partial_fit`."""
        routing.request(self, "partial_fit", requests)
        return self

    def set_score_request(self, **requests: routing.Request) -> Self:
        """As `set_fit_request`, with the `requests` of `score`."""
        routing.request(self, "score", requests)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def loss_(self) -> float:
        """The training loss of the last epoch."""
        self._require_fitted()
        return self.loss_curve_[-1] if self.loss_curve_ else math.nan

    def _require_design(self, design: dict[str, Any]) -> None:
        for name, value in design.items():
            if value != self._design[name]:
                raise ValueError(
                    f"cannot go on training: {name} was {self._design[name]!r} and is now "
                    f"{value!r}. Start anew with fit, and warm_start=False."
                )

    @contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        attributes = dict(vars(self))
        parameters = self.module_.parameters() if "module_" in attributes else []
        values = [extend.peek(p) for p in parameters]
        curve = attributes.get("loss_curve_", [])
        epochs = len(curve)
        try:
            yield
        except BaseException:
            del curve[epochs:]
            vars(self).clear()
            vars(self).update(attributes)
            for p, value in zip(parameters, values, strict=True):
                extend.assign(p, value)
            raise

    def _seeded(self) -> AbstractContextManager[None]:
        """A private generator for a `random_state`; without one, `autograd.seed` rules."""
        state = self.random_state
        if state is None:
            return nullcontext()
        if isinstance(state, np.random.RandomState | np.random.Generator):
            return seed(int.from_bytes(state.bytes(8)))
        if not isinstance(state, numbers.Integral) or int(state) < 0:
            raise ValueError(
                f"random_state must be None, a whole number from 0 up or a generator; got {state!r}"
            )
        return seed(int(state) + (len(self.loss_curve_) << 64))  # a continued run draws afresh

    def _to_file(self) -> dict[str, Any]:
        state = super()._to_file()
        weights = state["fitted"].pop("module_").state_dict()
        return state | {"design": self._design, "weights": weights, "moments": self._moments}

    @classmethod
    def _from_file(cls, state: dict[str, Any]) -> Self:
        learner, weights = super()._from_file(state), state["weights"]
        learner._design, learner._moments = state["design"], state["moments"]
        with seed(0):  # building draws weights, which must not move the user's generator on
            learner.module_ = learner._build(np.result_type(*(w.dtype for w in weights.values())))
        learner.module_.eval().load_state_dict(weights)
        return learner

    def _layers(self) -> list[Linear]:
        self._require_fitted()
        return [module for module in self.module_.modules() if isinstance(module, Linear)]

    @property
    def _dtype(self) -> np.dtype[Any]:
        return self._layers()[0].weight.dtype

    def _features(self, X: Any) -> Rows:
        """`X`, checked against what `fit` saw."""
        self._require_fitted()
        names, known = inputs.column_names(X), getattr(self, "feature_names_in_", None)
        if names is not None and known is not None and names.tolist() != known.tolist():
            raise ValueError(
                f"X has the columns {names.tolist()}, but {type(self).__name__} was fitted on "
                f"{known.tolist()}, in that order"
            )
        data = inputs.features(X)
        self._require_width(data.shape[1])
        return data

    @no_grad()
    def _outputs(self, X: Rows) -> Array:
        parts = (X[start : start + ROWS_AT_ONCE] for start in range(0, len(X), ROWS_AT_ONCE))
        return np.concatenate([_forward(self.module_, part).numpy() for part in parts])

    def _penalty(self, total_weight: float) -> Callable[[], Tensor] | None:
        strength = 0.0 if self.penalty is None else float(self._strength(total_weight))
        measure = criteria.l1_penalty if self.penalty == "l1" else criteria.l2_penalty
        weights = [layer.weight for layer in self._layers()]
        return functools.partial(measure, weights, strength) if strength else None

    def loss(self, X: Any, y: Any, sample_weight: Any = None) -> Tensor:
        """What training minimises, with these rows as one batch: their mean loss, plus the penalty.

        The result is tracked, so it can be drawn, checked and sent `backward()` into `module_`.
        """
        examples = self._examples(self._features(X), y, sample_weight)
        return self._loss(examples, float(examples.weights.sum()))

    def _loss(
        self, examples: Examples, penalised_weight: float, module: Module | None = None
    ) -> Tensor:
        criterion, targets, weights = self._objective(examples)
        X = examples.X if isinstance(examples.X, SparseRows) else examples.X.astype(self._dtype)
        z = _forward(self.module_ if module is None else module, X)
        losses = criterion(z, Tensor(targets, label="y"))
        if weights is not None:
            losses = losses * Tensor(weights / weights.mean(), dtype=z.dtype, label="weights")
        penalty = self._penalty(penalised_weight)
        total: Tensor = losses.mean() if penalty is None else losses.mean() + penalty()
        total.label = "loss"
        return total


def _forward(module: Module, X: Rows) -> Tensor:
    z: Tensor = X.through(module) if isinstance(X, SparseRows) else module(extend.constant(X, "X"))
    return z


def start_at(parameter: Any, name: str, given: Any) -> None:
    """Give a parameter the user's starting values, if there are any."""
    if given is None:
        return
    if parameter is None:
        raise ValueError(f"{name} cannot be used with fit_intercept=False")
    values = inputs.dense(given, name, np.float64)
    if values.squeeze().shape != np.squeeze(extend.peek(parameter)).shape:
        raise ValueError(f"{name} must have shape {parameter.shape}, but it has {values.shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} holds NaN or infinity")
    parameter.data = values.reshape(parameter.shape)
