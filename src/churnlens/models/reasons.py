"""Why a customer's score differs from a typical customer's: exact shares by column. Associations, not causes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from churnlens.arrays import Columns, Floats
from churnlens.models.model import TrainedModel
from churnlens.models.scorer import block_logits, to_probability
from churnlens.regression.equation import Effect, Equation

if TYPE_CHECKING:
    from churnlens.history.recipe import Feature

REASON_COLUMNS = ("reason_1", "reason_2", "reason_3")

_LEAST_SHARE = 0.0005  # less would be shown as 0.0 points
_MOST_COLUMNS_FOR_EVERY_ORDER = 5


@dataclass(frozen=True)
class Contributions:
    """For each row, `typical` plus the row of `shares` is `probability`."""

    columns: tuple[str, ...]
    typical: float
    shares: Floats  # (rows, columns), in probability
    probability: Floats
    features: Mapping[str, "Feature"] = field(default_factory=dict)  # a log's, whose names are terse


def contributions(model: TrainedModel, columns: Columns, rows: int) -> Contributions:
    """Shapley shares of the log-odds, each row's scaled by one factor so that they add up in probability.

    An equation's typical customer has each number's median and each category's average mix. The trees' is the
    training rows' mean log-odds.
    """
    scorer = model.scorer
    if not rows:
        return Contributions(scorer.columns, np.nan, np.empty((0, len(scorer.columns))), np.empty(0))
    if isinstance(scorer, Equation):
        block_logits(scorer, columns, rows)  # refuses a value too large to score
        base, shares = _equation_shares(scorer, dict(columns), rows, model.typical)
    else:
        base, shares = scorer.contributions(columns, rows)
    distance = shares.sum(axis=1)
    start, probability = float(to_probability(np.array(base))), to_probability(base + distance)
    tangent = np.full(rows, start * (1 - start))
    slope = np.divide(probability - start, distance, out=tangent, where=np.abs(distance) > 1e-7)
    return Contributions(scorer.columns, start, shares * slope[:, None], probability, model.features)


def _equation_shares(equation: Equation, columns: Columns, rows: int, typical: Columns) -> tuple[float, Floats]:
    places = {name: place for place, name in enumerate(equation.columns)}
    shares = np.zeros((rows, len(places)), order="F")
    for effect in equation.effects:
        for name, share in _effect_shares(effect, columns, rows, typical).items():
            shares[:, places[name]] += share
    return float(equation.logits(typical, 1)[0]), shares


def _effect_shares(effect: Effect, columns: Columns, rows: int, typical: Columns) -> dict[str, Floats]:
    """What each column adds as the columns turn from typical to the customer's own, averaged over the orders."""
    names = effect.term.columns

    @cache
    def value(own: frozenset[str]) -> Floats:
        length = rows if own else 1
        return effect.logits({n: columns[n] if n in own else np.broadcast_to(typical[n], length) for n in names})

    orders = list(permutations(names)) if len(names) <= _MOST_COLUMNS_FOR_EVERY_ORDER else [names, names[::-1]]
    shares: dict[str, Floats] = {name: np.zeros(rows) for name in names}
    for order in orders:
        for turn, name in enumerate(order):
            shares[name] += (value(frozenset(order[: turn + 1])) - value(frozenset(order[:turn]))) / len(orders)
    return shares


def reasons(found: Contributions, frame: pl.DataFrame, *, raising: bool = False) -> pl.DataFrame:
    """`reason_1` to `reason_3`, such as "Contract is Month-to-month: +21 points", from the same rows of the table.

    First come the columns that push hardest the way in which the customer differs from the typical one, or upwards
    if `raising`; then those that push hardest against it. A reason is null if no column is left that matters.
    """
    rows = len(found.probability)
    if not rows or not found.columns:
        return pl.DataFrame(schema=dict.fromkeys(REASON_COLUMNS, pl.String)).clear(rows)
    direction = np.where(raising | (found.probability >= found.typical), 1.0, -1.0)
    sizes = np.abs(found.shares, order="C")
    strength = sizes + (found.shares * direction[:, None] >= _LEAST_SHARE) * sizes.max()
    chosen = np.empty((len(REASON_COLUMNS), rows), np.intp)
    for places in chosen:
        places[:] = strength.argmax(axis=1)
        best = np.arange(rows), places.copy()
        places[~(strength[best] >= _LEAST_SHARE)] = -1
        strength[best] = 0
    texts = [pl.Series([None], dtype=pl.String)]
    slots, used = np.zeros(chosen.shape, np.intp), 1
    for place in np.flatnonzero(np.bincount(chosen.ravel() + 1)[1:]):
        name, (ranks, at) = found.columns[place], np.nonzero(chosen == place)
        values = frame.get_column(name).gather(at)
        texts.append(_sentences(_fact(values, found.features.get(name)), values, 100 * found.shares[at, place]))
        slots[ranks, at] = used + np.arange(len(at))
        used += len(at)
    every = pl.concat(texts, rechunk=True)
    return pl.DataFrame({name: every.gather(slot) for name, slot in zip(REASON_COLUMNS, slots, strict=True)})


def _fact(values: pl.Series, feature: "Feature | None") -> pl.Expr:
    """The column "value" in words: "plan is Monthly", or "last order 12 days ago"."""
    value = pl.col("value")
    if feature and feature.phrase:
        value = value.cast(pl.Float64)
        value = pl.when(value >= 10).then(value.round()).otherwise(value.round(1))
        plural = pl.when(value == 1).then(pl.lit("")).otherwise(pl.lit("s"))
        fields = {"{value}": value.cast(pl.String).str.strip_suffix(".0"), "{s}": plural}
        parts = [fields.get(part, pl.lit(part)) for part in re.split(r"(\{\w+\})", feature.phrase)]
        return pl.concat_str(parts).fill_null("no second order yet")  # only the gaps between orders can be blank
    if values.dtype.is_float():
        value = pl.when(value.abs() >= 1).then(value.round(2)).otherwise(value.round_sig_figs(3))
        value = value.cast(pl.String).str.strip_suffix(".0")
    elif isinstance(values.dtype, pl.Datetime):
        value = value.dt.to_string("%Y-%m-%d %H:%M").str.strip_suffix(" 00:00")
    name = feature.meaning if feature else values.name
    return pl.concat_str(pl.lit(f"{name} is "), value.cast(pl.String).fill_null("blank"))


def _sentences(fact: pl.Expr, values: pl.Series, points: Floats) -> pl.Series:
    # Whole points, or tenths below one. There are few distinct amounts, and each is worded once.
    sizes = np.where(np.abs(points) >= 0.95, np.round(np.abs(points)), np.maximum(np.round(np.abs(points), 1), 0.1))
    amounts, places = np.unique(np.copysign(sizes, points), return_inverse=True)
    endings = pl.Series([f": {amount:+g} point{'' if abs(amount) == 1 else 's'}" for amount in amounts.tolist()])
    sentence = pl.concat_str(fact, "ending")
    return pl.DataFrame({"value": values, "ending": endings.gather(places)}).select(sentence).to_series()
