"""The one way from a formula's terms and a sample to a fitted regression."""

from collections.abc import Sequence
from dataclasses import replace

from churnlens.arrays import Floats
from churnlens.regression.correction import balanced_weights, probability_shift
from churnlens.regression.fitted import Regression, fit_regression
from churnlens.regression.formula import TermSpec
from churnlens.regression.learning import Pooling, learn_encoding
from churnlens.regression.options import FitOptions
from churnlens.regression.origins import measured_from, nearer_origins
from churnlens.regression.penalised import penalised_fit
from churnlens.regression.sample import Sample
from churnlens.regression.stepwise import Step, select_terms
from churnlens.regression.terms import Encoding
from churnlens.solver import Design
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
        if options.select:
            # Without class weights, under which there is no likelihood to put a price on.
            unweighted = replace(sample, weights=_fitting_weights(sample, False))
            encoding, path = select_terms(encoding, unweighted.design(encoding), options.select)
        weighted = replace(sample, weights=_fitting_weights(sample, bool(options.class_weight)))
        if options.penalty:
            design = weighted.design(encoding)
            fit, strength = penalised_fit(design, sample, options)
            regression = Regression(encoding, sample, design, fit, options.penalty, strength=strength)
        else:
            regression = fit_regression(encoding, weighted, rough)
        shift = 0.0
        if options.class_weight or options.base_rate is not None:
            shift = probability_shift(regression.design.logits(regression.fit.point), sample, options.base_rate)
    return replace(regression, sample=sample, options=options, shift=shift, selection=path)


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


def _fitting_weights(sample: Sample, balanced: bool) -> Floats | None:
    weights = balanced_weights(sample) if balanced else sample.weights
    # Sampling weights have no natural scale, and neither Firth's penalty nor a criterion should depend on one.
    return weights / weights.mean() if weights is not None and sample.has_sampling_weights else weights
