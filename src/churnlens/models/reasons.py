"""Why a customer's score differs from a typical customer's: exact shares by column. Associations, not causes."""

from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np
import polars as pl

from churnlens.arrays import UNSEEN, Columns, Floats
from churnlens.models.model import TrainedModel
from churnlens.models.scorer import to_probability
from churnlens.regression.equation import Effect, Equation

REASONS = 3

_MOST_COLUMNS_FOR_EVERY_ORDER = 5


@dataclass(frozen=True)
class Contributions:
    """For each row, `typical` plus the row of `shares` is `probability`."""

    columns: tuple[str, ...]
    typical: float
    shares: Floats  # (rows, columns), in probability
    probability: Floats


def contributions(model: TrainedModel, columns: Columns, rows: int) -> Contributions:
    """Shapley shares of the log-odds, each row's scaled by one factor so that they add up in probability.

    An equation's typical customer has each number's median and each category's average mix. The trees' is the
    training rows' mean log-odds.
    """
    scorer = model.scorer
    if not rows:
        return Contributions(scorer.columns, np.nan, np.empty((0, len(scorer.columns))), np.empty(0))
    if isinstance(scorer, Equation):
        typical = {name: np.array([model.medians.get(name, UNSEEN)]) for name in scorer.columns}
        base, shares = _equation_shares(scorer, dict(columns), rows, typical)
    else:
        base, shares = scorer.contributions(columns, rows)
    distance = shares.sum(axis=1)
    start, probability = float(to_probability(np.array(base))), to_probability(base + distance)
    tangent = np.full(rows, start * (1 - start))
    slope = np.divide(probability - start, distance, out=tangent, where=np.abs(distance) > 1e-7)
    return Contributions(scorer.columns, start, shares * slope[:, None], probability)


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


def reasons(found: Contributions, frame: pl.DataFrame) -> pl.DataFrame:
    """`reason_1` to `reason_3`, such as "Contract is Month-to-month: +21 points", from the same rows of the table.

    They are the columns that push hardest in the direction in which the customer differs from the typical one.
    """
    rows = len(found.probability)
    direction = np.where(found.probability >= found.typical, 1, -1)
    strongest = np.argsort(-found.shares * direction[:, None], axis=1, kind="stable")[:, :REASONS]
    texts = [pl.repeat(None, rows, dtype=pl.String, eager=True) for _ in range(REASONS)]
    for rank, chosen in enumerate(strongest.T):
        points = 100 * found.shares[np.arange(rows), chosen]
        for place, name in enumerate(found.columns):
            (at,) = np.nonzero((chosen == place) & (np.abs(points) >= 0.05))
            if len(at):
                texts[rank].scatter(at, _sentences(name, frame[name].gather(at), points[at]))
    return pl.DataFrame({f"reason_{rank + 1}": text for rank, text in enumerate(texts)})


def _sentences(name: str, values: pl.Series, points: Floats) -> pl.Series:
    value, size = pl.col("value"), pl.col("points").abs()
    if values.dtype.is_float():
        value = pl.when(value.abs() >= 1).then(value.round(2)).otherwise(value.round_sig_figs(3))
        value = value.cast(pl.String).str.strip_suffix(".0")
    amount = pl.when(size >= 0.95).then(size.round(0)).otherwise(size.round(1)).cast(pl.String).str.strip_suffix(".0")
    sentence = pl.concat_str(
        pl.lit(f"{name} is "),
        value.cast(pl.String).fill_null("blank"),
        pl.when(pl.col("points") > 0).then(pl.lit(": +")).otherwise(pl.lit(": -")),
        amount,
        pl.when(amount == "1").then(pl.lit(" point")).otherwise(pl.lit(" points")),
    )
    return pl.DataFrame({"value": values, "points": points}).select(sentence).to_series()
