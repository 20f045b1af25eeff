"""From a table of numbers, dates, categories and gaps to the inputs of a network."""

from __future__ import annotations

import importlib
import math
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar

import numpy as np

from nn import migrations
from nn.estimators.estimator import Estimator
from nn.estimators.inputs import Array
from nn.estimators.tables import categories, checks, quantities
from nn.estimators.tables.columns import (
    Column,
    Name,
    TableWarning,
    columns_of,
    find,
    numbers_in,
    rereadable,
)
from nn.estimators.tables.notation import NOTATIONS, OPTION, Preference
from nn.estimators.tables.tally import Tally
from nn.storage import register
from nn.training.batches import is_dask
from nn.utils.spelling import tidied

__all__ = ["TableEncoder", "TableWarning"]

OUTPUTS = ("default", "pandas", "polars")
Key = TypeVar("Key")


@register
class TableEncoder(Estimator):
    """Turns a mixed table into inputs: a DataFrame, a dict of columns, or rows of any kind.

    A number or a date is standardised, and a missing one is filled with the mean. An attribute with
    two values takes one input, and one with k values takes k. A missing category is all zeros among
    k inputs, and ½ in each bit. Each column with gaps at `fit` also gets an input that flags them.
    What looks like a mistake in the table is refused, with the option that settles it.

    `fit` and `transform` say how cells are read, and what is refused. A saved encoder keeps its
    columns and its options, also where a later release's `fit` would choose others or refuse.

    Args:
        encoding: "onehot", or "binary" for ⌈log₂ k⌉ inputs in place of k.
        categorical: the names or positions of columns that hold categories, whatever they look
            like.
        numerical: likewise, the columns that hold quantities.
        handle_unknown: a category that `fit` never saw is refused ("error"), or counts as missing,
            with a warning ("warn") or without ("ignore"). "auto" is "warn", but refuses one that
            looks like a known one or like a gap, and new ones in most of the rows.
        missing_values: what stands for a gap, besides None and NaN.
        standardize: with False, numbers stay as they are, and a date is the days since 1970.
        decimal: the decimal mark of numbers in text, "." or ","; None finds it from the table.
        date_order: "dmy", "mdy" or "ymd" for dates such as 01/02/2024; None finds it from the
            table.
        case_sensitive: whether categories that differ only in letter case are different. With None,
            `fit` merges words, and refuses such a pair of symbols, as mPa and MPa.

    Attributes:
        n_features_in_: the number of columns that `fit` saw.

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
    numerical: Sequence[str | int]
    handle_unknown: str
    missing_values: Sequence[Any]
    standardize: bool
    decimal: str | None
    date_order: str | None
    case_sensitive: bool | None

    __setstate__ = migrations.set_state

    def __init__(
        self,
        encoding: str = "onehot",
        *,
        categorical: Sequence[str | int] = (),
        numerical: Sequence[str | int] = (),
        handle_unknown: str = "auto",
        missing_values: Sequence[Any] = ("",),
        standardize: bool = True,
        decimal: str | None = None,
        date_order: str | None = None,
        case_sensitive: bool | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the kind of each column of `X`, and its scale or categories. `y` is not used.

        A column holds numbers, or dates, if most of its different cells do, and any other word in
        it is then an error. In such a column, NA, N/A, #N/A and null are gaps. A number in
        `missing_values` matches in any notation. An empty column without a name, which a separator
        at the end of each line makes, gives no input.

        Numbers may be written as `39,1`, `1.234,5`, `1,234.5`, `1 234` or `1'234`, and dates as
        `2007-11-16`, `2007/11/16`, `16.11.2007`, `11/16/07`, `16-Nov-07` or `November 16, 2007`,
        with or without a time.

        A date counts as the days since 1970, in UTC if it has a time zone. Names of months are
        English, and a year of two digits is from 1969 to 2068. A duration or a time of day that is
        an object, and not text, counts as its seconds.

        `1,234`, `3.750` and `01/02/2024` have two meanings. `decimal` and `date_order` decide, and
        a cell that does not fit them is an error. Without them the rest of the column decides, and
        it must not mix notations. After that the other columns of text decide, if they agree.
        Otherwise it is an error.

        Codes with a leading zero, such as 02139, are categories. The text 7, the text 7.0 and the
        number 7 are one code. Stray spaces, and an accent that is stored apart from its letter,
        make no new category.

        A column that counts the rows is a quantity, and gets a `TableWarning` unless it is in
        `numerical`. The following raise a ValueError that names the column, the cells and the cure:

        - more than 1000 categories, unless `encoding` is "binary";
        - 20 categories or more, with fewer than two rows for each;
        - NA among categories, since it may be Namibia;
        - categories that differ only in an accent, a hyphen, quotes, markup or a final full stop;
        - a word in one or two rows that differs by a letter, or by added words, from a category
          with 20 times its rows;
        - a few numbers or dates among words, or a lone word among codes;
        - amounts such as `$5.50`, `5%` or `39.1 mm`, and more than 12 different cells such as
          `39 mm`, `12:30`, `2024-03` or `1. März 2024`;
        - numbers in different units, such as `5 kg` and `500 g`;
        - empty rows in a table with categories, or one row marked Total;
        - whole lines of a file as the cells of a single column;
        - whole numbers whose least and greatest look like 20240301, or whose column has a name such
          as bird_id.

        Returns:
            The estimator itself.
        """
        self._check_params()
        if is_dask(X):
            from nn.estimators.dask.encoder import tallies_of  # Dask is optional

            return self._learn(tallies_of(self, X))
        return self._learn(self._tallies(X))

    def transform(self, X: Any) -> Array:
        """The inputs for each row of `X`, as float64, or in the container that `set_output` names.

        Named columns are found by name, in any order, and whatever their letter case, spaces or
        underscores. Columns that `fit` did not see are passed over.

        The number 2139 is taken for the known code 02139. A cell with two meanings, which neither
        an option nor its column settles, is read in the notation that the column had at `fit`,
        unless every column that shows its notation has changed it since. 3.750 is 3.75 if the
        column stayed under a tenth of 3750 at `fit`.
        """
        self._require_fitted()
        if is_dask(X):
            from nn.estimators.dask.encoder import transform

            return transform(self, X)  # type: ignore[no-any-return]
        table = self._columns(self._in_order(columns_of(X), X))
        pairs = [(self.columns_[i], column) for i, column in table.items()]
        notations = {
            (learned["notation"], column.present.evident(learned["kind"]))
            for learned, column in pairs
            if "categories" not in learned and column.numbers is None
        }
        # If the notation has changed since `fit` wherever that shows, the table is from elsewhere.
        kept = {now for then, now in notations if then == now}
        changed = [now for then, now in notations if then not in (None, now)]
        parts = []
        for learned, column in pairs:
            if "categories" in learned:
                options = self.case_sensitive, self.handle_unknown
                inputs, missing = categories.encode(learned, column, *options)
            else:
                moved = changed if kept.isdisjoint(NOTATIONS[learned["kind"]]) else []
                hints = moved, [learned["notation"]], [now for _, now in notations]
                preference = self._preference(learned["kind"], *hints, largest=learned["largest"])
                inputs, missing = quantities.encode(learned, column, preference)
            parts += [inputs, *[missing[:, None]] * learned["flagged"]]
        return self._wrapped(np.hstack(parts, dtype=np.float64), X)  # type: ignore[no-any-return]

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """`fit` on `X`, then `transform` it. `y` is not used."""
        X = rereadable(X)
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """A name for each input that `transform` makes, from `input_features` or those at `fit`."""
        self._require_fitted()
        if input_features is None:
            given = [column["name"] for column in self.columns_]
            input_features = [name if isinstance(name, str) else f"x{name}" for name in given]
        self._require_width(len(input_features))
        names = []
        for name, column in zip(input_features, self.columns_, strict=True):
            names += categories.input_names(name, column) if "categories" in column else [name]
            names += [f"{name}_missing"] * column["flagged"]
        return np.array(names, object)

    def set_output(
        self, *, transform: Literal["default", "pandas", "polars"] | None = None
    ) -> Self:
        """Have `transform` give arrays ("default") or that library's DataFrames; None keeps it.

        A scikit-learn pipeline's `set_output`, and `sklearn.set_config`, have the same effect.

        Returns:
            The estimator itself.
        """
        if transform is not None:
            if transform not in OUTPUTS:
                raise ValueError(f"transform must be one of {OUTPUTS} or None; got {transform!r}")
            self._sklearn_output_config = {"transform": transform}  # the name that `clone` copies
        return self

    def _check_params(self) -> None:
        self._require_choice("encoding", ("onehot", "binary"))
        self._require_choice("handle_unknown", ("auto", "warn", "ignore", "error"))
        self._require_choice("standardize", (True, False))
        self._require_choice("case_sensitive", (None, True, False))
        for kind, option in OPTION.items():
            self._require_choice(option, (None, *NOTATIONS[kind]))

    def _columns(self, table: Mapping[Key, Any]) -> dict[Key, Column]:
        return {key: Column(data, _as_list(self.missing_values)) for key, data in table.items()}

    def _listed(self, option: str, table: Mapping[Name, object]) -> set[Name]:
        """The names of the columns in the `option` "categorical" or "numerical"."""
        given, names = _as_list(getattr(self, option)), list(table)
        found = find(given, table)
        for name in given:
            if not isinstance(name, str) and name not in table and name in range(len(names)):
                found[name] = names[name]
            if name not in found:
                raise ValueError(f"{option} names {name!r}, but the columns are {names}")
        return set(found.values())

    def _preference(
        self, kind: str, *hints: Iterable[str | None], largest: float = math.inf
    ) -> Preference:
        """The user's notation; else that on which each of the lists of `hints` agrees."""
        each = (set(notations).intersection(NOTATIONS[kind]) for notations in hints)
        likely = [one.pop() for one in each if len(one) == 1]
        return Preference(getattr(self, OPTION[kind]), likely, largest)

    def _tallies(self, X: Any, counted: Collection[Name] = ()) -> dict[Name, Tally]:
        """The tally of each column. In those that are `counted`, numbers are counted as text is."""
        table = self._columns(columns_of(X))
        listed = self._listed("categorical", table)
        tallies = {k: Tally.of(k, table[k], k in listed, k in counted) for k in table}
        texts = [k for k, t in tallies.items() if t.counts and t.kind == "categories"]
        listed |= self._listed("numerical", table)
        checks.refuse_empty_rows(table, [key for key in texts if key not in listed])
        return tallies

    def _learn(self, tallies: Mapping[Name, Tally]) -> Self:
        """Fit from the tally of each column."""
        coded, numerical = (self._listed(x, tallies) for x in ("categorical", "numerical"))
        if both := coded & numerical:
            raise ValueError(f"the column {both.pop()!r} is both in categorical and in numerical")
        evident = {t.readings.evident(t.kind) for t in tallies.values() if t.kind in NOTATIONS}
        gaps, columns = numbers_in(map(str, _as_list(self.missing_values))), []
        for key, tally in tallies.items():
            name = tidied(key) if isinstance(key, str) else key
            kind, listed = (
                "numbers" if key in numerical else tally.kind,
                key in coded or key in numerical,
            )
            if not (listed or tally.coded):
                checks.refuse_stray_numbers(name, tally)
            if kind == "categories":
                if len(tallies) == 1 and not listed:
                    checks.refuse_whole_lines(key, tally.counts)
                binary = self.encoding == "binary"
                learned = categories.learn(name, tally, binary, self.case_sensitive, listed)
                learned["flagged"] &= bool(tally.counts) or not checks.is_unnamed(name)
            else:
                preference = self._preference(kind, evident)
                learned = quantities.learn(name, tally, preference, gaps, self.standardize, listed)
            columns.append({"name": name, **learned})
        self._forget()
        self.columns_, self.n_features_in_ = columns, len(columns)
        if all(isinstance(key, str) for key in tallies):
            self.feature_names_in_ = np.array(list(tallies), object)
        return self

    def _in_order(self, table: dict[Name, Any], X: Any) -> dict[int, Any]:
        """The columns of `table`, under the positions that they had at `fit`."""
        if hasattr(self, "feature_names_in_") and any(isinstance(name, str) for name in table):
            names = self.feature_names_in_.tolist()
            found = find(names, table)
            lacking = [c for c, name in zip(self.columns_, names, strict=True) if name not in found]
            if absent := [c["name"] for c in lacking if c["flagged"] or c.get("categories") != []]:
                used = set(found.values())
                instead = checks.in_their_place([key for key in table if key not in used])
                raise ValueError(f"X lacks the columns {absent}, which it had at fit{instead}")
            return {i: table[found[name]] for i, name in enumerate(names) if name in found}
        names = [column["name"] for column in self.columns_]
        if (isinstance(X, Mapping) or hasattr(X, "columns")) and set(names) == set(table):
            table = {name: table[name] for name in names}  # the names may be numbers
        self._require_width(len(table))
        return dict(enumerate(table.values()))

    def _wrapped(self, inputs: Array, X: Any) -> Any:
        """The inputs in the container that `set_output` or scikit-learn's `set_config` asks for."""
        sklearn = sys.modules.get("sklearn")
        usual = sklearn.get_config()["transform_output"] if sklearn else "default"
        output = getattr(self, "_sklearn_output_config", {}).get("transform", usual)
        if output == "default":
            return inputs
        library, names = importlib.import_module(output), self.get_feature_names_out().tolist()
        if output == "polars":
            return library.DataFrame(inputs, schema=names, orient="row")
        index = X.index if isinstance(X, library.DataFrame) else None
        return library.DataFrame(inputs, index, names, copy=False)

    def _to_file(self) -> dict[str, Any]:
        output = getattr(self, "_sklearn_output_config", {}).get("transform")
        return super()._to_file() | {"output": output}

    @classmethod
    def _from_file(cls, state: dict[str, Any]) -> Self:
        encoder = super()._from_file(state)
        migrations.upgrade(encoder)
        return encoder.set_output(transform=state.get("output"))


def _as_list(values: Any) -> list[Any]:
    return [] if values is None else [values] if np.isscalar(values) else list(values)
