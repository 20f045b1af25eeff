"""From a table of numbers, categories and gaps to the inputs of a network."""

import datetime
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from nn.estimators.estimator import Estimator
from nn.estimators.inputs import (
    Array,
    binary_codes,
    dense,
    is_missing,
    refuse_sparse,
    require_table,
)
from nn.storage import register

__all__ = ["TableEncoder"]

MOST_ONE_HOT = 1000  # more categories than this are nearly always identifiers or free text
TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


@register
class TableEncoder(Estimator):
    """Turns a mixed table into inputs: a DataFrame, a dict of columns, or rows of any kind.

    A number is standardised, and a missing one is filled with the mean. An attribute with two
    values takes one input. One with k values takes k inputs, or ⌈log₂ k⌉ with
    `encoding="binary"`. A missing category is all zeros among k inputs, and ½ in each bit. Each
    column with gaps at `fit` also gets an input that flags them.

    A category that `fit` never saw counts as missing, or is refused with
    `handle_unknown="error"`. `categorical` lists columns of numbers that are really codes, and
    `missing_values` what else stands for a gap, besides None and NaN.

    >>> table = {"mass": [3.0, 5.0, None], "island": ["Dream", "Biscoe", "Torgersen"]}
    >>> encoder = TableEncoder()
    >>> encoder.fit_transform(table)
    array([[-1.,  0.,  0.,  1.,  0.],
           [ 1.,  0.,  1.,  0.,  0.],
           [ 0.,  1.,  0.,  0.,  1.]])
    >>> encoder.get_feature_names_out().tolist()
    ['mass', 'mass_missing', 'island_Biscoe', 'island_Dream', 'island_Torgersen']
    """

    encoding: str
    categorical: Sequence[str | int]
    handle_unknown: str
    missing_values: Sequence[Any]
    standardize: bool

    def __init__(
        self,
        encoding: str = "onehot",
        *,
        categorical: Sequence[str | int] = (),
        handle_unknown: str = "ignore",
        missing_values: Sequence[Any] = ("",),
        standardize: bool = True,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, and its mean and scale or its categories. `y` is not used."""
        self._require_choice("encoding", ("onehot", "binary"))
        self._require_choice("handle_unknown", ("ignore", "error"))
        self._require_choice("standardize", (True, False))
        table = _columns(X)
        names = list(table)
        coded = {name for name, column in table.items() if _declared_categorical(column)}
        for name in _listed(self.categorical):
            if name not in table and name not in range(len(names)):
                raise ValueError(f"categorical names {name!r}, but the columns are {names}")
            coded.add(name if name in table else names[name])
        columns = [self._learn(name, table[name], name in coded) for name in names]
        self._forget()
        self.columns_, self.n_features_in_ = columns, len(names)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        return self

    def transform(self, X: Any) -> Array:
        """The inputs for each row, as float64. Named columns are found by name, in any order."""
        self._require_fitted()
        table = _columns(X)
        if hasattr(self, "feature_names_in_") and any(isinstance(name, str) for name in table):
            if absent := [name for name in self.feature_names_in_ if name not in table]:
                raise ValueError(f"X lacks the columns {absent}, which it had at fit")
            table = {name: table[name] for name in self.feature_names_in_}
        elif isinstance(X, Mapping) or hasattr(X, "columns"):  # the names may be numbers
            names = [column["name"] for column in self.columns_]
            table = {name: table[name] for name in names} if set(names) == set(table) else table
        self._require_width(len(table))
        return np.hstack(list(map(self._encode, self.columns_, table.values())))

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """`fit`, then `transform`."""
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """A name for each input that `transform` makes."""
        self._require_fitted()
        if input_features is None:
            given = [column["name"] for column in self.columns_]
            input_features = [name if isinstance(name, str) else f"x{name}" for name in given]
        self._require_width(len(input_features))
        names = []
        for name, column in zip(input_features, self.columns_, strict=True):
            if "categories" not in column:
                names.append(name)
            elif len(categories := column["categories"]) == 2:
                names.append(f"{name}_{categories[1]}")
            elif column["binary"] and categories:
                bits = binary_codes(len(categories)).shape[1]
                names += [f"{name}_bit{i}" for i in reversed(range(bits))]
            else:
                names += [f"{name}_{category}" for category in categories]
            names += [f"{name}_missing"] * column["flagged"]
        return np.array(names, object)

    def _cells(self, name: Any, column: Any) -> list[Any]:
        """A column as plain text, numbers and booleans, with None for each gap."""
        array = dense(column, "X", None if hasattr(column, "dtype") else object)
        objects = array if array.dtype == object else ()
        if array.dtype.kind in "mM" or any(isinstance(x, TIMES) and x == x for x in objects):
            raise TypeError(f"column {name!r} holds dates or durations: make numbers of them first")
        gaps = set(_listed(self.missing_values))
        cells = [x.item() if isinstance(x, np.generic) else x for x in array.tolist()]
        cells = [x if isinstance(x, str | int | float) else _plain(x) for x in cells]
        return [None if x != x or x == "nan" or x in gaps else x for x in cells]

    def _learn(self, name: Any, column: Any, coded: bool) -> dict[str, Any]:
        cells = self._cells(name, column)
        present = [cell for cell in cells if cell is not None]
        learned = {"name": name, "flagged": len(present) < len(cells)}
        distinct = set(present)
        numeric = sum(_is_number(cell) for cell in distinct)
        # A few words among many numbers are a typing error or a sign for a gap, not categories.
        if not coded and 2 * numeric > len(distinct):
            values = _numbers(name, present)
            mean, spread = float(values.mean()), float(values.std())
            if spread <= 8 * np.finfo(float).eps * abs(mean):  # constant, but for rounding
                spread = 1.0
            shift, scale = (mean, spread) if self.standardize else (0.0, 1.0)
            return learned | {"fill": mean, "shift": shift, "scale": scale}
        binary = self.encoding == "binary" or len(distinct) == 2
        if not binary and len(distinct) > MOST_ONE_HOT:
            raise ValueError(
                f"column {name!r} has {len(distinct)} categories, and one-hot inputs are limited "
                f"to {MOST_ONE_HOT}. Drop it if it only identifies rows, or use encoding='binary'."
            )
        categories = sorted(distinct, key=lambda cell: (isinstance(cell, str), cell))
        return learned | {"categories": categories, "binary": binary}

    def _encode(self, learned: dict[str, Any], column: Any) -> Array:
        name = learned["name"]
        cells = self._cells(name, column)
        if "categories" in learned:
            categories = learned["categories"]
            index = _positions(cells, categories)
            missing = index < 0
            unseen = [cells[row] for row in np.flatnonzero(missing) if cells[row] is not None]
            if unseen and self.handle_unknown == "error":
                raise ValueError(
                    f"column {name!r} holds {unseen[0]!r}, which fit never saw. "
                    "With handle_unknown='ignore' it counts as missing."
                )
            if learned["binary"] and categories:
                inputs = np.where(missing[:, None], 0.5, binary_codes(len(categories))[index])
            else:
                inputs = index[:, None] == np.arange(len(categories))
        else:
            missing = np.array([cell is None for cell in cells])
            values = _numbers(name, [learned["fill"] if cell is None else cell for cell in cells])
            inputs = (values[:, None] - learned["shift"]) / learned["scale"]
        return np.hstack([inputs, *[missing[:, None]] * learned["flagged"]], dtype=np.float64)


def _columns(X: Any) -> dict[Any, Any]:
    """Any table as its columns, under their names or else their positions."""
    refuse_sparse(X, "X")  # one kind of sparse matrix is a dict
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        names = dict.fromkeys(name for row in X for name in row)
        X = {name: [row.get(name) for row in X] for name in names}
    if isinstance(X, Mapping) or hasattr(X, "columns"):
        keys = list(X if isinstance(X, Mapping) else X.columns)
    elif isinstance(X, np.ndarray) and X.dtype.names:
        keys = list(X.dtype.names)
    else:
        array = dense(X, "X", object if isinstance(X, list | tuple) else None)
        require_table(array.shape)
        return dict(enumerate(array.T))
    if len(set(keys)) < len(keys):
        raise ValueError(f"the columns of X must have different names, but they are {keys}")
    shapes = {key: np.shape(X[key]) for key in keys}
    if len(set(shapes.values())) > 1 or any(len(shape) != 1 for shape in shapes.values()):
        raise ValueError(
            f"each column needs one value for each row, but their shapes are {shapes}. "
            "A single row goes in a list: [row]."
        )
    require_table((shapes[keys[0]][0] if keys else 0, len(keys)))
    return {key if isinstance(key, str | int) else str(key): X[key] for key in keys}


def _positions(cells: list[Any], categories: list[Any]) -> Array:
    """Each cell's place among the categories, or -1. The code 7 may come back as the text "7"."""

    def spelling(cell: Any) -> str:
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)

    spelled = {spelling(category): i for i, category in enumerate(categories)}
    exact = {None: -1} | {category: i for i, category in enumerate(categories)}
    return np.array([exact[x] if x in exact else spelled.get(spelling(x), -1) for x in cells])


def _listed(values: Any) -> list[Any]:
    return [] if values is None else [values] if np.isscalar(values) else list(values)


def _declared_categorical(column: Any) -> bool:
    return str(getattr(column, "dtype", "")) == "category"


def _plain(cell: Any) -> float | str | None:
    if is_missing(cell):
        return None
    return float(cell) if hasattr(cell, "__float__") else str(cell)


def _is_number(cell: Any) -> bool:
    """Text counts too: a CSV reader gives numbers as text, and so does a mixed NumPy array."""
    if not isinstance(cell, str):
        return isinstance(cell, numbers.Real) and not isinstance(cell, bool)
    try:
        return bool(np.isfinite(float(cell)))
    except ValueError:
        return False


def _numbers(name: Any, cells: list[Any]) -> Array:
    try:
        values = np.array([float(cell) for cell in cells])
    except ValueError as error:
        raise ValueError(
            f"column {name!r} holds numbers, but not only ({error}). If that text stands for a "
            "gap, list it in missing_values; if the numbers are codes, list the column in "
            "categorical."
        ) from None
    if not np.isfinite(values).all():
        raise ValueError(f"column {name!r} holds {values[~np.isfinite(values)][0]}")
    return values
