"""A table whose layout is settled and whose types are not: columns are read and typed only when asked for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cache, cached_property
from itertools import pairwise

import polars as pl

from churnlens.errors import ColumnError, DataError, FileError
from churnlens.findings import Finding
from churnlens.tables.columns import Hints, conform, settle
from churnlens.tables.numbers import ROWS_FOR_A_MARK, DecimalHints, decimal_marks, refuse_doubtful
from churnlens.tables.schema import ColumnType, Kind, ReadOptions, Table, TypedColumn
from churnlens.tables.spelling import fold
from churnlens.threads import cores
from churnlens.wording import listing, option

_ROWS_WORTH_THREADS = 60_000
_NUMBERS_WORTH_THREADS = 4_000_000
_NUMBERS_A_TEXT_CELL_COSTS = 20

Cells = pl.DataFrame | pl.LazyFrame | Mapping[str, Callable[[], pl.Series]]


@dataclass(frozen=True, eq=False)
class RawTable:
    """`name` is for messages. `point_in_doubt` marks a file with semicolons, where 1.234 may well be 1234."""

    name: str
    columns: tuple[str, ...]
    cells: Cells = field(repr=False)
    options: ReadOptions = field(default_factory=ReadOptions, repr=False)
    findings: tuple[Finding, ...] = ()
    point_in_doubt: bool = False
    first_text: pl.DataFrame | None = field(default=None, repr=False)  # the source's, if `cells` no longer hold it

    @cached_property
    def height(self) -> int:
        """The number of rows. Parquet is not loaded for it."""
        if not isinstance(self.cells, pl.LazyFrame):
            return len(self.read(self.columns[:1])[0])
        with reading(self.name):
            return int(self.cells.select(pl.len()).collect().item())

    def find(self, wanted: str, option_name: str | None = None) -> str:
        """The column of that name: exact, or else ignoring case, spaces and Unicode form."""
        if isinstance(wanted, str) and wanted in self._names:
            return wanted
        matches = match_names(wanted, self.columns)
        if len(matches) == 1:
            return matches[0]
        given = f" (given as {option(option_name)})" if option_name else ""
        if matches:
            raise ColumnError(f"{wanted!r}{given} could be {listing(matches, last='or')}. Spell it exactly.")
        raise ColumnError(f"There is no column {wanted!r}{given} in {self.name}. {self._suggestion(wanted)}")

    def has(self, wanted: str) -> bool:
        return len(match_names(wanted, self.columns)) == 1

    def typed(self, columns: Sequence[str] | None = None, kinds: Mapping[str, Kind] = {}) -> Table:
        """Settles the types of just these columns, by default all; `kinds` forces some."""
        names = self.columns if columns is None else [self.find(name) for name in columns]
        forced = {self.find(name): kind for name, kind in kinds.items()}
        cells = self.read(names)
        if cells and cells[0].is_empty():
            raise DataError(f"There are no rows in {self.name}, only a header.")
        return self._table(cells, lambda values: settle(values, forced.get(values.name), self._hints))

    def conformed(self, types: Mapping[str, ColumnType], *, is_part: bool = False) -> Table:
        """A file to be scored, read with a model's types and under the model's names.

        If it `is_part` of a table whose columns are known to be of these kinds, it is not asked to show that too.
        """
        sources = self.sources(types)
        read = {values.name: values for values in self.read(sources.values())}
        cells = [read[source].alias(name) for name, source in sources.items()]
        hints = replace(self._hints, is_part=is_part)
        table = self._table(cells, lambda values: conform(values, types[values.name], hints))
        return table if cells else replace(table, frame=pl.DataFrame(height=self.height))

    def batches(self, types: Mapping[str, ColumnType], rows: int) -> Iterator[Table]:
        """`conformed` in pieces, at least one. Parquet is streamed."""
        if not isinstance(self.cells, pl.LazyFrame) or not types:
            whole = self.conformed(types)
            for start in range(0, max(whole.frame.height, 1), rows):
                yield replace(whole, frame=whole.frame.slice(start, rows))
            return
        sources = self.sources(types)
        needed = self.cells.select(list(dict.fromkeys(sources.values())))
        first_text, start = self._first_text(), 0
        for piece in self._slices(needed, rows):
            table = replace(self, columns=tuple(piece.columns), cells=piece, first_text=first_text).conformed(types)
            shown = with_formats_shown(types, table.findings)  # which a later piece may not show
            for name in types if start else ():
                if (shown[name].decimal or ".") != (types[name].decimal or "."):
                    refuse_doubtful(needed.select(sources[name]).head(start))
            yield table
            types, start = shown, start + piece.height

    def _slices(self, query: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
        """Each is read while the one before is used. Polars' own batches would run far ahead of a slow consumer."""
        # A few last rows join the slice before, since alone they may not show how their cells are to be read.
        starts = range(0, max(self.height - rows // 4, 1), rows)
        slices = [query.slice(start, stop - start) for start, stop in pairwise([*starts, self.height])]
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(slices[0].collect)
            for following in [*slices[1:], None]:
                with reading(self.name):
                    piece = coming.result()
                if following is not None:
                    coming = reader.submit(following.collect)
                yield piece

    def slimmed(self, typed: Table) -> "RawTable":
        """With the numbers and categories of `typed` in place of their text, which is most of a file's memory."""
        if not isinstance(self.cells, pl.DataFrame):
            return self
        slim = (values for values in typed.frame if typed.types[values.name].kind in ("number", "category"))
        return replace(self, cells=self.cells.with_columns(slim), first_text=self._first_text())

    def scan(self) -> pl.LazyFrame:
        """Cleaned headers and the source's own types."""
        if isinstance(self.cells, pl.DataFrame | pl.LazyFrame):
            return self.cells.lazy()
        return pl.DataFrame(self.read(self.columns)).lazy()

    def read(self, columns: Iterable[str]) -> list[pl.Series]:
        """The cells of these exactly named columns, in the source's own types."""
        names = list(dict.fromkeys(columns))
        if isinstance(self.cells, pl.DataFrame):
            return [self.cells.get_column(name) for name in names]
        if isinstance(self.cells, pl.LazyFrame):
            with reading(self.name):
                return self.cells.select(names).collect().get_columns()
        return [self.cells[name]().alias(name) for name in names]

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.columns)

    @cached_property
    def _hints(self) -> Hints:
        twin = replace(self)  # not `self`, which a cycle would keep in memory with all its text
        marks = cache(lambda: decimal_marks(twin._first_text()))
        return Hints(DecimalHints(self.options.decimal, None, marks, self.point_in_doubt), self.options.date_format)

    def _first_text(self) -> pl.DataFrame:
        """The cells that show the file's decimal mark. They are copied, so as not to keep all its text in memory."""
        if self.first_text is not None:
            return self.first_text
        if not isinstance(self.cells, pl.DataFrame | pl.LazyFrame):
            return pl.DataFrame()
        with reading(self.name):
            return self.cells.lazy().head(ROWS_FOR_A_MARK).select(pl.col(pl.String) + "").collect()

    def sources(self, wanted: Iterable[str]) -> dict[str, str]:
        """The column for each of a model's names."""
        if absent := [name for name in wanted if not match_names(name, self.columns)]:
            raise ColumnError(
                f"The model needs {listing(absent, most=50)}, which {self.name} lacks. {self._suggestion(absent[0])}"
            )
        return {name: self.find(name) for name in wanted}

    def _suggestion(self, wanted: str) -> str:
        folded = {fold(name): name for name in self.columns}
        if nearest := get_close_matches(fold(str(wanted)), folded, n=1):
            return f"Did you mean {folded[nearest[0]]!r}?"
        return f"Its columns are {listing([name[:60] for name in self.columns], most=25)}."

    def _table(self, cells: list[pl.Series], convert: Callable[[pl.Series], TypedColumn]) -> Table:
        if _worth_threads(cells):
            # Not `in_threads`, which loads SciPy in order to limit its BLAS.
            context = copy_context()
            with ThreadPoolExecutor(cores()) as pool:
                typed = list(pool.map(lambda values: context.copy().run(convert, values), cells))
        else:
            typed = [convert(values) for values in cells]
        return Table.of(self.name, dict(zip((values.name for values in cells), typed, strict=True)), self.findings)


def with_formats_shown(types: Mapping[str, ColumnType], findings: Iterable[Finding]) -> dict[str, ColumnType]:
    """With the decimal marks and the orders of day and month that a reading has reported."""
    result = dict(types)
    for finding in findings:
        if finding.column in result and finding.code == "date_order":
            result[finding.column] = replace(result[finding.column], date_format=finding.details["format"])
        elif finding.column in result and finding.code == "decimal_mark":
            result[finding.column] = replace(result[finding.column], decimal=finding.details["decimal"])
    return result


def _worth_threads(cells: list[pl.Series]) -> bool:
    """Short columns take their time in Python, which threads cannot share."""
    if len(cells) < 2 or len(cells[0]) < _ROWS_WORTH_THREADS:
        return False
    costs = (_NUMBERS_A_TEXT_CELL_COSTS if values.dtype == pl.String else 1 for values in cells)
    return len(cells[0]) * sum(costs) >= _NUMBERS_WORTH_THREADS


def match_names(wanted: str, names: Sequence[str]) -> list[str]:
    """The names that `wanted` may mean, by the strictest comparison that finds any."""
    if wanted in names:
        return [wanted]
    key = fold(str(wanted))
    return [name for name in names if fold(name) == key] or [
        name for name in names if _squeezed(fold(name)) == _squeezed(key)
    ]


def _squeezed(key: str) -> str:
    return key.replace(" ", "").replace("_", "")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns what a damaged or unreachable file raises into a FileError."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise FileError(f"Cannot read {name}: {cause}") from None
