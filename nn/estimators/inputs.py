"""Users' data, checked and turned into the arrays that the estimators work on.

Some messages hold a phrase of scikit-learn's, because its estimator checks search for it.
"""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd import Tensor
from nn.estimators.sparse import FEW_ENTRIES, SparseRows
from nn.training.batches import refuse_dask, row_name

Array = NDArray[Any]
Rows = Array | SparseRows


def is_missing(value: object) -> bool:
    """Whether a cell is None, NaN, NaT or pandas' NA."""
    try:
        return value is None or value is np.ma.masked or bool(value != value)
    except TypeError:  # NA is neither equal nor unequal to itself
        return True


def column_names(X: object) -> Array | None:
    """The names of a DataFrame's columns, if they are all text."""
    names = list(getattr(X, "columns", ()))
    return np.array(names, object) if names and all(isinstance(n, str) for n in names) else None


def refuse_sparse(data: object, name: str) -> None:
    """Refuse SciPy's sparse arrays, which NumPy would take for one object."""
    if hasattr(data, "toarray"):
        raise TypeError(f"{name} is sparse, which is not supported: pass {name}.toarray()")


def dense(data: object, name: str, dtype: DTypeLike | None = None) -> Array:
    """Anything like an array as an array, of whatever it holds."""
    refuse_sparse(data, name)
    if isinstance(data, Mapping):
        raise TypeError(f"{name} is a dict: turn a table of columns into rows with nn.TableEncoder")
    if isinstance(data, Tensor):
        data = data.numpy()
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        data = np.where(data.mask, np.array(None), data.data)
    try:
        array = np.asarray(data, dtype)
    except ValueError as error:
        raise ValueError(f"the rows of {name} must all have the same length") from error
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    return array


def require_table(shape: tuple[int, ...]) -> None:
    """Refuse a shape that is not at least one row by one column."""
    if shape[:1] == (0,):
        raise ValueError(f"X has no rows (its shape is {shape})")
    if len(shape) != 2:
        how = (
            "X.reshape(len(X), -1)"
            if len(shape) > 2
            else "X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1) if it is one example"
        )
        raise ValueError(
            f"X needs a row for each example and a column for each feature, but its shape is "
            f"{shape}. Reshape your data with {how}."
        )
    if shape[1] == 0:
        raise ValueError(
            f"X has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )


def _place(name: str, index: Sequence[int], names: Array | None) -> str:
    row = f"{row_name(index[0])} of {name}"
    if len(index) == 1:
        return row
    return f"column {index[1] if names is None else repr(names[index[1]])}, {row}"


def _floats(array: Array, name: str, names: Array | None = None) -> Array:
    """Finite floats. Float32 stays as it is; all else becomes float64."""
    table = name == "X"
    if array.dtype.kind in "mMV":
        raise TypeError(f"{name} must hold numbers, but its dtype is {array.dtype}")
    try:
        floats = array.astype(np.float32 if array.dtype == np.float32 else np.float64, copy=False)
    except (TypeError, ValueError):  # go cell by cell, to name the one at fault
        floats = np.empty(array.shape)
        for index, cell in np.ndenumerate(array.astype(object)):
            try:
                floats[index] = np.nan if is_missing(cell) else float(cell)
            except (TypeError, ValueError) as error:
                raise type(error)(
                    f"{_place(name, index, names)} is not a number ({error})."
                    + " nn.TableEncoder turns categories into inputs." * table
                ) from None
    if not np.isfinite(floats).all():
        first = tuple(np.argwhere(~np.isfinite(floats))[0])
        if np.isinf(floats[first]):
            raise ValueError(f"{_place(name, first, names)} is infinite")
        raise ValueError(
            f"{_place(name, first, names)} is NaN or missing. Drop such rows"
            + (", or fill them with nn.TableEncoder." if table else ".")
        )
    return floats


def _sparse_features(X: Any, names: Array | None = None) -> Rows:
    """From a SciPy sparse matrix or array."""
    require_table(X.shape)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers")
    rows = SparseRows(X.tocsr().astype(np.float32 if X.dtype == np.float32 else float, copy=False))
    if rows.is_better_dense():
        return _floats(rows.matrix.toarray(), "X", names)
    if not (finite := np.isfinite(rows.matrix.data)).all():
        entries, first = rows.matrix.tocoo(), finite.argmin()
        place = _place("X", (entries.row[first], entries.col[first]), names)
        raise ValueError(f"{place} is {'NaN' if np.isnan(entries.data[first]) else 'infinite'}")
    return rows


def _has_sparse_columns(X: Any) -> bool:
    """Whether X is a large pandas DataFrame with sparse columns, and SciPy is there to hold it."""
    return (
        hasattr(X, "iloc")
        and X.ndim == 2
        and X.size > FEW_ENTRIES
        and any(hasattr(dtype, "fill_value") for dtype in X.dtypes)
        and importlib.util.find_spec("scipy") is not None
    )


def _sparse_from_columns(table: Any) -> Any:
    """A DataFrame as a SciPy array. Its own `to_coo` refuses a mix with dense columns."""
    from scipy.sparse import csc_array

    names = column_names(table)
    names = np.array(range(table.shape[1]), object) if names is None else names
    rows, values, dtypes = [], [], set()
    for i, (_, series) in enumerate(table.items()):
        column = series.array
        fill = getattr(column, "fill_value", None)
        is_sparse = not is_missing(fill) and fill == 0
        cells = dense(column.sp_values if is_sparse else column, "X")
        dtypes.add(cells.dtype)
        if is_sparse and cells.dtype.kind in "biuf":
            rows.append(column.sp_index.to_int_index().indices)
            values.append(cells)
        else:
            floats = _floats(dense(column, "X")[:, None], "X", names[i : i + 1])[:, 0]
            rows.append(np.flatnonzero(floats))
            values.append(floats[rows[-1]])
    starts = np.cumsum([0, *map(len, rows)])
    data = np.concatenate(values, dtype=np.float32 if dtypes == {np.dtype("float32")} else float)
    return csc_array((data, np.concatenate(rows), starts), table.shape)


def features(X: object) -> Rows:
    """`X` as finite floats, a row for each example. A large sparse one stays sparse."""
    refuse_dask(X)
    if hasattr(X, "tocsr"):
        return _sparse_features(X)
    if _has_sparse_columns(X):
        return _sparse_features(_sparse_from_columns(X), column_names(X))
    return dense_features(X)


def dense_features(X: object) -> Array:
    """`X` as an array of finite floats, a row for each example."""
    array = dense(X, "X")
    if array.dtype.names:
        raise ValueError("X is a table of named fields: turn it into rows with nn.TableEncoder")
    require_table(array.shape)
    return np.ascontiguousarray(_floats(array, "X", column_names(X)))


def _one_per_row(data: object, name: str, rows: int) -> Array:
    if data is None:
        raise ValueError("this model requires y to be passed, but the target y is None")
    array = dense(data.toarray() if hasattr(data, "toarray") else data, name)
    if array.ndim == 0 or len(array) != rows:
        raise ValueError(
            f"X and {name} differ in length: X has {rows} rows, but {name} has shape {array.shape}"
        )
    return array[:, 0] if array.shape[1:] == (1,) else array


def targets(y: object, rows: int) -> Array:
    """A regressor's `y` as finite floats, with a column for each target."""
    array = _one_per_row(y, "y", rows)
    if array.ndim > 2 or array.size == 0:
        raise ValueError(f"y must have shape (rows,) or (rows, targets), but it has {array.shape}")
    return _floats(array, "y", column_names(y)).reshape(rows, -1)


def label_count(y: object, rows: int) -> int:
    """How many labels `y` has a column for; 0 if it holds one label for each row."""
    array = _one_per_row(y, "y", rows)
    return array.shape[1] if array.ndim == 2 else 0


def indicators(y: object, rows: int, count: int) -> Array:
    """A classifier's `y` where a row can have several labels: 0 or 1 for each of `count`."""
    array = _one_per_row(y, "y", rows)
    if array.shape[1:] != (count,):
        raise ValueError(
            f"y needs a column for each of {count} labels, but has shape {array.shape}"
        )
    if not (binary := (array == 0) | (array == 1)).all():
        first = tuple(np.argwhere(~binary)[0])
        raise ValueError(
            "a y with several columns must hold 0 or 1 for each label, but "
            f"{_place('y', first, column_names(y))} is {array[first]}"
        )
    return array.astype(np.int64)


def require_one_label(shape: tuple[int, ...]) -> None:
    """Refuse a `y` that has several columns."""
    if len(shape) != 1:
        raise ValueError(
            f"y must hold one label for each row, but its shape is {shape}. "
            "If it is one-hot, pass y.argmax(axis=1)."
        )


def labels(y: object, rows: int) -> Array:
    """A classifier's `y` as one label for each row: text, booleans or whole numbers."""
    array = _one_per_row(y, "y", rows)
    require_one_label(array.shape)
    if array.dtype.kind == "O" or (array.dtype.kind == "U" and not isinstance(y, np.ndarray)):
        cells = dense(y, "y", object).ravel()  # among text, NumPy would turn a NaN into "nan"
        for row, cell in enumerate(cells):
            if is_missing(cell):
                raise ValueError(f"{row_name(row)} of y is NaN or missing. Drop such rows.")
        text = sum(isinstance(cell, str) for cell in cells)
        if 0 < text < rows:
            raise ValueError("y mixes text with other labels: convert them all to one type")
        array = array if text else np.array(cells.tolist())
    if array.dtype.kind == "f" and (_floats(array, "y") % 1).any():
        raise ValueError(
            f"y holds continuous values such as {array[array % 1 != 0][0]}, but a classifier "
            "needs class labels. To predict a number, use nn.MLPRegressor."
        )
    return array


def class_indices(y: Array, classes: Array) -> Array:
    """The position of each label among `classes`."""
    if y.dtype == classes.dtype and y.dtype.kind in "biuf":  # `classes` are sorted
        found = classes.searchsorted(y)
        if (classes.take(found, mode="clip") == y).all():
            return found
    position = {label: i for i, label in enumerate(classes.tolist())}
    try:
        return np.array([position[label] for label in y.tolist()])
    except KeyError as error:
        raise ValueError(
            f"y holds the label {error}, which is not among the classes {classes.tolist()}"
        ) from None


def row_weights(sample_weight: object, rows: int) -> Array:
    """`sample_weight` as one float for each row; ones for `None`."""
    if sample_weight is None:
        return np.ones(rows)
    if isinstance(sample_weight, int | float | np.number):
        sample_weight = np.full(rows, sample_weight)
    array = _one_per_row(sample_weight, "sample_weight", rows)
    if array.ndim != 1:
        raise ValueError(f"sample_weight needs one number a row, but its shape is {array.shape}")
    weights = _floats(array, "sample_weight").astype(np.float64)
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative, but it holds {weights.min()}")
    return weights


def require_weight(total: float) -> None:
    """Refuse rows whose sample weights add up to this `total`, if it is 0."""
    if not total:
        raise ValueError("every sample_weight is zero, so no row counts")


def class_weights(class_weight: object, classes: Array, index: Array, weights: Array) -> Array:
    """The weight of each class, from `None`, "balanced" or a dict of labels."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(index, weights, len(classes))
        balanced: Array = totals.mean() / np.where(totals > 0, totals, np.inf)
        return balanced
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}")
    known = classes.tolist()
    unknown = [label for label in class_weight if label not in known]
    # A fold of a cross-validation may lack a class: that is no mistake if all others are named.
    if unknown and any(label not in class_weight for label in known):
        raise ValueError(f"class_weight names {unknown}, but the classes are {known}")
    given = np.array([class_weight.get(label, 1) for label in known], np.float64)
    if not (np.isfinite(given).all() and given.min() >= 0 and given.any()):
        raise ValueError(f"class weights must be finite, >= 0 and not all zero: {class_weight}")
    return given


def binary_codes(k: int) -> Array:
    """Row i is the number i in ⌈log₂ k⌉ bits, the highest first."""
    bits = max(1, (k - 1).bit_length())
    return (np.arange(k)[:, None] >> np.arange(bits)[::-1]) & 1
