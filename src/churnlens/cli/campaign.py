"""`churnlens campaign`."""

from typing import Annotated, Any

from typer import Argument, Option

from churnlens.cli import groups, options
from churnlens.cli.output import expect_report, finish


@groups.taking(groups.reading)
def campaign(
    results: Annotated[str, Argument(metavar="TABLE", help="A row for each customer, or a run's folder.")],
    target: Annotated[
        str | None, Option("--target", "--outcome", metavar="COL", help="The column that says what happened.")
    ] = None,
    group: Annotated[str, Option(metavar="COL", help="The column that says who was contacted.")] = "group",
    control: Annotated[str | None, Option(metavar="VALUE", help="The group that was not contacted.")] = None,
    outcomes: Annotated[str | None, Option(metavar="TABLE", help="A later table that holds the outcome.")] = None,
    leavers_only: Annotated[bool, Option("--leavers-only", help="Whoever is not in --outcomes has stayed.")] = False,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="The list's model, if --outcomes is a newer order log.")
    ] = None,
    listed_on: Annotated[
        str | None, Option(metavar="DATE", help="When the window began; else from the list's results.json.")
    ] = None,
    observed_until: Annotated[str | None, Option(metavar="DATE", help="When the newer log ends.")] = None,
    id: options.Id = None,
    churned: Annotated[str | None, Option(metavar="VALUE", help="The outcome that means leaving.")] = None,
    positive: Annotated[str | None, Option(metavar="VALUE", help="Or the outcome that was hoped for.")] = None,
    score: Annotated[str | None, Option(metavar="COL", help="Each customer's risk, for results by band.")] = None,
    value: options.Value = None,
    offer_cost: options.OfferCost = None,
    out: options.Out = None,
    as_json: options.AsJson = False,
    **reading: Any,
) -> None:
    """Measure what a campaign changed and earned, against its control group."""
    expect_report(out)
    from churnlens.api.campaign import campaign as read_out

    result = read_out(
        results,
        target=target,
        group=group,
        control=control,
        outcomes=outcomes,
        leavers_only=leavers_only,
        model=model,
        listed_on=listed_on,
        observed_until=observed_until,
        id=id,
        churned=churned,
        positive=positive,
        score=score,
        value=value,
        offer_cost=offer_cost,
        **reading,
    )
    finish(result, out, as_json)
