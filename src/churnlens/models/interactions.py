"""The search for what a model of separate columns misses: a quick screen of all pairs, then Rao's test of the best."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from churnlens.arrays import Floats, Ints
from churnlens.models.conditions import BINS, Binned, Condition, rule_term
from churnlens.models.smooths import Smooth, coarse_factor, flag_smooth
from churnlens.regression.factors import Levels
from churnlens.regression.sample import Sample
from churnlens.regression.terms import Term, products
from churnlens.solver import Design, Fit
from churnlens.solver.linear_algebra import cholesky
from churnlens.solver.score_test import AddedColumns, added_columns

_FEWEST_ROWS = 30
_SHORTLIST = 12
_MOST_CONDITIONS = 3
_MOST_PER_ROUND = 3
_MOST_RELIEF = 8
# The search tries as many cuts in a small table as in a large one, so the bar must not fall with the rows.
_SMALLEST_SIZE = 2000

Rule = tuple[Condition, ...]
Pair = tuple[int, int]


@dataclass
class _Candidate:
    columns: Floats  # one design column to a line
    rule: Rule = ()
    pair: Pair = (0, 0)


class InteractionSearch:
    """Two kinds of term compete: a rule of up to three conditions, and a product of two coarse curves."""

    def __init__(self, binned: Sequence[Binned], sample: Sample) -> None:
        self._binned = binned
        self._size = sample.size
        self._pairs = list(combinations(range(len(binned)), 2))
        self._coarse = [coarse_factor(column.main) for column in binned]
        self._bases = [self._basis(place, sample) for place in range(len(binned))]
        self._screening = np.zeros((len(binned), 2, len(sample)))
        for lines, basis in zip(self._screening, self._bases, strict=True):
            lines[: len(basis)] = basis
        self._rules: list[Rule] = []
        self._products: set[Pair] = set()

    def _basis(self, place: int, sample: Sample) -> Floats:
        factor = self._coarse[place]
        values = factor.values(sample.columns)
        if isinstance(factor, Levels):
            return (values == np.arange(1, len(factor.labels))[:, None]).astype(float)
        return np.array(factor.basis(values))

    def next_terms(self, design: Design, fit: Fit, most: int) -> list[Smooth]:
        """The terms whose score statistic beats a BIC-like bar, best first."""
        cells = design.layout.to_cells @ fit.point
        fits = design.each(lambda block, _: block.row_fit(cells))
        residuals, variances = np.hstack([(rows.residuals, rows.variances) for rows in fits])
        candidates = [*self._rule_candidates(residuals, variances), *self._product_candidates(residuals, variances)]
        if not candidates:
            return []
        columns = np.concatenate([candidate.columns for candidate in candidates], dtype=float)
        places = np.split(np.arange(len(columns)), np.cumsum([len(c.columns) for c in candidates])[:-1])
        added = added_columns(design, fit.point, fit.point_covariance, lambda rows: columns[:, rows])
        chosen = []
        for _ in range(min(most, _MOST_PER_ROUND)):
            margins = [self._margin(c, added, at) for c, at in zip(candidates, places, strict=True)]
            best = int(np.argmax(margins))
            if margins[best] <= 0:
                break
            chosen.append(self._accept(candidates[best], added, places[best], variances.sum()))
            added = added.given(places[best])
        return chosen

    def _margin(self, candidate: _Candidate, added: AddedColumns, at: Ints) -> float:
        """The score statistic less its bar, which drops a little once the table has shown that it has interactions."""
        chi2, freedom = added.test(at)
        left = added.information[at, at]
        if freedom < len(at) or (left < 1e-6 * added.gross[at]).any():
            return -1
        if candidate.rule:
            # Some ridge keeps a few badly predicted rows, whose variance is nearly 0, from passing for a pattern.
            chi2 *= left[0] / (left[0] + 0.5)
        relief = min(3 * math.log1p(len(self._rules) + len(self._products)), _MOST_RELIEF)
        return chi2 - max(2, freedom) * math.log(max(self._size, _SMALLEST_SIZE)) - 2 + relief

    def _accept(self, candidate: _Candidate, added: AddedColumns, at: Ints, total_variance: float) -> Smooth:
        if candidate.rule:
            self._rules.append(candidate.rule)
            return flag_smooth(rule_term(candidate.rule), "rules")
        self._products.add(candidate.pair)
        factors = tuple(self._coarse[place] for place in self._in_design_order(candidate.pair))
        label = " × ".join(factor.columns[0] for factor in factors)
        measures = cholesky(added.information[np.ix_(at, at)] / total_variance).T
        return Smooth(Term(label, factors), measures, (label,) * len(at))

    def _in_design_order(self, pair: Pair) -> list[int]:
        return sorted(pair, key=lambda place: isinstance(self._coarse[place], Levels))

    def _rule_candidates(self, residuals: Floats, variances: Floats) -> Iterator[_Candidate]:
        for rule in [*self._two_way_rules(residuals, variances), *self._narrowed_rules(residuals, variances)]:
            holds = np.logical_and.reduce([condition.holds() for condition in rule])
            if _FEWEST_ROWS <= np.count_nonzero(holds) <= len(holds) - _FEWEST_ROWS:
                yield _Candidate(holds[None], rule)

    def _two_way_rules(self, residuals: Floats, variances: Floats) -> Iterator[Rule]:
        """The four quadrants of the best cut of each of the most promising pairs."""
        sums = np.empty((2, len(self._pairs), BINS * BINS))
        shifted = [column.bins * BINS for column in self._binned]
        for place, (a, b) in enumerate(self._pairs):
            cells = shifted[a] + self._binned[b].bins
            sums[:, place] = np.bincount(cells, residuals, BINS**2), np.bincount(cells, variances, BINS**2)
        below = sums.reshape(2, -1, BINS, BINS).cumsum(2).cumsum(3)
        left, lower, total = below[..., -1:], below[..., -1:, :], below[..., -1:, -1:]
        quadrants = below, left - below, lower - below, total - left - lower + below
        gains = sum(map(_gain, quadrants), np.zeros(below.shape[1:]))[:, :-1, :-1]
        for place in np.argsort(-gains.max(axis=(1, 2)), kind="stable")[:_SHORTLIST]:
            a, b = (self._binned[side] for side in self._pairs[place])
            within = gains[place, : _cuts(a), : _cuts(b)]
            cut_a, cut_b = divmod(int(within.argmax()), within.shape[1])
            for above_a, above_b in product((False, True), repeat=2):
                yield Condition(a, cut_a, above_a), Condition(b, cut_b, above_b)

    def _narrowed_rules(self, residuals: Floats, variances: Floats) -> Iterator[Rule]:
        """A step in one column, or one more condition on a rule already found."""
        options = []
        for rule in [(), *(rule for rule in self._rules if len(rule) < _MOST_CONDITIONS)]:
            rows = np.flatnonzero(np.logical_and.reduce([c.holds() for c in rule])) if rule else slice(None)
            inside = residuals[rows], variances[rows]
            for column in self._binned:
                if isinstance(column.main, Levels) and (not rule or any(c.binned is column for c in rule)):
                    continue
                bins = column.bins[rows]
                below = np.array([np.bincount(bins, values, BINS) for values in inside]).cumsum(1)
                gains = (_gain(below) + _gain(below[:, -1:] - below))[: _cuts(column)]
                options.append((gains.max(), rule, column, int(gains.argmax())))
        for _, rule, column, cut in sorted(options, key=lambda option: -option[0])[:_SHORTLIST]:
            yield (*rule, Condition(column, cut, True))

    def _product_candidates(self, residuals: Floats, variances: Floats) -> Iterator[_Candidate]:
        # With each column's two curves made orthonormal, the squares of their products' scores roughly add up to Rao's.
        curves = self._screening - (self._screening @ variances / variances.sum())[..., None]
        for line in (0, 1):
            squares = np.einsum("ij,ij->i", curves[:, line] * variances, curves[:, line])
            curves[:, line] /= np.sqrt(np.where(squares > 0, squares, 1) / variances.sum())[:, None]
            if line == 0:
                overlap = np.einsum("ij,ij->i", curves[:, 0] * variances, curves[:, 1]) / variances.sum()
                curves[:, 1] -= overlap[:, None] * curves[:, 0]
        flat = curves.reshape(-1, len(residuals))
        squared = flat * flat
        gains = _gain(np.array([(flat * residuals) @ flat.T, (squared * variances) @ squared.T]))
        gains = gains.reshape(len(curves), 2, len(curves), 2).sum(axis=(1, 3))
        untried = [pair for pair in self._pairs if pair not in self._products]
        for pair in sorted(untried, key=lambda pair: -gains[pair])[:_SHORTLIST]:
            yield _Candidate(np.array(products([self._bases[p] for p in self._in_design_order(pair)])), pair=pair)


def _gain(sums: Floats) -> Floats:
    """Twice the likelihood that a free step would gain, from the sums of residuals and of variances."""
    return sums[0] ** 2 / (sums[1] + 1)


def _cuts(column: Binned) -> int:
    return len(column.edges) - isinstance(column.main, Levels)
