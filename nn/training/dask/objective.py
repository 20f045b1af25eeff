"""The loss and its gradient. Each worker takes them on its rows, and they are added up."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from autograd import Tensor, extend, no_grad
from nn.module import Module
from nn.training.batches import Array, Batch, Source
from nn.training.dask import metrics
from nn.training.dask.batches import FullBatch, Request, Stride
from nn.training.dask.cluster import Broadcast, task, total
from nn.training.dask.tables import Part, slices
from nn.training.data import working_dtype
from nn.training.loop import NOTHING_COUNTS, mode
from nn.training.objective import Loss, Metric, Objective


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
    """What a worker is sent. It is one pickle, so `parameters` are still the model's own there.

    Attributes:
        summed: whether the loss is a sum over the rows, and not a mean.
        dtype: what floats in X are cast to.
    """

    objective: Objective
    parameters: list[Tensor]
    summed: bool
    dtype: np.dtype[np.generic] | None

    def forward(self, part: Part) -> tuple[Any, Tensor, float]:
        """The model's output, the loss, and what that counts for."""
        X, *others = part.arrays
        X = np.ascontiguousarray(X, self.dtype if X.dtype.kind == "f" else None)
        inputs, *targets = map(extend.constant, (X, *others))
        output = self.objective.output(inputs)
        loss = self.objective.of_output(output, *(targets or [inputs]))
        return output, loss, 1.0 if self.summed else self.objective.weight_of(part.arrays, output)

    @extend.quiet  # the training loop reports an overflow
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


def _gradient(
    job: bytes, parts: list[Part], stride: Stride | None, draws: int, numbered: bool
) -> Sums:
    parts = parts if stride is None else [stride.of(parts)]
    # A task that is run again, after its worker was lost, must drop the same units out.
    with extend.private_generator(draws):
        result: Sums = cloudpickle.loads(job).sums(parts)
    result.rows = [part.rows for part in parts] if numbered else []
    return result


@extend.quiet
def _measure(
    job: bytes, parts: list[Part], draws: int, measures: Mapping[str, Metric]
) -> metrics.MetricSums:
    local: Job = cloudpickle.loads(job)
    seen = metrics.MetricSums()
    with extend.private_generator(draws), no_grad():
        for part in slices(parts):
            output, loss, share = local.forward(part)
            seen.add(loss.item(), share, part, output, measures)
    return seen


class DaskObjective(Objective):
    """An objective whose batches are numbers, which stand for rows that the workers hold."""

    def __init__(
        self, model: Module, loss: Loss, classes: list[str] | None, parameters: list[Tensor]
    ) -> None:
        super().__init__(model, loss, classes)
        local, summed = Objective(model, loss, classes), self.reduction == "sum"
        self.job = Job(local, parameters, summed, working_dtype(model))
        self.batches: FullBatch | None = None
        # Each task's seed is made of these. A draw in each step would tell `quasi_newton` that the
        # loss is random, and L-BFGS would evaluate every point twice.
        self._seed, self._calls, self._blank = 0, 0, False

    def _task_seed(self, number: int) -> int:
        return (self._seed << 96) | (self._calls << 32) | number

    def train_on(self, batches: FullBatch) -> None:
        self.batches, self._seed = batches, int(extend.generator().integers(2**63))

    def __call__(self, X: Tensor, *targets: Tensor) -> Tensor:
        assert self.batches is not None
        return self.over(self.batches.request, self.batches.rows)

    def over(self, request: Request, rows: Array | None = None) -> Tensor:
        """The loss on the requested rows, whose numbers are written to `rows`.

        The result has the value and the gradient that the workers found: it is the loss's tangent
        pshard at the present parameters. So a penalty can be added, and `backward()` called.
        """
        self._calls += 1
        job = Broadcast(cloudpickle.dumps(self.job), len(request))
        sums: Sums = total(
            [
                task(
                    _gradient,
                    job,
                    bundle,
                    stride=stride,
                    draws=self._task_seed(i),
                    numbered=rows is not None,
                )
                for i, (bundle, stride) in enumerate(request)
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

    def is_blank(self, batch: Batch) -> bool:
        return self._blank

    def evaluate(self, batches: Source, metrics: Mapping[str, Metric]) -> dict[str, float]:
        if not isinstance(batches, FullBatch):
            return self.job.objective.evaluate(batches, metrics)
        return self._evaluate(batches, metrics)

    def _evaluate(self, batches: FullBatch, measures: Mapping[str, Metric]) -> dict[str, float]:
        bundles = batches.table.bundles
        with mode(self.model, training=False):
            job = Broadcast(cloudpickle.dumps(self.job), len(bundles))
        seen = [
            task(_measure, job, bundle, draws=self._task_seed(i), measures=measures)
            for i, bundle in enumerate(bundles)
        ]
        loss, share, scores = task(metrics.scores, *seen, measures=measures).compute()
        if not share:
            raise ValueError(f"among the rows to measure on, {NOTHING_COUNTS}")
        if self.job.summed:  # as the training loss is, it is the sum over a batch
            share = max(1.0, len(batches.table) / (self.batches or batches).size)
        return {"loss": loss / share, **scores}
