"""Average marginal effects: how the probability moves with each of the table's columns, through all its terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, ndtr

from churnlens.arrays import BLANK, Columns, Floats, Ints, take
from churnlens.evaluation.intervals import Z
from churnlens.regression.expressions import Apply, Expression, compute
from churnlens.regression.fitted import Regression
from churnlens.regression.terms import Encoding, Term
from churnlens.solver import Dummies, Piece
from churnlens.solver.block import Block
from churnlens.solver.design import Sums, add_up

_STEP = 1e-5
_BATCH = 32
_JUMPS = {">", ">=", "<", "<=", "==", "!="}


@dataclass(frozen=True)
class _Setting:
    """A column set to `value` in every row, or moved by it. With neither, its derivative is wanted."""

    column: str
    label: str
    encoding: Encoding  # of the terms that read the column
    places: Ints  # of their design columns in the model
    value: float | None = None
    moved: bool = False
    spread: float = 1.0


def marginal_effects(regression: Regression, most_rows: int | None = None) -> pl.DataFrame:
    """Per unit of a number, for 1 against 0, or for a level against the baseline, with delta-method errors."""
    part = regression.within(most_rows)
    groups = [_settings(part, column) for column in regression.encoding.columns]
    settings = [setting for group in groups for setting in group]
    sums = add_up(part.design.each(partial(_sums, part, settings, _population_weights(part))))[0]
    means = iter(sums[:, 1:] / np.maximum(sums[:, :1], 1e-300))
    labels, lines = [], []
    for group in groups:
        own = [next(means) for _ in group]
        first = group[0]
        if first.value is None and regression.fit.free[first.places].any():
            labels.append((first.column, first.label))
            lines.append(own[0])
        for setting, line in zip(group[1:], own[1:], strict=True):
            # Exactly nothing is what a level gives whose coefficients were dropped as collinear.
            if line[0] != own[0][0] or regression.strength:
                labels.append((setting.column, f"{setting.label} vs {first.label}"))
                lines.append(line - own[0])
    stacked = np.reshape(lines, (len(lines), 1 + len(regression.fit.point)))
    effects, gradients = stacked[:, 0], stacked[:, 1:]
    errors = np.sqrt(np.abs(np.einsum("ij,ij->i", gradients @ regression.point_covariance, gradients)))
    z = effects / np.where(errors > 0, errors, np.nan)
    return pl.DataFrame(labels, {"column": str, "change": str}, orient="row").with_columns(
        effect=effects,
        std_error=errors,
        p_value=2 * ndtr(-np.abs(z)),
        low=effects - Z * errors,
        high=effects + Z * errors,
    )


def _population_weights(regression: Regression) -> Floats:
    sample, base_rate = regression.sample, regression.options.base_rate
    if base_rate is None:
        return sample.row_weights
    others = sample.size - sample.event_size
    return sample.row_weights * np.where(sample.events, base_rate * others, (1 - base_rate) * sample.event_size)


def _settings(regression: Regression, column: str) -> list[_Setting]:
    pairs = zip(regression.encoding.terms, regression.encoding.spans, strict=True)
    terms, spans = zip(*((term, span) for term, span in pairs if column in term.columns), strict=True)
    setting = partial(_Setting, column, encoding=Encoding(terms), places=np.r_[spans])
    for factor in (factor for term in terms for factor in term.categories if factor.column == column):
        codes = {group: code for code, group in [(BLANK, factor.blank), *enumerate(factor.groups)]}
        return [setting(label, value=codes[group]) for group, label in enumerate(factor.labels)]
    values = regression.sample.columns[column]
    known = values[~np.isnan(values)]
    if ((known == 0) | (known == 1)).all():
        return [setting("0", value=0.0), setting("1", value=1.0)]
    spread = float(known.std()) or 1.0
    if _is_smooth(terms, column, regression.sample.columns, spread):
        return [setting("per unit", spread=spread)]
    return [setting("now", value=0.0, moved=True), setting("one more", value=1.0, moved=True)]


def _is_smooth(terms: Sequence[Term], column: str, columns: Columns, spread: float) -> bool:
    """Whether every row has a derivative, which it lacks at a step or at sqrt(0)."""
    for factor in (factor for term in terms for factor in term.numbers if isinstance(factor.expression, Apply)):
        given = {name: columns[name] for name in factor.columns}
        if column not in given:
            continue
        blanks = np.isnan(compute(factor.expression, given)).sum()
        nudged = (compute(factor.expression, given | {column: side}) for side in _either_side(given[column], spread))
        if _jumps(factor.expression) or any(np.isnan(values).sum() > blanks for values in nudged):
            return False
    return True


def _jumps(expression: Expression) -> bool:
    return isinstance(expression, Apply) and (expression.operation in _JUMPS or any(map(_jumps, expression.arguments)))


def _either_side(values: Floats, spread: float) -> tuple[Floats, Floats]:
    sizes = np.abs(values)
    step = np.maximum(_STEP * np.where(sizes > 0, np.minimum(sizes, spread), spread), 1e-14 * sizes)
    return values - step, values + step


def _sums(regression: Regression, settings: Sequence[_Setting], weights: Floats, block: Block, rows: slice) -> Sums:
    """For each setting: the weight of its rows, their weighted total, and that total's gradient at the point."""
    layout, coefficients = block.layout, regression.fit.coefficients
    columns, logits = dict(take(regression.sample.columns, rows)), regression.logits[rows] + regression.shift
    rates = expit(logits)
    scales = np.ones(layout.columns)
    scales[layout.numeric] = layout.scales
    result = np.zeros((len(settings), 2 + layout.columns))
    for first in range(0, len(settings), _BATCH):
        pulls = []
        for line, setting in zip(result[first:], settings[first : first + _BATCH], strict=False):
            own, given = coefficients[setting.places], columns[setting.column]

            def pieces(values: Any, setting: _Setting = setting) -> list[Piece]:
                return list(setting.encoding.pieces(columns | {setting.column: values}))

            if setting.value is None:
                sides = _either_side(given, setting.spread)
                before, after = map(pieces, sides)
                counted, per = weights[rows] * ~np.isnan(given), np.nan_to_num(1 / (sides[1] - sides[0]))
                slopes = sum(_changes(before, after, own)) * per
                variances = counted * rates * (1 - rates)
                total, pull, direct = variances @ slopes, variances * (1 - 2 * rates) * slopes, variances * per
            else:
                before = pieces(given)
                after = pieces(given + setting.value if setting.moved else np.full_like(given, setting.value))
                counted, moved = weights[rows], expit(logits + sum(_changes(before, after, own)))
                total, pull = counted @ moved, counted * moved * (1 - moved)
                direct = pull
            line[:2] = counted.sum(), total
            line[2 + setting.places] = _change_sums(before, after, direct) / scales[setting.places]
            pulls.append(pull)
        result[first : first + _BATCH, 2:] += (layout.from_cells @ block.sums(np.array(pulls).T)).T
    return (result,)


def _changes(before: Sequence[Piece], after: Sequence[Piece], coefficients: Floats) -> Iterator[Floats]:
    """Each piece's change in the log-odds."""
    place = 0
    for old, new in zip(before, after, strict=True):
        if isinstance(old, Dummies) and isinstance(new, Dummies):
            table = np.append(0, coefficients[place : place + old.width])
            yield table[new.codes] - table[old.codes]
            place += old.width
        else:
            yield np.subtract(new, old) * coefficients[place]  # type: ignore[arg-type]
            place += 1


def _change_sums(before: Sequence[Piece], after: Sequence[Piece], values: Floats) -> Floats:
    """(X after - X before)' values."""
    sums: list[Any] = []
    for old, new in zip(before, after, strict=True):
        if isinstance(old, Dummies) and isinstance(new, Dummies):
            sums.extend(
                (np.bincount(new.codes, values, old.width + 1) - np.bincount(old.codes, values, old.width + 1))[1:]
            )
        else:
            sums.append(np.subtract(new, old) @ values)  # type: ignore[arg-type]
    return np.array(sums)
