"""The loss and its gradient. Each worker takes them on its rows, and they are added up."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from autograd import Tensor, extend, no_grad, seed
from nn.dask import metrics
from nn.dask.batches import Pick, Request, Whole
from nn.dask.cluster import Shared, task, total
from nn.dask.tables import Part, slices
from nn.module import Module
from nn.training.batches import Array, Source
from nn.training.loop import NOTHING_COUNTS, mode
from nn.training.objective import Loss, Metric, Objective
from nn.training.sources import working_dtype


@dataclass
class Sums:
    """Losses and gradients, each times the `share` that its rows have in the mean."""

    share: float
    loss: float
    gradients: dict[int, Array]  # by the parameter's position; one that is not used has none
    rows: list[Array]

    def __add__(self, other: "Sums") -> "Sums":
        ours, theirs = self.gradients, other.gradients
        gradients = ours | theirs | {i: ours[i] + theirs[i] for i in ours.keys() & theirs.keys()}
        return Sums(
            self.share + other.share, self.loss + other.loss, gradients, self.rows + other.rows
        )


class Job(NamedTuple):
    """What a worker is sent. It is pickled as one, so the parameters stay those of the model."""

    objective: Objective
    parameters: list[Tensor]
    summed: bool
    dtype: np.dtype[Any] | None

    def forward(self, part: Part) -> tuple[Any, Tensor, float]:
        """The model's output, the loss, and what that counts for."""
        X, *others = part.arrays
        X = np.ascontiguousarray(X, self.dtype if X.dtype.kind == "f" else None)
        inputs, *targets = map(extend.constant, (X, *others))
        output = self.objective.model(inputs)
        loss = self.objective.of_output(output, *(targets or [inputs]))
        return output, loss, 1.0 if self.summed else self.objective._share(part.arrays, output)

    @np.errstate(all="ignore")  # the training loop reports an overflow
    def sums(self, parts: Iterable[Part]) -> Sums:
        result = Sums(0.0, 0.0, {}, [])
        for part in slices(parts):
            for p in self.parameters:
                p.grad = None
            _, loss, share = self.forward(part)
            if share:
                if loss.requires_grad:
                    loss.backward(retain_graph=False)
                each = [(i, p.grad) for i, p in enumerate(self.parameters)]
                gradients = {i: share * g.numpy().astype(float) for i, g in each if g is not None}
                result += Sums(share, share * loss.item(), gradients, [])
        return result


def _gradient(job: bytes, parts: list[Part], pick: Pick | None, draws: Any, numbered: bool) -> Sums:
    parts = parts if pick is None else [pick.of(parts)]
    with seed(draws):  # a task that is run again, after a loss, must drop the same units out
        result: Sums = cloudpickle.loads(job).sums(parts)
    result.rows = [part.rows for part in parts] if numbered else []
    return result


@np.errstate(all="ignore")
def _measure(
    job: bytes, parts: list[Part], draws: Any, measures: Mapping[str, Metric]
) -> metrics.Seen:
    mine: Job = cloudpickle.loads(job)
    seen = metrics.Seen()
    with seed(draws), no_grad():
        for part in slices(parts):
            output, loss, share = mine.forward(part)
            seen.add(loss.item(), share, part, output, measures)
    return seen


class Spread(Objective):
    """An objective whose batches are numbers, which stand for rows that the workers hold."""

    def __init__(
        self, model: Module, loss: Loss, classes: list[str] | None, parameters: list[Tensor]
    ) -> None:
        super().__init__(model, loss, classes)
        local, summed = Objective(model, loss, classes), self.reduction == "sum"
        self.job = Job(local, parameters, summed, working_dtype(model))
        self.batches: Whole | None = None
        # One draw, since L-BFGS would take a draw in each step as a sign to evaluate again.
        self._seed, self._calls, self._blank = 0, 0, False

    def train_on(self, batches: Whole) -> None:
        self.batches, self._seed = batches, int(extend.generator().integers(2**63))

    def __call__(self, X: Tensor, *targets: Tensor) -> Tensor:
        assert self.batches is not None
        return self.over(self.batches.request, self.batches.rows)

    def over(self, request: Request, rows: Array | None = None) -> Tensor:
        """The loss on the requested rows, whose numbers are written to `rows`.

        The result has the value and the gradient that the workers found: it is the loss's tangent
        plane at the present parameters. So a penalty can be added, and `backward()` called.
        """
        self._calls += 1
        job = Shared(cloudpickle.dumps(self.job), len(request))
        sums: Sums = total(
            [
                task(
                    _gradient,
                    job,
                    bundle,
                    pick=pick,
                    draws=[self._seed, self._calls, i],
                    numbered=rows is not None,
                )
                for i, (bundle, pick) in enumerate(request)
            ]
        )
        if rows is not None:
            np.concatenate(sums.rows, out=rows)
        self._blank, divisor = not sums.share, 1.0 if self.job.summed else sums.share
        loss = extend.constant(np.array(sums.loss / divisor if divisor else math.nan))
        for i, p in enumerate(self.job.parameters):
            if i in sums.gradients or (self._blank and p.requires_grad):
                slope = np.zeros(p.shape) if self._blank else sums.gradients[i] / divisor
                loss = loss + ((p - extend.peek(p)) * slope.astype(p.dtype)).sum()
        return loss

    def is_blank(self, batch: Sequence[Array]) -> bool:
        return self._blank

    def evaluate(self, batches: Source, metrics: Mapping[str, Metric]) -> dict[str, float]:
        if not isinstance(batches, Whole):
            return self.job.objective.evaluate(batches, metrics)
        return self._evaluate(batches, metrics)

    def _evaluate(self, batches: Whole, measures: Mapping[str, Metric]) -> dict[str, float]:
        bundles = batches.table.bundles
        with mode(self.model, training=False):
            job = Shared(cloudpickle.dumps(self.job), len(bundles))
        seen = [
            task(_measure, job, bundle, draws=[self._seed, self._calls, i], measures=measures)
            for i, bundle in enumerate(bundles)
        ]
        loss, share, scores = task(metrics.scores, *seen, measures=measures).compute()
        if not share:
            raise ValueError(f"among the rows to measure on, {NOTHING_COUNTS}")
        if self.job.summed:  # as the training loss is, it is the sum over a batch
            share = max(1.0, len(batches.table) / (self.batches or batches).size)
        return {"loss": loss / share, **scores}
