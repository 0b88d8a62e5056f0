"""Passes over a Spark DataFrame that bring nothing but sums to the driver."""

import gc
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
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


def header(frame: SparkFrame, options: ReadOptions) -> RawTable:
    """The columns' cleaned names, with no cells."""
    check_width(len(frame.columns), NAME)
    return RawTable(NAME, unique_headers(frame.columns), {}, options, tuple(repeated_names(frame.columns)))


def place_of(name: str, columns: Sequence[str]) -> str:
    """What `selected` calls a column: c0, c1, ... after its place, since Spark reads a dot in a name as a path."""
    return f"c{columns.index(name)}"


def selected(frame: SparkFrame, names: Sequence[str]) -> SparkFrame:
    """These of `header`'s columns."""
    cleaned = unique_headers(frame.columns)
    places = frame.toDF(*(f"c{place}" for place in range(len(cleaned))))
    return places.select(*(place_of(name, cleaned) for name in names))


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
) -> Sums:
    """The sum of all that `parts` gives for each partition's Arrow batches; empty if it gives nothing.

    With `then`, one executor adds the partitions up, and the driver gets only what `then` makes of the total.
    """
    sums = frame.mapInArrow(partial(_total, parts, tuple), "sums binary")
    return finished(sums, then) if then else _on_the_driver(sums)


def finished(sums: SparkFrame, then: Callable[[Sums], Sums]) -> Sums:
    """What `then` makes, on one executor, of the total of a column of pickled sums."""
    return _on_the_driver(sums.repartition(1).mapInArrow(partial(_total, _unpickled, then), "sums binary"))


def _on_the_driver(sums: SparkFrame) -> Sums:
    return add_up(_opened(row[0] for row in sums.collect()))


def _total(parts: Callable[[Any], Iterable[Sums]], then: Callable[[Sums], Sums], batches: Any) -> Iterator[Any]:
    _spare_the_collector()
    result: Sums | ChurnlensError
    try:
        with single_blas_thread():
            total = add_up(parts(batches))
            result = total and then(total)
    except ChurnlensError as error:  # sent as a result, or Spark would retry the task and bury the message
        result = error
    if result:
        yield binary_row(sums=pickle.dumps(result, pickle.HIGHEST_PROTOCOL))


@cache
def _spare_the_collector() -> None:
    """After every task, Spark's worker searches all its objects for garbage. It need not search the libraries."""
    gc.freeze()


def binary_row(**cells: Any) -> Any:
    """An Arrow batch of one row, which shares the memory of these bytes."""
    import pyarrow as pa

    def column(content: Any) -> Any:
        ends = pa.array([0, len(content)], pa.int32()).buffers()[1]
        return pa.Array.from_buffers(pa.binary(), 1, [None, ends, pa.py_buffer(content)])

    return pa.record_batch({name: column(content) for name, content in cells.items()})


def filled_cells(cells: Iterable[Any]) -> Iterator[Any]:
    """The bytes in binary cells, leaving out empty ones."""
    return filter(len, (cell.as_buffer() for cell in cells))


def _unpickled(batches: Iterator[Any]) -> Iterator[Sums]:
    return _opened(filled_cells(cell for batch in batches for cell in batch.column(0)))


def _opened(results: Iterable[bytes]) -> Iterator[Sums]:
    for result in map(pickle.loads, results):
        if isinstance(result, ChurnlensError):
            raise result
        yield result
