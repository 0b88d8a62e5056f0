"""`churnlens score`."""

from typing import Annotated, Any

from typer import Argument, Option

from churnlens.cli import groups, options
from churnlens.cli.output import finish

ModelFile = Annotated[str, Argument(metavar="MODEL", help="A model.json, or the folder that holds one.")]
DaysLater = Annotated[
    int | None, Option(metavar="N", help="Days since the training table was exported; else told from the dates.")
]


@groups.taking(groups.money, groups.contact_list, groups.side_tables, groups.reading)
def score(
    model: ModelFile,
    data: Annotated[str, Argument(metavar="TABLE", help="The customers to score, or a newer order log.")],
    id: options.Id = None,
    churned: Annotated[
        str | None, Option(metavar="VALUE", help="The outcome that means leaving, if the model does not say.")
    ] = None,
    format: Annotated[str, Option(metavar="csv|parquet", help="The format of the file of scores.")] = "csv",
    margin: options.Margin = None,
    days_later: DaysLater = None,
    spark: options.Spark = None,
    out: options.Out = None,
    as_json: options.AsJson = False,
    **shared: Any,
) -> None:
    """Score new customers, check them for drift, and list whom to contact."""
    from churnlens.api.model import load
    from churnlens.tables import check_destination

    sides = groups.side_arguments(shared)
    shared |= {"churned": churned, "margin": margin, "days_later": days_later}
    if spark:
        from churnlens.cli.spark import score as score_on_spark

        return score_on_spark(spark, model, data, id, sides, shared, out, as_json)
    if out is not None:
        names = ["results.json", f"scores.{format}", "contacts.csv", "assignment.csv"]
        check_destination(out, names, [model, data, shared["exclude"]])
    return finish(load(model).score(data, id=id, format=format, **shared, **sides), out, as_json)
