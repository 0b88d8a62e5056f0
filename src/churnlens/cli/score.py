"""`churnlens score`."""

from typing import Annotated

from typer import Argument, Option

from churnlens.cli import options
from churnlens.cli.output import finish

Holdout = Annotated[str, Option(metavar="P%", help="The share of the list kept back as a control group.")]
Exclude = Annotated[str | None, Option(metavar="FILE", help="A file of the IDs that must not be listed.")]


def score(
    model: Annotated[str, Argument(metavar="MODEL", help="A model.json, or the folder that holds one.")],
    data: Annotated[str, Argument(metavar="TABLE", help="The customers to score, with the model's columns.")],
    id: options.Id = None,
    value: options.Value = None,
    offer_cost: options.OfferCost = None,
    save_rate: options.SaveRate = None,
    payoff: options.PayoffMatrix = None,
    capacity: options.Capacity = None,
    budget: options.Budget = None,
    threshold: options.Threshold = None,
    holdout: Holdout = "10%",
    exclude: Exclude = None,
    churned: Annotated[
        str | None, Option(metavar="VALUE", help="The outcome that means leaving, if the model does not say.")
    ] = None,
    format: Annotated[str, Option(metavar="csv|parquet", help="The format of the file of scores.")] = "csv",
    seed: options.Seed = 0,
    out: options.Out = None,
    as_json: options.AsJson = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    query: options.Query = None,
) -> None:
    """Score new customers, check them for drift, and list whom to contact."""
    from churnlens.api.model import load
    from churnlens.tables import check_destination

    if out is not None:
        names = ["results.json", f"scores.{format}", "contacts.csv", "assignment.csv"]
        check_destination(out, names, [model, data, exclude])
    scoring = load(model).score(
        data,
        payoff,
        id=id,
        value=value,
        offer_cost=offer_cost,
        save_rate=save_rate,
        capacity=capacity,
        budget=budget,
        threshold=threshold,
        holdout=holdout,
        exclude=exclude,
        churned=churned,
        format=format,
        seed=seed,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        date_format=date_format,
        decimal=decimal,
        query=query,
    )
    finish(scoring, out, as_json)
