"""The one way in: any source to a RawTable."""

import glob
import gzip
import os
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path

import polars as pl

from churnlens.errors import ColumnError, DataError, FileError, OptionError
from churnlens.tables.databases import is_uri, redact, run_query
from churnlens.tables.delimited import read_delimited
from churnlens.tables.frames import is_pandas, pandas_columns, refuse_spark, to_series
from churnlens.tables.layout import repeated_names
from churnlens.tables.raw import RawTable, reading
from churnlens.tables.schema import ReadOptions, Source, check_width
from churnlens.tables.spelling import unique_headers
from churnlens.tables.workbooks import read_workbook
from churnlens.wording import option

_IN_MEMORY = "the table"
_PARQUET, _GZIP, _WORKBOOKS = b"PAR1", b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_table(source: Source, options: ReadOptions = ReadOptions()) -> RawTable:  # noqa: B008  it is frozen
    """Settles the layout of a file, folder, glob, query or frame. Parquet is not loaded yet."""
    if isinstance(source, RawTable):
        return source
    refuse_spark(source)
    if is_uri(source):
        return _from_polars(run_query(source, options.query), "the query's result", options)
    if options.query:
        raise OptionError(
            f"{option('query')} needs a database URI, such as postgresql://user@host/name, as the source."
        )
    if isinstance(source, str | os.PathLike):
        return _from_path(source, options)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _from_polars(source, _IN_MEMORY, options)
    if is_pandas(source, "DataFrame"):
        return _from_readers(*pandas_columns(source), options)
    if isinstance(source, Mapping):
        columns = [to_series(values, str(name)) for name, values in source.items()]
        if len(lengths := {len(column) for column in columns}) > 1:
            raise ColumnError(f"The columns differ in length, from {min(lengths):,} to {max(lengths):,} values.")
        return _from_readers(list(source), [column.clone for column in columns], options)
    if hasattr(source, "column_names") and hasattr(source, "column"):
        readers = [partial(to_series, source.column(position)) for position in range(len(source.column_names))]
        return _from_readers(source.column_names, readers, options)
    if hasattr(source, "__arrow_c_stream__") and (rows := pl.Series(source)).dtype == pl.Struct:
        return _from_polars(rows.struct.unnest(), _IN_MEMORY, options)
    if isinstance(source, list) and source and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        return open_table({name: [row.get(name) for row in source] for name in names}, options)
    raise DataError(f"Expected a path or a Polars, pandas or Arrow table, not {type(source).__name__}.")


def source_files(source: str | os.PathLike[str]) -> list[Path]:
    """The file, or the Parquet files of the folder or glob."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111  Path's own raises on a name such as ~$book.xlsx
    if os.path.isdir(path):  # noqa: PTH112  and this on a name that is too long
        found = [file for file in path.rglob("*") if file.suffix.lower() in (".parquet", ".pq")]
        # Spark and its kin keep unfinished work and logs under such names.
        return sorted(
            file
            for file in found
            if file.is_file() and not any(part.startswith(("_", ".")) for part in file.relative_to(path).parts)
        )
    if os.path.exists(path):  # noqa: PTH110
        return [path]
    matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207  Path's own takes no absolute pattern
    return sorted(file for file in matches if file.is_file() and not file.name.startswith("_"))


def _from_path(source: str | os.PathLike[str], options: ReadOptions) -> RawTable:
    path = Path(source)
    if re.match(r"\w{2,}:/[^/]*@", path.as_posix()):
        raise FileError("A database URI must be given as a string that starts like postgresql://.")
    name = redact(path.name or str(path))
    with reading(name):
        files = source_files(source) if "\0" not in str(path) else []
        if not files:
            raise FileError(_absence(path))
        if files[0].is_file() and _is_parquet(files[0]):  # a pipe can be read only once
            return _from_polars(_scan_parquet(files, partitioned=not path.is_file()), name, options)
        if len(files) > 1:
            raise FileError(f"{name} matches {len(files):,} files, and only Parquet files can be read together.")
        content = files[0].read_bytes()
    if content.startswith(_GZIP):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise FileError(f"Cannot unpack {name}: {error}. Copy or export it again.") from None
    return (read_workbook if content.startswith(_WORKBOOKS) else read_delimited)(content, name, options)


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_PARQUET)) == _PARQUET


def _scan_parquet(files: list[Path], *, partitioned: bool) -> pl.LazyFrame:
    partitioned = partitioned and all("=" in file.parent.name for file in files)
    scans = [pl.scan_parquet(file, glob=False, hive_partitioning=partitioned) for file in files]
    # Monthly exports drift: columns change places, appear, or turn from whole numbers to decimals.
    return scans[0] if len(scans) == 1 else pl.concat(scans, how="diagonal_relaxed")


def _absence(path: Path) -> str:
    if path.is_dir():
        return f"The folder {path} holds no Parquet files. Name a file in it."
    neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    nearest = get_close_matches(path.name, neighbours, n=1, cutoff=0.8)
    return f"There is no file {redact(str(path))}." + (f" Did you mean {nearest[0]}?" if nearest else "")


def _from_polars(frame: pl.DataFrame | pl.LazyFrame, name: str, options: ReadOptions) -> RawTable:
    with reading(name):
        headers = frame.columns if isinstance(frame, pl.DataFrame) else frame.collect_schema().names()
    columns = _columns(headers, name)
    if list(columns) == headers:
        return RawTable(name, columns, frame, options)
    renamed = frame.rename(dict(zip(headers, columns, strict=True)))
    return RawTable(name, columns, renamed, options, tuple(repeated_names(headers)))


def _from_readers(
    headers: Sequence[object], readers: Sequence[Callable[[], pl.Series]], options: ReadOptions
) -> RawTable:
    columns = _columns(headers, _IN_MEMORY)
    return RawTable(
        _IN_MEMORY, columns, dict(zip(columns, readers, strict=True)), options, tuple(repeated_names(headers))
    )


def _columns(headers: Sequence[object], name: str) -> tuple[str, ...]:
    if not headers:
        raise DataError(f"There is nothing in {name}.")
    check_width(len(headers), name)
    return unique_headers(headers)
