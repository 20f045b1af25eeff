"""The Palmer penguins. Their credit and licence are in penguins.txt."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MEASUREMENTS = ("bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g")
COLUMNS = {"island": object, **dict.fromkeys(MEASUREMENTS, float), "sex": object, "year": int}


def penguins(*, raw: bool = False) -> tuple[NDArray[np.float64 | np.void], NDArray[np.str_]]:
    """The body measurements of 342 penguins, and the name of each one's species.

    The columns are bill length, bill depth and flipper length in mm, and body mass in g.

    Args:
        raw: whether to give the whole table, with its text columns and gaps.

    Returns:
        `X, y`: an array with the examples, and one with the label of each.

    >>> X, y = penguins()
    >>> X.shape, X[0].tolist(), str(y[0])
    ((342, 4), [39.1, 18.7, 181.0, 3750.0], 'Adelie')

    With `raw=True`, X is the whole table of 344 rows, as a structured array that also has the
    island, sex and year. A missing number is NaN, and a missing sex is None.

    >>> table, y = penguins(raw=True)
    >>> table["sex"][:4].tolist()
    ['male', 'female', 'female', None]

    The data (CC0) were collected by Kristen Gorman and the Palmer Station LTER Program, and
    published by Allison Horst, Alison Hill and Kristen Gorman.
    """
    text = Path(__file__).with_name("penguins.csv").read_text(encoding="utf-8")
    rows = list(csv.DictReader(text.splitlines()))
    species = np.array([row["species"] for row in rows])
    table = np.array(
        [tuple(None if row[name] == "NA" else row[name] for name in COLUMNS) for row in rows],
        dtype=list(COLUMNS.items()),
    )
    if raw:
        return table, species
    X = np.column_stack([table[name] for name in MEASUREMENTS])
    measured = ~np.isnan(X).any(axis=1)
    return X[measured], species[measured]
