"""Trains one kind of model on some rows, and makes its probabilities mean what they say."""

from dataclasses import dataclass, field, replace
from typing import cast, get_args

import numpy as np

from churnlens.arrays import Floats
from churnlens.errors import OptionError
from churnlens.evaluation.folds import draw
from churnlens.models.boosted import fit_boosted
from churnlens.models.flexible import fit_flexible
from churnlens.models.scorer import ModelKind, Scorer, logits
from churnlens.regression.correction import balanced_weights, probability_shift
from churnlens.regression.fitted import Regression
from churnlens.regression.formula import TermSpec
from churnlens.regression.learning import Pooling
from churnlens.regression.options import FitOptions
from churnlens.regression.regress import regress
from churnlens.regression.sample import Sample
from churnlens.solver import Design, Fit, maximum_likelihood
from churnlens.solver.block import Block
from churnlens.wording import listing, option

_STOPPING_SHARE, _MOST_STOPPING_ROWS = 0.15, 30_000
_AMPLE_EVENTS_PER_COLUMN = 50
_SLOPES = (0.02, 2.0)


@dataclass(frozen=True)
class Method:
    """How models are to be made. `terms` are the linear model's; the other kinds read every column of the sample."""

    model: ModelKind | None  # None leaves the choice to the ladder
    terms: tuple[TermSpec, ...]
    options: FitOptions = field(default_factory=FitOptions)


@dataclass(frozen=True)
class Trained:
    scorer: Scorer
    slope: float  # by which recalibration multiplied the log-odds
    regression: Regression | None = None


def model_kind(model: str, formula: str | None, options: FitOptions) -> ModelKind | None:
    """The kind that the options fix, if they do. A formula, a penalty or stepwise selection asks for the linear one."""
    wanted = str(model).strip().lower()
    if wanted not in (choices := ("auto", *get_args(ModelKind))):
        raise OptionError(f"{option('model')} must be {listing(choices, last='or')}, not {model!r}.")
    asking = {"formula": formula, "penalty": options.penalty, "select": options.select}
    linear_only = [name for name, given in asking.items() if given is not None]
    if linear_only and wanted not in ("auto", "linear"):
        raise OptionError(f"{option(linear_only[0])} is for the linear model. Leave out it or {option('model')}.")
    return "linear" if linear_only else None if wanted == "auto" else cast(ModelKind, wanted)


def fit_linear(sample: Sample, method: Method, rough: bool = False) -> Regression:
    return regress(method.terms, sample, Pooling.suited_to(sample), method.options, rough=rough)


def train(kind: ModelKind, sample: Sample, method: Method, in_fold: bool = False) -> Trained:
    options, regression = method.options, None
    weighted = replace(sample, weights=balanced_weights(sample)) if options.class_weight else sample
    scorer: Scorer
    if kind == "linear":
        regression = fit_linear(sample, method, rough=in_fold)
        scorer = regression.equation
        slope = 1.0 if options.penalty else _left_out_slope(regression.design, regression.fit, sample)
    elif kind == "flexible":
        flexible = fit_flexible(weighted)
        # A customer left out of the fit still helped to find its interactions, so only a need to shrink is believed.
        scorer, slope = flexible.equation, min(_left_out_slope(flexible.design, flexible.fit, sample), 1.0)
    else:
        share = min(_STOPPING_SHARE, _MOST_STOPPING_ROWS / len(sample))
        rng = np.random.default_rng(options.seed)
        stopping = np.flatnonzero(draw(sample.events, sample.clusters, share, rng))
        stopping = stopping if 0 < len(stopping) < len(sample) else np.array([0])
        boosted = fit_boosted(weighted, stopping, options.seed)
        scorer, slope = boosted.trees, _needed_slope(boosted.held_out_logits, sample.take(stopping))
    if slope != 1 or (not regression and (options.class_weight or options.base_rate)):
        own = slope * logits(scorer, sample.columns, len(sample))
        scorer = scorer.recalibrated(probability_shift(own, sample, options.base_rate), slope)
    return Trained(scorer, slope, regression)


def _left_out_slope(design: Design, fit: Fit, sample: Sample) -> float:
    """From each customer's log-odds had the fit not seen them, by one Newton step, which needs no refitting."""
    rarer = min(sample.event_size, sample.size - sample.event_size)
    if rarer > _AMPLE_EVENTS_PER_COLUMN * fit.free.sum() or design.totals.rows < len(sample):
        return 1.0
    cells = design.layout.to_cells @ fit.point
    covariance = design.layout.matrix_to_cells(fit.point_covariance)
    customers = np.ones(len(sample)) if sample.has_sampling_weights else sample.row_weights

    def left_out(block: Block, rows: slice) -> Floats:
        own = block.row_fit(cells)
        reach = block.quadratic(covariance) / customers[rows]
        return block.logits(cells) - reach * own.residuals / np.maximum(1 - reach * own.variances, 0.05)

    return _needed_slope(np.concatenate(list(design.each(left_out))), sample)


def _needed_slope(honest_logits: Floats, sample: Sample) -> float:
    """The calibration slope if it is clearly not 1, and otherwise exactly 1, which leaves the model as fitted."""
    if sample.events.all() or not sample.events.any():
        return 1.0
    fit = maximum_likelihood(Design.build([honest_logits], sample.events, sample.weights))
    if fit.status != "converged" or not fit.free.all():
        return 1.0
    slope, error = fit.coefficients[1], np.sqrt(fit.covariance[1, 1])
    return float(np.clip(slope, *_SLOPES)) if abs(slope - 1) > max(2 * error, 0.1) else 1.0
