"""Any table as named columns of plain cells: text, numbers and booleans."""

import datetime
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from nn.estimators.inputs import Array, dense, is_missing, refuse_sparse, require_table
from nn.estimators.tables.notation import Readings
from nn.utils.spelling import caseless, grouped, tidied

Cell = str | float | None
Name = str | int  # a column that has no name goes by its position


class TableWarning(UserWarning):
    """Advice about a table that was encoded as it stands, as of a column that numbers the rows."""


def rereadable(X: Any) -> Any:
    """`X`, with the rows of an iterator such as a `csv.DictReader` gathered in a list."""
    return list(X) if isinstance(X, Iterator) and not hasattr(X, "readline") else X


def columns_of(X: Any) -> dict[Name, Any]:
    """The columns of a table, under their names or else their positions."""
    if isinstance(X, str | os.PathLike) or hasattr(X, "readline"):
        raise TypeError("X must be a table, not a file or its name: read it with pandas or csv")
    X = rereadable(X)
    refuse_sparse(X, "X")  # one kind of sparse matrix is a dict
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        names = dict.fromkeys(name for row in X for name in row)
        _refuse_spilled(X)
        X = {name: [row.get(name) for row in X] for name in names}
    if isinstance(X, Mapping) or hasattr(X, "columns"):
        keys = list(X if isinstance(X, Mapping) else X.columns)
    elif isinstance(X, np.ndarray) and X.dtype.names:
        keys = list(X.dtype.names)
    else:
        _refuse_ragged(X)
        array = dense(X, "X", object if isinstance(X, list | tuple) else None)
        require_table(array.shape)
        return dict(enumerate(array.T))
    if not keys:
        raise ValueError("X has no columns")
    if len(set(keys)) < len(keys):
        raise ValueError(f"the columns of X must have different names, but they are {keys}")
    # As objects: NumPy would make every text of a list as wide as the longest.
    table = {k: X[k] if hasattr(X[k], "dtype") else np.asarray(X[k], object) for k in keys}
    shapes = {key: column.shape for key, column in table.items()}
    if len(set(shapes.values())) > 1 or any(len(shape) != 1 for shape in shapes.values()):
        raise ValueError(
            f"each column needs one value for each row, but their shapes are {shapes}. "
            "A single row goes in a list: [row]."
        )
    require_table((shapes[keys[0]][0], len(keys)))
    return {key if isinstance(key, str | int) else str(key): table[key] for key in keys}


def _refuse_ragged(rows: Any) -> None:
    if isinstance(rows, list | tuple) and all(isinstance(row, list | tuple) for row in rows):
        for i, row in enumerate(rows):
            if len(row) != len(rows[0]):
                raise ValueError(
                    f"the rows of X must all have the same length, but row 0 has {len(rows[0])} "
                    f"cell(s) and row {i} has {len(row)}. Leave out titles and blank lines."
                )


def _refuse_spilled(rows: Iterable[Mapping[Any, Any]]) -> None:
    """`csv.DictReader` puts the cells that have no name in a list under None."""
    for i, row in enumerate(rows):
        if isinstance(row.get(None), list) and any(row[None]):
            raise ValueError(
                f"row {i} of X has more cells than there are names, which are "
                f"{[name for name in row if name is not None]}. Leave out any lines above the "
                "header, and check the separator."
            )


def find(wanted: Iterable[Name], names: Collection[Name]) -> dict[Name, Name]:
    """For each of `wanted` that has one, its name among `names`.

    That is itself, or else the only other name that differs from it just in letter case, spaces or
    underscores.
    """
    wanted = dict.fromkeys(wanted)
    others = grouped((name for name in names if name not in wanted), _bare)
    near = {_bare(group[0]): group[0] for group in others if len(group) == 1}
    found = {name: name if name in names else near.get(_bare(name)) for name in wanted}
    return {name: match for name, match in found.items() if match is not None}


def _bare(name: Name) -> str:
    return caseless(str(name).replace("_", " "))


def spelling(cell: Cell) -> str:
    """A cell as text. The code 7 may come as 7.0, "7" or " 7.0"."""
    text = tidied(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell))
    return whole[1] if (whole := re.fullmatch(r"(-?\d+)\.0+", text)) else text


def _plain(cell: Any) -> Cell:
    """Dates become ISO text, and durations and times of day become seconds."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = cell.astype(f"{cell.dtype.kind}8[us]")
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, str):
        return cell
    if not isinstance(cell, np.ndarray) and is_missing(cell):
        return None
    if isinstance(cell, int | float):
        return cell
    if isinstance(cell, datetime.date):
        return cell.isoformat().removesuffix("T00:00:00")
    if isinstance(cell, datetime.time):
        return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    return float(cell) if hasattr(cell, "__float__") else str(cell)


def numbers_in(texts: Iterable[str]) -> list[float]:
    """The numbers among `texts`. The decimal mark is the point, unless only the comma fits."""
    values = Readings(sorted(texts)).values
    numbers = np.where(np.isnan(values["."]), values[","], values["."])
    return [float(x) for x in numbers[~np.isnan(numbers)]]


class Column:
    """A column in which each different cell is looked at once, however often it occurs."""

    def __init__(self, data: Any, missing_values: Iterable[Any]) -> None:
        self.declared = str(data.dtype) == "category"
        self.array = dense(data, "X")
        self.gap_texts = {spelling(_plain(x)) for x in missing_values if not is_missing(x)}

    @cached_property
    def numbers(self) -> Array | None:
        """If the column holds only numbers, and not as text: those, with NaN for each gap."""
        if self.array.dtype.kind not in "fiu" and not (
            self.array.dtype == object and set(map(type, self.array)) <= {int, float, type(None)}
        ):
            return None
        values = self.array.astype(np.float64)
        values[np.isin(values, numbers_in(self.gap_texts))] = np.nan
        return values

    @cached_property
    def distinct(self) -> tuple[list[Cell], Array]:
        """The different cells, and each row's place among them."""
        places: dict[Cell, int] = {}
        index = (
            places.setdefault(x if type(x) is str else _plain(x), len(places)) for x in self.array
        )
        filled = np.fromiter(index, np.intp, len(self.array))
        return list(places), filled

    @cached_property
    def gaps(self) -> Array:
        """Which of the different cells stand for a gap."""
        texts = self.gap_texts | {"nan"}
        return np.array([x is None or spelling(x) in texts for x in self.distinct[0]])

    @cached_property
    def present(self) -> Readings:
        """The different cells that are no gaps."""
        return Readings([x for x, gap in zip(self.distinct[0], self.gaps, strict=True) if not gap])

    def empty_rows(self) -> Array:
        """Which rows have a gap."""
        return self.gaps[self.distinct[1]] if self.numbers is None else np.isnan(self.numbers)
