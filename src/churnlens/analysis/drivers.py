"""What the chosen model makes of each column: how much it matters, and which way."""

from dataclasses import dataclass

import numpy as np

from churnlens.arrays import BLANK, Columns, Floats
from churnlens.models.model import TrainedModel
from churnlens.models.reasons import contributions
from churnlens.models.scorer import Scorer, logits, to_probability
from churnlens.regression.equation import Effect, Equation
from churnlens.regression.expressions import Apply
from churnlens.regression.factors import Levels, Number
from churnlens.regression.learning import BLANK_LABEL
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows
from churnlens.wording import number

_ROWS_FOR_IMPORTANCE = 600
_ROWS_FOR_A_CURVE = 150
_ROWS_FOR_A_GRID = 20_000
_MOST_CURVES = 100
_MOST_LEVELS = 12
_LEAST_FOLLOWED = 1 / 3  # of an effect, the share that must show in the churn rates for it to be stated plainly
_GRID_SHARES = np.array([0.02, 0.05, *np.linspace(0.1, 0.9, 9), 0.95, 0.98])


@dataclass(frozen=True)
class CurvePoint:
    value: float | str | None  # None is a blank; a date is written out
    points: float  # the change in the average customer's risk if everyone had this value, in percentage points
    share: float  # of customers at, or nearest to, this value
    observed: float  # their churn rate


@dataclass(frozen=True)
class Driver:
    column: str
    kind: str
    importance: float  # the column's mean absolute contribution to a customer's risk, in percentage points
    sentence: str
    curve: tuple[CurvePoint, ...]


def drivers(model: TrainedModel, sample: Sample) -> list[Driver]:
    """Most important first. These are associations, not causes."""
    if not model.types:
        return []
    some = _customers(sample, _ROWS_FOR_IMPORTANCE)
    found = contributions(model, some.columns, len(some))
    sizes = dict(zip(found.columns, 100 * np.abs(found.shares).mean(axis=0), strict=True))
    few, many = _customers(sample, _ROWS_FOR_A_CURVE), _customers(sample, _ROWS_FOR_A_GRID)
    background = {name: few.columns[name] for name in model.types}
    usual = logits(model.scorer, background, len(few))
    ranked = []
    for place, name in enumerate(sorted(sizes, key=lambda name: -sizes[name])):
        curve = _curve(model, name, background, usual, many) if place < _MOST_CURVES else ()
        ranked.append(
            Driver(name, model.types[name].kind, float(sizes[name]), _sentence(name, curve, len(many)), curve)
        )
    return ranked


def _customers(sample: Sample, wanted: int) -> Sample:
    """Rows from all over the table, each as often as its weight asks."""
    if sample.weights is None:
        return sample.take(spread_rows(len(sample), wanted))
    ends = np.cumsum(sample.weights)
    return sample.take(np.searchsorted(ends, (np.arange(wanted) + 0.5) * ends[-1] / wanted))


def _curve(model: TrainedModel, name: str, background: Columns, usual: Floats, many: Sample) -> tuple[CurvePoint, ...]:
    column, values = model.types[name], many.columns[name]
    labels: list[float | str | None]
    if column.kind == "category":
        codes, counts = np.unique(values, return_counts=True)
        grid = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        labels = [None if code == BLANK else column.levels[code] for code in grid]
        nearest = np.where(np.isin(values, grid), np.searchsorted(grid, values), len(grid))
    else:
        known = values[~np.isnan(values)]
        grid = np.unique(known)
        grid = grid if len(grid) <= len(_GRID_SHARES) else np.unique(np.quantile(known, _GRID_SHARES, method="nearest"))
        labels = [str(np.datetime64(int(x), "D")) if column.kind == "date" else x for x in grid.tolist()]
        nearest = np.where(np.isnan(values), len(grid), np.searchsorted(grid[1:] / 2 + grid[:-1] / 2, values))
        if len(known) < len(values):
            grid, labels = np.append(grid, np.nan), [*labels, None]
    risks, average = _risks_at(model.scorer, name, grid, background, usual), to_probability(usual).mean()
    sizes, events = np.bincount(nearest, minlength=len(grid)), np.bincount(nearest, many.events, len(grid))
    return tuple(
        CurvePoint(label, float(100 * (risk - average)), float(size / len(values)), float(left / max(size, 1)))
        for label, risk, size, left in zip(labels, risks, sizes, events, strict=False)
    )


def _risks_at(scorer: Scorer, name: str, grid: Floats, background: Columns, usual: Floats) -> Floats:
    """The mean risk of the background's rows, whose log-odds are `usual`, if all had each value of the grid."""
    rows, rest = len(usual), np.zeros(len(usual))
    if isinstance(scorer, Equation):  # of which only the column's own terms change
        scorer = Equation(0.0, tuple(effect for effect in scorer.effects if name in effect.term.columns))
        rest = usual - logits(scorer, background, rows)
    varied = {column: np.tile(background[column], len(grid)) for column in scorer.columns}
    log_odds = logits(scorer, varied | {name: np.repeat(grid, rows)}, rows * len(grid))
    return to_probability(rest + log_odds.reshape(len(grid), rows)).mean(axis=1)


def _only_offsets(curve: tuple[CurvePoint, ...], rows: int) -> bool:
    """Whether the observed churn rates clearly fail to follow the curve, so that related columns must cancel it."""
    effects, observed, shares = np.array([(point.points / 100, point.observed, point.share) for point in curve]).T
    (variance, covariance), _ = np.cov(effects, observed, aweights=shares, bias=True)
    rate = np.average(observed, weights=shares)
    return bool(covariance + 2 * np.sqrt(variance * rate * (1 - rate) / rows) < _LEAST_FOLLOWED * variance)


def _sentence(name: str, curve: tuple[CurvePoint, ...], rows: int) -> str:
    common = [point for point in curve if point.share >= 0.01]
    if not common:
        return ""
    low, high = min(common, key=lambda point: point.points), max(common, key=lambda point: point.points)
    gap = high.points - low.points
    if gap < 0.1:
        return f"{name} makes almost no difference"
    size = f"{gap:.1f}" if gap < 9.5 else f"{gap:.0f}"
    proviso = ", but only with related columns held fixed" if _only_offsets(curve, rows) else ""
    higher, lower = _shown(high.value), _shown(low.value)
    return f"Risk is {size} points higher when {name} is {higher} than when it is {lower}{proviso}"


def _shown(value: float | str | None) -> str:
    return BLANK_LABEL.strip("()") if value is None else value if isinstance(value, str) else number(value)


def interaction_sentences(model: TrainedModel) -> list[str]:
    """What the flexible model's search found."""
    if model.kind != "flexible" or not isinstance(model.scorer, Equation):
        return []
    sentences = []
    for effect in model.scorer.effects:
        if _is_rule(effect):
            ratio = np.exp(effect.coefficients[0])
            sentences.append(f"When {effect.term.label}, the odds of churn are multiplied by {number(ratio, 2)}.")
        elif len(effect.term.columns) > 1:
            sentences.append("The effect of {} depends on {}.".format(*effect.term.columns))
    return sentences


def _is_rule(effect: Effect) -> bool:
    def is_cut(factor: Number) -> bool:
        return isinstance(factor.expression, Apply) and factor.expression.operation in (">", "<=")

    factors = effect.term.factors
    conditions = all(factor.baseline if isinstance(factor, Levels) else is_cut(factor) for factor in factors)
    return conditions and effect.term.width == 1 and " × " not in effect.term.label
