"""From a sample and a way to validate it to the chosen model, with all the evidence for and against it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from churnlens.analysis import ladder
from churnlens.analysis.mistakes import mistake_profiles
from churnlens.analysis.training import Method, Trained, train
from churnlens.analysis.trial import Candidate, Trial
from churnlens.analysis.validation import Validation
from churnlens.evaluation import Comparison, Evaluation, Goal, Judgement, judge
from churnlens.evaluation.selection import select
from churnlens.findings import Finding
from churnlens.models.model import Promise
from churnlens.models.scorer import ModelKind, probabilities
from churnlens.progress import step
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows
from churnlens.threads import meanwhile

_ROWS_TO_PROFILE = 50_000
_ROWS_IN_SAMPLE = 100_000
_OVERFIT = 0.03


@dataclass(frozen=True)
class Investigation:
    kind: ModelKind
    trained: Trained  # on every row
    validation: Validation
    trial: Trial
    evaluation: Evaluation  # out of sample, a row for each of `trial.rows`
    judgement: Judgement
    rungs: list[ladder.Rung]
    tolerance: float | None  # None if the user fixed the kind
    chosen_on: str | None
    in_sample: Evaluation
    findings: tuple[Finding, ...]

    @property
    def against_rule(self) -> Comparison:
        return self.judgement.comparisons[0]

    @property
    def promise(self) -> Promise:
        judged, area = self.evaluation, self.evaluation.auc_interval()
        low, high = (None if np.isnan(end) else end for end in (area.low, area.high))
        return Promise(float(judged.n), judged.base_rate, judged.auc, low, high, judged.brier)

    def validation_section(self) -> dict[str, Any]:
        validation, inside, outside = self.validation, self.in_sample, self.evaluation
        splits = self._by_split()
        # Within splits, because pooling them lets their slightly different fits break ties against the outcome.
        known = [split for split in splits if not np.isnan(split["auc"])] or [{"auc": outside.auc, "customers": 1}]
        auc = float(np.average([split["auc"] for split in known], weights=[split["customers"] for split in known]))
        gap = inside.auc - max(auc, outside.auc)
        cause = "it has learnt quirks of its own rows"
        if validation.scheme in ("out of time", "backtest"):
            cause += ", or customers have changed since"
        word = f"{cause}, so trust only the second figure" if gap > _OVERFIT else "little overfitting"
        return {
            "scheme": validation.scheme,
            "judged_on": validation.judged_on,
            "splits": len(validation.judging),
            "in_sample": {"auc": inside.auc, "log_loss": inside.log_loss, "brier": inside.brier},
            "out_of_sample": {"auc": outside.auc, "log_loss": outside.log_loss, "brier": outside.brier},
            "by_split": splits,
            "overfit": gap > _OVERFIT,
            "sentence": f"AUC is {inside.auc:.3f} on the rows it learnt from and {outside.auc:.3f} on others: {word}.",
        }

    def _by_split(self) -> list[dict[str, float]]:
        homes = self.trial.homes
        parts = (Evaluation(*self.evaluation.arrays(homes == place)[:3]) for place in range(len(self.trial.splits)))
        return [{"customers": part.n * self.trial.repeats, "rate": part.base_rate, "auc": part.auc} for part in parts]

    def mistakes(self) -> Mapping[str, Any]:
        aim = self.evaluation.bound(self.judgement.goal.with_values(self.trial.values))
        flags = select(self.evaluation, aim, True)[0].flags
        some = spread_rows(len(flags), _ROWS_TO_PROFILE)
        return mistake_profiles(self.trial.some_rows(some), flags[some] >= 0.5)


def investigate(
    sample: Sample, validation: Validation, method: Method, goal: Goal, positive: str, rules: Sequence[Candidate]
) -> Investigation:
    """`rules` are the rungs between the base rate and the models. The first is the simple rule that must be beaten."""
    options = method.options
    judging = Trial(validation.judging, positive, validation.repeats, options.base_rate)
    splits, chosen_on = (validation.judging, None) if method.model else validation.choosing()
    one_trial = splits is validation.judging
    choosing = judging if one_trial else Trial(splits, positive, base_rate=options.base_rate)
    kinds, findings = ladder.available_kinds(method)
    models = {kind: ladder.model_candidate(kind, method) for kind in kinds}
    candidates = [ladder.base_rate_candidate(method), *rules, *models.values()]
    tried = choosing.run(candidates)
    kind, tolerance = (method.model, None) if method.model else ladder.choose(tried)
    tested = tried if one_trial else judging.run([rules[0], models[kind]])
    evaluation, rivals = tested[kind], {f"the {rules[0].name}": tested[rules[0].name]}

    # The contact list is cut at break-even, so that is the line to judge, with no tuning on the outcomes.
    judged = partial(judge, evaluation, goal, rivals, values=judging.values, calibrated=True, seed=options.seed)
    with meanwhile(judged) as judgement_done:
        with step("Fitting the final model"):
            trained = train(kind, sample, method)
        rungs = ladder.rungs(tried, kind, goal.with_values(choosing.values))
    judgement = judgement_done.result()
    if trained.slope != 1:
        message = (
            f"As fitted, the model was too {'sure' if trained.slope < 1 else 'cautious'} on customers it had not seen, "
            f"so its log-odds are multiplied by {trained.slope:.2f}. The same check ran inside each fold."
        )
        findings.append(Finding("recalibrated", message, details={"slope": trained.slope}))
    some = sample.take(spread_rows(len(sample), _ROWS_IN_SAMPLE))
    in_sample = Evaluation(some.events, probabilities(trained.scorer, some.columns, len(some)), some.weights)
    # A model's own AUC below one half is chance, not a score meant for the other class.
    findings += [finding for finding in judgement.findings if finding.code != "auc_below_half"]
    return Investigation(
        kind,
        trained,
        validation,
        judging,
        evaluation,
        judgement,
        rungs,
        tolerance,
        chosen_on,
        in_sample,
        tuple(findings),
    )
