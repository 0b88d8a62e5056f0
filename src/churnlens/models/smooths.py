"""The flexible model's terms, each with the measures of it that a ridge holds down."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from churnlens.arrays import Floats, take
from churnlens.regression.expressions import Apply, Column, Expression, compute
from churnlens.regression.factors import Levels, Number
from churnlens.regression.learning import Pooling, learn_levels, median
from churnlens.regression.sample import Sample
from churnlens.regression.terms import Term
from churnlens.solver.design import spread_rows

# The ridge shared by the straight-line part of every column.
TRENDS = "trends"

_KNOTS_BY_EVENTS = ((800, 6), (4000, 8), (np.inf, 10))
# How much a unit of each counts towards a term's size. They set how far the weakest ridge lets it grow.
_BEND, _STEP = 0.6, 0.7
_FEW_LEVELS = 6
_ROWS_FOR_KNOTS = 10_000
_LONG_TAIL = 4
_WIDE_GAP = 5


@dataclass(frozen=True)
class Smooth:
    term: Term
    measures: Floats  # square: each line, times the term's coefficients, is a size in log-odds
    ridges: tuple[str, ...]  # the ridge that each line belongs to


def category_smooth(column: str, sample: Sample, pooling: Pooling) -> Smooth | None:
    """Every level has a coefficient, so that shrinking pulls each to the average and not to an arbitrary baseline."""
    levels = replace(learn_levels(column, sample, pooling), baseline=False)
    width = len(levels.labels)
    ridge = TRENDS if width <= _FEW_LEVELS else f"levels of {column}"
    return Smooth(Term(column, (levels,)), np.eye(width) * _STEP, (ridge,) * width) if width > 1 else None


def flag_smooth(term: Term, ridge: str = TRENDS) -> Smooth:
    """A single 0/1 column."""
    return Smooth(term, np.array([[_STEP]]), (ridge,))


def number_smooth(column: str, sample: Sample, curved: bool) -> Smooth | None:
    """A natural cubic spline whose bends have a ridge of their own; a straight line if not `curved`."""
    whole = sample.columns[column]
    low, high = float(np.fmin.reduce(whole)), float(np.fmax.reduce(whole))
    if not low < high:
        return None
    some = take({column: whole}, spread_rows(len(whole), _ROWS_FOR_KNOTS))[column]
    some = np.sort(np.append(some[~np.isnan(some)], [low, high]))
    some = some.clip(*plausible_range(some))
    expression = _straightened(column, some)
    x = compute(expression, {column: some})
    rarer = min(sample.event_size, sample.size - sample.event_size)
    knots = _knots(x, next(wanted for events, wanted in _KNOTS_BY_EVENTS if rarer < events)) if curved else ()
    number = Number(column, expression, median(x), (float(x[0]), float(x[-1])), knots)
    if not knots:
        two_valued = np.count_nonzero(np.diff(x)) == 1
        return Smooth(Term(column, (number,)), np.array([[np.ptp(x) / 2 if two_valued else x.std()]]), (TRENDS,))
    trend = np.array(number.basis(x)) @ (x - x.mean()) / (x.std() * len(x))
    gaps = np.diff(knots)[:, None]
    slopes = np.diff(np.array(number.basis(np.array(knots))).T, axis=0) / gaps
    bends = np.diff(slopes, axis=0) * np.sqrt(gaps[1:] * gaps[:-1]) * _BEND
    return Smooth(Term(column, (number,)), np.vstack([trend, bends]), (TRENDS, *[f"bends of {column}"] * len(bends)))


def plausible_range(ordered: Floats) -> tuple[float, float]:
    return -_plausible_top(-ordered[::-1]), _plausible_top(ordered)


def _plausible_top(ordered: Floats) -> float:
    """The largest value, unless it lies beyond a wide gap, as a stand-in such as 999 does; then just above the rest.

    The model holds values within these ends, since a stray extreme would otherwise steer the whole curve.
    """
    start = len(ordered) // 50
    spans, gaps = ordered[start:-1] - ordered[start], np.diff(ordered[start:])
    with np.errstate(over="ignore"):
        (breaks,) = np.nonzero((gaps > _WIDE_GAP * spans) & (np.cumsum(gaps > 0) > _FEW_LEVELS))
    breaks = breaks[breaks > len(ordered) // 50]
    return float(ordered[start + breaks[0]] + spans[breaks[0]] / 4 if len(breaks) else ordered[-1])


def _straightened(column: str, ordered: Floats) -> Expression:
    """A long right tail is logged, so that the curve does not spend itself on a few large values."""
    low, middle, high = ordered[0], ordered[len(ordered) // 2], ordered[-1 - len(ordered) // 100]
    above = ordered[ordered > low]
    if low < 0 or high - middle <= _LONG_TAIL * (above[len(above) // 2] - low):
        return Column(column)
    start = float(above[len(above) // 10])
    return Apply("log", (Apply("+", (Apply("max", (Column(column), float(low))), start)),))


def _knots(ordered: Floats, wanted: int) -> tuple[float, ...]:
    knots = np.unique(ordered[(np.linspace(0, 1, wanted).clip(0.02, 0.98) * (len(ordered) - 1)).astype(int)])
    if len(knots) < wanted:
        # Ties have swallowed some quantiles: place the rest among the other values.
        distinct, counts = np.unique(ordered[(ordered >= knots[0]) & (ordered <= knots[-1])], return_counts=True)
        mass = np.cumsum(np.minimum(counts, max(len(ordered) // 50, 1)))
        spread = distinct[np.searchsorted(mass, np.linspace(mass[0], mass[-1], wanted))]
        knots = distinct if len(distinct) <= wanted else np.unique(spread)
    knots = knots[np.append(True, np.diff(knots) > 1e-4 * np.ptp(knots))]
    return tuple(knots.tolist()) if len(knots) >= 3 else ()


def coarse_factor(factor: Number | Levels) -> Number | Levels:
    """The factor with at most two design columns, for a product with another."""
    if isinstance(factor, Number):
        knots = factor.knots
        return replace(factor, knots=knots and (knots[0], knots[len(knots) // 2], knots[-1]))
    own = np.argsort(factor.shares, kind="stable")[::-1][: min(2, len(factor.labels) - 1)].tolist()
    return regrouped(factor, [[group] for group in own])


def regrouped(levels: Levels, chosen: list[list[int]]) -> Levels:
    """The chosen sets of groups as new groups, after a baseline of all the rest."""
    home = {old: new for new, members in enumerate(chosen, start=1) for old in members}
    shares = [sum(levels.shares[old] for old in members) for members in chosen]
    labels = (" or ".join(levels.labels[old] for old in sorted(members)) for members in chosen)
    *groups, blank = (None if old is None else home.get(old, 0) for old in (*levels.groups, levels.blank))
    return Levels(levels.column, ("(the rest)", *labels), (1 - sum(shares), *shares), tuple(groups), blank)
