"""The one way from a formula's terms and a sample to a fitted regression."""

from collections.abc import Sequence
from dataclasses import replace

from churnlens.regression.correction import balanced_weights, probability_shift
from churnlens.regression.fitted import Regression, settled_fit
from churnlens.regression.formula import TermSpec
from churnlens.regression.learning import Pooling, learn_encoding
from churnlens.regression.options import FitOptions
from churnlens.regression.origins import measured_from, nearer_origins
from churnlens.regression.penalised import penalised_fit
from churnlens.regression.sample import Sample
from churnlens.regression.stepwise import Step, select_terms
from churnlens.regression.terms import Encoding
from churnlens.solver import Design, maximum_likelihood
from churnlens.solver.likelihood import null_point
from churnlens.solver.linear_algebra import independent_columns
from churnlens.threads import single_blas_thread


def regress(
    terms: Sequence[TermSpec],
    sample: Sample,
    pooling: Pooling | None = None,
    options: FitOptions | None = None,
    *,
    rough: bool = False,
) -> Regression:
    """Learns all it needs (levels, knots, terms, penalty) from `sample` alone, so it can be called inside a fold.

    `.equation` gives true probabilities, whatever the class weights. With no terms it gives the event rate.
    A `rough` fit is good for that alone, not for inference.
    """
    options = options or FitOptions()
    with single_blas_thread():
        encoding = learn_encoding(terms, sample, pooling)
        if not options.penalty:  # which drops no column, and whose shrinkage depends on the origins
            encoding = _resolvable(encoding, terms, sample, pooling)
        path: tuple[Step, ...] = ()
        balanced, attempt = bool(options.class_weight), None
        # Selection goes without class weights, under which there is no likelihood to put a price on.
        design = _design(encoding, sample, balanced and not options.select)
        if options.select:
            attempt = maximum_likelihood(design)
            encoding, path = select_terms(encoding, design, attempt, options.select)
            if len(path) > 1 or balanced:  # or else the fit that it began with is the answer
                design, attempt = _design(encoding, sample, balanced), None
        if options.penalty:
            fit, strength = penalised_fit(design, sample, options)
            regression = Regression(encoding, sample, design, fit, options.penalty, strength=strength)
        else:
            regression = Regression(encoding, sample, design, *settled_fit(encoding, design, rough, attempt))
        shift = 0.0
        if options.class_weight or options.base_rate is not None:
            shift = probability_shift(regression.design.logits(regression.fit.point), sample, options.base_rate)
    return replace(regression, options=options, shift=shift, selection=path)


def _resolvable(encoding: Encoding, terms: Sequence[TermSpec], sample: Sample, pooling: Pooling | None) -> Encoding:
    """The encoding as written, unless nearer origins save columns that would pass for collinear."""
    if not (origins := nearer_origins(terms, sample)):
        return encoding
    as_written = _rank(sample.design(encoding))
    if as_written == len(encoding.names):
        return encoding
    moved = Encoding(learn_encoding(measured_from(origins, terms), sample, pooling).terms, origins)
    return moved if _rank(sample.design(moved)) > as_written else encoding


def _rank(design: Design) -> int:
    return int(independent_columns(design.sweep(null_point(design), True).information).sum())


def _design(encoding: Encoding, sample: Sample, balanced: bool) -> Design:
    weights = balanced_weights(sample) if balanced else sample.weights
    # Sampling weights have no natural scale, and neither Firth's penalty nor a criterion should depend on one.
    if weights is not None and sample.has_sampling_weights:
        weights = weights / weights.mean()
    return replace(sample, weights=weights).design(encoding)
