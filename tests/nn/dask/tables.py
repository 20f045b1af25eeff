"""A small table, sorted by label, and ways to cut it as real data is cut."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

ROWS = 300
CUTS, OTHER_CUTS = (7, 0, 140, 1, 92, 60, 0), (100, 0, 33, 167)


def sorted_rows(classes=3, rows=ROWS):
    """X, labels in ascending order and in unequal numbers, and weights."""
    rng = np.random.default_rng(0)
    y = np.sort(rng.choice(classes, rows, p=np.arange(1, classes + 1) / sum(range(classes + 1))))
    X = rng.normal(size=(rows, 4)) + 1.2 * rng.normal(size=(classes, 4))[y]
    weights = rng.uniform(0, 2, rows)
    weights[:7] = weights[200:205] = 0  # all of the first partition, too
    return X, y, weights


def array(values, cuts=CUTS):
    return da.from_array(values, (cuts, *values.shape[1:]))


def frame(table, cuts=CUTS):
    """A DataFrame or a Series, whose partitions' lengths Dask does not know."""
    edges = np.cumsum([0, *cuts])
    return dd.from_map(
        lambda a, b: table.iloc[a:b], edges[:-1].tolist(), edges[1:].tolist(), meta=table.iloc[:0]
    )


def mixed_table():
    """Each kind of column, with gaps and categories that only some partitions have."""
    X, y, _ = sorted_rows()
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "mass": np.where(np.arange(ROWS) < 7, np.nan, 1e6 + X[:, 0]),
            "count": pd.array(rng.integers(0, 9, ROWS), "Int64"),
            "island": np.array(["Biscoe", "Dream", "Torgersen"])[y],
            "size": pd.Categorical(rng.choice(["small", "large"], ROWS)),
            "ringed": X[:, 1] > 0,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, ROWS), "h"),
        }
    )
    table.loc[299, "island"], table.loc[150, ["count", "seen"]] = "Anvers", None
    return table, pd.Series(np.array(["adelie", "chinstrap", "gentoo"])[y], name="species")


def weights_of(estimator):
    return np.concatenate([p.numpy().ravel() for p in estimator.parameters()])
