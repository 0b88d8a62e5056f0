"""What a model of an order log keeps, so that it can score the active customers of a newer log."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl
from msgspec import Struct

from churnlens.errors import DataError, OptionError
from churnlens.evaluation import Goal
from churnlens.evaluation.payoff import fraction
from churnlens.findings import Finding
from churnlens.wording import option

if TYPE_CHECKING:
    from churnlens.history import Log, Recipe, ValueModel

EXPECTED_SPEND = "expected_spend"
MARGIN_VALUE = "expected_margin"


class LogRecipe(Struct, frozen=True, dict=True):
    """The parts are plain data, so that a model of a table is loaded without the code for logs."""

    features: dict[str, Any]
    spend: dict[str, Any] | None = None
    margin: float | None = None

    def __post_init__(self) -> None:
        if self.spend and not set(self.value_model.inputs) <= set(self.recipe.names):
            raise ValueError("its customer value is not made from its features")
        if (self.margin is not None and not (self.spend and 0 < self.margin <= 1)) or not self.recipe.features:
            raise ValueError("its recipe for an order log is malformed")

    @cached_property
    def recipe(self) -> "Recipe":
        from churnlens.history import Recipe

        return Recipe.from_dict(self.features)

    @cached_property
    def value_model(self) -> "ValueModel":
        from churnlens.history import ValueModel

        return ValueModel.from_dict(self.spend or {})

    def valued(self, snapshots: pl.DataFrame) -> pl.DataFrame:
        """With each customer's expected spend over one window if they stay, and the margin on it, where known."""
        if not self.spend:
            return snapshots
        spend = pl.Series(EXPECTED_SPEND, self.value_model.predict(snapshots))
        return snapshots.hstack([spend, *([(spend * self.margin).alias(MARGIN_VALUE)] if self.margin else [])])

    def today(self, log: "Log") -> pl.DataFrame:
        """The customers who are active as the log ends."""
        active = log.snapshots([log.span.end], self.recipe).drop("churned", "cutoff")
        if active.is_empty():
            days = self.recipe.population.active_within_days
            raise DataError(
                f"Nobody is left to score: no customer of the kind modelled ordered in the log's last {days} days. "
                f"Check {option('observed_until')}, and the log for a stray late date."
            )
        return self.valued(active)


def margin_share(given: float | str | None) -> float | None:
    share = None if given is None else fraction(given, "margin")
    if share == 0:
        raise OptionError(f"{option('margin')} is {given!r}. Give the share of spend that is profit, such as 0.25.")
    return share


def goal_with_margin(options: dict[str, Any], margin: float | None, findings: list[Finding]) -> Goal:
    """The margin on expected spend stands in for a value. Spend alone does not: revenue is not profit."""
    priced = all(options.get(name) is not None for name in ("offer_cost", "save_rate"))
    if priced and options.get("value") is None and options.get("payoff") is None:
        if margin:
            options = options | {"value": MARGIN_VALUE}
            return Goal.of(**options)
        message = (
            f"No payoff is claimed, as a customer's value is unknown. Give {option('margin')} or {option('value')}."
        )
        findings.append(Finding("no_margin", message, severity="warning"))
        # A budget still needs to know what an offer costs.
        unused = ["save_rate"] if options.get("budget") is not None else ["save_rate", "offer_cost"]
        options = options | dict.fromkeys(unused)
    return Goal.of(**options)
