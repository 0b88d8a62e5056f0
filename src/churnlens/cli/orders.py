"""`churnlens orders`."""

from typing import Annotated, Any

from typer import Argument, Option

from churnlens.cli import groups, options
from churnlens.cli.output import expect_report, finish

_OF_THE_LOG = ("amount", "quantity", "price", "order_id", "keep", "drop")


def _log(
    amount: Annotated[str | None, Option(metavar="COL", help="What the order, or its line, came to.")] = None,
    quantity: Annotated[str | None, Option(metavar="COL", help="With --price, in place of --amount.")] = None,
    price: Annotated[str | None, Option(metavar="COL", help="The price of one unit.")] = None,
    order_id: Annotated[str | None, Option(metavar="COL", help="Rows that share this value are one order.")] = None,
    window: Annotated[str | None, Option(metavar="90d", help="How long a silence is churn; else advised.")] = None,
    active_within: Annotated[
        str | None, Option(metavar="90d", help="How lately a customer must have ordered; else one window.")
    ] = None,
    order_numbers: Annotated[str | None, Option(metavar="2-6", help="Only customers at these order numbers.")] = None,
    margin: options.Margin = None,
) -> None: ...


@groups.taking(
    _log,
    groups.side_tables,
    groups.modelling,
    groups.money,
    groups.line_from_outcomes,
    groups.contact_list,
    groups.reading,
)
def orders(
    data: Annotated[str, Argument(metavar="ORDERS", help="A row for each order, or for each of its lines.")],
    id: Annotated[str, Option("--id", metavar="COL", help="The column that identifies the customer.")],
    time: Annotated[str, Option(metavar="COL", help="When the order was placed.")],
    spark: options.Spark = None,
    out: options.Out = None,
    as_json: options.AsJson = False,
    **shared: Any,
) -> None:
    """Build and judge a churn model from an order log."""
    expect_report(out)
    from churnlens.api.order_log import OrderLog
    from churnlens.api.outputs import OUTPUT_NAMES
    from churnlens.tables import check_destination

    sides = groups.side_arguments(shared)
    opening = {name: shared.pop(name) for name in _OF_THE_LOG} | groups.taken(shared, groups.reading)
    if out is not None:
        check_destination(out, OUTPUT_NAMES, [data, shared["exclude"], sides["customers"]])
    if spark:
        from churnlens.cli.spark import log_sample

        data, sides = log_sample(spark, data, id, sides, opening, shared["seed"])
    finish(OrderLog(data, id, time, **opening, **sides).study(**shared), out, as_json)
