import subprocess
import sys
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from churnlens.errors import ColumnError, LimitError
from churnlens.tables import ReadOptions, open_table
from churnlens.tables.schema import MAX_LEVELS
from tests.support import CASES


def typed(cells, kind=None, name="x", **options):
    return open_table({name: cells}, ReadOptions(**options)).typed(kinds={name: kind} if kind else {})


def values(cells, kind=None, **options):
    return typed(cells, kind, **options).frame.to_series().to_list()


def codes(table):
    return [finding.code for finding in table.findings]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "12"], [1234.5, 1234, 12]),
        (["1.234,5", "1.234", "12"], [1234.5, 1234, 12]),
        (["1 234,5", "1\u202f234", "1'234.25"], [1234.5, 1234, 1234.25]),
        (["1,23,456", "1,000"], [123456, 1000]),
        (["$5", "-$1.5", "($2.50)", "5-", "−6", " $ -   "], [5, -1.5, -2.5, -5, -6, 0]),
        (["3 €", "EUR 4"], [3, 4]),
        (["12.5%", "7 %", "0"], [0.125, 0.07, 0]),
        (["12%", "15", "20"], [12, 15, 20]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1,5", "2.5"], [1.5, 2.5]),
        (["\uff14\uff12", "1.5", "1e3"], [42, 1.5, 1000]),
        (["1", " ", "N/A", "null", "#DIV/0!", "-", "NaN", "inf", "2"], [1, *[None] * 7, 2]),
    ],
)
def test_numbers(cells, expected):
    assert values(cells) == expected


def test_a_number_that_could_be_either_is_asked_about(read):
    for content in ('a,b\n"1,234",x\n"2,345",y\n', "a;b\n1.234;x\n2.345;y\n", "a,b\n1.200,x\n950,y\n"):
        with pytest.raises(ColumnError, match=r"could be 12.. or 1\.2.*decimal="):
            read(content).typed()
    assert values(["1,234"], decimal=",") == [1.234]
    assert values(["1,234"], decimal=".") == values(["1.234"], decimal=",") == [1234]
    assert read("a;b\n1.234;0,5\n").typed().frame.row(0) == (1234, 0.5)


def test_types_are_settled_on_the_whole_column():
    assert values(["1"] * 5000 + ["2,5"])[-1] == 2.5
    assert values([None] * 4999 + ["2.5", None])[-2] == 2.5
    assert typed([str(n) for n in range(100)] + [f"kind {n % 9}" for n in range(900)]).types["x"].kind == "category"


def test_a_few_stray_words_are_counted_and_shown():
    table = typed([*map(str, range(50)), "tbd", "tbd", "about 7"])
    assert table.frame["x"].null_count() == 3
    assert table.findings[-1].details == {"cells": 3, "kind": "number", "examples": ["tbd", "about 7"]}


def test_blank_numbers_case():
    table = open_table(CASES / "blank_numbers.csv").typed(["Total Charges ($)"])
    assert [(finding.code, finding.details["cells"]) for finding in table.findings] == [("blank_numbers", 4)]


def test_amounts_with_units_do_not_pass_as_categories_unremarked():
    assert codes(typed([f"{n} months" for n in range(40)])) == ["numbers_as_category"]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["0", "1", "2"] * 30 + ["3+"], ("0", "1", "2", "3+")),
        (["02134", "2134", "10001"], ("02134", "2134", "10001")),
        (["NA", "None", "Unknown", "EU", "", "#N/A"], ("EU", "NA", "None", "Unknown")),
        (["Café", "Café", "CAFE\u0301 ", "\uff43afé", "café.", "b"], ("Café", "b")),
        (["TRUE", "false", "NA", "Vrai"], ("False", "True")),
        (["Yes", "Yes", "y", "1", "No"], ("No", "Yes")),
    ],
)
def test_categories(cells, levels):
    assert typed(cells).types["x"].levels == levels


@pytest.mark.parametrize("cells", [[10, 2.5, 1, None], ["10", "2.50", "1.0", "NA"], ["10", "2,5", "1", ""]])
def test_numbers_forced_to_be_categories(cells):
    table = typed(cells, "category")
    assert table.types["x"].levels == ("1", "2.5", "10")
    assert table.arrays()["x"].tolist() == [2, 1, 0, -1]


def test_a_rare_level_is_not_missed():
    assert typed(["a", "b"] * 3000 + ["c", "a"]).frame["x"].to_list()[-2:] == ["c", "a"]


def test_too_many_levels():
    cells = pl.select(pl.format("k{}", pl.int_range(MAX_LEVELS + 1))).to_series()
    assert typed(cells).types["x"].kind == "text"
    with pytest.raises(LimitError, match="100,000"):
        typed(cells, "category")


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-25", "2024-03-01"],
        ["25/02/2024", "01/03/2024"],
        ["2024-02-25", "1 Mar 2024"],
        ["2/25/2024", "3/1/2024"],
        ["25.02.24", "01.03.24"],
        ["25 Feb 2024", "March 1st, 2024"],
        ["25-Feb-24", "1. März 2024"],
        ["25FEB2024", "Friday, 1 March 2024"],
        ["2024/2/25 00:00", "2024/3/1 12:00 AM"],
        ["20240225", "20240301"],
        [20240225, 20240301],
        ["45347", "45352"],
        [1708819200, 1709251200],
    ],
    ids=str,
)
def test_dates(cells):
    assert values(cells, name="order_date") == values(cells, "date") == [date(2024, 2, 25), date(2024, 3, 1)]


def test_times_become_utc():
    expected = [datetime(2024, 1, 1, 8), datetime(2024, 1, 2, 1, 30, 0, 500000)]
    assert values(["2024-01-01T10:00:00+02:00", "2024-01-01T20:00:00.5-05:30"]) == expected
    assert values(["2024-01-01 08:00Z", "Jan 1, 2024 8:00:00.5 PM -0530"]) == expected
    assert values(pd.Series(expected).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")) == expected


def test_where_two_readings_of_dates_fit_the_user_is_asked():
    cells = ["01/03/2024", "02/03/2024"]
    with pytest.raises(ColumnError, match=r"01 March 2024 .* or 03 January 2024 .*date_format="):
        values(cells)
    with pytest.raises(ColumnError, match="date_format="):
        values(["24-01-15", "24-02-28"])
    for stated in ("%d/%m/%Y", "day-first", "DD/MM/YYYY"):
        assert values(cells, date_format=stated)[0] == date(2024, 3, 1)
    assert values(["01032024"], "date", date_format="%d%m%Y") == [date(2024, 3, 1)]
    assert open_table({"x": cells, "y": [1, 2]}).typed(["y"]).frame.height == 2


def test_dates_that_contradict_each_other_or_the_option():
    with pytest.raises(ColumnError, match="mixes"):
        values(["25/02/2024", "02/26/2024"])
    with pytest.raises(ColumnError, match="does not fit"):
        values(["02/26/2024"], date_format="day-first")


def test_an_amount_is_no_date():
    assert typed([45347, 45352], name="spend_to_date").types["spend_to_date"].kind == "number"


def test_ids_are_kept_as_written():
    cells = ["007", "7", "NA", "a", "A", "A ", "123456789012345678901234"]
    table = typed([*cells, " "], "text")
    assert table.frame["x"].to_list() == [*cells, None]
    assert codes(table) == ["ids_differ_by_spaces"]
    assert codes(typed(["1.23457E+15"], "text")) == ["ids_rounded"]


def test_every_source_gives_the_same_table(tmp_path):
    frame = pl.DataFrame(
        {
            "auto": [True, False, None],
            "plan": ["b", None, "a"],
            "calls": [None, 1, 2],
            "spend": [1.5, None, 2.25],
            "joined": [date(2024, 1, 2), None, date(2024, 3, 4)],
        }
    )
    frame.write_csv(tmp_path / "t.csv")
    frame.write_excel(tmp_path / "t.xlsx")
    frame.write_parquet(tmp_path / "t.parquet")
    pandas = frame.to_pandas()
    sources = [
        *tmp_path.iterdir(),
        frame.lazy(),
        frame.cast({"plan": pl.Categorical, "spend": pl.Decimal(8, 2)}),
        frame.cast({"plan": pl.Enum(["z", "a", "b"])}),
        frame.to_arrow(),
        pa.RecordBatchReader.from_stream(frame.to_arrow()),
        frame.to_dict(as_series=False),
        frame.to_dicts(),
        pandas,
        pandas.astype(object),
        pandas.astype({"plan": "category"}),
        pandas.convert_dtypes(),
        pandas.convert_dtypes(dtype_backend="pyarrow"),
        pandas.set_index("auto"),
    ]
    expected = open_table(frame).typed()
    for source in sources:
        table = open_table(source).typed()
        assert table.types == expected.types
        np.testing.assert_equal(table.arrays(), expected.arrays())


def test_mixed_python_values():
    assert values([1, "2.5", Decimal("3.25"), None, float("nan"), pd.NA]) == [1, 2.5, 3.25, None, None, None]


def test_floats_are_not_copied():
    floats = np.linspace(0, 1, 100)
    for frame in (pl.DataFrame({"x": floats}), pd.DataFrame({"x": floats})):
        assert np.shares_memory(open_table(frame).typed().arrays()["x"], frame["x"].to_numpy())


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_reading_loads_no_heavy_library(tmp_path):
    frame = pl.DataFrame({"a": ["x", "y"], "b": [1 / 3, 2]})
    frame.write_excel(tmp_path / "t.xlsx")
    frame.write_parquet(tmp_path / "t.parquet")
    frame.sample(60_000, with_replacement=True).write_csv(tmp_path / "t.csv")
    run_python(
        "import sys; from churnlens.tables import *\n"
        f"for path in {[str(path) for path in tmp_path.iterdir()]}:\n"
        "    assign_roles(open_table(path), reserved=[]).table.arrays()\n"
        "assert not {'pandas', 'pyarrow', 'scipy'} & set(sys.modules)"
    )


def test_pandas_needs_no_pyarrow():
    run_python(
        "import sys; sys.modules['pyarrow'] = None\n"
        "import pandas as pd; from churnlens.tables import open_table\n"
        "frame = pd.DataFrame({'a': ['x', None], 'b': pd.array([1, None]), 'c': pd.Categorical([None, 'y'])})\n"
        "assert open_table(frame).typed().frame.rows() == [('x', 1, None), (None, None, 'y')]"
    )


def test_padding_with_nul_makes_no_new_level(read):
    table = read("city,n\nParis,1\nParis\0\0,2\nBonn,3\n").typed()
    assert table.frame["city"].to_list() == ["Paris", "Paris", "Bonn"]


@pytest.mark.parametrize(
    ("other", "first"), [("0.125", 1.234), ("2.5", 1.234), ("2,5", 1234), ("1.234.567", 1234), ("7", 1.234)]
)
@pytest.mark.parametrize("stray", [None, "n/a"])
def test_three_decimals_follow_the_mark_that_another_column_proves(other, first, stray):
    table = open_table(pl.DataFrame({"x": ["1.234", "5.678", "9.876", stray], "other": [other] * 4})).typed()
    assert table.frame["x"][0] == first and table.frame["x"].null_count() == 1


@pytest.mark.parametrize(
    ("cells", "levels"), [([True, None, False], ("False", "True")), ([True, True, None], ("True",))]
)
def test_booleans_are_a_category_of_the_values_that_occur(cells, levels):
    table = typed(pl.Series(cells))
    assert table.types["x"].levels == levels
    assert table.frame["x"].to_list() == [None if cell is None else str(cell) for cell in cells]


@pytest.mark.parametrize("rows", [30, 60_000])
def test_every_way_to_arrays_gives_the_same(rows):
    blank = np.arange(rows) % 3 == 0
    frame = pd.DataFrame(
        {
            "float": np.where(blank, np.nan, np.arange(rows)),
            "single": np.arange(rows, dtype=np.float32),
            "whole": np.arange(rows),
            "gappy": pd.array(np.where(blank, None, 7), "Int8"),
            "plan": pd.Categorical.from_codes(np.arange(rows) % 3 - 1, ["b", "a"]),
        }
    )
    table = open_table(frame).typed()
    expected = {name: frame[name].to_numpy(float, na_value=np.nan) for name in frame.columns[:-1]}
    expected["plan"] = frame["plan"].cat.codes.to_numpy()
    backwards = replace(table, frame=table.frame.reverse()).arrays()
    for name, column in expected.items():
        for found in (table.arrays()[name], table.uncopied(table.types)[name], backwards[name][::-1]):
            np.testing.assert_array_equal(found, column, strict=True)
