"""The flexible logistic model: shrunken splines, shrunken levels, and interactions that read as sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from churnlens.arrays import Floats
from churnlens.models.conditions import BINS, Binned, bin_column
from churnlens.models.interactions import InteractionSearch
from churnlens.models.smooths import Smooth, category_smooth, flag_smooth, number_smooth
from churnlens.regression.equation import Equation
from churnlens.regression.learning import Pooling, blank_terms
from churnlens.regression.sample import Sample
from churnlens.regression.terms import Encoding
from churnlens.solver import Design, Fit
from churnlens.solver.design import spread_rows
from churnlens.solver.likelihood import null_point
from churnlens.solver.shrinkage import Ridges, shrunken_fit
from churnlens.threads import single_blas_thread

_MOST_INTERACTIONS = 20
_MOST_CURVED = 50
_WIDE, _ALWAYS_CURVED = 100, 10
_CLEAR_BEND = 10  # in chi-squared beyond chance, which about one straight column in twenty reaches
_MOST_SEARCHED = 32
_ROWS_TO_SEARCH = 100_000
_MOST_CELLS = 300_000_000  # of the design, which is held in memory
_FIRST_STRENGTH = 10.0


@dataclass(frozen=True)
class FlexibleFit:
    encoding: Encoding
    design: Design
    fit: Fit
    strengths: Mapping[str, float]

    @property
    def equation(self) -> Equation:
        return Equation.of(self.encoding, self.fit.coefficients)


def fit_flexible(sample: Sample) -> FlexibleFit:
    with single_blas_thread():
        searched = _at_most(_ROWS_TO_SEARCH, sample)
        smooths, binned = _main_effects(sample, searched)
        latest = _fit(smooths, searched, None)
        search = InteractionSearch(binned[:_MOST_SEARCHED], searched)
        most = len(smooths) + _MOST_INTERACTIONS
        while binned and len(smooths) < most:
            found = search.next_terms(latest.design, latest.fit, most - len(smooths))
            if not found:
                break
            smooths += found
            latest = _fit(smooths, searched, latest)
        if searched is sample:
            return latest
        rows = max(_MOST_CELLS // len(latest.fit.point), _ROWS_TO_SEARCH)
        return _fit(smooths, _at_most(rows, sample), latest)


def _at_most(rows: int, sample: Sample) -> Sample:
    return sample if len(sample) <= rows else sample.take(spread_rows(len(sample), rows))


def _main_effects(sample: Sample, searched: Sample) -> tuple[list[Smooth], list[Binned]]:
    """A term for each column, and the columns in bins, those that say most on their own first."""
    pooling = Pooling(min(Pooling.suited_to(sample).fewest_rows, 5))
    numbers = [name for name, column in sample.types.items() if column.kind != "category"]
    curved = len(numbers) <= _MOST_CURVED
    found = {
        name: number_smooth(name, sample, curved) if name in numbers else category_smooth(name, sample, pooling)
        for name in sample.types
    }
    bins = (bin_column(smooth.term.factors[0], searched) for smooth in found.values() if smooth)
    binned = sorted(filter(None, bins), key=lambda column: -_evidence(column, searched))
    if not curved:
        for name in _worth_a_curve([column for column in binned if column.column in numbers], searched):
            found[name] = number_smooth(name, sample, curved=True)
    return [*filter(None, found.values()), *map(flag_smooth, blank_terms(numbers, sample, pooling))], binned


def _worth_a_curve(numbers: Sequence[Binned], sample: Sample) -> list[str]:
    """The strongest, which come first. In a wide table only a few, and those whose bins say more than a line does."""
    if len(numbers) <= _WIDE:
        return [column.column for column in numbers[:_MOST_CURVED]]

    def bend(column: Binned) -> float:
        values = column.main.values(sample.columns)
        centred, rate = values - values.mean(), sample.events.mean()
        line = (centred @ sample.events) ** 2 / max((centred @ centred) * rate * (1 - rate), 1e-300)
        return _evidence(column, sample) - float(line)

    bent = [column for column in numbers[_ALWAYS_CURVED:] if bend(column) > _CLEAR_BEND]
    return [column.column for column in (*numbers[:_ALWAYS_CURVED], *bent)][:_MOST_CURVED]


def _evidence(column: Binned, sample: Sample) -> float:
    """The bins' chi-squared statistic against the outcome, less what chance alone would give."""
    rows, events = np.bincount(column.bins, minlength=BINS), np.bincount(column.bins, sample.events, BINS)
    rate = events.sum() / rows.sum()
    return float(((events - rate * rows) ** 2 / np.maximum(rows * rate * (1 - rate), 1e-9) - (rows > 0)).sum())


def _fit(smooths: Sequence[Smooth], sample: Sample, earlier: FlexibleFit | None) -> FlexibleFit:
    encoding = Encoding([smooth.term for smooth in smooths])
    design = sample.design(encoding)
    layout = design.layout
    start: Floats = null_point(design)
    if earlier:
        start = layout.point(np.pad(earlier.fit.coefficients, (0, layout.columns - len(earlier.fit.point))))
    measures = block_diag(np.zeros((0, 1)), *(smooth.measures for smooth in smooths))
    measures[:, layout.numeric] /= layout.scales
    names, groups = np.unique([ridge for smooth in smooths for ridge in smooth.ridges], return_inverse=True)
    known = earlier.strengths if earlier else {}
    ridges = Ridges(measures, groups, np.array([known.get(name, _FIRST_STRENGTH) for name in names]))
    fit, strengths = shrunken_fit(design, ridges, start)
    return FlexibleFit(encoding, design, fit, dict(zip(names, strengths, strict=True)))
