"""`predict` and `transform` as Dask collections, which are computed partition by partition."""

import copy
import math
from collections.abc import Callable
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np

from nn.dask.blocks import blocks_of, known_shapes, reworded, zeros_like
from nn.dask.cluster import Shared, Task, task, with_homes
from nn.estimators import inputs
from nn.estimators.encoder import TableEncoder
from nn.estimators.learner import Learner


def predict(usual: Callable[..., Any], learner: Learner, X: Any) -> Any:
    """What the method `usual` gives for each row of X, as a Dask array."""
    learner._require_fitted()
    blocks = blocks_of(X, "X")
    shape = _shape(X, learner.n_features_in_)
    inputs.require_table(shape)
    sent = copy.copy(learner)
    sent._moments = {}
    empty = usual(learner, zeros_like(X, shape))[:0]
    return _array(X, _each(usual, sent, X, blocks, empty), empty)


def transform(usual: Callable[..., Any], encoder: TableEncoder, X: Any) -> Any:
    """The inputs for each row of X, as a Dask array, or a DataFrame if `set_output` says so."""
    encoder._require_fitted()
    blocks = blocks_of(X, "X")
    shape = _shape(X, encoder.n_features_in_)
    inputs.require_table(shape)
    encoder._in_order(dict.fromkeys(getattr(X, "columns", range(shape[1]))), X._meta)
    empty = encoder._wrapped(np.empty((0, len(encoder.get_feature_names_out()))), X._meta)
    if not isinstance(empty, np.ndarray) and not hasattr(empty, "iloc"):
        raise ValueError("Dask has no polars DataFrames: call set_output(transform='pandas')")
    # The workers do not know of scikit-learn's `set_config`.
    sent = copy.copy(encoder).set_output(transform="default")
    if hasattr(X, "columns") and hasattr(empty, "iloc"):
        pickled = cloudpickle.dumps(sent.set_output(transform="pandas"))
        return X.map_partitions(_frame, pickled, usual, meta=empty)
    bare = np.asarray(empty)
    array = _array(X, _each(usual, sent, X, blocks, bare), bare)
    return array.to_dask_dataframe(list(empty.columns)) if hasattr(empty, "iloc") else array


def _frame(block: Any, encoder: bytes, method: Any, partition_info: Any = None) -> Any:
    if not len(block):
        return type(block)(
            None, block.index, cloudpickle.loads(encoder).get_feature_names_out(), float
        )
    return _predict(encoder, block, method, None, partition_info["number"], None)


def _shape(X: Any, width: int) -> tuple[int, ...]:
    """The shape of X with one row, and with the expected `width` if its own is unknown."""
    if hasattr(X, "columns"):
        return 1, len(X.columns)
    return 1, *(width if math.isnan(n) else n for n in X.shape[1:])


def _each(method: Any, estimator: Any, X: Any, blocks: list[Task], empty: Any) -> list[Task]:
    # Pickled now, so that a later fit does not change the result.
    sent, shapes = Shared(cloudpickle.dumps(estimator), len(blocks)), known_shapes(X)
    starts = np.cumsum([0] + [s[0] for s in shapes]).tolist() if shapes else [None] * len(blocks)
    return [
        task(_predict, sent, block, method=method, empty=empty, number=i, start=starts[i])
        for i, block in enumerate(with_homes(blocks, X, patient=False))
    ]


def _predict(
    estimator: bytes, block: Any, method: Any, empty: Any, number: int, start: int | None
) -> Any:
    def place(row: int) -> str:
        return f"row {row} in partition {number}" if start is None else f"row {start + row}"

    with reworded(place):
        return method(cloudpickle.loads(estimator), block) if block.shape[0] else empty


def _array(X: Any, results: list[Task], empty: Any) -> Any:
    """One chunk for each partition of X, so that the two line up, with the empty ones too."""
    lengths = X.chunks[0] if hasattr(X, "numblocks") else (math.nan,) * len(results)
    name, others = task(np.asarray).key, (0,) * (empty.ndim - 1)
    layer = {(name, i, *others): result.key for i, result in enumerate(results)}
    graph = dask.highlevelgraph.HighLevelGraph.from_collections(name, layer, results)
    return da.Array(graph, name, (lengths, *((n,) for n in empty.shape[1:])), meta=empty)
