"""Columns far from zero, measured from a nearer origin so that their powers and products can be told apart.

Between 2000 and 2024, year⁴ is a cubic in the year to ten digits, which is more than the solver resolves.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from churnlens.regression.expressions import Apply, Column, Expression
from churnlens.regression.formula import TermSpec
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.formula_text import expression_text
from churnlens.regression.sample import Sample

_FAR = 10  # standard deviations from zero
_MOST_POWERS = 10


class _Product(NamedTuple):
    """A term as the columns that it multiplies, sorted and with repeats, and the labels of its other factors."""

    columns: tuple[str, ...]
    others: frozenset[str]

    def without_one(self, name: str) -> "_Product":
        return self._replace(columns=tuple((Counter(self.columns) - Counter([name])).elements()))


def nearer_origins(specs: Sequence[TermSpec], sample: Sample) -> dict[str, float]:
    """A round origin for each far-off column that is multiplied by something, if moving it leaves the same model.

    It does when every term that holds the column has a companion with one power less.
    """
    if all(len(term) == 1 and isinstance(term[0].expression, Column) for term in specs):
        return {}
    products = [_product(term, sample) for term in specs]
    present = {_Product((), frozenset()), *products}
    multiplied = (name for each in products if len(each.columns) + len(each.others) > 1 for name in each.columns)
    origins = {}
    for name in dict.fromkeys(multiplied):
        if all(each.without_one(name) in present for each in products if name in each.columns):
            values = sample.columns[name]
            known = values[~np.isnan(values)]
            if len(known) and 0 < _FAR * (spread := known.std()) < abs(known.mean()):
                origins[name] = round(float(known.mean()), -math.floor(math.log10(spread)))
    return origins


def measured_from(origins: Mapping[str, float], specs: Sequence[TermSpec]) -> list[TermSpec]:
    def moved(spec: FactorSpec) -> FactorSpec:
        if origins.keys().isdisjoint(_multiplied(spec)):
            return spec
        expression = _moved(spec.expression, origins)
        return FactorSpec(expression_text(expression), expression)

    return [tuple(map(moved, term)) for term in specs]


def _moved(expression: Expression, origins: Mapping[str, float]) -> Expression:
    if isinstance(expression, Apply):
        return Apply(expression.operation, tuple(_moved(argument, origins) for argument in expression.arguments))
    if isinstance(expression, Column) and (origin := origins.get(expression.name)):
        return Apply("-" if origin > 0 else "+", (expression, abs(origin)))
    return expression


def _product(term: TermSpec, sample: Sample) -> _Product:
    columns, others = [], []
    for spec in term:
        if (names := _multiplied(spec)) and sample.types[names[0]].kind != "category":
            columns += names
        else:
            others.append(spec.label)
    return _Product(tuple(sorted(columns)), frozenset(others))


def _multiplied(spec: FactorSpec) -> list[str]:
    return _columns_multiplied(spec.expression) if spec.shape == "plain" else []


def _columns_multiplied(expression: Expression) -> list[str]:
    """a, a and b for a**2 * b. Empty unless the expression is such a product."""
    match expression:
        case Column(name):
            return [name]
        case Apply("**", (Column(name), float(power))) if power in range(1, _MOST_POWERS + 1):
            return [name] * int(power)
        case Apply("*", (a, b)) if (left := _columns_multiplied(a)) and (right := _columns_multiplied(b)):
            return left + right
    return []
