"""From a formula's terms and the training rows to an encoding: levels, knots, and what stands in for a blank."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from churnlens.arrays import Floats, may_be_blank, take
from churnlens.errors import FormulaError
from churnlens.regression.expressions import Apply, Column, compute
from churnlens.regression.factors import Factor, Levels, Number
from churnlens.regression.formula import TermSpec, term_label
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.sample import Sample
from churnlens.regression.terms import Encoding, Term
from churnlens.solver.design import spread_rows
from churnlens.wording import listing, number

BLANK_LABEL = "(blank)"
OTHER_LABEL = "(other)"

_ROWS_FOR_A_MEDIAN = 10_001


@dataclass(frozen=True)
class Pooling:
    """How the churn jobs keep every customer: rare levels are merged, and blanks get a term if there are enough."""

    fewest_rows: float
    most_levels: int = 200

    @classmethod
    def suited_to(cls, sample: Sample) -> "Pooling":
        return cls(min(max(sample.size / 100, 3), 20))


def learn_encoding(specs: Sequence[TermSpec], sample: Sample, pooling: Pooling | None = None) -> Encoding:
    """Without `pooling` the rows must be complete, and the design is R's."""
    factors = {spec: learn_factor(spec, sample, pooling) for spec in dict.fromkeys(f for term in specs for f in term)}
    terms = coded_terms(specs, factors)
    if pooling:
        numbers = [name for factor in factors.values() if isinstance(factor, Number) for name in factor.columns]
        terms += blank_terms(list(dict.fromkeys(numbers)), sample, pooling)
    encoding = Encoding(terms)  # which refuses terms too wide to tabulate
    if any(len(term.factors) > 1 for term in terms):
        return Encoding([_with_absent_combinations(term, sample) for term in terms])
    return encoding


def _with_absent_combinations(term: Term, sample: Sample) -> Term:
    if len(term.categories) < 2:
        return term
    absent = np.ones([len(factor.labels) for factor in term.categories], bool)
    absent[term.combinations_in(sample.columns)] = False
    return replace(term, absent=tuple(map(tuple, np.argwhere(absent).tolist())))


def coded_terms(specs: Sequence[TermSpec], factors: Mapping[FactorSpec, Factor]) -> list[Term]:
    present = {frozenset(), *(frozenset(factor.label for factor in term) for term in specs)}
    terms = []
    for term in specs:
        coded = []
        for spec in term:
            factor = factors[spec]
            # R's rule: a baseline is dropped only where the term without this factor is there to absorb it.
            if isinstance(factor, Levels) and frozenset(f.label for f in term if f is not spec) not in present:
                factor = replace(factor, baseline=False)
            coded.append(factor)
        terms.append(Term(term_label(term), tuple(coded)))
    return terms


def blank_terms(numbers: Sequence[str], sample: Sample, pooling: Pooling) -> list[Term]:
    """A 0/1 term for each column with enough blanks to learn what a blank means."""
    terms = []
    for name in numbers:
        if not may_be_blank(sample.columns, name):
            continue
        blank = np.isnan(sample.columns[name])
        if (np.count_nonzero(blank) if sample.weights is None else sample.weights @ blank) >= pooling.fewest_rows:
            label = f"{name} is blank"
            terms.append(Term(label, (Number(label, Apply("blank", (Column(name),)), 0.0),)))
    return terms


def learn_factor(spec: FactorSpec, sample: Sample, pooling: Pooling | None) -> Factor:
    categories = [name for name in spec.columns if sample.types[name].kind == "category"]
    if not categories:
        return _learn_number(spec, sample)
    if spec.shape in ("plain", "category") and isinstance(spec.expression, Column):
        return learn_levels(categories[0], sample, pooling, spec.baseline)
    raise FormulaError(
        f"The term {spec.label!r} needs numbers, but {categories[0]!r} is a category, with levels such as "
        f"{listing(sample.types[categories[0]].levels[:3])}. Use that column on its own or in an interaction."
    )


def learn_levels(column: str, sample: Sample, pooling: Pooling | None, baseline: str | None = None) -> Levels:
    """One group per level that occurs, in the column's order; with `pooling`, the rare ones share a group."""
    names = [*sample.types[column].levels, BLANK_LABEL]
    counts = sample.level_counts(column)
    if pooling:
        groups, labels = _pooled(names, counts, pooling)
    else:
        present = np.flatnonzero(counts).tolist()
        groups, labels = [[level] for level in present], [names[level] for level in present]
    if baseline is not None:
        first = _baseline_place(column, labels, baseline, lenient=pooling is not None and baseline in names)
        groups.insert(0, groups.pop(first))
        labels.insert(0, labels.pop(first))
    home = {level: place for place, group in enumerate(groups) for level in group}
    *places, blank = (home.get(level) for level in range(len(names)))
    sizes = np.array([counts[group].sum() for group in groups])
    return Levels(column, tuple(labels), tuple((sizes / sizes.sum()).tolist()), tuple(places), blank)


def _pooled(names: Sequence[str], counts: Floats, pooling: Pooling) -> tuple[list[list[int]], list[str]]:
    """The groups of levels, and their labels."""
    commonest = np.argsort(-counts, kind="stable")[: pooling.most_levels].tolist()
    own = sorted({commonest[0], *(level for level in commonest if counts[level] >= pooling.fewest_rows)})
    rare = np.setdiff1d(np.flatnonzero(counts), own).tolist()
    groups, labels = [[level] for level in own], [names[level] for level in own]
    if counts[rare].sum() < pooling.fewest_rows:  # too few to learn from even together
        groups[own.index(commonest[0])].extend(rare)
        return groups, labels
    return [*groups, rare], [*labels, OTHER_LABEL if len(rare) > 1 else names[rare[0]]]


def _baseline_place(column: str, labels: Sequence[str], wanted: str, lenient: bool) -> int:
    folded = [label.casefold() for label in labels]
    if wanted.strip().casefold() in folded:
        return folded.index(wanted.strip().casefold())
    if lenient:  # a real level that this fold has pooled or lacks; the baseline changes no probability
        return 0
    raise FormulaError(f"Column {column!r} has no level {wanted!r} for a baseline. Choose {listing(labels, 10, 'or')}.")


def _learn_number(spec: FactorSpec, sample: Sample) -> Number:
    if spec.shape == "plain" and isinstance(spec.expression, Column):
        name, rows = spec.expression.name, spread_rows(len(sample), _ROWS_FOR_A_MEDIAN)
        some = sample.columns[name] if len(rows) == len(sample) else take(sample.columns, rows)[name]
        all_blank = math.isnan(some[0]) and np.isnan(some).all()
        return Number(spec.label, spec.expression, median(sample.columns[name] if all_blank else some))
    values = finite_values(spec, sample)
    known = ~np.isnan(values)
    return shaped_number(spec, values[known], None if sample.weights is None else sample.weights[known])


def shaped_number(spec: FactorSpec, values: Floats, weights: Floats | None) -> Number:
    factor = Number(spec.label, spec.expression, median(values))
    if spec.shape == "plain":
        return factor
    distinct = np.unique(values)
    if len(distinct) <= (spec.degree if spec.shape == "poly" else 2):
        raise FormulaError(f"The term {spec.label!r} has only {len(distinct)} distinct values to bend. Use it plain.")
    if spec.shape == "poly":
        return replace(factor, recurrence=orthonormal_recurrence(values, weights, spec.degree))
    knots = default_knots(values, weights, spec.knots) if isinstance(spec.knots, int) else spec.knots
    return replace(factor, knots=knots)


def finite_values(spec: FactorSpec, sample: Sample) -> Floats:
    inputs = {name: sample.columns[name] for name in spec.columns}
    values = compute(spec.expression, inputs)
    failed = np.flatnonzero(np.isnan(values) & ~np.isnan(list(inputs.values())).any(axis=0))
    if len(failed):
        where = " and ".join(f"{name!r} is {number(column[failed[0]])}" for name, column in inputs.items())
        raise FormulaError(
            f"The term {spec.label!r} has no finite value in {len(failed):,} of the rows, such as where {where}. "
            "Shift the column, as in log(x + 1), or use spline(x)."
        )
    return values


def median(values: Floats) -> float:
    """Of the values that are not blank; 0 if there are none."""
    known = len(values) - np.count_nonzero(np.isnan(values))
    if not known:
        return 0.0
    middle = known // 2
    parted = np.partition(values, middle)  # blanks go last
    return float(parted[middle] if known % 2 else parted[:middle].max() / 2 + parted[middle] / 2)


def quantiles(values: Floats, weights: Floats | None, shares: Floats) -> Floats:
    """R's default (type 7) quantiles, a weight counting as that many repeats."""
    if weights is None:
        return np.quantile(values, shares)
    order = np.argsort(values)
    ends = np.cumsum(weights[order] / min(weights.mean(), 1))
    places = shares * (ends[-1] - 1)
    below, above = (values[order][np.searchsorted(ends[:-1], np.floor(places) + i, "right")] for i in (0, 1))
    return below + places % 1 * (above - below)


def default_knots(values: Floats, weights: Floats | None, wanted: int) -> tuple[float, ...]:
    """Evenly spaced quantiles, the outer ones as in R's Hmisc. Under heavy ties, quantiles of the distinct values."""
    outer = 0.1 if wanted == 3 else 0.05 if wanted < 7 else 0.025
    shares = np.linspace(outer, 1 - outer, wanted)
    knots = np.unique(quantiles(values, weights, shares))
    if len(knots) < 3:
        distinct = np.unique(values)
        knots = distinct if len(distinct) <= wanted else np.quantile(distinct, shares)
    return tuple(knots.tolist())


def orthonormal_recurrence(
    values: Floats, weights: Floats | None, degree: int
) -> tuple[tuple[float, float, float], ...]:
    """The three-term recurrence of R's poly(): columns that are orthogonal and of length one on the training rows."""
    weights = np.ones(len(values)) if weights is None else weights
    steps = []
    before, current = np.zeros(len(values)), np.ones(len(values))
    for power in range(degree):
        shift = weights @ (values * current**2) / (weights @ current**2)
        following = (values - shift) * current
        carry = weights @ (following * before) / (weights @ before**2) if power else 0.0
        following -= carry * before
        norm = np.sqrt(weights @ following**2)
        steps.append((float(shift), float(carry), float(norm)))
        before, current = current, following / norm
    return tuple(steps)
