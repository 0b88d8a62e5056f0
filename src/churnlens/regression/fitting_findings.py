"""What the reader must know about how a regression was fitted."""

from collections.abc import Iterator, Sequence

from churnlens.findings import Finding
from churnlens.regression.options import FitOptions
from churnlens.regression.penalised import FOLDS, Strength
from churnlens.regression.sample import Sample
from churnlens.regression.stepwise import Step
from churnlens.wording import count, listing, number, option, percent

_ENOUGH_CLUSTERS = 30
_MOST_NAMED = 50


def fitting_findings(
    sample: Sample, options: FitOptions, strength: Strength | None, selection: Sequence[Step]
) -> Iterator[Finding]:
    rate = percent(sample.event_size / sample.size)
    if options.class_weight:
        yield Finding(
            "class_weights",
            f"The classes were weighted equally in fitting, and the intercept was then corrected so that probabilities "
            f"average the table's rate of {rate}.",
        )
    if options.base_rate is not None:
        yield Finding(
            "base_rate",
            f"The table's event rate is {rate}. The intercept was corrected so that probabilities hold where it is "
            f"{percent(options.base_rate)}, as {option('base_rate')} states.",
        )
    if strength:
        source = f"chosen by {FOLDS}-fold cross-validation" if strength.tried else "as stated"
        yield Finding(
            "penalised",
            f"The {options.penalty} penalty has strength {number(strength.chosen, 3)}, {source}. Coefficients are "
            "shrunk on purpose, so they have no standard errors, p-values or intervals.",
            details={"strength": strength.chosen},
        )
    if selection:
        last_moves = {step.move[2:]: step.move[0] for step in selection[1:]}
        dropped = [label for label, sign in last_moves.items() if sign == "-"]
        yield Finding(
            "post_selection",
            f"Stepwise selection by {str(options.select).upper()} dropped {listing(dropped) or 'no term'}. The same "
            "rows chose the terms and estimated them, so p-values are too small and intervals too narrow.",
            details={"dropped": dropped[:_MOST_NAMED]},
        )
    if sample.has_sampling_weights:
        yield Finding(
            "sampling_weights",
            "Some weights are not whole numbers, so they are taken as sampling weights rather than counts of "
            "customers: errors are robust, and likelihood-ratio tests, AIC and BIC are not given.",
        )
    if sample.cluster_count is not None and sample.cluster_count < _ENOUGH_CLUSTERS:
        effect = "undefined" if sample.cluster_count == 1 else "likely to be too small"
        yield Finding(
            "few_clusters",
            f"With only {count(sample.cluster_count, 'cluster')}, clustered errors are {effect}. They need about "
            f"{_ENOUGH_CLUSTERS}: give {option('cluster')} a finer column, or use this one as a predictor instead.",
            severity="warning",
        )
