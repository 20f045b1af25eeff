"""TableEncoder: from mixed tables to inputs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nn

TABLE = {
    "mass": [3.0, 5.0, None, 4.0],
    "island": ["b", "a", "c", None],
    "sex": ["f", "m", "m", "f"],
    "ringed": [True, False, True, True],
}
SPREAD = np.std([3, 5, 4])
INPUTS = [
    [-1 / SPREAD, 0, 0, 1, 0, 0, 0, 1],
    [1 / SPREAD, 0, 1, 0, 0, 0, 1, 0],
    [0, 1, 0, 0, 1, 0, 1, 1],
    [0, 0, 0, 0, 0, 1, 0, 1],
]
ROWS = list(zip(*TABLE.values(), strict=True))


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        ROWS,
        np.array(ROWS, object),
        pd.DataFrame(TABLE),
        pd.DataFrame(TABLE).convert_dtypes(),
        pd.DataFrame(TABLE, index=[9, 8, 7, 6]).astype({"island": "category"}),
        [{k: v for k, v in zip(TABLE, row, strict=True) if v is not None} for row in ROWS],
        [["" if cell is None else str(cell) for cell in row] for row in ROWS],  # as csv reads it
    ],
)
def test_every_kind_of_table_gives_the_same_inputs(table):
    assert_allclose(nn.TableEncoder().fit_transform(table), INPUTS)


def test_the_inputs_have_names():
    assert nn.TableEncoder().fit(TABLE).get_feature_names_out().tolist() == [
        *("mass", "mass_missing", "island_a", "island_b", "island_c", "island_missing"),
        *("sex_m", "ringed_True"),
    ]


@pytest.mark.parametrize(("k", "bits"), [(2, 1), (3, 2), (4, 2), (5, 3), (8, 3), (9, 4)])
def test_a_category_takes_k_inputs_or_log_k(k, bits):
    table = {"code": list(range(k))}
    encoder = nn.TableEncoder("binary", categorical=["code"])
    assert_array_equal(encoder.fit_transform(table) @ 2 ** np.arange(bits)[::-1], range(k))
    assert len(encoder.get_feature_names_out()) == bits
    one_hot = nn.TableEncoder(categorical=[0]).fit_transform(table)
    assert_array_equal(one_hot, np.eye(k) if k > 2 else [[0], [1]])


def test_new_rows_are_scaled_as_at_fit_and_found_by_name():
    encoder = nn.TableEncoder().fit(TABLE)
    row = {"ringed": False, "note": "extra", "sex": "f", "island": "c", "mass": 6}
    assert_allclose(encoder.transform([row]), [[2 / SPREAD, 0, 0, 0, 1, 0, 0, 0]])
    with pytest.raises(ValueError, match=r"lacks the columns \['island', 'sex', 'ringed'\]"):
        encoder.transform({"mass": [1]})


def test_an_unseen_category_counts_as_missing_or_is_refused():
    row = [[4.0, "z", "?", True]]
    inputs = nn.TableEncoder(handle_unknown="ignore").fit(TABLE).transform(row)
    assert_array_equal(inputs, [[0, 0, 0, 0, 0, 1, 0.5, 1]])
    with pytest.warns(nn.TableWarning, match="which fit never saw, so 1 of 1") as caught:
        assert_array_equal(nn.TableEncoder(handle_unknown="warn").fit(TABLE).transform(row), inputs)
    assert [warning.filename for warning in caught] == [__file__] * 2
    with pytest.raises(ValueError, match="column 'island' holds 'z'"):
        nn.TableEncoder(handle_unknown="error").fit(TABLE).transform(row)


def test_a_new_category_that_is_likely_a_mistake_is_refused():
    encoder = nn.TableEncoder().fit({"island": ["Dream", "Biscoe", "Torgersen"]})
    for cells in (["Biscoe."], ["Torgerson"], ["<b>Dream</b>"], ["NA"], ["B", "D"] * 6):
        with pytest.raises(ValueError, match=r"column 'island' holds .*handle_unknown"):
            encoder.transform({"island": cells})
    with pytest.warns(nn.TableWarning, match="Anvers"):
        assert not encoder.transform({"island": ["Anvers"]}).any()


def test_codes_match_whether_they_come_as_numbers_or_as_text():
    encoder = nn.TableEncoder(categorical=["year"]).fit({"year": [2007, 2008, 2009]})
    for year in (2008, 2008.0, "2008"):
        assert_array_equal(encoder.transform({"year": [year]}), [[0, 1, 0]])


def test_constant_and_empty_columns_and_signs_for_gaps():
    table = {"same": [0.1] * 3, "empty": [np.nan] * 3, "age": [20, "?", 40], "size": [-1, 1, 3]}
    encoder = nn.TableEncoder(missing_values=["?", -1], standardize=False)
    expected = [[0.1, 1, 20, 0, 2, 1], [0.1, 1, 30, 1, 1, 0], [0.1, 1, 40, 0, 3, 0]]
    assert_allclose(encoder.fit_transform(table), expected)
    assert_allclose(nn.TableEncoder().fit_transform({"same": [0.1] * 3}), 0, atol=1e-15)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"age": [20, 30, "?"]}, "column 'age' holds numbers, but not only.*missing_values"),
        ({"age": [20, np.inf]}, "column 'age' holds inf"),
        ({"id": [f"p{i}" for i in range(1001)]}, "column 'id' has 1001 categories"),
        ({"a": [1, 2], "b": [1]}, "one value for each row"),
        ({"a": []}, "no rows"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "different names"),
        (pd.DataFrame(index=range(3)), "no columns"),
        ([{}, {}], "no columns"),
        ([["Report"], [1, 2], [3, 4]], "row 0 has 1 cell.s. and row 1 has 2"),
    ],
)
def test_a_bad_table_is_named(table, message):
    with pytest.raises((ValueError, TypeError), match=message):
        nn.TableEncoder().fit(table)


def test_the_raw_penguins_train_in_three_lines():
    table, species = nn.datasets.penguins(raw=True)
    X = nn.TableEncoder().fit_transform(table)
    model = nn.SoftmaxRegression().fit(X[::2], species[::2])
    assert model.score(X[1::2], species[1::2]) > 0.97


MOMENTS = pd.Series(pd.to_datetime(["2020-01-01 00:00", "2020-01-03 06:00", None], utc=True))
DAY = 18262  # 2020-01-01


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (MOMENTS, [DAY, DAY + 2.25]),
        (MOMENTS.dt.tz_convert("Asia/Tokyo"), [DAY, DAY + 2.25]),
        (MOMENTS.dt.tz_localize(None).to_numpy("M8[ns]"), [DAY, DAY + 2.25]),
        (MOMENTS.dt.date, [DAY, DAY + 2]),
        (MOMENTS.dt.time, [0, 6 * 3600]),
        (MOMENTS - MOMENTS[0], [0, 54 * 3600]),
    ],
)
def test_dates_are_days_and_durations_are_seconds(column, values):
    inputs = nn.TableEncoder(standardize=False).fit_transform({"when": column})
    assert_allclose(inputs, [[values[0], 0], [values[1], 0], [np.mean(values), 1]])


def test_columns_named_by_numbers_are_found_by_name():
    table = pd.DataFrame({2019: [1, 3], 2020: [300, 100]})
    assert_array_equal(
        nn.TableEncoder().fit(table).transform(table[[2020, 2019]]), [[-1, 1], [1, -1]]
    )


@pytest.mark.parametrize("encoding", ["onehot", "binary"])
def test_an_empty_column_gives_only_its_flag(encoding):
    encoder = nn.TableEncoder(encoding)
    assert encoder.fit_transform({"a": [None, None]}).tolist() == [[1], [1]]
    assert encoder.get_feature_names_out().tolist() == ["a_missing"]
