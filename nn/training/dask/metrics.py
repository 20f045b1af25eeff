"""An epoch's metrics. Accuracy is counted on each worker; other metrics need all outputs."""

import functools
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from autograd import Tensor
from nn.training.batches import Array
from nn.training.dask.tables import Part, joined
from nn.training.objective import Loss, Metric, _accuracy, _hits, _threshold


def _loss_of(metric: Metric) -> Loss | None:
    """If the metric is the library's accuracy, the loss by which it reads the outputs."""
    if isinstance(metric, functools.partial) and metric.func is _accuracy:
        loss: Loss = metric.keywords["loss"]
        return loss
    return None


class MetricSums:
    """What one worker's rows add to the loss and the metrics.

    Accuracy's threshold (0, ½ or none) depends on the range of all outputs and targets, which no
    partition of a sorted table shows. So `hits` has the counts for each threshold, and `extremes`
    has the few rows from which the right one is chosen afterwards.
    """

    def __init__(self) -> None:
        self.loss = self.share = 0.0
        self.hits: dict[float | None, list[tuple[int, int]]] = defaultdict(list)
        self.extremes: list[Part] = []
        self.outputs: list[Part] = []

    def add(
        self, loss: float, share: float, part: Part, scores: Tensor, measures: Mapping[str, Metric]
    ) -> None:
        if share:
            self.loss, self.share = self.loss + share * loss, self.share + share
        if not measures:
            return
        output, y = scores.numpy(), part.arrays[min(1, len(part.arrays) - 1)]
        pairs, losses = Part(part.rows, (output, y)), [*map(_loss_of, measures.values())]
        if any(x is None for x in losses):
            self.outputs.append(pairs)
        for function in [x for x in losses if x is not None][:1]:
            self.extremes.append(pairs.at(_extreme_rows(output, y)))
            thresholds: list[float | None] = [0.0, 0.5] if output.size == y.size else []
            for threshold in [*thresholds, *[None] * (output.ndim > 1 and output.shape[1] > 1)]:
                hits = _hits(output, y, function, threshold)
                self.hits[threshold].append((int(hits.sum()), hits.size))


def _extreme_rows(output: Array, y: Array) -> list[int]:
    """Rows that have the range of all, and that are one-hot, or hold only labels, if all do."""
    z, t = output.reshape(len(y), -1), y.reshape(len(y), -1)
    lows, highs = [z.min(1), t.min(1)], [z.max(1), t.max(1)]
    highs += [(t > 0).sum(1) != 1, ~np.isin(t, (-1, 0, 1)).all(1)]
    return [int(x.argmin()) for x in lows] + [int(x.argmax()) for x in highs]


def scores(
    *seen: MetricSums, measures: Mapping[str, Metric]
) -> tuple[float, float, dict[str, float]]:
    """The summed loss, the sum of the shares, and each metric."""
    results = {}
    for name, metric in measures.items():
        if (loss := _loss_of(metric)) is None:
            pairs = joined([part for each in seen for part in each.outputs])
            results[name] = float(metric(*pairs.at(pairs.rows.argsort()).arrays))
        else:
            output, y = joined([part for each in seen for part in each.extremes]).arrays
            threshold = _threshold(output, y, loss)
            right, counted = np.sum([x for each in seen for x in each.hits[threshold]], axis=0)
            results[name] = float(right / counted)
    return sum(each.loss for each in seen), sum(each.share for each in seen), results
