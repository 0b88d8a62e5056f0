import gzip
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter

from churnlens.errors import ColumnError, DataError, FileError, LimitError, OptionError
from churnlens.tables import ReadOptions, open_table
from churnlens.tables.schema import MAX_COLUMNS

HEADER = "id,city,calls,spend\n"
BODY = "A1,Zürich,3,10.5\nA2,Köln,4,20.25\nA3,Zürich,5,7.5\nA4,Köln,1,1.5\n"
CLEAN = HEADER + BODY
ROWS = [("A1", "Zürich", 3, 10.5), ("A2", "Köln", 4, 20.25), ("A3", "Zürich", 5, 7.5), ("A4", "Köln", 1, 1.5)]
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "space after comma": CLEAN.replace(",", ", ").replace("Köln", '"Köln"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "titles": "Customers, by city\nExported:,2024-01-31\n\n" + CLEAN,
    "padded title": "Customers,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("A3", "\n,,,\n \nA3") + "\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "rows end in a separator": HEADER + BODY.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("A3", HEADER + "A3"),
    "units": HEADER + ",,-,$\n" + BODY,
    "total": CLEAN + "Total,,13,39.75\n",
    "total without a label": CLEAN + ",,13,39.75\n",
    "total and notes": CLEAN + "Grand Total:,,,39.75\n\nSource: the CRM\n(4 rows)\n",
    "fenced": "```csv\n" + CLEAN + "```\n",
    "spaces in headers": " id ,city\xa0,calls,  spend\n" + BODY,
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_saved_reads_as_the_clean_one(read, form):
    table = read(SAVED[form]).typed()
    assert table.frame.columns == ["id", "city", "calls", "spend"]
    assert table.frame.rows() == ROWS


@pytest.mark.parametrize("last", ["Total,Köln,2,3.5", "A5,,,", ",Köln,2,3.5", ",,2,3.5"])
def test_an_odd_last_customer_is_no_footer(read, last):
    assert read(CLEAN + last).typed().frame.height == 5


def test_what_is_skipped_is_reported(read):
    raw = read("Customers\n" + CLEAN + "\nTotal,,13,39.75\n")
    assert {f.code: f.details["rows"] for f in raw.findings} == {"title_rows": 1, "empty_rows": 1, "footer_rows": 1}


def test_valid_utf8_is_never_taken_for_windows_text(read):
    assert read("ville,prix\nZürich,5 €\nSão Paulo,6 €\n").typed().frame.rows() == [("Zürich", 5), ("São Paulo", 6)]


def test_a_stated_encoding(read):
    assert read("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250").typed().frame.row(0) == ("Łódź", 1)


def test_row_numbers_without_a_header_cell_do_not_shift_the_columns(read):
    assert read('"a","b"\n"1",5,6\n"2",7,8\n').typed(["a", "b"]).frame.rows() == [(5, 6), (7, 8)]


def test_inch_marks_do_not_join_rows(read):
    rows = [f'{n},{n % 3}" disk,1' if n % 500 < 2 else f"{n},tape,1" for n in range(5000)]
    frame = read("\n".join(["n,item,sold", *rows])).typed().frame
    assert frame["n"].to_list() == list(range(5000))


def test_headers_are_made_unique_and_found_loosely(read):
    raw = read(",Total  Charges,é,é,*\n1,2,3,4,5\n")
    assert raw.columns == ("column_1", "Total Charges", "é", "é_2", "*_")
    assert [raw.find(name) for name in ("total charges ", "TotalCharges", "E\u0301")] == ["Total Charges"] * 2 + ["é"]
    assert raw.typed(["*"]).frame.rows() == [(5,)]
    with pytest.raises(ColumnError, match=r"target=.*Did you mean 'Total Charges'"):
        raw.find("Total Chrages", "target")


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        ("", DataError, "nothing"),
        (HEADER, DataError, "no rows"),
        (CLEAN + "A5,Köln,1,1,234.5\n", FileError, "Line 6 .* 5 values"),
        (CLEAN.replace("A2,", 'A2,"'), FileError, "line 3 .* quotation marks"),
        (gzip.compress(CLEAN.encode())[:-9], FileError, "unpack"),
        (b"PK\x03\x04 cut short", FileError, "workbook"),
        (b"PAR1 cut short", FileError, "Cannot read"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", FileError, "not text"),
        ("a  b  c\n1  2  3\n4     5\n6  7  8\n", FileError, "columns"),
        (",".join(["a"] * (MAX_COLUMNS + 1)), LimitError, "limit"),
    ],
    ids=range(10),
)
def test_refusals_name_the_cause(read, content, error, cause):
    with pytest.raises(error, match=cause):
        read(content).typed()


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "customers.csv").touch()
    with pytest.raises(FileError, match=r"Did you mean customers\.csv"):
        open_table(tmp_path / "custmers.csv")


def test_a_workbook_with_its_data_on_a_later_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["About", "this file"])
        sheet = book.add_worksheet("Data")
        rows = [
            ["Customers"],
            ["id", "score", "joined", "auto", "rate"],
            ["007", 1 / 3, datetime(2024, 2, 1), True, 1.234],
            [7, 1e-12, datetime(2024, 3, 1), False, 2.345],
        ]
        for number, row in enumerate(rows):
            sheet.write_row(number + 1, 1, row)
    table = open_table(path).typed(kinds={"id": "text"})
    assert table.frame.rows() == [
        ("007", 1 / 3, date(2024, 2, 1), "True", 1.234),
        ("7", 1e-12, date(2024, 3, 1), "False", 2.345),
    ]
    assert table.findings[0].details == {"sheet": "Data"}
    assert open_table(path, ReadOptions(sheet="notes")).columns == open_table(path, ReadOptions(sheet=1)).columns
    with pytest.raises(OptionError, match="'Notes' and 'Data'"):
        open_table(path, ReadOptions(sheet="Orders"))


def test_parquet_folders_and_globs(tmp_path):
    for month, frame in enumerate([pl.DataFrame({" a": [1], "b": ["x"]}), pl.DataFrame({"b": ["y"], " a": [2.5]})]):
        frame.write_parquet(tmp_path / f"month={month}" / "part.parquet", mkdir=True)
    (tmp_path / "month=0" / "_SUCCESS").touch()
    for source in (tmp_path, f"{tmp_path}/*/*.parquet", f"{tmp_path}/*/*"):
        raw = open_table(source)
        assert "Parquet SCAN" in raw.scan().explain()
        assert raw.typed(["a", "b", "month"]).frame.rows() == [(1, "x", 0), (2.5, "y", 1)]
