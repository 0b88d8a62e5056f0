"""`OrderLog`: labels, features, drop-off, retention, paths and value from a log of orders."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import narwhals as nw
import polars as pl

from churnlens import history
from churnlens.api.calls import recorded
from churnlens.api.survival import Survival
from churnlens.errors import ColumnError, DataError
from churnlens.findings import Finding, by_severity
from churnlens.history import LocalLog, Log, Plan, Population, Recipe, WindowAdvice, whole_days
from churnlens.history.clock import Length, Moment
from churnlens.history.cohorts import retention, usual_period
from churnlens.history.drop_off import drop_off
from churnlens.history.flow import order_flow
from churnlens.history.opening import Named
from churnlens.history.paths import Paths, find_paths
from churnlens.history.summary import drop_off_with_worth, history_section, troubles_of
from churnlens.history.survival_curves import survival_by_segment
from churnlens.history.value import CustomerValue
from churnlens.history.windows import start_of_tests
from churnlens.models.intake import SIDE_OPTIONS
from churnlens.models.log_recipe import margin_share
from churnlens.tables import ReadOptions, Source, is_spark
from churnlens.wording import count, listing, option

if TYPE_CHECKING:
    from altair import LayerChart

    from churnlens.api.study import Study

OrderRange = str | int | Iterable[int] | None


class OrderLog:
    """A log of orders, with any tables that hang on it. Sources are paths or frames, or all Spark DataFrames.

    The amount is one column, or `quantity` times `price`. `events` and `context` map names to tables. Wherever a
    `window` is left out, the advised one is used. `reading` takes sheet, encoding, separator, date_format, decimal
    and query. `keep` and `drop` name columns of any table, or features.

    >>> orders = {"who": ["A", "A", "B"], "day": ["2024-01-05", "2024-03-01", "2024-01-20"]}
    >>> log = OrderLog(orders, id="who", time="day")
    >>> log.snapshots("2024-02-01", window="30d").select("who", "recency_days", "churned").rows()
    [('A', 27.0, False), ('B', 12.0, True)]
    """

    @recorded("cl.OrderLog")
    def __init__(
        self,
        orders: Source,
        id: str,
        time: str,
        amount: str | None = None,
        *,
        order_id: str | None = None,
        quantity: str | None = None,
        price: str | None = None,
        events: Named = None,
        context: Named = None,
        customers: Source | None = None,
        keep: str | Sequence[str] = (),
        drop: str | Sequence[str] = (),
        observed_until: Moment | None = None,
        **reading: Any,
    ) -> None:
        sources = history.Sources(orders, events, context, customers, ReadOptions(**reading), observed_until)
        columns = {"id": id, "time": time, "amount": amount, "order_id": order_id, "quantity": quantity, "price": price}
        self._sources, self._columns, self._keep, self._drop = sources, columns, _names(keep), _names(drop)
        self.log = self._open(sources)
        self._inputs = (orders, *(source for _, source in sources.sides().values()))
        self._chosen: tuple[Finding, ...] = ()

    def _as_arguments(self) -> tuple[Source, dict[str, Any]]:
        """The orders, and the options with which a model reads this same log."""
        sources = self._sources
        return sources.orders, asdict(sources.options) | {name: getattr(sources, name) for name in SIDE_OPTIONS}

    def __repr__(self) -> str:
        span = self.log.span
        return (
            f"OrderLog of {count(span.rows, 'row')} over {count(span.days, 'day')} from {history.as_moment(span.start)}"
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What was dropped, merged or assumed in reading the log, and in choosing the latest features."""
        return by_severity([*self.log.findings, *self._chosen])

    def window_advice(self) -> WindowAdvice:
        """A window from the gaps between orders, read before the test period only."""
        return history.advise_window(self.log)

    def plan(self, window: Length | None = None) -> Plan:
        """Rolling cutoffs for a backtest. A log too short for the window says which would fit."""
        return history.plan_cutoffs(self.log.span, self._days(window))

    def recipe(
        self,
        cutoff: Moment,
        window: Length | None = None,
        *,
        active_within: Length | None = None,
        order_numbers: OrderRange = None,
    ) -> Recipe:
        """The features that the rows before `cutoff` give, each with its meaning."""
        days = self._days(window)
        active = days if active_within is None else whole_days(active_within, "active_within")
        who = Population(days, active, history.order_range(order_numbers))
        recipe = history.choose_recipe(self.log, history.instant(cutoff, "cutoff"), who)
        if unknown := sorted(self.log.other_names - set(recipe.names)):
            raise ColumnError(
                f"No table has a column {listing(unknown, last='or')}, and no feature is so named. Check "
                f"{option('keep')} and {option('drop')}."
            )
        self._chosen = recipe.findings
        return recipe

    def snapshots(
        self,
        cutoffs: Moment | Iterable[Moment],
        window: Length | None = None,
        *,
        active_within: Length | None = None,
        order_numbers: OrderRange = None,
    ) -> Any:
        """A row for each cutoff and customer active at it, in that order: the ID, cutoff, churned and the features.

        Features see ``time < cutoff`` and the label ``cutoff <= time < cutoff + window``; it is null where that runs
        past the end of the log or into a hole in it. The columns are settled at the earliest cutoff. Spark in gives
        Spark out, unsorted.
        """
        times = history.instants(cutoffs, "cutoffs")
        first = history.as_moment(times[0])
        recipe = self.recipe(first, window, active_within=active_within, order_numbers=order_numbers)
        span, length = self.log.span, recipe.population.window
        frame = nw.from_native(self.log.snapshots(times, recipe.without(self._features(self._drop))))
        for time in times:
            if time + length <= span.end and not span.observes(time, length):
                is_other = nw.col("cutoff") != nw.lit(history.as_moment(time)).cast(frame.collect_schema()["cutoff"])
                frame = frame.with_columns(churned=nw.when(is_other).then(nw.col("churned")))
        return frame.to_native()

    def drop_off(self, window: Length | None = None, up_to: int = 20) -> pl.DataFrame:
        """By Kaplan-Meier, the share with no next order in the window: order_number, customers, drop_off, low, high."""
        return drop_off(self.log, self._observable(window), up_to)

    def drop_off_worth(self, window: Length | None = None, margin: float | str | None = None) -> pl.DataFrame:
        """`drop_off` with `point_worth`: the revenue, or profit, that one point less at each order number brings."""
        return drop_off_with_worth(self.log, self._observable(window), margin_share(margin))

    def retention(self, period: str | None = None) -> pl.DataFrame:
        """Of those who first ordered in each week, month, quarter or year, the share who ordered in each later one."""
        return retention(self._local("Cohort retention"), period or usual_period(self.log.span))

    def survival(self, window: Length | None = None, by: str | None = None) -> Survival:
        """Days from the first order to the last before a silent window, by a customer or order category."""
        found = survival_by_segment(self._local("Survival"), self._observable(window), self.log.tables)
        results = {result.by: result for result in found}
        if by not in results:
            choices = listing(filter(None, results), last="or") or "nothing: the log has no category of 2 to 8 values"
            raise ColumnError(f"{option('by')} is {by!r}. It can be {choices}.")
        return Survival.of(results[by])

    def paths(self, window: Length | None = None, order_numbers: OrderRange = None) -> Paths:
        """The sequences of events that set churned customers apart from retained ones at the same order number."""
        return find_paths(self._local("Path analysis"), self._early_recipe(window, order_numbers))

    def flow(self, window: Length | None = None) -> pl.DataFrame:
        """How many customers go from each state of one of the first orders to each state of the next, or leave."""
        log, recipe = self._local("The flow across orders"), self._early_recipe(window)
        return order_flow(log, recipe, troubles_of(find_paths(log, recipe)))

    def value(self, window: Length | None = None, margin: float | str | None = None) -> CustomerValue:
        """Each active customer's expected spend over one window if they stay, checked on the latest whole window."""
        log, plan, margin = self._local("Customer value"), self.plan(window), margin_share(margin)
        recipe, fold = self._early_recipe(plan.window_days), plan.folds[-1]
        past = log.snapshots(history.instants(plan.cutoffs, "cutoffs"), recipe, next_spend=True)
        earlier, latest = past.filter(pl.col("cutoff") < fold.test), past.filter(pl.col("cutoff") == fold.test)
        check = history.check_value(latest, history.fit_value(earlier, plan.window_days).predict(latest))
        model, today = history.fit_value(past, plan.window_days), log.snapshots([log.span.end], recipe)
        customers = today[:, :1].with_columns(expected_spend=model.predict(today))
        if margin is not None:
            customers = customers.with_columns(value=pl.col("expected_spend") * margin)
        return CustomerValue(plan.window_days, model, check, customers)

    def plot(self, chart: str = "drop_off", window: Length | None = None) -> "LayerChart":
        """drop_off, cohorts, survival, paths or flow, as in the report."""
        from churnlens.report.charts import plot

        return plot({"history": history_section(self.log, self._early_recipe(window), None)}, chart)

    @recorded("study")
    def study(
        self,
        window: Length | None = None,
        *,
        active_within: Length | None = None,
        order_numbers: OrderRange = None,
        keep: str | Sequence[str] = (),
        drop: str | Sequence[str] = (),
        **options: Any,
    ) -> "Study":
        """Backtests a ladder of models, and lists whom to contact among the customers who are active today.

        `margin` times a customer's expected spend is their value. The other `options` are those of `churnlens.study`
        for the model, the decision and the list. `keep` and `drop` add to those of the log.
        """
        from churnlens.api.log_study import study_log

        if keep or drop or is_spark(self._sources.orders):
            local = self._reopened(_names(keep), _names(drop), options.get("seed", 0))
            return local.study(window, active_within=active_within, order_numbers=order_numbers, **options)
        plan = self.plan(window)
        recipe = self.recipe(
            plan.folds[0].test, plan.window_days, active_within=active_within, order_numbers=order_numbers
        )
        kept = self._features(self._keep) | {name for table in self.log.tables for name in recipe.kept_from(table)}
        options |= {"advised": window is None, "kept": kept, "dropped": self._features(self._drop)}
        result = study_log(self.log, plan, recipe, self.findings, **options)
        result.inputs += self._inputs
        return result

    def _open(self, sources: history.Sources) -> Log:
        return history.open_log(sources, self._columns, self._keep, self._drop)

    def _features(self, names: Sequence[str]) -> set[str]:
        """Those that are no table's column."""
        return set(names) & self.log.other_names

    def _reopened(self, keep: list[str], drop: list[str], seed: int) -> "OrderLog":
        """With more to keep and drop, and from Spark only a sample of the customers."""
        other, orders = copy.copy(self), self.log.tables[0]
        other._keep, other._drop = self._keep + keep, self._drop + drop
        if is_spark(self._sources.orders):
            from churnlens.spark.sampling import sampled_log

            other._sources = sampled_log(self._sources, str(orders.id), orders.order_id, seed)
        other.log = other._open(other._sources)
        return other

    def _days(self, window: Length | None) -> int:
        return self.window_advice().window_days if window is None else whole_days(window, "window")

    def _observable(self, window: Length | None) -> int:
        days, span = self._days(window), self.log.span
        if days >= span.days:
            raise DataError(
                f"The log covers {count(span.days, 'day')}, so no window of {count(days, 'day')} was seen to its end. "
                f"A {option('window')} of {max(span.days // 3, 1)}d would fit."
            )
        return days

    def _early_recipe(self, window: Length | None, order_numbers: OrderRange = None) -> Recipe:
        cutoff = history.as_moment(start_of_tests(self.log.span))
        return self.recipe(cutoff, self._observable(window), order_numbers=order_numbers)

    def _local(self, job: str) -> LocalLog:
        if not isinstance(self.log, LocalLog):
            raise DataError(
                f"{job} is not supported on Spark, and nothing is collected silently. Write the log, or a sample of "
                "its customers, to Parquet and pass that folder."
            )
        return self.log


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
