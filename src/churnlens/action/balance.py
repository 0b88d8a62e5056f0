"""Whether the contacted and control groups were alike, as a random draw makes them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from churnlens.action.campaign_files import reads_as_wanted
from churnlens.arrays import BLANK, Bools, Floats, Ints
from churnlens.evaluation.intervals import two_sided_p
from churnlens.tables import Outcome
from churnlens.tables.spelling import words

_NOTICEABLE = 0.1
_NO_CHANCE = 1e-6
_EARLIER = {"before", "pre", "prior", "previous", "past", "history", "current"}
_LATER = {"after", "post", "next"}
_SCHEMA = {"column": pl.String, "standardised_difference": pl.Float64, "p_value": pl.Float64}


def is_a_result(name: str, values: Floats | Ints, outcome: Outcome) -> bool:
    """Whether a column was measured after the campaign, which may therefore have changed it.

    Its name may say so. Or it follows from the outcome, as nobody who did not visit has any spend.
    """
    parts = set(words(name))
    if parts & _EARLIER:
        return False
    if parts & _LATER or reads_as_wanted(name):
        return True
    cells = np.nan_to_num(values[outcome.known].astype(float), nan=np.inf)  # so that blanks are equal
    events = outcome.events[outcome.known]
    return _varies_only_among(events, cells) or _varies_only_among(~events, cells)


def _varies_only_among(rows: Bools, values: Floats) -> bool:
    """Whether all other rows have one value, and too many of these differ from it for that to be chance."""
    others = values[~rows]
    if not len(others) or (others != others[0]).any():
        return False
    return bool(rows.mean() ** np.count_nonzero(values != others[0]) < _NO_CHANCE)


def balance(columns: Mapping[str, Any], contacted: Bools, control: Bools) -> pl.DataFrame:
    """For each column of numbers or category codes, the gap between the groups in standard deviations.

    It is not `balanced` if the gap exceeds 0.1 and is beyond chance, allowing for the number of columns.
    """
    rows = []
    for name, values in columns.items():
        compare = _numbers if values.dtype.kind == "f" else _categories
        if found := compare(values[contacted], values[control]):
            rows.append((name, *found))
    chance = pl.col("p_value") * len(rows) >= 0.05
    small = pl.col("standardised_difference").abs() <= _NOTICEABLE
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row").with_columns(balanced=chance | small)


def _numbers(first: Floats, second: Floats) -> tuple[float, float] | None:
    first, second = first[~np.isnan(first)], second[~np.isnan(second)]
    both = np.concatenate([first, second])
    if not (len(first) and len(second) and np.ptp(both)):
        return None
    # Under a random draw both groups have the spread of the whole, which a small control group would misjudge.
    gap = float((first.mean() - second.mean()) / both.std(ddof=1))
    return gap, two_sided_p(gap / math.sqrt(1 / len(first) + 1 / len(second)))


def _categories(first: Ints, second: Ints) -> tuple[float, float] | None:
    """The widest gap of any level, and Pearson's test over all. Levels too rare for that test are pooled."""
    from scipy.special import chdtrc

    levels = int(max(first.max(), second.max())) - BLANK + 1
    counts = np.stack([np.bincount(codes.astype(np.intp) - BLANK, minlength=levels) for codes in (first, second)])
    sizes = counts.sum(axis=1, keepdims=True)
    rare = counts.sum(axis=0) * sizes.min() / sizes.sum() < 5
    counts = np.column_stack([counts[:, ~rare], counts[:, rare].sum(axis=1)])
    counts = counts[:, counts.any(axis=0)]
    if counts.shape[1] < 2:
        return None
    shares = counts.sum(axis=0) / sizes.sum()
    gaps = -np.diff(counts / sizes, axis=0)[0] / np.sqrt(shares * (1 - shares))
    chi2 = (np.square(counts - sizes * shares) / (sizes * shares)).sum()
    return float(np.abs(gaps).max()), float(chdtrc(counts.shape[1] - 1, chi2))
