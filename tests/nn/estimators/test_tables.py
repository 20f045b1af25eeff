"""TableEncoder on tables as people and spreadsheets save them."""

import csv
import io
import pickle
import tracemalloc
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import nn
from nn.estimators.tables import columns
from nn.estimators.tables.columns import Column
from nn.estimators.tables.tally import Tally

CLEAN = pd.DataFrame(nn.datasets.penguins(raw=True)[0][::4])
CLEAN["island"] = CLEAN["island"].replace("Biscoe", "Biscoé Point")
CLEAN["laid"] = pd.date_range("2007-11-01", periods=len(CLEAN), freq="5D")
CLEAN["zip"] = np.resize(["02139", "94110", "00501"], len(CLEAN))
ENCODER = nn.TableEncoder().fit(CLEAN)
INPUTS = ENCODER.transform(CLEAN)


def saved(table=CLEAN, sep=",", **options):
    """The table as `csv` reads it back: all text."""
    return list(
        csv.DictReader(io.StringIO(table.to_csv(sep=sep, index=False, **options)), delimiter=sep)
    )


def written(column, how):
    return CLEAN.assign(**{column: CLEAN[column].map(how, na_action="ignore")})


def once(column, how):
    cells = CLEAN[column].tolist()
    return CLEAN.assign(**{column: [*cells[:6], how(cells[6]), *cells[7:]]})


def grouped(mark):
    return written("body_mass_g", lambda x: f"{x:,.0f}".replace(",", mark))


DATES = ["%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%a, %B %d, %Y"]
DATES += ["%Y-%m-%dT%H:%M:%S.%fZ", "%m/%d/%Y %I:%M %p"]
SAME = {
    "text": saved(),
    "spaces": [{f" {k}": f" {v}\u00a0" for k, v in row.items()} for row in saved()],
    "one space": once("island", lambda x: x + " "),
    "one accent apart": once("island", lambda x: unicodedata.normalize("NFD", x)),
    "capitals": written("island", str.upper).rename(columns=str.upper),
    "names as words": CLEAN.rename(columns=lambda name: name.replace("_", " ").title()),
    "byte-order mark": CLEAN.rename(columns={"island": "\ufeffisland"}),
    "last separator": saved(CLEAN.assign(**{"": None})),
    "NA among numbers": saved(CLEAN.assign(sex=CLEAN["sex"].fillna("")), na_rep="NA"),
    "decimal commas": saved(sep=";", decimal=","),
    "3,750 beside 39.1": saved(grouped(",")),
    "3.750 beside 39,1": saved(grouped("."), sep=";", decimal=","),
    "3 750": saved(grouped("\u202f")),
    **{style: saved(date_format=style) for style in DATES},
}


@pytest.mark.parametrize("table", SAME.values(), ids=SAME)
def test_another_spelling_gives_the_clean_result_in_silence(table):
    assert_array_equal(ENCODER.transform(table), INPUTS)
    assert_array_equal(nn.TableEncoder().fit_transform(table), INPUTS)


@pytest.mark.parametrize("how", [str.lower, lambda x: x.replace("B", "Ｂ")])
def test_one_word_in_another_case_gives_the_clean_result(how):
    assert_array_equal(nn.TableEncoder().fit_transform(once("island", how)), INPUTS)


@pytest.mark.parametrize(
    "cells",
    [["AA", "Aa", "aa"], ["MPa", "kPa", "mPa"], ["MW", "kW", "mW"], ["5 MPa", "5 kPa", "5 mPa"]],
)
def test_symbols_keep_their_case(cells):
    with pytest.raises(ValueError, match="True to keep them apart"):
        nn.TableEncoder().fit({"x": cells})
    assert_array_equal(nn.TableEncoder(case_sensitive=True).fit_transform({"x": cells}), np.eye(3))
    with pytest.raises(ValueError, match="never saw"):
        nn.TableEncoder().fit({"x": [cells[0], "other"]}).transform({"x": cells[2:]})


def test_codes_with_leading_zeros_are_categories_also_once_the_zeros_are_lost():
    encoder = nn.TableEncoder().fit({"zip": ["02139", "94110", "00501"]})
    assert_array_equal(encoder.transform({"zip": [501, "2139", 94110.0]}), np.eye(3))
    assert nn.TableEncoder(standardize=False).fit_transform({"x": ["01", "02.5"]}).sum() == 3.5


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,234", "5,678"], {"decimal": ","}, [1.234, 5.678]),
        (["1,234", "5,678"], {"decimal": "."}, [1234, 5678]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["1,234", "0,125"], {}, [1.234, 0.125]),
        (["1.234", "−1.234,5", "1,5e3"], {}, [1234, -1234.5, 1500]),
        (["1.234", "2.500", "2"], {"decimal": "."}, [1.234, 2.5, 2]),
        (["20231231", "20240101"], {"numerical": ["x"]}, [20231231, 20240101]),
        (["007", "010"], {"numerical": "x"}, [7, 10]),
        (["1'234.5", "１２"], {}, [1234.5, 12]),
        (["01/02/1970", "02/02/1970"], {"date_order": "dmy"}, [31, 32]),
        (["01/02/1970", "02/02/1970"], {"date_order": "mdy"}, [1, 32]),
        (["70-01-02", "2nd January 1970 6:00 pm"], {}, [1, 1.75]),
        (["1970-01-01T12:00-06:00", "31 Dec 69"], {}, [0.75, -1]),
    ],
)
def test_the_notation_of_a_column_is_found_or_given(cells, options, values):
    encoder = nn.TableEncoder(standardize=False, **options).fit({"x": cells})
    assert_allclose([encoder.transform({"x": [cell]})[0, 0] for cell in cells], values)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1,234", "950"], {}, "'1,234'.*pass decimal='.' or decimal=','"),
        (["3.750", "950"], {}, "'3.750'.*pass decimal='.' or decimal=','"),
        (["3.750", "4.100"], {}, "'3.750'.*pass decimal='.' or decimal=','"),
        (["01/02/2024", "03/04/2024"], {}, "pass date_order='dmy' or date_order='mdy'"),
        (["13/01/2024", "01/13/2024"], {}, "dates in more than one way"),
        (["1,5", "2.5"], {}, "numbers in more than one way"),
        (["01/13/2024"], {"date_order": "dmy"}, "does not fit date_order='dmy'"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], {}, "dates, but not only.*'2024-02-30'"),
        (["1", "2", "#DIV/0!"], {}, "numbers, but not only.*#DIV/0!"),
    ],
)
def test_an_ambiguous_column_is_refused_by_name(cells, options, message):
    with pytest.raises(ValueError, match=f"column 'x'.*{message}"):
        nn.TableEncoder(**options).fit({"x": cells})


def test_a_learned_notation_gives_way_only_to_a_table_from_elsewhere():
    encoder = nn.TableEncoder(standardize=False).fit({"a": [1.5], "b": ["2,5"], "c": ["3,5"]})
    assert encoder.transform({"a": ["1.5"], "b": ["2,5"], "c": ["1,234"]})[0, 2] == 1.234
    assert encoder.transform({"a": ["1.5"], "b": ["2.5"], "c": ["1,234"]})[0, 2] == 1234


@pytest.mark.parametrize(
    "cells",
    ["5 kg|500 g", "5kg|500g|2kg", "1,5 l|330 ml", "12h|2d", "6 months|1 year|2 years",
     "3 m/s|50 km/h", "1 TB|512 GB|unknown", "5 kW|500 W", "2 cups|3 tbsp", "5 ft|60 in"],
)  # fmt: skip
def test_numbers_in_different_units_are_no_categories_unless_declared(cells):
    table = {"size": cells.split("|") * 9}
    with pytest.raises(ValueError, match=r"'size' holds numbers in different units.*one unit"):
        nn.TableEncoder().fit(table)
    nn.TableEncoder(categorical=["size"]).fit(table)
    nn.TableEncoder().fit(pd.DataFrame(table).astype("category"))


@pytest.mark.parametrize(
    "cells", ["1st|2nd|3rd", "4B|4D|5B", "2WD|4WD", "1 room|2 rooms", "3G|4G|5G", "1a|1b|2a|2c"]
)
def test_codes_that_begin_with_a_number_are_categories(cells):
    encoder = nn.TableEncoder().fit({"kind": cells.split("|") * 9})
    assert len(encoder.columns_[0]["categories"]) == len(cells.split("|"))


def test_numbers_are_not_taken_for_the_dates_that_fit_saw():
    with pytest.raises(ValueError, match="'laid' had dates at fit"):
        ENCODER.transform(CLEAN.assign(laid=39411))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (once("island", lambda x: x + "."), "'island' holds.*Point.'.*spellings of one thing"),
        (once("island", lambda x: "Biscoe-Point"), "'island' holds.*spellings of one thing"),
        ({"x": ["ab", "cd"] * 9 + ["<b>ab</b>"]}, "'x' holds.*'<b>ab</b>'"),
        (once("sex", lambda x: "N/A"), "'sex' holds 'N/A'.*missing_values"),
        (written("bill_length_mm", "{} mm".format), "'bill_length_mm' holds amounts"),
        (written("body_mass_g", "${:,.2f}".format), "'body_mass_g' holds amounts"),
        ({"price": ["$5.50", "$7"] * 9}, r"'price' holds amounts.*'\$5.50'"),
        ({"price": ["USD 5.50", "R$ 7,25"] * 9}, "'price' holds amounts"),
        ({"mass": ["39.1 grams", "7.5 grams"] * 9}, "'mass' holds amounts"),
        ({"x": ["yes", "no"] * 9 + ["1", "2", "3"]}, "'x' has the strays '1', '2', '3'"),
        ({"x": ["yes", "no"] * 99 + ["2024-01-02"]}, "'x' has the strays '2024-01-02'"),
        ({"share": ["5%", "10%", "20%"] * 9}, "'share' holds amounts"),
        (CLEAN.assign(ring=[f"N{i}A" for i in CLEAN.index]), "'ring'.*like an identifier"),
        (CLEAN.assign(BirdID=CLEAN.index**2), "'BirdID'.*an identifier"),
        (CLEAN.reindex([0, 1, -1, 2]), "1 empty row.s., first row 2"),
        ({"item": ["a", "b", "Total"], "n": [1, 2, 3]}, "'item' holds 'Total' in one row"),
        ({"item": ["TOTAL:", "a", "b"], "n": [3, 1, 2]}, "'item' holds 'TOTAL:' in one row"),
        ({"Report": ["zip", *CLEAN["zip"]]}, "holds codes, but also 'zip'"),
        ({"a;b": ["x;1", "y;2"]}, "'a;b' is the only one.*separator ';'"),
        ({"a,b": ["x,1", "y,2"]}, "separator ','"),
        ([["x|1|2"], ["y|2|3"]], r"separator '\|'"),
        ({"x": ["yes", "no"] * 196 + ["1", "2", "3"]}, "'x' has the strays '1', '2', '3'"),
        ({"x": ["yes", "no"] * 196 + [0]}, "'x' has the strays 0 "),
        ({"x": ["1.5", "2.5", "?", "-"]}, "'x' has the strays.*missing_values"),
    ],
)
def test_a_likely_mistake_is_refused_unless_the_columns_are_listed(table, message):
    with pytest.raises(ValueError, match=f"(?s){message}.*categorical"):
        nn.TableEncoder().fit(table)
    rows, width = pd.DataFrame(table).shape
    assert len(nn.TableEncoder(categorical=range(width)).fit_transform(table)) == rows


def test_a_column_that_numbers_the_rows_is_a_quantity_with_advice():
    table = {"index": np.arange(30)[::-1]}
    with pytest.warns(nn.TableWarning, match="'index'.*numbers the rows"):
        inputs = nn.TableEncoder(standardize=False).fit_transform(table)
    assert_array_equal(inputs[:, 0], table["index"])
    assert nn.TableEncoder(numerical=["index"]).fit(table).n_features_in_ == 1


def test_a_point_before_three_digits_is_decimal_only_where_fit_rules_out_thousands():
    encoder = nn.TableEncoder(standardize=False)
    assert encoder.fit({"x": [1.5, 150.25]}).transform({"x": ["3.750"]}).tolist() == [[3.75]]
    for seen, cell in [([950, 980], "1.050"), ([1.5, 2.5], "3,750")]:
        with pytest.raises(ValueError, match="pass decimal="):
            encoder.fit({"x": seen}).transform({"x": [cell]})


@pytest.mark.parametrize("gap", [-200, "-200", "-200,0"])
@pytest.mark.parametrize(
    "cells", [["-200,00", "1,5", "2,5"], ["-2e2", "1.5", 2.5], [-200, 1.5, 2.5]]
)
def test_a_missing_value_is_a_gap_in_any_notation(gap, cells):
    encoder = nn.TableEncoder(missing_values=[gap], standardize=False)
    assert encoder.fit_transform({"x": cells}).tolist() == [[2, 1], [1.5, 0], [2.5, 0]]


def test_finding_columns_by_name_takes_linear_work(monkeypatch):
    table, calls, bare = {f"gene {i}": [i, i + 1.5] for i in range(200)}, [], columns._bare
    encoder = nn.TableEncoder().fit(table)
    monkeypatch.setattr(columns, "_bare", lambda name: calls.append(name) or bare(name))
    inputs = encoder.transform({name.upper(): table[name] for name in reversed(table)})
    assert inputs.tolist() == [[-1] * 200, [1] * 200] and len(calls) <= 3 * 200


@pytest.mark.parametrize(
    "cells",
    [
        ["A+", "A-", "A", "C++", "C#", "C", "<5", ">5", "1-2", "12"],
        ["None", "Some", "Na", "K"],
        ["iOS 16.4", "USB 3.0", "v1.2"],
        ["1st", "2nd", "3rd", "4B"],
        ["Smith, John", "Doe, Jane", "none"],
        ["1.2.10", "1.3.11", "2.0.12"],
        [f"state {i}" for i in range(50)] * 3,
    ],
)
def test_true_categories_raise_no_alarm(cells):
    assert nn.TableEncoder().fit_transform({"x": cells}).shape[1] == len(set(cells))


def test_years_and_listed_columns_raise_no_alarm():
    table = {
        "year": range(1980, 2020),
        "paid": range(0, 80, 2),
        "code": ["NA", *map(str, range(39))],
    }
    assert nn.TableEncoder(categorical=["Code"]).fit_transform(table).shape == (40, 42)


@pytest.mark.parametrize("layout", [lambda cells: {"x": cells}, lambda cells: [[x] for x in cells]])
def test_memory_does_not_follow_the_longest_cell(layout):
    table = layout(["a", "b"] * 10_000 + ["x" * 5000])
    tracemalloc.start()
    try:
        inputs = nn.TableEncoder().fit_transform(table)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5 * inputs.nbytes


@pytest.mark.parametrize("table", [CLEAN, pd.DataFrame(SAME["3.750 beside 39,1"])])
def test_the_tallies_of_parts_add_up_to_the_whole(table):
    def tally(name, rows):
        return Tally.of(name, Column(table[name][rows], [""]), coded=False)

    tallies = {
        k: tally(k, slice(1)) + tally(k, slice(1, 30)) + tally(k, slice(30, None)) for k in table
    }
    assert_allclose(nn.TableEncoder()._learn(tallies).transform(CLEAN), INPUTS, atol=1e-12)


def test_a_pipeline_gives_dataframes_on_request(tmp_path):
    table = CLEAN.set_index(CLEAN.index * 2)
    expected = pd.DataFrame(INPUTS, table.index, ENCODER.get_feature_names_out().tolist())
    pipeline = sklearn.clone(make_pipeline(nn.TableEncoder()).set_output(transform="pandas"))
    pd.testing.assert_frame_equal(pipeline.fit_transform(table), expected)
    nn.save(pipeline[0], tmp_path / "encoder")
    pd.testing.assert_frame_equal(nn.load(tmp_path / "encoder").transform(table), expected)
    with sklearn.config_context(transform_output="pandas"):
        pd.testing.assert_frame_equal(ENCODER.transform(table), expected)
    with pytest.raises(ValueError, match="transform must be one of"):
        nn.TableEncoder().set_output(transform="excel")


@pytest.mark.parametrize("suffix", ["safetensors", "pickle"])
def test_an_encoder_of_release_0_1_keeps_its_columns(suffix):
    """It took codes for numbers, and dates, decimal commas and every spelling for categories."""
    path, extra = Path(__file__).parents[1] / "files" / "TableEncoder-untidy-1.safetensors", {}
    encoder = nn.load(path, extra=extra)
    if suffix == "pickle":
        encoder = pickle.loads(extra["pickle"])
    assert_array_equal(encoder.transform(extra["X"]), extra["inputs"])
    assert encoder.get_feature_names_out().tolist() == extra["names"]
    assert sklearn.clone(encoder).get_params()["decimal"] is None


@pytest.mark.parametrize(
    "stray",
    ["Adlie", "Adelei", "<b>Adelie</b>", "**Adelie**", "\x1b[32mAdelie\x1b[0m", "Adelie\nmore"],
)
def test_a_rare_misspelling_of_a_common_category_is_refused(stray):
    table = {"x": ["Adelie", "Gentoo"] * 20 + [stray]}
    with pytest.raises(ValueError, match=r"column 'x'.*spellings.*'Adelie'|'Adelie'.*spellings"):
        nn.TableEncoder().fit(table)
    assert nn.TableEncoder(categorical="x").fit_transform(table).shape == (41, 3)


@pytest.mark.parametrize(
    "cells", [["male"] * 50 + ["female"], ["room 101"] * 50 + ["room 102"], ["Iran", "Iraq"] * 30]
)
def test_categories_that_are_merely_alike_pass(cells):
    assert nn.TableEncoder().fit_transform({"x": cells}).shape == (len(cells), 1)


def test_rows_may_come_from_an_iterator_but_not_from_a_file():
    rows = csv.DictReader(io.StringIO("a,b\n1,3_5\n3,35_0\n"))
    assert nn.TableEncoder().fit_transform(rows).tolist() == [[-1, 1], [1, 0]]
    for file in "table.csv", io.StringIO("a\n1\n"):
        with pytest.raises(TypeError, match="not a file"):
            nn.TableEncoder().fit_transform(file)


def test_unread_dates_and_numbers_whose_squares_overflow_are_refused():
    months = [f"{year}-{month:02}" for year in (2023, 2024) for month in range(1, 13)]
    for cells in months, [f"{day}. März 2024" for day in range(1, 20)], [20231231, 20240101]:
        with pytest.raises(ValueError, match=r"column 'x'.*dates"):
            nn.TableEncoder().fit({"x": cells * 5})
    with pytest.raises(ValueError, match=r"column 'x'.*1e\+200.*missing_values"):
        nn.TableEncoder().fit({"x": [1.0, 2.0, -1e200]})


def test_a_time_zone_counts_however_it_is_written():
    times = ["06:00Z", "07:00+01:00", "08:00:00 +0200", "1:00 AM GMT-0500"]
    days = nn.TableEncoder(standardize=False).fit_transform([[f"1970-01-01 {t}"] for t in times])
    assert days.tolist() == [[0.25]] * 4
