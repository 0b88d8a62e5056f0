"""Sets of options that several commands take whole, and pass on to the library under the same names."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

from churnlens.cli import options
from churnlens.errors import OptionError

Command = TypeVar("Command", bound=Callable[..., None])


def taking(*groups: Callable[..., None]) -> Callable[[Command], Command]:
    """Adds each group's parameters to a command, which receives them as ``**shared``, before its output options."""

    def extend(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        shared = [parameter for group in groups for parameter in inspect.signature(group).parameters.values()]
        ordered = sorted([*own, *shared], key=lambda parameter: parameter.name in ("out", "as_json"))
        command.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in ordered])
        command.__annotations__ = {each.name: each.annotation for each in ordered}
        return command

    return extend


def money(
    value: options.Value = None,
    offer_cost: options.OfferCost = None,
    save_rate: options.SaveRate = None,
    payoff: options.PayoffMatrix = None,
    capacity: options.Capacity = None,
    budget: options.Budget = None,
    threshold: options.Threshold = None,
) -> None: ...


def line_from_outcomes(
    recall: options.Recall = None,
    precision: options.Precision = None,
    false_alarm: options.FalseAlarm = None,
    youden: options.Youden = False,
) -> None: ...


def contact_list(holdout: options.Holdout = "10%", exclude: options.Exclude = None, seed: options.Seed = 0) -> None: ...


def modelling(
    model: Annotated[
        str,
        Option(metavar="KIND", help="auto, linear, flexible or boosted. auto takes the simplest that is good enough."),
    ] = "auto",
    drop: Annotated[list[str], Option(metavar="COL", help="Leave this column out. Repeat it for more.")] = [],  # noqa: B006
    keep: Annotated[list[str], Option(metavar="COL", help="Use a column that would be left out.")] = [],  # noqa: B006
    class_weight: Annotated[
        str | None, Option(metavar="balanced", help="Weigh the classes equally; probabilities are corrected back.")
    ] = None,
    penalty: Annotated[
        str | None, Option(metavar="KIND", help="ridge, lasso or elastic-net, for a linear model.")
    ] = None,
    strength: Annotated[float | None, Option(metavar="N", help="The penalty's lambda; else cross-validated.")] = None,
    select: Annotated[str | None, Option(metavar="aic|bic", help="Choose a linear model's terms stepwise.")] = None,
) -> None: ...


def reading(
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    query: options.Query = None,
) -> None: ...


def side_tables(
    events: Annotated[
        list[str], Option(metavar="NAME=FILE", help="A log's events, by customer or by order. Repeat it for more.")
    ] = [],  # noqa: B006
    context: Annotated[
        list[str], Option(metavar="NAME=FILE", help="Levels by place and time, such as supply by zone and hour.")
    ] = [],  # noqa: B006
    customers: Annotated[str | None, Option(metavar="FILE", help="A log's table of customers.")] = None,
    observed_until: Annotated[
        str | None, Option(metavar="DATE", help="When the log ends, if not with its last row.")
    ] = None,
) -> None: ...


def taken(shared: dict[str, Any], group: Callable[..., None]) -> dict[str, Any]:
    """Removes one group's options from `shared`, and returns them."""
    return {name: shared.pop(name) for name in inspect.signature(group).parameters}


def side_arguments(shared: dict[str, Any]) -> dict[str, Any]:
    """Takes the options of `side_tables` out of `shared`, as the library wants them."""
    sides = taken(shared, side_tables)
    for role in ("events", "context"):
        pairs = [_named(given) for given in sides[role]]
        if len(dict(pairs)) < len(pairs):
            raise OptionError(f"Two tables in --{role} have the same name. Write NAME=FILE, with a name for each.")
        sides[role] = dict(pairs) or None
    return sides


def _named(given: str) -> tuple[str, str]:
    match = re.fullmatch(r"([^=/\\:]+)=(.+)", given, re.DOTALL)
    return (match[1].strip(), match[2]) if match else (Path(given).name.partition(".")[0], given)
