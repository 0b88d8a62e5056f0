"""Columns cached on the executors, in a form that costs almost nothing to read again."""

import pickle
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce
from operator import or_
from typing import Any, TypeAlias
from uuid import uuid4

import polars as pl

from churnlens.solver.design import Sums, add_up
from churnlens.spark.passes import SparkFrame, binary_row, filled_cells, finished, selected, summed

Work: TypeAlias = Callable[[pl.DataFrame], Iterable[Sums]]

_CELLS_IN_A_PARCEL, _MOST_CELLS_IN_A_PARCEL = 1_000_000, 8_000_000
_FEWEST_ROWS_IN_A_PARCEL = 4000  # since each of its columns has a fixed cost
_MOST_CELLS_IN_A_BATCH = 400_000  # Spark fills a batch row by row, which is slow once it outgrows the cache
_MOST_SUMS_TO_THE_DRIVER = 32
_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"


class Parcels:
    """Some columns, cached in Arrow's own format for as long as this object lives.

    Turning Spark's rows into Arrow costs more than any work on them, and so is done once for all the passes.
    `first_work` is done on the way. Rows with a null are kept apart, because few passes need them.
    """

    def __init__(self, frame: SparkFrame, names: Sequence[str], categories: Collection[str], first_work: Work) -> None:
        rows = min(
            max(_CELLS_IN_A_PARCEL // len(names), _FEWEST_ROWS_IN_A_PARCEL), _MOST_CELLS_IN_A_PARCEL // len(names)
        )
        pack = partial(_packed, names, categories, first_work, rows)
        packed = selected(frame, names).mapInArrow(pack, "filled binary, holed binary, sums binary")
        # Equal plans share a cache, so without a mark of its own another model's end would release this one.
        self._frame = packed.where(f"'{uuid4()}' != ''").persist()
        self._rows_in_a_batch = min(10_000, _MOST_CELLS_IN_A_BATCH // len(names))
        self.rows = self._partitions = 0  # until the cache is filled
        weakref.finalize(self, _release, self._frame).atexit = False

    def fill(self, then: Callable[[Sums], Sums]) -> Sums:
        """The first pass. Gives what `then` makes of the sums of `first_work`, or nothing if there are no rows."""
        # Under any other limit, Spark measures the batch anew after each row, which is a third of its work.
        with self._batched({_BATCH_BYTES: 2**31 - 1, _BATCH_ROWS: self._rows_in_a_batch}):
            found = finished(self._frame.select("sums"), lambda total: (*total[:2], *then(total[2:])))
        self._partitions, self.rows = found[:2] or (0, 0)
        return found[2:]

    def summed(self, work: Work, then: Callable[[Sums], Sums] | None = None, *, nulls: bool = False) -> Sums:
        """One pass, over the rows with `nulls` too if asked. The sums of many partitions are added up on the way."""
        many = self._partitions > _MOST_SUMS_TO_THE_DRIVER
        parcels = self._frame.select(["filled", "holed"] if nulls else "filled")
        # Spark would gather the parcels into batches of 64 MB, and growing those takes longer than the work.
        with self._batched({_BATCH_BYTES: 2**21}):
            return summed(parcels, partial(_unpacked, work), then or (tuple if many else None))

    @contextmanager
    def _batched(self, limits: Mapping[str, int]) -> Iterator[None]:
        """These limits on Arrow batches for a while, unless the user has set any of them."""
        settings = self._frame.sparkSession.conf
        ours = {} if any(settings.get(name, None) for name in limits) else limits
        try:
            for name, limit in ours.items():
                settings.set(name, limit)
            yield
        finally:
            for name in ours:
                settings.unset(name)


def _release(frame: SparkFrame) -> None:
    with suppress(Exception):  # the session may have ended first
        frame.unpersist()


def _packed(
    names: Sequence[str], categories: Collection[str], work: Work, parcel_rows: int, batches: Iterator[Any]
) -> Iterator[Any]:
    """A row for each parcel, and then one of sums: of partitions, of rows and of `work`."""
    total: Sums = ()
    rows = 0
    for group in _grouped(batches, parcel_rows):
        cells = _compact(group, names, categories)
        filled, holed = _parted(cells)
        total, rows = add_up([total, *work(cells)]), rows + cells.height
        yield binary_row(filled=_serialised(filled), holed=_serialised(holed), sums=b"")
    if rows:
        yield binary_row(filled=b"", holed=b"", sums=pickle.dumps((1, rows, *total)))


def _grouped(batches: Iterator[Any], rows: int) -> Iterator[Any]:
    import pyarrow as pa

    waiting = []
    for batch in filter(len, batches):
        waiting.append(batch)
        if sum(map(len, waiting)) >= rows:
            yield pa.concat_batches(waiting)
            waiting = []
    if waiting:
        yield pa.concat_batches(waiting)


def _parted(cells: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows without a null, and those with one."""
    if not (nulls := [column.is_null() for column in cells if column.has_nulls()]):
        return cells, cells.head(0)
    holed = reduce(or_, nulls)
    return cells.filter(~holed), cells.filter(holed)


def _compact(rows: Any, names: Sequence[str], categories: Collection[str]) -> pl.DataFrame:
    """Text that repeats, and whole numbers that are to be `categories`, become codes, which are quick to read."""
    import pyarrow as pa

    def column(name: str, cells: Any) -> pl.Series:
        is_text = cells.type in (pa.string(), pa.large_string(), pa.bool_())
        if not (is_text or (name in categories and pa.types.is_integer(cells.type))):
            return pl.Series(name, cells)
        coded = cells.dictionary_encode()
        if not 0 < len(coded.dictionary) < len(cells) / 2:
            return pl.Series(name, cells).cast(pl.String)
        spellings = pl.Series(name, coded.dictionary).cast(pl.String)
        return spellings.cast(pl.Enum(spellings.sort())).gather(pl.Series(coded.indices))

    return pl.DataFrame(map(column, names, rows.columns))


def _serialised(cells: pl.DataFrame) -> Any:
    import pyarrow as pa

    if cells.is_empty():
        return b""
    table, sink = cells.to_arrow(), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _unpacked(work: Work, batches: Iterator[Any]) -> Iterator[Sums]:
    import pyarrow as pa

    for batch in batches:
        for halves in zip(*batch.columns, strict=True):
            if tables := [pa.ipc.open_stream(half).read_all() for half in filled_cells(halves)]:
                yield from work(pl.DataFrame(pa.concat_tables(tables)))
