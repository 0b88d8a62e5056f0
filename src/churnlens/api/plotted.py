"""An Evaluation that can draw itself, which the one below the report cannot."""

from typing import TYPE_CHECKING, Any

from churnlens import evaluation
from churnlens.evaluation import Goal, Payoff, judge
from churnlens.records import plain

if TYPE_CHECKING:
    from altair import LayerChart


class Evaluation(evaluation.Evaluation):
    """Scores judged against outcomes, with charts. Flagged means score >= threshold."""

    @classmethod
    def of(cls, judged: evaluation.Evaluation) -> "Evaluation":
        drawn = cls.__new__(cls)
        vars(drawn).update(vars(judged))
        return drawn

    def plot(self, chart: str = "roc", payoff: Payoff | str | None = None, **goal: Any) -> "LayerChart":
        """roc, precision_recall, gains, calibration or, for the options of `decide`, payoff or alternatives."""
        from churnlens.report.charts import plot

        sections = judge(self, Goal.of(payoff, **goal)).sections
        return plot({**sections, "scores": [{"name": "score"}]}, chart)

    def _repr_html_(self) -> str:
        from churnlens.report.page import table_html
        from churnlens.report.tables import measures

        names = ("auc", "average_precision", "ks", "brier", "log_loss", "base_rate")
        figures = {name: getattr(self, name) for name in names}
        return table_html(measures(plain(figures | {"calibration": self.calibration()}), repr(self)))
