"""Every chart, by the name that `.plot()` takes. Each is made from results, and is None where they hold none."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from churnlens.errors import ColumnError, DataError, OptionError
from churnlens.report.charts import campaign, decision, drivers, history, prediction
from churnlens.report.drawing import Chart, as_altair
from churnlens.report.formats import Section
from churnlens.wording import listing

if TYPE_CHECKING:
    import altair

# By the section of the results that they need.
_CHARTS: dict[str, list[Callable[[Section], Chart | None]]] = {
    "decision": [decision.alternatives, decision.payoff],
    "drivers": [drivers.importance, drivers.effect],
    "linear": [drivers.odds_ratios],
    "history": [history.drop_off, history.cohorts, history.survival, history.paths, history.flow],
    "ladder": [prediction.ladder],
    "evaluation": [prediction.roc, prediction.precision_recall, prediction.gains, prediction.calibration],
    "campaign": [campaign.rates, campaign.uplift, campaign.bands],
}


def charts_of(results: Section) -> dict[str, Chart]:
    made = {make.__name__: make(results) for part, makers in _CHARTS.items() if results.get(part) for make in makers}
    return {name: chart for name, chart in made.items() if chart}


def plot(results: Section, name: str | None, column: str | None = None) -> "altair.LayerChart":
    """The named chart, or the first that the results hold. `column` chooses whose effect is drawn."""
    charts = charts_of(results)
    if column is not None and "effect" in charts and name in (None, "effect"):
        if chart := drivers.effect(results, column):
            return as_altair(chart)
        curves = [driver["column"] for driver in drivers.drivers_of(results) if driver["curve"]]
        raise ColumnError(f"There is no effect curve for {column!r}. Choose {listing(curves, 20, 'or')}.")
    if charts and name is not None and name not in charts:
        raise OptionError(f"These results have no chart {name!r}. Choose {listing(charts, 20, 'or')}.")
    if column is not None:
        raise OptionError("Only the 'effect' chart of a study takes a column.")
    return drawn(charts.get(name or next(iter(charts), "")))


def drawn(chart: Chart | None) -> "altair.LayerChart":
    if chart is None:
        raise DataError("These results hold nothing to draw.")
    return as_altair(chart)
