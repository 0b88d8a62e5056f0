"""From whatever is given to be scored to tables of a model's columns."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import polars as pl

from churnlens.arrays import Columns
from churnlens.errors import OptionError
from churnlens.models.ageing import aged, day_counts
from churnlens.models.model import TrainedModel
from churnlens.progress import steps
from churnlens.tables import RawTable, ReadOptions, Source, Table, conform_record, open_table
from churnlens.tables.raw import reading
from churnlens.wording import option

SIDE_OPTIONS = ("events", "context", "customers", "observed_until")
CELLS_IN_A_BATCH = 4_000_000
_ROWS_WORTH_A_READ = 125_000
_ROWS_OF_ONE_COLUMN = 1_000_000


def is_one_customer(new: object) -> bool:
    if not isinstance(new, Mapping):
        return False
    first: Any = next(iter(new.values()), None)
    return isinstance(first, str) or np.ndim(first) == 0


def one_customer(model: TrainedModel, record: Mapping[str, Any]) -> Columns:
    """The model's columns, without the cost of a table."""
    moved = {name: column for name, column in model.types.items() if column.days_back}
    columns = conform_record(record, model.types | {name: replace(moved[name], days_back=0) for name in moved})
    # As for a table of one row: a date later than training's is refused, since it cannot say how much later today is.
    aged({name: day_counts(columns[name]) for name in model.recent_dates}, model.types, model.recent_dates)
    return columns | {name: columns[name] - column.days_back for name, column in moved.items()}


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], ReadOptions]:
    """Those that are given for a log, and those for reading."""
    sides = {name: options[name] for name in SIDE_OPTIONS if options.get(name) is not None}
    return sides, ReadOptions(**{name: given for name, given in options.items() if name not in SIDE_OPTIONS})


def is_log(model: TrainedModel, raw: RawTable, sides: Mapping[str, Any]) -> bool:
    """Whether what is to be scored is an order log, rather than a table or a log's snapshots."""
    if sides and not model.log:
        raise OptionError(f"{option(next(iter(sides)))} is for a model of an order log, and this one is of a table.")
    return bool(model.log and (sides or not all(map(raw.has, model.types))))


class Intake:
    """The customers to be scored, a row each. `raw` has the model's columns and any others, such as the ID."""

    def __init__(self, model: TrainedModel, new: Source, options: Mapping[str, Any]) -> None:
        source = new
        if is_one_customer(new):
            source = {name: [value] for name, value in new.items()}
        if isinstance(source, pl.LazyFrame):
            # A query need not give its rows in the same order twice, and IDs are read apart from the other columns.
            with reading("the table"):
                source = source.collect()
        self.model = model
        sides, how = split_options(options)
        self.raw: RawTable = open_table(source, how)
        if is_log(model, self.raw, sides) and model.log:
            from churnlens.history import Sources, reopen_log

            log = reopen_log(Sources(source, options=how, **sides), model.log.recipe)
            self.raw = replace(open_table(model.log.today(log)), name=self.raw.name, findings=log.findings)
        if model.recent_dates and all(map(self.raw.has, model.types)):
            dates = self.raw.conformed({name: model.types[name] for name in model.recent_dates}).arrays()
            now = {name: day_counts(days) for name, days in dates.items()}
            types, said = aged(now, model.types, model.recent_dates)
            self.model = msgspec.structs.replace(model, types=types)
            self.raw = replace(self.raw, findings=(*self.raw.findings, *said))

    @cached_property
    def table(self) -> Table:
        """The model's columns, whole."""
        return self.raw.conformed(self.model.types)

    def tables(self, description: str) -> Iterator[Table]:
        """The model's columns in consecutive pieces. A large Parquet source is read anew, and never held whole."""
        # A piece of a wide table has more cells, since each read decodes whole pages of every column.
        size = CELLS_IN_A_BATCH // max(len(self.model.types), 10)
        size = max(size, min(_ROWS_WORTH_A_READ, 3 * size))
        if isinstance(self.raw.cells, pl.LazyFrame) and self.model.types and self.raw.height > size:
            yield from steps(self.raw.batches(self.model.types, size), description, -(-self.raw.height // size))
        else:
            yield self.table

    def cells(self, column: str) -> Iterator[pl.Series]:
        """One column as it came, likewise in pieces."""
        if not isinstance(self.raw.cells, pl.LazyFrame):
            yield self.raw.read([column])[0]
            return
        for start in range(0, self.raw.height, _ROWS_OF_ONE_COLUMN):
            yield replace(self.raw, cells=self.raw.cells.slice(start, _ROWS_OF_ONE_COLUMN)).read([column])[0]
