"""A result for each row of a Dask collection, as a lazy Dask array."""

import math
from collections.abc import Callable
from typing import Any

import cloudpickle
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from nn.estimators.inputs import Array
from nn.training.dask.cluster import Broadcast, Task, task, with_workers
from nn.training.dask.partitions import Collection, known_shapes, naming_rows


def by_partition(
    method: Callable[[Any, Any], Array],
    estimator: bytes,
    X: Collection,
    partitions: list[Task],
    empty: Array,
) -> Collection:
    """`method(estimator, partition)` as a chunk for each of X's `partitions`, so the two line up.

    The `estimator` comes pickled, so a later fit does not change the result. `empty` is the result
    for no rows, which gives the dtype and the width.
    """
    sent, shapes = Broadcast(estimator, len(partitions)), known_shapes(X)
    starts = (
        np.cumsum([0, *(s[0] for s in shapes)]).tolist() if shapes else [None] * len(partitions)
    )
    results = [
        task(_apply, sent, partition, method=method, empty=empty, number=i, start=starts[i])
        for i, partition in enumerate(with_workers(partitions, X, block=False))
    ]
    lengths = X.chunks[0] if hasattr(X, "numblocks") else (math.nan,) * len(results)
    name, others = task(np.asarray).key, (0,) * (empty.ndim - 1)  # a name that is new
    layer = {(name, i, *others): result.key for i, result in enumerate(results)}
    graph = HighLevelGraph.from_collections(name, layer, results)
    return da.Array(graph, name, (lengths, *((n,) for n in empty.shape[1:])), meta=empty)


def _apply(
    estimator: bytes,
    partition: Any,
    method: Callable[[Any, Any], Array],
    empty: Array,
    number: int,
    start: int | None,
) -> Array:
    with naming_rows(start, number):
        return method(cloudpickle.loads(estimator), partition) if partition.shape[0] else empty
