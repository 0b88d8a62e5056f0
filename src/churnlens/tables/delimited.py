"""Text files: bytes to text, the separator, and cells as written."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

import polars as pl

from churnlens.errors import DataError, FileError, OptionError
from churnlens.tables.layout import HEAD_ROWS, header_row, trim
from churnlens.tables.raw import RawTable
from churnlens.tables.schema import ReadOptions, check_width
from churnlens.wording import option

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n', re.IGNORECASE)
_SAMPLE_LINES = 40
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def read_delimited(content: bytes, name: str, options: ReadOptions) -> RawTable:
    text = _decode(content, name, options.encoding).lstrip("\ufeff")
    if text.find("\n", 0, len(text) - 1) < 0:
        text = text.replace("\r", "\n")
    separator = _stated_separator(options.separator)
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = separator or declared[1], text[declared.end() :]
    separator = separator or _sniff(text)
    if separator == " ":
        text, separator = _aligned_to_tabs(text, name), "\t"
    try:
        head = list(islice(_records(text, separator), HEAD_ROWS))
        position = header_row([row for _, row in head])
        if position is None:
            raise DataError(f"There is nothing in {name}.")
        last_line, header = head[position]
        check_width(len(header), name)
        below = [row for _, row in head[position + 1 :] if row]
        # R's write.table gives its row numbers no header cell.
        if below and all(len(row) == len(header) + 1 and row[0] == str(n) for n, row in enumerate(below, 1)):
            header = ["", *header]
        body = _body(text, separator, last_line, len(header), name)
    except csv.Error as error:
        raise FileError(f"Cannot read {name} as a table: {error}. Check its quotation marks.") from None
    frame, findings = trim(header, body, sum(any(map(str.strip, row)) for _, row in head[:position]))
    return RawTable(name, tuple(frame.columns), frame, options, tuple(findings), point_in_doubt=separator == ";")


def _decode(content: bytes, name: str, encoding: str | None) -> str:
    if encoding:
        try:
            return content.decode(encoding)
        except LookupError:
            raise OptionError(f"{option('encoding')} {encoding!r} is unknown. Try utf-8, utf-16 or cp1252.") from None
        except UnicodeError as error:
            raise FileError(f"{name} is not in {encoding}: {error}. Give another {option('encoding')}.") from None
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match))[:4096]:
        raise FileError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252, nor an Excel or Parquet file. "
            f"If it is text, name its encoding with {option('encoding')}."
        )
    return text


def _stated_separator(stated: str | None) -> str | None:
    separator = _SEPARATOR_NAMES.get(stated.lower(), stated) if stated else None
    if separator and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise OptionError(f"{option('separator')} must be one character such as ';', or tab or space, not {stated!r}.")
    return separator


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _sniff(text: str) -> str:
    from clevercsv import Detector

    sample = "".join(islice(filter(str.strip, _lines(text)), _SAMPLE_LINES))[:20_000]
    dialect = Detector().detect(sample, delimiters=[",", ";", "\t", "|"]) if sample else None
    return dialect.delimiter if dialect and dialect.delimiter else " "


def _aligned_to_tabs(text: str, name: str) -> str:
    """Columns kept apart by spaces: by wide gaps if the header has names of several words, else by any gap."""
    lines = pl.Series(text.split("\n")).str.strip_chars()
    filled = lines.filter(lines != "")
    if filled.is_empty():
        return ""
    for gap in (r'("[^"]*")\s+|\s+', r'("[^"]*")\s+|\s{2,}'):
        tabbed = filled.str.replace_all(gap, "${1}\t")
        tabs = tabbed.str.count_matches("\t", literal=True)
        start = (tabs == tabs[-1]).arg_true()[0]
        if (tabs[start:] == tabs[-1]).all() and (start == 0 or not re.search(r"(^|\s)[-0-9.]+(\s|$)", filled[start])):
            return "\n".join(tabbed.to_list())
    raise FileError(
        f"Cannot tell the columns of {name} apart: its lines hold different numbers of values. "
        f"Name the separator with {option('separator')}, or save the file as CSV."
    )


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def _body(text: str, separator: str, skip: int, width: int, name: str) -> pl.DataFrame:
    schema = {str(position): pl.String for position in range(width)}
    header_line = next(islice(_lines(text), skip - 1, None))
    spaced = header_line.count(separator) == header_line.count(f"{separator} ") > 0
    if not spaced:
        try:
            return pl.read_csv(
                text.encode(errors="replace"),
                has_header=False,
                separator=separator,
                skip_lines=skip,
                schema=schema,
                raise_if_empty=False,
            )
        except pl.exceptions.PolarsError:
            pass
    # Polars takes only regular files. Python's reader takes those typed by hand, and knows on which line it is.
    rows = []
    for line, row in _records(text, separator):
        if line > skip:
            if any(map(str.strip, row[width:])):
                raise FileError(
                    f"Line {line:,} of {name} has {len(row)} values, but the header has {width}. "
                    f"Put values that contain {separator!r} in double quotes, or give {option('separator')}."
                )
            rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
    return pl.DataFrame(rows, schema=schema, orient="row")
