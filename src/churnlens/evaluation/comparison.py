"""One score against another on the same customers: over all thresholds, and at the line where the campaign runs."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Floats
from churnlens.evaluation.decision import earned, earned_blindly
from churnlens.evaluation.discrimination import auc, auc_influence
from churnlens.evaluation.goal import Goal
from churnlens.evaluation.intervals import UNDEFINED, Estimate, Verdict, two_sided_p
from churnlens.evaluation.payoff import Payoff
from churnlens.evaluation.ranking import ratio
from churnlens.evaluation.resampling import resampled_total
from churnlens.evaluation.scored import Scored
from churnlens.evaluation.selection import Selection, first, select
from churnlens.records import Record

RANDOM = "random targeting"
MAJORITY = "majority rule"


@dataclass(frozen=True, slots=True, repr=False)
class Comparison(Record):
    """The judged score minus a rival.

    `measure` is what `ours`, `theirs`, `difference` and `verdict` refer to at the operating point: "payoff",
    "positives reached" by lists of equal length, or (against the majority rule without money) "accuracy".
    The fields that begin with auc are DeLong's paired test.
    """

    rival: str
    measure: str
    ours: float
    theirs: float
    difference: float
    low: float
    high: float
    verdict: Verdict
    rival_contacted: float
    rival_payoff: Estimate | None
    rival_auc: float
    auc_difference: float
    auc_low: float
    auc_high: float
    auc_z: float
    auc_p_value: float
    auc_verdict: Verdict


@dataclass(frozen=True)
class Contender:
    """The judged score with its list, against which each rival is set."""

    scored: Scored
    influence: Floats | None
    selection: Selection
    goal: Goal
    seed: int

    def against(self, name: str, rival: Scored) -> Comparison:
        payoff = self.goal.payoff
        if payoff and not self.goal.line:
            # Each may draw the line that suits it, or the judged score would have the advantage.
            ours, theirs = self.selection, select(rival, self.goal)[0]
        else:
            ours = dataclasses.replace(self.selection, fixed_size=True, held_out=None)
            by_money = payoff and ours.by_money and rival.is_probability
            theirs = first(rival.rescored(payoff.gain(rival.scores)) if payoff and by_money else rival, ours.size)
        stakes = self._stakes(payoff)
        total, gap = self._line(ours, stakes, theirs.honest_flags, theirs.influence(stakes))
        line = total, gap.widened(theirs.tuning_variance(stakes))
        money = earned(theirs, payoff) if payoff else None
        return self._record(name, line, theirs.size, money, auc(rival.ranking.steps), auc_influence(rival))

    def against_random(self) -> Comparison:
        ours, payoff = dataclasses.replace(self.selection, fixed_size=True), self.goal.payoff
        share, stakes = self.scored.total(ours.honest_flags) / self.scored.n, self._stakes(payoff)
        total, gap = self._line(ours, stakes, share, share * stakes)
        # A short list whose customers all have one outcome shows no variance, but a random list would have some.
        by_chance = share * (1 - share) * self.scored.variance(stakes) * self.scored.n / max(self.scored.n - 1, 1)
        null = Estimate.normal(gap.estimate, by_chance)
        if null.verdict == "no clear difference" and gap.verdict != null.verdict:
            gap = null
        money = earned_blindly(self.scored, payoff, share) if payoff else None
        return self._record(RANDOM, (total, gap), share * self.scored.n, money, 0.5, 0.0)

    def against_majority(self) -> Comparison:
        """Against treating everybody as the commoner class."""
        scored, payoff = self.scored, self.goal.payoff
        share = float(scored.base_rate > 0.5)
        worth = payoff or Payoff(tp=1 / scored.n, tn=1 / scored.n)
        stakes = self._stakes(worth)
        line = self._line(self.selection, stakes, share, share * stakes, worth)
        money = earned_blindly(scored, payoff, share) if payoff else None
        record = self._record(MAJORITY, line, share * scored.n, money, 0.5, 0.0)
        return record if payoff else dataclasses.replace(record, measure="accuracy")

    def _stakes(self, payoff: Payoff | None) -> Floats:
        return payoff.gain(self.scored.events) if payoff else self.scored.events.astype(np.float64)

    def _line(
        self, ours: Selection, stakes: Floats, flags: Floats | float, influence: Floats, worth: Payoff | None = None
    ) -> tuple[float, Estimate]:
        """Our total, and its excess over that of the rival's flags."""
        scored, worth = self.scored, worth or self.goal.payoff
        total = scored.total(ours.honest_flags * stakes)
        difference = round(total - scored.total(flags * stakes), 9)
        untouched = scored.total(worth.untouched(scored.events)) if worth else 0.0
        gap = resampled_total(scored, ours.influence(stakes) - influence, difference, self.seed)
        return untouched + total, gap.widened(ours.tuning_variance(stakes))

    def _record(
        self,
        name: str,
        line: tuple[float, Estimate],
        contacted: float,
        money: Estimate | None,
        rival_auc: float,
        rival_influence: Floats | float | None,
    ) -> Comparison:
        ours, gap = line
        area, z = dataclasses.replace(UNDEFINED, estimate=auc(self.scored.ranking.steps) - rival_auc), math.nan
        if self.influence is not None and rival_influence is not None:
            variance = self.scored.variance(self.influence - rival_influence)
            area = Estimate.normal(area.estimate, variance)
            z = ratio(area.estimate, math.sqrt(variance)) if area.estimate else 0.0
        return Comparison(
            rival=name,
            measure="payoff" if money else "positives reached",
            ours=ours,
            theirs=round(ours - gap.estimate, 6) + 0.0,
            difference=gap.estimate,
            low=gap.low,
            high=gap.high,
            verdict=gap.verdict,
            rival_contacted=round(contacted, 9),
            rival_payoff=money,
            rival_auc=math.nan if math.isnan(area.estimate) else rival_auc,
            auc_difference=area.estimate,
            auc_low=area.low,
            auc_high=area.high,
            auc_z=z,
            auc_p_value=two_sided_p(z),
            auc_verdict=area.verdict,
        )
