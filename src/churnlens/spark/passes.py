"""Passes over a Spark DataFrame that bring nothing but sums to the driver."""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import polars as pl

from churnlens.errors import ChurnlensError
from churnlens.solver.design import Sums, add_up
from churnlens.tables import RawTable, ReadOptions
from churnlens.tables.layout import repeated_names
from churnlens.tables.schema import check_width
from churnlens.tables.spelling import unique_headers
from churnlens.threads import single_blas_thread

SparkFrame: TypeAlias = Any
NAME = "the Spark DataFrame"

_CELLS_IN_A_PARCEL = 1_000_000
_MOST_SUMS_TO_THE_DRIVER = 32


def header(frame: SparkFrame, options: ReadOptions) -> RawTable:
    """The columns' cleaned names, with no cells."""
    check_width(len(frame.columns), NAME)
    return RawTable(NAME, unique_headers(frame.columns), {}, options, tuple(repeated_names(frame.columns)))


def selected(frame: SparkFrame, names: Sequence[str]) -> SparkFrame:
    """These of `header`'s columns, as c0, c1, ... after their places there: Spark reads a dot in a name as a path."""
    cleaned = unique_headers(frame.columns)
    places = frame.toDF(*(f"c{place}" for place in range(len(cleaned))))
    return places.select(*(f"c{cleaned.index(name)}" for name in names))


def as_polars(rows: Any, names: Sequence[str]) -> pl.DataFrame:
    """An Arrow table or batch, under these names."""
    return pl.DataFrame(rows.rename_columns(list(names)))


def table_of(cells: pl.DataFrame, options: ReadOptions) -> RawTable:
    return RawTable(NAME, tuple(cells.columns), cells, options, point_in_doubt=options.separator in (";", "semicolon"))


class Keyed(dict[Any, Any]):
    """Sums by name, of which each part may hold only some."""

    def __add__(self, other: "Keyed") -> "Keyed":
        return Keyed(self | {key: self[key] + value if key in self else value for key, value in other.items()})


def summed(
    frame: SparkFrame,
    parts: Callable[[Iterator[Any]], Iterable[Sums]],
    then: Callable[[Sums], Sums] | None = None,
) -> tuple[Sums, int]:
    """The sum of all that `parts` gives for each partition's Arrow batches, and how many partitions gave any.

    With `then`, one executor adds the partitions up, and the driver gets only what `then` makes of the total.
    """
    sums = frame.mapInArrow(partial(_total, parts, lambda total: (*total, 1)), "sums binary")
    if then:
        finish = partial(_total, _unpickled, lambda total: (*then(total[:-1]), total[-1]))
        sums = sums.repartition(1).mapInArrow(finish, "sums binary")
    total = add_up(_opened(row[0] for row in sums.collect()))
    return total[:-1], total[-1] if total else 0


def _total(parts: Callable[[Any], Iterable[Sums]], then: Callable[[Sums], Sums], batches: Any) -> Iterator[Any]:
    result: Sums | ChurnlensError
    try:
        with single_blas_thread():
            result = (total := add_up(parts(batches))) and then(total)
    except ChurnlensError as error:  # sent as a result, or Spark would retry the task and bury the message
        result = error
    if result:
        yield _binary("sums", pickle.dumps(result, pickle.HIGHEST_PROTOCOL))


def _binary(name: str, content: Any) -> Any:
    import pyarrow as pa

    return pa.record_batch({name: pa.array([content], pa.binary())})


def _unpickled(batches: Iterator[Any]) -> Iterator[Sums]:
    return _opened(cell.as_py() for batch in batches for cell in batch.column(0))


def _opened(results: Iterable[bytes]) -> Iterator[Sums]:
    for result in map(pickle.loads, results):
        if isinstance(result, ChurnlensError):
            raise result
        yield result


class Parcels:
    """Some columns, cached on the executors in Arrow's own format for as long as this object lives.

    Turning Spark's rows into Arrow costs more than any work on them, and so is done once for all the passes.
    """

    def __init__(self, frame: SparkFrame, names: Sequence[str]) -> None:
        self._names = names
        self._frame = selected(frame, names).mapInArrow(_packed, "parcel binary").persist()
        self._partitions = 0
        weakref.finalize(self, _release, self._frame).atexit = False

    def summed(
        self, work: Callable[[pl.DataFrame], Iterable[Sums]], then: Callable[[Sums], Sums] | None = None
    ) -> Sums:
        """One pass. The sums of many partitions are added up before they come to the driver."""
        parts = partial(_unpacked, self._names, work)
        many = self._partitions > _MOST_SUMS_TO_THE_DRIVER
        total, self._partitions = summed(self._frame, parts, then or (tuple if many else None))
        return total


def _release(frame: SparkFrame) -> None:
    with suppress(Exception):  # the session may have ended first
        frame.unpersist()


def _packed(batches: Iterator[Any]) -> Iterator[Any]:
    waiting = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) * batch.num_columns >= _CELLS_IN_A_PARCEL:
            yield _parcel(waiting)
            waiting = []
    if sum(map(len, waiting)):
        yield _parcel(waiting)


def _parcel(batches: Sequence[Any]) -> Any:
    import pyarrow as pa

    rows, sink = pa.concat_batches(batches), pa.BufferOutputStream()
    texts = (pa.string(), pa.large_string())
    rows = pa.record_batch([c.dictionary_encode() if c.type in texts else c for c in rows.columns], rows.schema.names)
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_batch(rows)
    return _binary("parcel", memoryview(sink.getvalue()))


def _unpacked(names: Sequence[str], work: Callable[[pl.DataFrame], Iterable[Sums]], batches: Any) -> Iterator[Sums]:
    import pyarrow as pa

    for batch in batches:
        for parcel in batch.column(0):
            yield from work(as_polars(pa.ipc.open_stream(parcel.as_buffer()).read_next_batch(), names))
