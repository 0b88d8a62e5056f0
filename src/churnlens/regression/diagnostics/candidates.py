"""The curves and interactions that a model might lack, narrowed by a cheap screen to those worth an exact test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from churnlens.arrays import Bools, Floats
from churnlens.regression.factors import Factor, Levels, Number
from churnlens.regression.fitted import Regression
from churnlens.regression.formula_text import is_blank_flag
from churnlens.regression.learning import default_knots
from churnlens.regression.terms import products

_KNOTS = 4
_MOST_CURVES = 30
_MOST_PAIRS = 15
_MOST_LEVELS = 12
_WIDEST_PAIR = 24


@dataclass(frozen=True)
class Candidate:
    factors: tuple[Factor, ...]
    columns: Floats  # that it would add, one to a line

    @property
    def kind(self) -> Literal["curve", "interaction"]:
        return "curve" if len(self.factors) == 1 else "interaction"


def candidates(regression: Regression, residuals: Floats, variances: Floats) -> tuple[list[Candidate], int]:
    """The shortlist, and how many were considered. Residuals and variances include the rows' weights."""
    encoding, sample = regression.encoding, regression.sample
    pairs = zip(encoding.terms, encoding.spans, strict=True)
    mains = [term.factors[0] for term, span in pairs if len(term.factors) == 1 and regression.fit.free[span].any()]
    factors = [f for f in mains if not is_blank_flag(f) and (isinstance(f, Number) or len(f.labels) <= _MOST_LEVELS)]
    if not factors:
        return [], 0
    values: list[Any] = [factor.values(sample.columns) for factor in factors]
    straight = [_straight(factor, own, variances) for factor, own in zip(factors, values, strict=True)]
    widths = np.array([len(columns) for columns in straight])
    promise = _screen(np.vstack(straight), widths, residuals, variances)

    uses = [name for factor in mains if not is_blank_flag(factor) for name in factor.columns]
    bendable = [
        place
        for place, factor in enumerate(factors)
        if isinstance(factor, Number)
        and not (factor.knots or factor.recurrence)
        and all(uses.count(name) == 1 for name in factor.columns)
        and ((values[place] > values[place].min()) & (values[place] < values[place].max())).any()
    ]
    found = []
    for place in sorted(bendable, key=lambda place: -promise[place, place])[:_MOST_CURVES]:
        number = factors[place]
        assert isinstance(number, Number)
        curve = replace(number, knots=default_knots(values[place], sample.weights, _KNOTS))
        found.append(Candidate((number,), np.array(curve.basis(values[place])[1:])))

    open_pairs = np.triu(np.outer(widths, widths) <= _WIDEST_PAIR, 1)
    _close_known_pairs(open_pairs, factors, [set(term.columns) for term in encoding.terms if len(term.factors) > 1])
    firsts, seconds = open_pairs.nonzero()
    for pair in np.argsort(-promise[firsts, seconds], kind="stable")[:_MOST_PAIRS]:
        a, b = firsts[pair], seconds[pair]
        found.append(Candidate((factors[a], factors[b]), np.array(products([straight[a], straight[b]]))))
    return found, len(bendable) + len(firsts)


def _straight(factor: Factor, values: Floats, variances: Floats) -> Floats:
    """A number's own values or a category's dummies, centred and of unit size."""
    columns = values == np.arange(1, len(factor.labels))[:, None] if isinstance(factor, Levels) else values[None]
    centred = columns - (columns @ variances / variances.sum())[:, None]
    return centred / np.maximum(np.abs(centred).max(axis=1, keepdims=True), 1e-300)


def _screen(columns: Floats, widths: Floats, residuals: Floats, variances: Floats) -> Floats:
    """A rough z for every product of two factors, from two matrix products. It ignores what the model absorbs."""
    squares = columns * columns
    chi2 = ((columns * residuals) @ columns.T) ** 2 / np.maximum((squares * variances) @ squares.T, 1e-300)
    starts = (np.cumsum(widths) - widths).astype(int)
    df = np.outer(widths, widths)
    return (np.add.reduceat(np.add.reduceat(chi2, starts, 0), starts, 1) - df) / np.sqrt(df)


def _close_known_pairs(open_pairs: Bools, factors: Sequence[Factor], crossed: Sequence[set[str]]) -> None:
    """Leaves out pairs that the model already crosses, and two forms of one column."""
    places: dict[str, list[int]] = {}
    for place, factor in enumerate(factors):
        for name in factor.columns:
            places.setdefault(name, []).append(place)
    for names in [*crossed, *({name} for name, own in places.items() if len(own) > 1)]:
        members = [place for name in names for place in places.get(name, ())]
        open_pairs[np.ix_(members, members)] = False
