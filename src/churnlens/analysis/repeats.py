"""Rows that must stay on one side of a random split: one customer's, or copies of each other."""

import numpy as np
import polars as pl
from scipy import sparse

from churnlens.action.identity import keys_of
from churnlens.analysis.trial import MANY_REPEATS
from churnlens.arrays import Ints
from churnlens.findings import Finding, Severity
from churnlens.solver.design import spread_rows
from churnlens.tables import cluster_codes
from churnlens.wording import count

# Identical rows are copies if, with columns drawn independently, fewer than this many such rows would be expected.
_EXPECTED_BY_CHANCE = 0.001
_ROWS_FOR_SHARES = 100_000
_COLUMNS_TO_HASH = 24  # at a time, since Polars copies them, and the first few may tell all rows apart


def repeated_customers(ids: pl.Series, sure: bool) -> tuple[Ints | None, list[Finding]]:
    """Unless it is `sure` that the column is the customer's ID, a value in very many rows is a filler, and no one's."""
    keys = keys_of(ids).alias("key")
    if np.diff(np.sort(keys.drop_nulls().hash().to_numpy())).all():
        return None, []
    if not sure:
        keys = keys.to_frame().select(pl.when(pl.len().over("key") <= max(60, len(ids) / 100)).then("key")).to_series()
    codes = cluster_codes(keys)
    if codes.max() + 1 == len(ids):
        return None, []
    customers = int(codes.max()) + 1
    message = (
        f"The {len(ids):,} rows belong to {count(customers, 'customer')} by {ids.name!r}. "
        "Each customer's rows stay on one side of every random split, and intervals allow for them."
    )
    return codes, [Finding("repeated_customers", message, ids.name, details={"customers": customers})]


def repeated_rows(predictors: pl.DataFrame) -> tuple[Ints | None, list[Finding]]:
    """Groups of copies. The outcome plays no part: grouping by it would put like rows on opposite sides."""
    hashes = np.zeros(predictors.height, np.uint64)
    for place in range(0, predictors.width, _COLUMNS_TO_HASH):
        hashes = 3 * hashes + predictors[:, place : place + _COLUMNS_TO_HASH].hash_rows().to_numpy()
        ordered = np.sort(hashes)
        if not len(shared := ordered[1:][ordered[1:] == ordered[:-1]]):
            return None, []
    rows = np.flatnonzero(pl.Series(hashes).is_in(pl.Series(shared).implode()).to_numpy())
    _, first, pattern, sizes = np.unique(hashes[rows], return_index=True, return_inverse=True, return_counts=True)
    first = rows[first]
    # A pattern shared by very many rows is a kind of customer, such as one who has never used the product.
    repeated = np.flatnonzero(sizes <= max(10, len(hashes) / 100))
    expected = np.full(len(repeated), float(len(hashes)))
    some = spread_rows(len(hashes), _ROWS_FOR_SHARES)
    for column in predictors:
        values = column.to_physical().to_numpy()
        ordered, own = np.sort(values[some]), values[first[repeated]]
        expected *= np.maximum(ordered.searchsorted(own, "right") - ordered.searchsorted(own), 1) / len(some)
    copied = np.zeros(len(sizes), bool)
    copied[repeated[expected < _EXPECTED_BY_CHANCE]] = True
    if not copied.any():
        return None, []
    extra = int((sizes[copied] - 1).sum())
    message = (
        f"{count(extra, 'row')} of {len(hashes):,} repeat another in every predictor, which chance does not explain. "
        "All are used, and copies stay on one side of every random split."
    )
    groups = np.arange(len(hashes))
    groups[rows] = np.where(copied[pattern], first[pattern], rows)
    severity: Severity = "warning" if extra > len(hashes) * MANY_REPEATS else "note"
    return groups, [Finding("repeated_rows", message, None, severity, {"rows": extra})]


def joined(groupings: list[Ints]) -> Ints | None:
    """Groups that keep together whatever any one of the groupings does."""
    if len(groupings) < 2:
        return next(iter(groupings), None)
    from scipy.sparse.csgraph import connected_components

    rows = len(groupings[0])
    firsts = [first[member] for _, first, member in (np.unique(g, True, True) for g in groupings)]
    links = np.tile(np.arange(rows), len(firsts)), np.concatenate(firsts)
    return connected_components(sparse.coo_array((np.ones(len(links[0])), links), shape=(rows, rows)), False)[1]
