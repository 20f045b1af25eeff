"""Estimators that learn a module: the steps from users' data to trained weights."""

from __future__ import annotations

import functools
import math
import numbers
import operator
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor, extend, no_grad
from nn.estimators import criteria, inputs, routing, solvers
from nn.estimators.criteria import Criterion
from nn.estimators.descent import check_descent
from nn.estimators.estimator import Estimator
from nn.estimators.examples import Examples, TrainingSet
from nn.estimators.inputs import Array, Rows
from nn.estimators.scores import Hits, Residuals
from nn.estimators.source import DataSource, InMemory
from nn.estimators.sparse import forward
from nn.layers import Linear
from nn.module import Module
from nn.training import History
from nn.training.batches import is_dask
from nn.training.data import LIKELY_EPOCHS
from nn.training.interrupts import Interrupts

RandomState = int | np.random.RandomState | np.random.Generator | None

ROWS_AT_ONCE = 2048  # in prediction, so that a large table needs little memory


class Learner(Estimator):
    """An estimator around `module_`. A subclass builds that module, and gives its loss."""

    _rate_name: ClassVar[str] = "eta0"

    penalty: str | None
    solver: str
    batch_size: int | str | None
    momentum: float
    learning_rate: str | Callable[[int], float]
    power_t: float
    max_iter: int
    tol: float | None
    shuffle: bool
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int | str
    compile: bool | str
    verbose: bool
    random_state: RandomState
    warm_start: bool
    module_: Module
    loss_curve_: list[float]
    validation_scores_: list[float]
    best_validation_score_: float
    n_iter_: int
    t_: int
    converged_: bool
    _design: dict[str, Any]  # what shapes the module: `_architecture()` and `_learn_outputs()`
    _moments: dict[str, Any]  # the state of the solver and of the schedule, under their names

    def _check_params(self) -> None:
        self._require_choice("penalty", ("l2", "l1", None))
        for name, default in self._defaults().items():
            if isinstance(default, bool) and name != "verbose":
                self._require_choice(name, (True, False))
        check_descent(self)
        if hasattr(self, "solver"):
            solvers.check_solver(self)

    def _architecture(self) -> dict[str, Any]:
        """The parameters that shape the module."""
        raise NotImplementedError

    def _build(self, dtype: DTypeLike) -> Module:
        """A new module for `_design`."""
        raise NotImplementedError

    def _start_from(self, coef_init: ArrayLike | None, intercept_init: ArrayLike | None) -> None:
        """Give the module these weights and biases, unless they are None."""
        raise NotImplementedError

    def _learn_outputs(self, source: DataSource, classes: object, resume: bool) -> dict[str, Any]:
        """What the targets add to `_design`: above all, the number of "outputs"."""
        raise NotImplementedError

    def _encode(self, y: object, rows: int) -> Array:
        """The user's `y`, checked, in the form of `Examples.y`."""
        raise NotImplementedError

    def _class_count(self) -> int:
        """The number of classes if each row has exactly one, or else 0."""
        return 0

    def _row_weights(self, y: Array, sample_weight: Array) -> Array:
        """The weight of each row, with that of its class."""
        return sample_weight

    def _criterion(self) -> Criterion:
        """The loss of each row, from the module's output and `_targets`."""
        raise NotImplementedError

    def _targets(self, examples: Examples) -> Array:
        """The targets in the form that the criterion takes."""
        raise NotImplementedError

    def _loss_weights(self, examples: Examples) -> Array | None:
        """The factor of each row's loss, or None if a plain mean does as well."""
        return None if (examples.weights == examples.weights[0]).all() else examples.weights

    def _strength(self, total_weight: float) -> float:
        """The factor of the penalty, beside the mean loss of rows that weigh this much in all."""
        raise NotImplementedError

    def _score_sums(self, X: Rows, y: Array, weights: Array) -> Hits | Residuals:
        """What these rows, with their encoded `y`, add to the score."""
        raise NotImplementedError

    def _penalised_weight(self, examples: TrainingSet, batch_size: int) -> float:
        """The weight of the rows whose summed loss the penalty is set against."""
        return examples.total_weight()

    def _loss_scale(self, examples: TrainingSet) -> float:
        """The factor of the mean loss in `partial_fit`, where heavier rows take longer steps."""
        return examples.total_weight() / len(examples)

    def _loss_of_guessing(self) -> float:
        """The loss of a model that finds all answers equally likely, if there is such a thing."""
        return math.inf

    def _likely_epochs(self) -> int:
        """How many epochs a fit is expected to last if it may stop early, to plan compiling by."""
        return LIKELY_EPOCHS

    def _train(self, examples: TrainingSet, partial: bool) -> History:
        """Train `module_`. After Ctrl-C this returns too, with a history that says so."""
        return solvers.Solver(self, examples, partial).run()

    def _report(self) -> None:
        solvers.report_solver(self)

    def _require_incremental(self) -> None:
        if getattr(self, "solver", None) == "lbfgs":
            raise AttributeError(
                "L-BFGS needs all the rows at once: for partial_fit, use solver='sgd' or 'adam'"
            )

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        coef_init: ArrayLike | None = None,
        intercept_init: ArrayLike | None = None,
    ) -> Self:
        """Learn from the rows of `X`. After an error, the estimator is as it was before.

        Ctrl-C lets the step finish and raises KeyboardInterrupt. The estimator keeps what it has
        learnt and can be used, and `n_iter_` counts the finished epochs. Before the first step, it
        stays as it was.

        Float32 data is fitted in float32, and all other data in float64. The weights of the rows
        are scaled to average 1, so their scale changes only how much the penalty counts, and not
        the length of a step.

        Besides the attributes that the class lists, `fit` sets `loss_` (the last loss) and `t_`
        (the number of rows seen). Early stopping adds `validation_scores_` and
        `best_validation_score_`, and named columns add `feature_names_in_`.

        A SciPy sparse matrix, or a DataFrame with sparse columns, is made dense if it has at most 4
        million entries, zeros included. A larger one stays sparse and is never compiled. A step on
        it takes memory in proportion to its stored entries times the units of the first layer, so
        give a wide network on much data a `batch_size`, and not L-BFGS.

        With `warm_start`, the optimiser keeps its state, and L-BFGS keeps its memory if the loss is
        still the same function. A `random_state` seeds a private generator, so fits in several
        threads do not affect each other. A rate, batch size or momentum that is given to L-BFGS has
        no effect, and gets a warning.

        Args:
            X: the rows, of shape (rows, features): an array, a DataFrame or a list of lists.
            y: the label or the target of each row.
            sample_weight: a factor for each row. With None, all count alike.
            coef_init: starting weights, shaped like the fitted ones.
            intercept_init: starting biases, shaped like the fitted ones.

        Returns:
            The estimator itself.
        """
        self._fit(X, y, sample_weight, start=(coef_init, intercept_init))
        self._report()
        return self

    def _fit(
        self,
        X: object,
        y: object,
        sample_weight: object,
        *,
        partial: bool = False,
        classes: object = None,
        start: tuple[ArrayLike | None, ArrayLike | None] = (None, None),
    ) -> Self:
        self._check_params()
        resume = self.__sklearn_is_fitted__() and (partial or self.warm_start)
        opened = self._checked_source if resume else self._source
        with (
            Interrupts(History()) as interrupts,
            closing(opened(X, y, sample_weight)) as source,
            self._undone_on_error(),
        ):
            if not resume:
                self._forget()
                self.n_features_in_, self.loss_curve_ = source.n_features, []
                self.n_iter_, self.t_, self.converged_ = 0, 0, False
                if (names := inputs.column_names(X)) is not None:
                    self.feature_names_in_ = names
            design = self._architecture() | self._learn_outputs(source, classes, resume)
            with self._seeded(), extend.switch("tracking", True):  # also inside `no_grad`
                if resume:
                    self._require_design(design)
                else:
                    self._design, self._moments = design, {}
                    self.module_ = self._build(source.dtype).eval()
                if any(given is not None for given in start):
                    self._start_from(*start)
                if len(examples := source.training_set(self)):
                    interrupts.history = self._train(examples, partial)
                elif not partial:
                    raise ValueError("with these class and sample weights, every row weighs zero")
            self.module_.zero_grad()  # a gradient of the old weights would add to the next one
        return self

    def _source(self, X: object, y: object = None, sample_weight: object = None) -> DataSource:
        if is_dask(X):
            from nn.estimators.dask.source import DaskSource  # Dask is optional, and slow to import

            return DaskSource(X, y, sample_weight)
        return InMemory(X, y, sample_weight)

    def _checked_source(
        self, X: object, y: object = None, sample_weight: object = None
    ) -> DataSource:
        """The source of these rows, which must have the columns that `fit` saw."""
        self._require_names(X)
        source = self._source(X, y, sample_weight)
        self._require_width(source.n_features)
        return source

    def _require_names(self, X: object) -> None:
        self._require_fitted()
        names, known = inputs.column_names(X), getattr(self, "feature_names_in_", None)
        if names is not None and known is not None and names.tolist() != known.tolist():
            raise ValueError(
                f"X has the columns {names.tolist()}, but {type(self).__name__} was fitted on "
                f"{known.tolist()}, in that order"
            )

    def _total_score(
        self,
        sums: Callable[[Self, Rows, object, Array], Hits | Residuals],
        *data: object,
    ) -> float:
        """The score on X, y and sample_weight, from the `sums` of each partition."""
        parts = self._checked_source(*data).map_rows(sums, self)
        return functools.reduce(operator.add, parts).score()

    def set_fit_request(self, **requests: routing.Request) -> Self:
        """With scikit-learn's metadata routing on, say what a pipeline passes to `fit`.

        Args:
            **requests: for each argument, such as `sample_weight`: True, False, None (passing it is
                an error), or the name under which the pipeline is given it.
        """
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
        for p, value in zip(parameters, values, strict=True):
            p.data = value  # new memory, so a `coef_` that the user holds keeps its values
        curve = attributes.get("loss_curve_", [])
        epochs = len(curve)
        try:
            yield
        except BaseException:
            self.__dict__ = attributes
            del curve[epochs:]
            for p, value in zip(parameters, values, strict=True):
                extend.assign(p, value)
            raise

    def _seeded(self) -> AbstractContextManager[None]:
        """A private generator for a `random_state`; without one, `autograd.seed` rules."""
        state = self.random_state
        if state is None:
            return nullcontext()
        if isinstance(state, np.random.RandomState | np.random.Generator):
            return extend.private_generator(int.from_bytes(state.bytes(8)))
        if not isinstance(state, numbers.Integral) or int(state) < 0:
            raise ValueError(
                f"random_state must be None, a whole number from 0 up or a generator; got {state!r}"
            )
        # The epochs so far go into the seed, so a continued run does not repeat its shuffles.
        return extend.private_generator(int(state) + (len(self.loss_curve_) << 64))

    def _to_file(self) -> dict[str, Any]:
        state = super()._to_file()
        weights = state["fitted"].pop("module_").state_dict()
        return state | {"design": self._design, "weights": weights, "moments": self._moments}

    @classmethod
    def _from_file(cls, state: dict[str, Any]) -> Self:
        learner, weights = super()._from_file(state), state["weights"]
        learner._design, learner._moments = state["design"], state["moments"]
        # Building draws weights, which must not advance the user's generator.
        with extend.private_generator(0):
            learner.module_ = learner._build(np.result_type(*(w.dtype for w in weights.values())))
        learner.module_.eval().load_state_dict(weights)
        return learner

    def _layers(self) -> list[Linear]:
        self._require_fitted()
        return [module for module in self.module_.modules() if isinstance(module, Linear)]

    @property
    def _dtype(self) -> np.dtype[np.floating]:
        return self._layers()[0].weight.dtype

    @no_grad()
    def _outputs(self, X: Rows) -> Array:
        parts = (X[start : start + ROWS_AT_ONCE] for start in range(0, len(X) or 1, ROWS_AT_ONCE))
        return np.concatenate([forward(self.module_, part).numpy() for part in parts])

    def _penalty(self, total_weight: float) -> Callable[[], Tensor] | None:
        strength = 0.0 if self.penalty is None else float(self._strength(total_weight))
        measure = criteria.l1_penalty if self.penalty == "l1" else criteria.l2_penalty
        weights, settings = [layer.weight for layer in self._layers()], {"strength": strength}
        return functools.partial(criteria.penalty, measure, weights, settings) if strength else None

    def loss(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Tensor:
        """What training minimises, with these rows as one batch: their mean loss, plus the penalty.

        The result is tracked, so it can be drawn, checked and sent `backward()` into `module_`.

        Args:
            X: the rows, of shape (rows, features): an array, a DataFrame or a list of lists.
            y: the label or the target of each row.
            sample_weight: a factor for each row. With None, all count alike.
        """
        self._require_names(X)
        source = InMemory(X, y, sample_weight)
        self._require_width(source.n_features)
        examples = source.examples(self)
        return self._loss(examples, examples.total_weight())

    def _loss(
        self, examples: TrainingSet, penalised_weight: float, module: Module | None = None
    ) -> Tensor:
        loss = examples.mean_loss(self, self.module_ if module is None else module)
        if (penalty := self._penalty(penalised_weight)) is not None:
            loss = loss + penalty()
        loss.label = "loss"
        return loss


def start_at(parameter: Tensor | None, name: str, given: object) -> None:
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
