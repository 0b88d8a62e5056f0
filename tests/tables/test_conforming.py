import gc
import weakref
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from churnlens.arrays import BLANK, UNSEEN
from churnlens.errors import ColumnError
from churnlens.tables import ColumnType, conform_record, open_table
from tests.support import public

TYPES = {
    "plan": ColumnType("category", ("Basic", "Pro")),
    "tier": ColumnType("category", ("1", "2.5")),
    "auto": ColumnType("category", ("No", "Yes")),
    "spend": ColumnType("number", decimal=","),
    "joined": ColumnType("date", date_format="%d/%m/%Y"),
}
CELLS = {
    "plan": [
        ("Pro", 1),
        (" basic", 0),
        ("Gold", UNSEEN),
        ("None", UNSEEN),
        ("", BLANK),
        (None, BLANK),
        (np.nan, BLANK),
    ],
    "tier": [(1, 0), (1.0, 0), ("1", 0), ("2,50", 1), (np.float64(2.5), 1), (3, UNSEEN), ("NA", BLANK)],
    "auto": [(True, 1), (0, 0), ("YES", 1), ("false", 0), (np.True_, 1), ("maybe", UNSEEN)],
    "spend": [
        (2, 2),
        (2.5, 2.5),
        ("1,234", 1.234),
        (True, 1),
        ("true", 1),
        (" ", np.nan),
        (np.inf, np.nan),
        (None, np.nan),
    ],
    "joined": [
        (date(1970, 1, 3), 2),
        ("1970-01-03", 2),
        ("03/01/1970", 2),
        (datetime(1970, 1, 3, 12), 2.5),
        (None, np.nan),
    ],
}


@pytest.mark.parametrize(("name", "cell", "expected"), [(name, *case) for name in CELLS for case in CELLS[name]])
def test_a_record_and_a_table_follow_the_same_rules(name, cell, expected):
    types = {name: TYPES[name]}
    from_table = open_table({name.upper(): [cell]}).conformed(types).arrays()[name]
    from_record = conform_record({name.upper(): cell}, types)[name]
    np.testing.assert_equal([from_table, from_record], [[expected], [expected]])
    assert from_table.dtype == from_record.dtype


def test_unseen_levels_follow_the_models_own():
    table = open_table({"plan": ["Gold", "pro", "gold "]}).conformed({"plan": TYPES["plan"]})
    assert table.frame["plan"].dtype == pl.Enum(["Basic", "Pro", "Gold"])
    assert table.arrays()["plan"].tolist() == [UNSEEN, 1, UNSEEN]


def test_one_error_lists_all_absent_columns():
    for conform in (open_table({"plan": ["Pro"]}).conformed, lambda types: conform_record({"plan": "Pro"}, types)):
        with pytest.raises(ColumnError, match="'tier', 'auto', 'spend' and 'joined'"):
            conform(TYPES)


def test_a_files_own_evidence_beats_the_training_files():
    table = open_table({"joined": ["01/03/1970", "01/13/1970"]}).conformed({"joined": TYPES["joined"]})
    assert table.arrays()["joined"].tolist() == [2, 12]


def test_words_in_a_number_column_are_refused():
    with pytest.raises(ColumnError, match=r"'spend' should hold numbers.*'high'"):
        open_table({"spend": ["high", "low"]}).conformed({"spend": TYPES["spend"]})


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_batches_add_up_to_the_whole(tmp_path, suffix):
    frame = pl.DataFrame({"plan": ["Pro", "Gold", "Basic", None, "Pro"], "joined": ["01/13/1970"] + ["01/02/1970"] * 4})
    getattr(frame, f"write_{suffix}")(tmp_path / "new")
    raw, types = open_table(tmp_path / "new"), {name: TYPES[name] for name in frame.columns}
    pieces = [table.arrays() for table in raw.batches(types, 2)]
    assert len(pieces) == 3
    joined = {name: np.concatenate([piece[name] for piece in pieces]) for name in types}
    np.testing.assert_equal(joined, raw.conformed(types).arrays())


@pytest.mark.parametrize(("last", "rows"), [("1.234", 2), ("1.234", 4), ("ask", 4)])
def test_a_short_last_batch_is_read_as_the_whole_is(tmp_path, last, rows):
    pl.DataFrame({"spend": ["1,5", "2,25", "3,5", "4,5", last]}).write_parquet(tmp_path / "new")
    raw, types = open_table(tmp_path / "new"), {"spend": ColumnType("number")}
    pieces = [table.arrays()["spend"] for table in raw.batches(types, rows)]
    np.testing.assert_equal(np.concatenate(pieces), [1.5, 2.25, 3.5, 4.5, 1234 if last == "1.234" else np.nan])


def test_points_that_grouped_thousands_in_training_do_so_in_scoring():
    types = open_table({"spend": ["1.234.567", "950", "12.500"]}).typed().types
    assert open_table({"spend": ["1.234", "2.001"]}).conformed(types).arrays()["spend"].tolist() == [1234, 2001]


def test_a_french_export_reads_as_the_same_rows_in_clean_form(read):
    path = public("telco_french_excel_tiny.csv")
    french = open_table(path)
    clean = read(path.read_text("utf-8-sig").replace(",", ".").replace(" ;", ";").replace(";", ","))
    types = open_table(public("telco.csv")).typed(french.columns).types
    arrays = french.conformed(types).arrays()
    np.testing.assert_equal(arrays, clean.conformed(types).arrays())
    assert arrays["TotalCharges"].tolist() == [29.85, 1889.5, 108.15]
    assert all((values >= 0).all() for values in arrays.values())


def test_other_columns_settle_the_decimal_mark_however_the_table_is_held(tmp_path):
    frame = pl.DataFrame({"spend": ["1.234"] * 8, "share": ["0,5", "0,25"] * 4})
    frame.write_parquet(tmp_path / "new")
    raw, lazy, types = open_table(frame), open_table(tmp_path / "new"), {"spend": ColumnType("number")}
    slim = raw.slimmed(raw.typed(["share"]))
    tables = [raw.conformed(types), slim.conformed(types), lazy.conformed(types), *lazy.batches(types, 4)]
    assert {value for table in tables for value in table.frame["spend"]} == {1234}


def test_a_decimal_comma_that_shows_only_in_a_later_batch_stops_the_reading_if_it_matters(tmp_path):
    def read(early):
        pl.DataFrame({"spend": [early] * 600 + ["2,5"] * 600}).write_parquet(tmp_path / "new")
        pieces = open_table(tmp_path / "new").batches({"spend": ColumnType("number")}, 600)
        return {value for piece in pieces for value in piece.frame["spend"]}

    assert read("12") == {12, 2.5}
    with pytest.raises(ColumnError, match=r"'1\.234', which could be 1234"):
        read("1.234")


def test_a_slimmed_table_lets_go_of_its_text_at_once():
    raw = open_table(pl.DataFrame({"spend": ["1.234", "2.345"], "share": ["0,5", "0,25"]}))
    text = weakref.ref(raw.cells)
    gc.disable()
    try:
        raw = raw.slimmed(raw.typed())
        assert text() is None
    finally:
        gc.enable()
