"""What each kind of decision is worth."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.errors import ColumnError, OptionError
from churnlens.findings import Finding
from churnlens.records import Record
from churnlens.wording import count, money, option

CELLS = ("tp", "fp", "fn", "tn")


def amount(given: Any, name: str, least: float = -math.inf) -> float:
    """An option as a finite number."""
    try:
        value = math.nan if isinstance(given, bool) else float(given)
    except (TypeError, ValueError):
        value = math.nan
    if not math.isfinite(value) or value < least:
        wanted = "a number" if least == -math.inf else f"a number of {least:g} or more"
        raise OptionError(f"{option(name)} must be {wanted}, not {given!r}.")
    return value


def fraction(given: Any, name: str) -> float:
    """An option written as 0.3 or as 30%.

    >>> fraction("30%", "save_rate"), fraction(0.3, "save_rate")
    (0.3, 0.3)
    """
    text = str(given).strip()
    try:
        value = float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise OptionError(f"{option(name)} must be a share between 0 and 1, such as 0.3 or 30%, not {given!r}.")
    return value


@dataclass(frozen=True, slots=True, repr=False)
class Payoff(Record):
    """Money per customer: flagged and positive (tp), flagged and negative (fp), missed (fn), rightly left alone (tn).

    >>> Payoff(tn=5, fn=-15).break_even, Payoff.campaign(value=200, offer_cost=15, save_rate=0.3).break_even
    (0.25, 0.25)
    """

    tp: float = 0.0
    fp: float = 0.0
    fn: float = 0.0
    tn: float = 0.0
    # A campaign's terms. Where customers differ in value, tp is only the offer's cost and `values` supply the rest.
    value: float | str | None = field(default=None, kw_only=True)
    offer_cost: float | None = field(default=None, kw_only=True)
    save_rate: float | None = field(default=None, kw_only=True)
    values: Floats | None = field(default=None, kw_only=True, repr=False, compare=False)
    blank_values: int = field(default=0, kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        for cell in CELLS:
            object.__setattr__(self, cell, amount(getattr(self, cell), "payoff"))

    @staticmethod
    def campaign(value: Any, offer_cost: float, save_rate: float | str) -> "Payoff":
        """Each contact costs `offer_cost`, and keeps `save_rate` of those who would have left, each worth `value`.

        `value` is a number, the name of a column, or an array with an entry for each customer.
        """
        cost, rate = amount(offer_cost, "offer_cost", 0), fraction(save_rate, "save_rate")
        if isinstance(value, str):
            return Payoff(0 - cost, 0 - cost, value=value, offer_cost=cost, save_rate=rate)
        if np.ndim(value):
            return Payoff(0 - cost, 0 - cost, offer_cost=cost, save_rate=rate).with_values(value)
        worth = amount(value, "value", 0)
        return Payoff(worth * rate - cost, 0 - cost, value=worth, offer_cost=cost, save_rate=rate)

    @staticmethod
    def parse(text: str) -> "Payoff":
        """From ``tp=45,fp=-15``. A cell that is left out is 0."""
        pairs = [part.partition("=") for part in text.split(",") if part.strip()]
        cells = {name.strip().lower(): figure for name, _, figure in pairs}
        if not cells or len(cells) < len(pairs) or not set(cells) <= set(CELLS):
            raise OptionError(
                f"{option('payoff')} takes each of tp, fp, fn and tn at most once, as in tp=45,fp=-15, not {text!r}."
            )
        return Payoff(*(amount(cells.get(cell, 0), "payoff") for cell in CELLS))

    @property
    def value_column(self) -> str | None:
        return self.value if isinstance(self.value, str) else None

    @property
    def varies(self) -> bool:
        """Whether customers differ in value."""
        return self.value_column is not None or self.values is not None

    @property
    def worth(self) -> Any:
        """In a campaign, the value of every customer or of each; otherwise None."""
        return self.value if isinstance(self.value, float) else self.values

    def with_values(self, values: Any) -> "Payoff":
        """With a value for each customer. A blank one is taken to be the median."""
        where = f"Column {self.value!r}" if self.value_column else option("value")
        try:
            numbers = np.asarray(values, dtype=np.float64)
        except (TypeError, ValueError):
            raise ColumnError(f"{where} must hold numbers: what each customer is worth.") from None
        blank = ~np.isfinite(numbers)
        if numbers.ndim != 1 or (len(numbers) and blank.all()):
            raise ColumnError(f"{where} must hold one number for each customer: what they are worth.")
        if blank.any():
            numbers = np.where(blank, np.median(numbers[~blank]), numbers)
        return dataclasses.replace(self, values=numbers, blank_values=int(blank.sum()))

    def findings(self) -> tuple[Finding, ...]:
        if not self.blank_values:
            return ()
        message = (
            f"No value is given for {count(self.blank_values, 'customer')}, so the median of the others was used. "
            "Fill in the blanks to use another figure."
        )
        return (Finding("value_filled", message, self.value_column, "warning", {"rows": self.blank_values}),)

    def _effects(self) -> tuple[Any, float]:
        """What flagging adds for a positive and for a negative."""
        if self.value_column is not None and self.values is None:
            raise OptionError(f"There is no table in which to find {self.value!r}. Give {option('value')} the numbers.")
        saved = 0.0 if self.values is None else self.values * (self.save_rate or 0.0)
        return self.tp - self.fn + saved, self.fp - self.tn

    @property
    def rates(self) -> tuple[float, float, float]:
        """The money for each positive reached (or each unit of their value), each flag, and each positive."""
        positive, negative = self._effects()
        per_reached = positive - negative if self.values is None else self.save_rate or 0.0
        return per_reached, negative, self.fn - self.tn

    def gain(self, chances: Floats | Bools) -> Floats:
        """What flagging each customer adds, given a probability (expected gain) or the outcome (gain earned)."""
        positive, negative = self._effects()
        return chances * (positive - negative) + negative

    def untouched(self, events: Bools) -> Floats:
        """What each customer yields when not flagged."""
        return events * (self.fn - self.tn) + self.tn

    @property
    def break_even(self) -> Any:
        """The probability from which flagging pays: one for each customer if values differ. Above 1, it never does."""
        positive, negative = self._effects()
        with np.errstate(divide="ignore", invalid="ignore"):
            # Rounded, so that a score of 0.3 is not lost to a line at 0.30000000000000004.
            crossing = np.round(np.divide(-negative, positive - negative), 12) + 0.0
        line = np.where(positive > negative, crossing, np.where(positive > 0, 0.0, np.inf))
        return line if line.ndim else float(line)

    def describe(self) -> str:
        if self.save_rate is None:
            return ", ".join(f"{cell} {money(getattr(self, cell))}" for cell in CELLS)
        worth = (
            money(self.value) if isinstance(self.value, float) else f"from {self.value!r}" if self.value else "given"
        )
        return f"customer value {worth}, offer cost {money(self.offer_cost)}, save rate {self.save_rate * 100:.4g}%"
