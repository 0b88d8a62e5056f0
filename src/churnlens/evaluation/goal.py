"""What the user wants from a list, checked once for every command."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from churnlens.errors import OptionError, last_taker_of_options
from churnlens.evaluation.payoff import Payoff, amount, fraction
from churnlens.records import Record
from churnlens.wording import option

DEFAULT_SHARE = 0.1
LINES = ("threshold", "recall", "precision", "false_alarm", "youden")


@dataclass(frozen=True, slots=True, repr=False)
class Goal(Record):
    """Made by `Goal.of`. The line is the one asked for, or else the one that pays; capacity and budget then cap it.

    With nothing given, the list is the top 10%.
    """

    payoff: Payoff | None = None
    capacity: int | None = None
    capacity_share: float | None = None
    budget: float | None = None
    offer_cost: float | None = None
    threshold: float | None = None
    recall: float | None = None
    precision: float | None = None
    false_alarm: float | None = None
    youden: bool = False

    @staticmethod
    @last_taker_of_options
    def of(
        payoff: Payoff | str | None = None,
        *,
        value: Any = None,
        offer_cost: float | None = None,
        save_rate: float | str | None = None,
        capacity: float | str | None = None,
        budget: float | None = None,
        threshold: float | str | None = None,
        recall: float | str | None = None,
        precision: float | str | None = None,
        false_alarm: float | str | None = None,
        youden: bool = False,
    ) -> "Goal":
        """From options as the user gave them, in Python or as text.

        >>> Goal.of(capacity="10%").limit(7043), Goal.of(budget=100, offer_cost=15).limit(7043)
        (704, 6)
        """
        money = _money(payoff, value, offer_cost, save_rate, budgeted=budget is not None)
        cost = amount(offer_cost, "offer_cost", 0) if offer_cost is not None else money.offer_cost if money else None
        if budget is not None and cost is None:
            raise OptionError(f"{option('budget')} needs {option('offer_cost')}, to know how many contacts it buys.")
        shares = {"recall": recall, "precision": precision, "false_alarm": false_alarm}
        wanted: dict[str, Any] = {name: fraction(given, name) for name, given in shares.items() if given is not None}
        if str(threshold).strip().endswith("%"):
            wanted["threshold"] = fraction(threshold, "threshold")
        elif threshold is not None:
            wanted["threshold"] = math.inf if str(threshold) == "inf" else amount(threshold, "threshold")
        if youden:
            wanted["youden"] = True
        if len(wanted) > 1:
            raise OptionError(f"{' and '.join(map(option, wanted))} each set the threshold. Give only one of them.")
        return Goal(
            money, *_capacity(capacity), None if budget is None else amount(budget, "budget", 0), cost, **wanted
        )

    @property
    def line(self) -> str | None:
        """The option that sets the threshold, if one does."""
        if self.youden:
            return "youden"
        return next((name for name in LINES[:-1] if getattr(self, name) is not None), None)

    @property
    def value_column(self) -> str | None:
        return self.payoff.value_column if self.payoff else None

    def with_values(self, values: Any) -> "Goal":
        """With each customer's value, if the payoff has a use for them."""
        if values is None or self.payoff is None or not self.payoff.varies:
            return self
        return dataclasses.replace(self, payoff=self.payoff.with_values(values))

    def at(self, threshold: float) -> "Goal":
        """With the line settled, so that it can be applied to customers whose outcome is unknown."""
        return dataclasses.replace(
            self, threshold=threshold, recall=None, precision=None, false_alarm=None, youden=False
        )

    def limits(self, customers: float) -> dict[str, int]:
        """The most that may be contacted out of so many, by the name of each limit."""
        limits = {}
        if self.capacity is not None:
            limits["capacity"] = self.capacity
        if self.capacity_share is not None:
            limits["capacity"] = _part(self.capacity_share, customers)
        if self.budget is not None and self.offer_cost:
            limits["budget"] = math.floor(min(self.budget / self.offer_cost * (1 + 1e-12), 1e18))
        if not limits and self.payoff is None and self.line is None:
            limits["default"] = _part(DEFAULT_SHARE, customers)
        return limits

    def limit(self, customers: float) -> int | None:
        return min(self.limits(customers).values(), default=None)


def _part(share: float, customers: float) -> int:
    return max(math.floor(share * customers * (1 + 1e-12)), int(share > 0))


def _capacity(given: float | str | None) -> tuple[int | None, float | None]:
    if given is None:
        return None, None
    text = str(given).strip()
    if text.endswith("%"):
        return None, fraction(text, "capacity")
    try:
        size = float(text)
    except ValueError:
        size = math.nan
    if 0 < size < 1:
        return None, size
    if not (size >= 0 and size.is_integer()):
        raise OptionError(f"{option('capacity')} must be a count such as 500 or a share such as 10%, not {given!r}.")
    return int(size), None


def _money(payoff: Any, value: Any, offer_cost: Any, save_rate: Any, budgeted: bool) -> Payoff | None:
    terms = {"value": value, "offer_cost": offer_cost, "save_rate": save_rate}
    given = [name for name, term in terms.items() if term is not None]
    if given and not (budgeted and given == ["offer_cost"]):
        if payoff is not None:
            raise OptionError(f"Give {option('payoff')} or {option(given[0])}, not both: each says what is at stake.")
        if missing := [option(name) for name in terms if name not in given]:
            raise OptionError(f"To price a campaign, {option(given[0])} needs {' and '.join(missing)} too.")
        return Payoff.campaign(number_or_column(value), offer_cost, save_rate)
    if isinstance(payoff, str):
        payoff = Payoff.parse(payoff)
    if payoff is not None and not isinstance(payoff, Payoff):
        raise OptionError(f"{option('payoff')} must be a Payoff, such as Payoff(tp=45, fp=-15), not {payoff!r}.")
    if payoff is not None and payoff.tp < payoff.fn and payoff.fp > payoff.tn:
        raise OptionError(
            f"{option('payoff')} ({payoff.describe()}) rewards wrong decisions and punishes right ones. "
            "Write gains as positive numbers and costs as negative ones."
        )
    return payoff


def number_or_column(value: Any) -> Any:
    """A customer's value as typed: text that reads as a number is one, and other text names a column."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value
