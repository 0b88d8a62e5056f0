"""Excel and OpenDocument workbooks. Cells become text, so that they are typed by the same rules as a CSV file's."""

from typing import TYPE_CHECKING

import polars as pl

from churnlens.errors import DataError, FileError, OptionError
from churnlens.findings import Finding
from churnlens.tables.layout import HEAD_ROWS, header_row, trim
from churnlens.tables.raw import RawTable, match_names
from churnlens.tables.schema import ReadOptions, check_width
from churnlens.wording import listing, option

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet


def read_workbook(content: bytes, name: str, options: ReadOptions) -> RawTable:
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        sheet = _choose_sheet(book, name, options.sheet)
        check_width(sheet.width, name)
        cells = _cells(book, sheet)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise FileError(f"Cannot read {name} as a workbook ({cause}). Save it again, without a password.") from None
    head = cells.head(HEAD_ROWS).rows()
    position = header_row(head)
    if position is None:
        raise DataError(f"There is nothing in sheet {sheet.name!r} of {name}.")
    frame, findings = trim(head[position], cells.slice(position + 1), sum(map(any, head[:position])))
    if options.sheet is None and len(book.sheet_names) > 1:
        message = (
            f"Read sheet {sheet.name!r}, the largest of {listing(book.sheet_names)}. "
            f"Choose another with {option('sheet')}."
        )
        findings.insert(0, Finding("sheet_chosen", message, details={"sheet": sheet.name}))
    return RawTable(name, tuple(frame.columns), frame, options, tuple(findings))


def _choose_sheet(book: "ExcelReader", name: str, wanted: str | int | None) -> "ExcelSheet":
    names = book.sheet_names
    if wanted is not None:
        numbered = [sheet for number, sheet in enumerate(names, 1) if str(number) == str(wanted)]
        names = (match_names(str(wanted), names) or numbered)[:1]
    if not names:
        raise OptionError(f"There is no sheet {wanted!r} in {name}. Its sheets are {listing(book.sheet_names, 20)}.")
    sheets = (book.load_sheet(sheet, header_row=None, dtypes="string") for sheet in names)
    return max(sheets, key=lambda sheet: (sheet.visible == "visible", sheet.height * sheet.width))


def _cells(book: "ExcelReader", sheet: "ExcelSheet") -> pl.DataFrame:
    if not sheet.width:
        return pl.DataFrame()
    text = pl.DataFrame(sheet)
    # As text, fastexcel rounds to nine decimals, which would tie small scores: take such cells from a second reading.
    rounded = [column.name for column in text if column.str.contains(r"^-?[0-9]+\.[0-9]{7,9}$").any()]
    if not rounded:
        return text
    exact = pl.DataFrame(book.load_sheet(sheet.name, header_row=None, dtypes="float"))
    differs = {name: (text[name].cast(pl.Float64, strict=False) != exact[name]).fill_null(False) for name in rounded}
    return text.with_columns(exact[name].cast(pl.String).zip_with(differs[name], text[name]) for name in rounded)
