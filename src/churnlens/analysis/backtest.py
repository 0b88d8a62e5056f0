"""An order log's snapshots as a sample, its rolling cutoffs as splits, and the rules that a model must beat there."""

from collections.abc import Sequence
from dataclasses import replace

import narwhals as nw
import numpy as np
import polars as pl

from churnlens.analysis.log_terms import history_terms, logged
from churnlens.analysis.training import Method
from churnlens.analysis.trial import VALUE, Candidate
from churnlens.analysis.validation import FEWEST_OF_A_CLASS, Split, Validation
from churnlens.arrays import Floats, Ints
from churnlens.errors import DataError
from churnlens.history import Log, Plan, Recipe
from churnlens.history.features import last_purchases
from churnlens.models.scorer import probabilities
from churnlens.regression.formula import TermSpec
from churnlens.regression.learning import Pooling
from churnlens.regression.options import FitOptions
from churnlens.regression.regress import regress
from churnlens.regression.sample import Sample
from churnlens.wording import count, option

SILENCE = "silence rule"
RFM = "recency, frequency, spend and tenure"


def log_rules(everything: Sample, method: Method) -> tuple[Candidate, Candidate]:
    """The longer the silence the likelier the churn; and the textbook model. Neither is subject to the audit."""

    def on(name: str, terms: Sequence[TermSpec]) -> Candidate:
        def predict(learn: Sample, test: Sample) -> Floats:
            learn = replace(learn, types=everything.types)
            fitted = regress(terms, learn, Pooling.suited_to(learn), FitOptions(seed=method.options.seed))
            return probabilities(fitted.equation, test.columns, len(test))

        return Candidate(name, predict)

    return on(SILENCE, [logged("recency_days")]), on(RFM, history_terms(everything))


def without_closed(past: pl.DataFrame, log: Log, recipe: Recipe) -> pl.DataFrame:
    """Less those who had probably closed their accounts by each cutoff, where only an undated status tells of it.

    Today's list leaves such customers out, so a backtest must not count them as caught. Of those who are closed now
    and had placed their last order, the longest silent go, up to the share of active customers who are closed today.
    """
    if not any(table.exits for table in log.tables) or (closed := log.closed_without_date()).is_empty():
        return past
    end = log.span.end
    lately = len(last_purchases(nw.from_native(closed), nw.lit(end, nw.Int64), recipe.population).collect())
    share = lately / max(lately + log.snapshots([end], recipe).height, 1)
    last_order = past.to_series().replace_strict(closed["id"], closed["time"], default=None, return_dtype=pl.Int64)
    is_final = (pl.lit(last_order) < pl.col("cutoff").cast(pl.Datetime("us")).to_physical()).fill_null(False)
    silence = past.select("cutoff", days=pl.when(is_final).then("recency_days"))
    goes = (pl.col("days").rank("ordinal", descending=True) <= share * pl.len()).over("cutoff").fill_null(False)
    return past.filter(silence.select(~goes).to_series())


def backtest(sample: Sample, cutoffs: pl.Series, plan: Plan, values: Sequence[Floats] | None) -> Validation:
    """Each test cutoff is predicted from the snapshots whose windows had ended by then.

    `values` has the customers' values as they would have been estimated at each test cutoff.
    """
    splits, dates = [], []
    for place, fold in enumerate(plan.folds):
        learn = sample.take(_rows(cutoffs.is_in(list(fold.train))))
        valued = sample if values is None else replace(sample, columns={**sample.columns, VALUE: values[place]})
        test = valued.take(_rows(cutoffs == fold.test))
        if min(learn.event_size, learn.size - learn.event_size) >= FEWEST_OF_A_CLASS and len(test):
            splits.append(Split(learn, test))
            dates.append(str(fold.test))
    tested = np.concatenate([np.zeros(0, bool), *(split.test.events for split in splits)])
    if tested.all() or not tested.any():
        raise DataError(
            f"With a window of {count(plan.window_days, 'day')}, {sample.event_size:,.0f} of the "
            f"{count(len(sample), 'snapshot')} of active customers end in churn: too few of one outcome to train "
            f"and test on. Change {option('window')}, or use a longer log."
        )
    when = dates[0] if len(dates) == 1 else f"{', '.join(dates[:-1])} and {dates[-1]}"
    judged_on = f"the customers active on {when}, having learnt only from before"
    return Validation("backtest", splits, judged_on)


def _rows(wanted: pl.Series) -> Ints:
    return np.flatnonzero(wanted.to_numpy())
