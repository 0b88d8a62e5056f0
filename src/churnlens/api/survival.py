"""`survival`: how long customers stay, from a table with a tenure column."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from churnlens.errors import ColumnError, DataError, OptionError
from churnlens.findings import Finding, by_severity
from churnlens.history import survival_curves
from churnlens.history.survival_curves import survival_by
from churnlens.records import plain
from churnlens.tables import Kind, ReadOptions, Source, open_table, read_outcome
from churnlens.wording import count, option

if TYPE_CHECKING:
    from altair import LayerChart

_POINTS_DRAWN = 400


class Survival(survival_curves.Survival):
    """With `plot`, which the record below the report cannot have."""

    __slots__ = ()

    @classmethod
    def of(cls, found: survival_curves.Survival) -> "Survival":
        return cls(*(getattr(found, field.name) for field in fields(found)))

    def plot(self, unit: str = "time units") -> "LayerChart":
        """The curves. `unit` names what the times count, such as "months"."""
        from churnlens.report.charts import drawn
        from churnlens.report.charts.history import survival_curves as chart

        found = {"by": self.by, "log_rank": self.log_rank, "groups": self.groups}
        return drawn(chart(plain(found | {"curves": survival_curves.thinned(self, _POINTS_DRAWN)}), unit))


def survival(
    data: Source,
    time: str,
    target: str,
    *,
    churned: object | None = None,
    by: str | None = None,
    horizon: float | None = None,
    **reading: Any,
) -> Survival:
    """Kaplan-Meier curves of `time`, by the groups in `by`, with the log-rank test.

    Those who have not churned are censored at their `time`. The restricted mean runs to `horizon`, by default the
    longest time. `reading` takes sheet, encoding, separator, date_format, decimal and query.

    >>> table = {"months": [1, 2, 3, 4], "churn": ["Yes", "No", "Yes", "No"]}
    >>> survival(table, "months", "churn").at(3)["survival"].item()
    0.375
    """
    if horizon is not None and not 0 < horizon < float("inf"):
        raise OptionError(f"{option('horizon')} is {horizon!r}. Give a positive time, in the units of {time!r}.")
    raw = open_table(data, ReadOptions(**reading))
    time, target, by = raw.find(time, "time"), raw.find(target, "target"), None if by is None else raw.find(by, "by")
    kinds: dict[str, Kind] = {time: "number"} if by is None else {by: "category", time: "number"}
    table = raw.typed([target, *kinds], kinds)
    outcome = read_outcome(table.frame[target], target, churned, churn_job=True, both_classes=False)
    times, events, groups = table.arrays([time])[time], outcome.events, None if by is None else table.frame[by]
    usable = outcome.known & ~np.isnan(times)
    if not usable.any():
        raise DataError(f"No row has both a {time!r} and a {target!r}.")
    findings = [*table.findings, *outcome.findings]
    if blanks := int(np.count_nonzero(~usable)):
        message = f"Left out, for want of a {time!r} or a {target!r}: {count(blanks, 'row')}."
        findings.append(Finding("rows_unusable", message, time, "warning", {"rows": blanks}))
        times, events, groups = times[usable], events[usable], None if groups is None else groups.filter(usable)
    if times.min() < 0:
        raise ColumnError(f"Column {time!r} holds {times.min():g}, but a time cannot be negative. Correct that row.")
    return Survival.of(replace(survival_by(times, events, groups, horizon), findings=by_severity(findings)))
