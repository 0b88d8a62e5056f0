"""From scores to the contact list with its reasons: the last step of `fit`, `orders` and `score`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from churnlens.action import DEFAULT_HOLDOUT, ContactList, contact_list, read_ids
from churnlens.action.roll import Roll
from churnlens.arrays import Bools, Floats, Ints
from churnlens.errors import OptionError
from churnlens.evaluation import Goal
from churnlens.models.model import TrainedModel
from churnlens.models.reasons import REASON_COLUMNS, contributions, reasons
from churnlens.solver.design import row_ranges
from churnlens.tables import Table
from churnlens.threads import in_threads
from churnlens.wording import option

_CELLS_AT_A_TIME = 500_000  # or more in a wide table, where each column's wording has a fixed cost


def row_numbers(rows: int) -> pl.Series:
    """What stands in for IDs in a table without them."""
    return pl.int_range(1, rows + 1, dtype=pl.UInt32, eager=True).alias("row")


def still_here(gone: Bools, ids: pl.Series | Roll | None) -> Bools:
    """A customer with several rows has left if any of them says so."""
    if ids is None or not gone.any():
        return ~gone
    roll, here = Roll.of(ids), ~gone
    rows, keys = roll.shared(*roll.prints())
    here[rows] &= ~keys.is_in(keys.filter(gone[rows]).implode()).to_numpy()
    return here


def contacts_with_reasons(
    model: TrainedModel,
    table: Table | Iterable[Table],
    ids: pl.Series | Roll | None,
    probabilities: Floats,
    eligible: Bools | None,
    goal: Goal,
    holdout: float | str = DEFAULT_HOLDOUT,
    exclude: Any = None,
    seed: int = 0,
    *,
    values: Any = None,
) -> ContactList:
    """Whom to contact among the `eligible` rows, with `reason_1` to `reason_3`: what raises each one's risk most.

    `table` has the model's columns, typed as in training, whole or in consecutive pieces. `ids`, `probabilities`,
    `eligible` and `values` have an entry for each of its rows. `exclude` is a list of IDs, or a file or table of
    them. The result's `rows` are positions in `table`.
    """
    if ids is None and exclude is not None:
        raise OptionError(f"{option('exclude')} needs a column of IDs to match. Name it with {option('id')}.")
    roll = Roll.of(row_numbers(len(probabilities)) if ids is None else ids)
    if values is None and goal.payoff:
        values = goal.payoff.values
    if values is not None and len(values) != len(probabilities):
        raise OptionError(
            f"There are {len(probabilities):,} customers, but {option('value')} gives {len(values):,} values."
        )
    rows = None
    if eligible is not None and not eligible.all():
        rows, roll, probabilities = np.flatnonzero(eligible), roll.only(eligible), probabilities[eligible]
        values = None if values is None else np.asarray(values)[rows]
    unwanted = None if exclude is None else read_ids(exclude, roll.name)
    roll = replace(roll, name=f"{roll.name}_id") if roll.name in REASON_COLUMNS else roll
    listed = contact_list(roll, probabilities, goal, values=values, holdout=holdout, exclude=unwanted, seed=seed)
    positions = listed.rows if rows is None else rows[listed.rows]
    order = np.argsort(positions)
    found = _reasons(model, [table] if isinstance(table, Table) else table, positions[order]) if len(order) else ()
    why = pl.concat([pl.DataFrame(schema=dict.fromkeys(REASON_COLUMNS, pl.String)), *found], rechunk=False)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return replace(listed, contacts=listed.contacts.hstack(why[ranks]), rows=positions)


def _reasons(model: TrainedModel, tables: Iterable[Table], rows: Ints) -> Iterator[pl.DataFrame]:
    """For these rising positions."""

    def explained(part: Table) -> pl.DataFrame:
        found = contributions(model, part.arrays(model.types), part.frame.height)
        return reasons(found, part.frame, raising=True)

    start = 0
    for table in tables:
        stop = start + table.frame.height
        own = rows[slice(*rows.searchsorted([start, stop]))] - start
        ranges = row_ranges(len(own), _CELLS_AT_A_TIME // min(len(model.types) + 1, 100))
        yield from in_threads(explained, [replace(table, frame=table.frame[own[part]]) for part in ranges])
        start = stop
