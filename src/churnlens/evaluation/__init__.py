"""Outcomes and scores in; ranking, measures, curves, payoff, thresholds and intervals out."""

from churnlens.evaluation.calibration import Calibration
from churnlens.evaluation.comparison import Comparison
from churnlens.evaluation.confusion import Confusion
from churnlens.evaluation.curves import Top
from churnlens.evaluation.decision import Decision
from churnlens.evaluation.evaluation import Evaluation
from churnlens.evaluation.goal import Goal
from churnlens.evaluation.intervals import Estimate
from churnlens.evaluation.judgement import Judgement, judge
from churnlens.evaluation.payoff import Payoff

__all__ = [
    "Calibration",
    "Comparison",
    "Confusion",
    "Decision",
    "Estimate",
    "Evaluation",
    "Goal",
    "Judgement",
    "Payoff",
    "Top",
    "judge",
]
