"""Text files: bytes to text, the separator, and cells as written.

The text is held as UTF-8 bytes, which is what Polars reads, so a large file is not copied again.
"""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import polars as pl

from churnlens.errors import DataError, FileError, OptionError
from churnlens.tables.layout import HEAD_ROWS, header_row, trim
from churnlens.tables.raw import RawTable
from churnlens.tables.schema import ReadOptions, check_width
from churnlens.wording import option

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*\r?\n', re.IGNORECASE)
_SAMPLE_LINES = 40
_SAMPLE_CHARACTERS = 20_000


def read_delimited(content: bytes, name: str, options: ReadOptions) -> RawTable:
    text = _as_utf8(content, name, options.encoding).removeprefix(codecs.BOM_UTF8)
    if text.find(b"\n", 0, len(text) - 1) < 0:
        text = text.replace(b"\r", b"\n")
    separator = stated_separator(options.separator)
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = separator or declared[1].decode(), text[declared.end() :]
    separator = separator or _sniff(text)
    if separator == " ":
        text, separator = _aligned_to_tabs(text, name), "\t"
    head = list(islice(_records(text, separator, name, strict=False), HEAD_ROWS))
    position = header_row([row for _, row in head])
    if position is None:
        raise DataError(f"There is nothing in {name}.")
    last_line, header = head[position]
    check_width(len(header), name)
    below = [row for _, row in head[position + 1 :] if row]
    # R's write.table gives its row numbers no header cell.
    if below and all(len(row) == len(header) + 1 and row[0] == str(number) for number, row in enumerate(below, 1)):
        header = ["", *header]
    body = _regular_body(text, separator, last_line, len(header), len(below[0]) if below else 0)
    if body is None:
        body = _irregular_body(text, separator, last_line, len(header), name)
    frame, findings = trim(header, body, sum(any(map(str.strip, row)) for _, row in head[:position]))
    return RawTable(name, tuple(frame.columns), frame, options, tuple(findings), point_in_doubt=separator == ";")


def _as_utf8(content: bytes, name: str, encoding: str | None) -> bytes:
    if encoding:
        try:
            return content.decode(encoding).encode()
        except LookupError:
            raise OptionError(f"{option('encoding')} {encoding!r} is unknown. Try utf-8, utf-16 or cp1252.") from None
        except UnicodeError as error:
            raise FileError(f"{name} is not in {encoding}: {error}. Give another {option('encoding')}.") from None
    encoding = "utf_8" if content.isascii() else _detect(content)
    text = content if encoding in ("utf_8", None) else content.decode(str(encoding), "replace").encode()
    if encoding is None or text.count(0, 0, 1024) > 2:
        raise FileError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252, nor an Excel or Parquet file. "
            f"If it is text, name its encoding with {option('encoding')}."
        )
    return text


def _detect(content: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # Tables do not read like prose, so the library's ranking would turn some valid UTF-8 into "ZÃ¼rich": ours decides.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    return min((name for match in matches for name in match.could_be_from_charset), key=_ENCODINGS.index, default=None)


def stated_separator(stated: str | None) -> str | None:
    separator = _SEPARATOR_NAMES.get(stated.lower(), stated) if stated else None
    if separator and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n'):
        raise OptionError(f"{option('separator')} must be one character such as ';', or tab or space, not {stated!r}.")
    return separator


def _lines(text: bytes) -> Iterator[str]:
    return (line.decode(errors="replace") for line in io.BytesIO(text))


def _sniff(text: bytes) -> str:
    lines = list(islice(filter(str.strip, _lines(text)), _SAMPLE_LINES))
    # Decimal commas can outnumber the semicolons between them, but they are not in the header.
    candidates = [mark for mark in _SEPARATORS if all(mark in line for line in lines)] or _SEPARATORS
    if len(candidates) == 1:
        return candidates[0]
    from clevercsv import Detector, Error  # which takes a tenth of a second to load

    sample = "".join(lines)[:_SAMPLE_CHARACTERS].replace("\0", "")
    with suppress(Error):
        if sample and (dialect := Detector().detect(sample, delimiters=candidates)) and dialect.delimiter:
            return dialect.delimiter
    return " "


def _aligned_to_tabs(text: bytes, name: str) -> bytes:
    """Columns kept apart by spaces: by any gap if that gives each line as many values, else by wide gaps."""
    lines = pl.Series([text.decode(errors="replace")]).str.split("\n").explode().str.strip_chars()
    filled = lines.filter(lines != "")
    if filled.is_empty():
        return b""
    for gap in (r'("[^"]*")\s+|\s+', r'("[^"]*")\s+|\s{2,}'):
        tabbed = filled.str.replace_all(gap, "${1}\t")
        tabs = tabbed.str.count_matches("\t", literal=True)
        start = (tabs == tabs[-1]).arg_true()[0]
        # Lines above may be titles, but only if what follows them starts like a header.
        if (tabs[start:] == tabs[-1]).all() and (start == 0 or not re.search(r"(^|\s)[-0-9.]+(\s|$)", filled[start])):
            return "\n".join(tabbed.to_list()).encode()
    raise FileError(
        f"Cannot tell the columns of {name} apart: its lines hold different numbers of values. "
        f"Name the separator with {option('separator')}, or save the file as CSV."
    )


def _records(text: bytes, separator: str, name: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            yield line, row
    except csv.Error as error:
        raise FileError(
            f"Cannot read line {line + 1:,} of {name} ({str(error).partition(' - ')[0]}). Check its quotation marks: "
            "a value that opens with one must close with one, and any inside it must be doubled."
        ) from None


def _regular_body(text: bytes, separator: str, skip: int, width: int, first_width: int) -> pl.DataFrame | None:
    """None for what Polars would refuse or misread: stray quotes, long rows, a space after each separator."""
    header_line = next(islice(_lines(text), skip - 1, None))
    if header_line.count(separator) == header_line.count(f"{separator} ") > 0:
        return None
    # Some programs end each row, but not the header, with a separator.
    schema = {str(position): pl.String for position in range(width + (first_width > width))}
    try:
        body = pl.read_csv(
            text, has_header=False, separator=separator, skip_lines=skip, schema=schema, raise_if_empty=False
        )
    except pl.exceptions.PolarsError:
        return None
    return None if body.width > width and body.to_series(width).count() else body


def _irregular_body(text: bytes, separator: str, skip: int, width: int, name: str) -> pl.DataFrame:
    """Python's reader is slower, but takes files typed by hand and knows which line it is on."""
    rows = []
    for line, row in _records(text, separator, name, strict=True):
        if line > skip:
            if any(map(str.strip, row[width:])):
                raise FileError(
                    f"Line {line:,} of {name} has {len(row)} values, but the header has {width}. "
                    f"Put values that contain {separator!r} in double quotes, or give {option('separator')}."
                )
            rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
    return pl.DataFrame(rows, schema={str(position): pl.String for position in range(width)}, orient="row")
