"""An estimator's fit on Dask. The usual solver runs, on stand-ins for rows that are elsewhere."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from autograd import Tensor, extend, seed
from nn.dask import scores
from nn.dask.blocks import Aligned, require_rows, zeros_like
from nn.dask.cluster import Cluster, gather
from nn.dask.fitting import Rows, table_of, without_compiling
from nn.dask.objective import Spread
from nn.dask.tables import Part, Table, chosen, deal
from nn.estimators import inputs, solvers
from nn.estimators.classifier import Classifier
from nn.estimators.criteria import Criterion
from nn.estimators.descent import Descent
from nn.estimators.examples import Examples
from nn.estimators.inputs import Array
from nn.estimators.learner import WEIGHTLESS, Learner
from nn.estimators.perceptron import Perceptron
from nn.layers import Linear
from nn.module import Module


def fit_learner(
    usual: Callable[..., Learner],
    learner: Learner,
    X: Any,
    y: Any,
    sample_weight: Any,
    partial: bool,
    classes: Any = None,
    start: tuple[Any, Any] = (None, None),
) -> Learner:
    """`Learner._fit`, which is `usual`, for an X that is a Dask collection."""
    if isinstance(learner, Perceptron):
        reason = (
            "is there to be followed step by step, on a table in memory"
            if learner.rule == "batch"
            else "updates the weights after each row, so its result depends on the order of all "
            "rows, and no two workers could take part at once"
        )
        raise TypeError(
            f"Perceptron cannot be fitted on a Dask collection: its rule {learner.rule!r} "
            f"{reason}. Use nn.LogisticRegression, or pass X.compute()."
        )
    if y is None:
        inputs.targets(y, 0)
    with Cluster() as cluster:
        data = Aligned(X, y, sample_weight)
        inputs.require_table(data.shape)
        # The estimator is set up on a few made-up rows, which show it all that the real ones would.
        few_y = _stand_in(learner, data)
        few_X = zeros_like(X, data.shape)
        few_X = getattr(few_X, "iloc", few_X)[[0] * len(few_y)]

        def teach() -> None:
            few = learner._examples(inputs.features(few_X), few_y, None)
            examples = Remote(cluster, learner, X, data, few)
            if len(examples):
                Solver(learner, examples, partial).run()  # type: ignore[arg-type]
            elif not partial:
                raise ValueError(WEIGHTLESS)

        return usual(learner, few_X, few_y, None, partial, classes, start, teach)


def _stand_in(learner: Learner, data: Aligned) -> Array:
    """A short y with all the labels of the real one, or with as many targets."""
    found = gather(data.map(_distinct, data.y, classifies=isinstance(learner, Classifier)))
    is_mixed = len({each.dtype.kind in "OUT" for each in found}) > 1
    return np.concatenate(found, dtype=object if is_mixed else None)


def _distinct(start: int, rows: int, y: Any, classifies: bool) -> Array:
    if not classifies:
        return np.zeros_like(inputs.targets(y, rows)[:1])
    if count := inputs.label_count(y, rows):
        marks = inputs.indicators(y, rows, count)
        # All that matters is whether each row has one label, and if so which ones occur.
        several = marks[marks.sum(1) != 1]
        return several[:1] if len(several) else np.eye(count, dtype=int)[marks.any(0)]
    labels = inputs.labels(y, rows)
    if labels.dtype == object:  # sorting text takes far longer than hashing it
        return np.array(sorted(set(labels.tolist())), object)
    return np.unique(labels)


class Choice(NamedTuple):
    """Which rows of a partition are meant, and what they weigh.

    learner: a copy without class weights, which only the whole table can tell.
    factors: the weight of each class, or just one.
    side: whether the rows that are held out are meant, or the others.
    """

    learner: Learner
    factors: Array
    seed: int = 0
    side: bool = False

    def of(self, start: int, rows: int, y: Any, given: Any, held: Any) -> tuple[Examples, Array]:
        """The rows without their X, and the class of each. Of each class, so many are `held`."""
        y = self.learner._examples(np.empty((rows, 0)), y, None).y
        kinds = y if y.ndim == 1 else np.zeros(rows, int)
        sample_weight = scores.row_weights(given, rows)
        weights = sample_weight * self.factors[kinds]
        counted, is_held = weights > 0, np.zeros(rows, bool)
        for kind in np.flatnonzero(held).tolist():
            is_held |= chosen(counted & (kinds == kind), held[kind], [self.seed, start, kind])
        meant = counted & (is_held == self.side)
        return Examples(np.empty((rows, 0)), y, sample_weight, weights)[meant], kinds[meant]


def _census(start: int, rows: int, *columns: Any, choice: Choice) -> Array:
    """The rows of each class, and the sum of their sample weights."""
    (examples, kinds), count = choice.of(start, rows, *columns), len(choice.factors)
    return np.array([np.bincount(kinds, w, count) for w in (None, examples.sample_weight)])


def _read(start: int, rows: int, X: Any, *columns: Any, choice: Choice, mean: Any) -> list[Part]:
    """X, and what the score needs of held-out rows, or what the loss needs of the others."""
    require_rows(X, rows)
    X, (examples, _) = inputs.features(X), choice.of(start, rows, *columns)
    numbers = examples.row_numbers()
    others: tuple[Array, ...] = examples.y, examples.weights
    if not choice.side:
        targets = choice.learner._objective(examples)[1]
        others = (targets,) if mean is None else (targets, examples.weights / mean)
    return [Part(start + numbers, (X if len(numbers) == rows else X[numbers], *others))]


class Total(NamedTuple):
    """Stands in for the weights of so many rows."""

    weight: float
    rows: int

    def sum(self) -> float:
        return self.weight

    def mean(self) -> float:
        return self.weight / self.rows


class Remote:
    """Stands in for `Examples`, with as much of them as a solver looks at.

    few: made-up examples of the same kind.
    census: for each partition and class, the rows and the sum of their sample weights.
    """

    def __init__(
        self, cluster: Cluster, learner: Learner, X: Any, data: Aligned, few: Examples
    ) -> None:
        self.cluster, self.given, self.data, self.few = cluster, X, data, few
        self.grows = learner.batch_size == "auto"
        twin: Any = copy.copy(learner)
        twin.class_weight, twin._moments = None, {}
        with seed(0):  # it is sent with each task, which needs only the dtype of the weights
            twin.module_ = Linear(1, 1, dtype=learner._dtype)
        count = len(twin.classes_) if few.y.ndim == 1 else 1
        choice, held = Choice(twin, np.ones(count)), np.zeros((len(data.X), count), int)
        class_weight = getattr(learner, "class_weight", None)
        self.is_weighted = class_weight is not None or data.weights[0] is not None
        if self.is_weighted or learner.early_stopping:
            census = self._census(choice, held)
        else:  # only the totals matter, which saves a pass
            census = np.zeros((len(data.X), 2, count))
            census[:, :, 0] = np.array(data.lengths)[:, None]
        if not census[:, 1].any():
            raise ValueError(scores.NO_WEIGHT)
        if class_weight is not None:
            sums = census[:, 1].sum(0)
            factors = inputs.class_weights(class_weight, twin.classes_, np.arange(count), sums)
            choice, census = choice._replace(factors=factors), census * (factors > 0)
        self._become(choice, held, census)

    def _census(self, choice: Choice, held: Array) -> Array:
        data = self.data
        return np.array(gather(data.map(_census, data.y, data.weights, list(held), choice=choice)))

    def _become(self, choice: Choice, held: Array, census: Array) -> None:
        data, self.choice, self.counts = self.data, choice, census[:, 0].astype(int)
        rows, sums = int(self.counts.sum()), census[:, 1].sum(0)
        self.sample_weight = Total(float(sums.sum()), rows)
        self.weights = Total(float(sums @ choice.factors), rows)
        mean = self.weights.mean() if self.is_weighted and rows else None
        columns = data.X, data.y, data.weights, list(held)
        bundles = data.map(_read, *columns, choice=choice, mean=mean)
        width = choice.learner._objective(self.few)[1][0].size
        self.table = table_of(self.cluster, self.given, data, bundles, self.counts.sum(1), width)
        self.X = Rows(self.table, grows=self.grows, is_trusted=True)

    def __len__(self) -> int:
        return len(self.table)

    def to_hold_out(self, share: float) -> Array:
        """How many rows of each class each partition holds out, for that `share` of the class."""
        wanted = [max(0, min(math.ceil(share * n), n - 1)) for n in self.counts.sum(0).tolist()]
        each = zip(self.counts.T, wanted, strict=True)
        return np.array([deal(rows, count, extend.generator()) for rows, count in each]).T

    def side(self, held: Array, draws: int, side: bool) -> "Remote":
        """The rows that are held out, or the others."""
        part, choice = copy.copy(self), self.choice._replace(seed=draws, side=side)
        part._become(choice, held, self._census(choice, held))
        return part


class SpreadDescent(Descent):
    def _split(self, examples: Any) -> tuple[Any, Any]:
        held = examples.to_hold_out(self.learner.validation_fraction)
        self._require_held(int(held.sum()), len(examples))
        draws = int(extend.generator().integers(2**63))
        training, held_out = examples.side(held, draws, False), examples.side(held, draws, True)
        size = training.table.nbytes
        held_out.table.keep(beside=size * (size <= examples.cluster.room))
        return training, held_out

    def _score(self, examples: Any) -> float:
        return scores.on_held_out(self.learner, examples.table)

    def _compile(self) -> Any:
        return without_compiling(self.learner.compile)


class Solver(solvers.Solver):
    _descent = SpreadDescent
    training: Any

    def _objective(self) -> tuple[Criterion, Any, Any]:
        return self.learner._objective(self.training.few)[0], None, None

    def _loss(self, module: Module | None = None) -> Tensor:
        module = self.learner.module_ if module is None else module
        objective = Spread(module, self._objective()[0], None, list(module.parameters()))
        table: Table = self.training.table
        loss = objective.over([(bundle, None) for bundle in table.bundles])
        penalty = self.learner._penalty(self.penalised)
        result: Tensor = self.emphasis * (loss if penalty is None else loss + penalty())
        return result

    def _size_of_scores(self) -> float:
        return scores.size_of_outputs(self.learner, self.training.table, solvers.SAMPLE)
