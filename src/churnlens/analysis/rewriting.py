"""The signs that a column of a log, or who is in one of its tables, was rewritten after the cutoffs.

Strength is no such sign: a plan or a rating may say much. But what it says is the same at every cutoff, and it does
not turn a loyal history into a risk.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from churnlens.analysis.log_terms import history_terms
from churnlens.arrays import Floats, Ints, take
from churnlens.evaluation import Evaluation
from churnlens.models.scorer import probabilities
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.learning import Pooling
from churnlens.regression.regress import regress
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows
from churnlens.tables import ColumnType
from churnlens.wording import percent

# Rises in McFadden's R² over recency, frequency, spend and tenure.
_SOME, STRONG, _TOO_STRONG = 0.02, 0.06, 0.25
_CLEAR_CHI2 = 30
_CLEAR_Z = 3
_CLEAR_REVERSAL = 0.3
_MOST_ROWS = 10_000
_FEWEST_CUSTOMERS = 20
# Of 2 AUC - 1.
_CLEAN_CUT, _ROUGH_CUT = 0.97, 0.9

Terms = Mapping[str, tuple[Floats | Ints, ColumnType]]


@dataclass(frozen=True)
class Evidence:
    added: float
    sign: str | None


@dataclass(frozen=True)
class _Fit:
    losses: Floats
    doubling: float  # what twice the orders and spend add to the log-odds of churn
    parameters: int


class History:
    """Churn as recency, frequency, spend and tenure explain it, at the last cutoff and at the earlier half of them."""

    def __init__(self, everything: Sample, cutoffs: Ints) -> None:
        """`cutoffs` numbers each row's cutoff from 0."""
        terms = history_terms(everything)
        names = [name for (factor,) in terms for name in factor.columns]
        self._terms, self._cutoffs = terms, cutoffs
        self._sample = Sample(
            {name: everything.columns[name] for name in names},
            {name: everything.types[name] for name in names},
            everything.events,
        )
        self._fits: dict[tuple[int, int], _Fit] = {}
        self._customers = everything.clusters

    def evidence(self, terms: Terms, is_fixed: bool, since: int = 0) -> Evidence:
        """`is_fixed` if the terms never change within a customer. Cutoffs before `since` say nothing of them."""
        last = int(self._cutoffs.max())
        late = self._gains(terms, last, last)
        early = self._gains(terms, since, (since + last - 1) // 2) if since < last else None
        parts = [part for part in (late, early) if part and part.is_clear]
        added = max((part.added for part in parts), default=0.0)
        beyond = f"it explains {percent(added, 0)} of churn beyond what the orders do"
        if any(part.added > _SOME and part.reverses for part in parts):
            return Evidence(added, f"{beyond}, and beside it more orders mean more churn, as beside a lifetime total")
        if is_fixed and added > _SOME and any(self._is_cut_from_totals(values) for values, _ in terms.values()):
            return Evidence(added, f"{beyond}, and follows from what former customers bought in all, as a tier does")
        least = _SOME if is_fixed else 2 * _TOO_STRONG
        if late and early and late.is_clear and late.added > least and late.exceeds(early):
            return Evidence(added, f"{beyond}, and far more lately than earlier, as today's standing would")
        if is_fixed and added > _TOO_STRONG:
            return Evidence(added, f"{beyond}, as only hindsight would")
        return Evidence(added, None)

    @cached_property
    def _farewells(self) -> Ints:
        """The last row of each customer who churned at it, where the history is that of a lifetime."""
        assert self._customers is not None
        latest = np.zeros(self._customers.max() + 1, self._cutoffs.dtype)
        np.maximum.at(latest, self._customers, self._cutoffs)
        rows = np.flatnonzero(self._sample.events & (self._cutoffs == latest[self._customers]))
        return rows[spread_rows(len(rows), _MOST_ROWS)]

    def _is_cut_from_totals(self, values: Floats | Ints) -> bool:
        """Whether lifetime orders or spend tell one value from the rest, where the size of an order does not."""
        columns, values = take(self._sample.columns, self._farewells), values[self._farewells]
        orders, spend = columns["orders"], columns.get("spend", columns["orders"])
        levels, sizes = np.unique(values, return_counts=True)
        for level in levels[np.minimum(sizes, len(values) - sizes) >= _FEWEST_CUSTOMERS]:
            if (has := values == level).any():
                *totals, size = (abs(2 * Evaluation(has, by).auc - 1) for by in (orders, spend, spend / orders))
                if max(totals) >= _CLEAN_CUT and size < _ROUGH_CUT:
                    return True
        return False

    def _gains(self, terms: Terms, first: int, last: int) -> "_Gains | None":
        rows = np.flatnonzero((self._cutoffs >= first) & (self._cutoffs <= last))
        rows = rows[spread_rows(len(rows), _MOST_ROWS)]
        part = self._sample.take(rows)
        if part.events.all() or not part.events.any():
            return None
        if (first, last) not in self._fits:
            self._fits[first, last] = self._fit(part, {})
        before, rate = self._fits[first, last], part.events.mean()
        after = self._fit(part, {name: (values[rows], type) for name, (values, type) in terms.items()})
        gains, entropy = before.losses - after.losses, -rate * np.log(rate) - (1 - rate) * np.log1p(-rate)
        chi2 = 2 * gains.sum() - 2 * (after.parameters - before.parameters)
        return _Gains(
            added=float(chi2 / (2 * len(rows) * entropy)),
            error=float(gains.std() / (np.sqrt(len(rows)) * entropy)),
            is_clear=bool(chi2 > _CLEAR_CHI2),
            reverses=after.doubling > 2 * max(before.doubling, 0) + _CLEAR_REVERSAL,
        )

    def _fit(self, part: Sample, terms: Terms) -> _Fit:
        columns = {**part.columns, **{f" {name}": values for name, (values, _) in terms.items()}}
        types = {f" {name}": type for name, (_, type) in terms.items()}
        sample = replace(part, columns=columns, types={**part.types, **types})
        fitted = regress([*self._terms, *((FactorSpec.of(name),) for name in types)], sample, Pooling(20), rough=True)
        doubled = columns | {name: 2 * columns[name] for name in ("orders", "spend") if name in part.types}
        risks, others = (probabilities(fitted.equation, each, len(part)) for each in (columns, doubled))
        losses = -np.log(np.where(part.events, risks, 1 - risks))
        return _Fit(losses, float(np.median(logit(others) - logit(risks))), len(fitted.fit.point))


@dataclass(frozen=True)
class _Gains:
    added: float
    error: float
    is_clear: bool
    reverses: bool

    def exceeds(self, other: "_Gains") -> bool:
        margin = _CLEAR_Z * float(np.hypot(self.error, other.error))
        return self.added > max(1.5 * other.added, other.added + margin)
