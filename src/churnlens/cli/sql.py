"""`churnlens sql`."""

from typing import Annotated

import typer
from typer import Option

from churnlens.cli.output import say
from churnlens.cli.score import DaysLater, ModelFile


def sql(
    model: ModelFile,
    table: Annotated[str, Option(metavar="NAME", help="The table or view to score, such as crm.customers.")],
    dialect: Annotated[
        str, Option(metavar="NAME", help="postgres, duckdb, sqlite, bigquery, databricks, mysql, snowflake or spark.")
    ] = "postgres",
    column: Annotated[
        str | None, Option(metavar="NAME", help="The scores' name, if the table already has a probability.")
    ] = None,
    days_later: DaysLater = None,
) -> None:
    """Print a SELECT that scores a database's table with a linear or flexible model."""
    from churnlens.api.model import load
    from churnlens.models.sql import cautions

    loaded = load(model)
    query = loaded.to_sql(table, dialect, column=column, days_later=days_later)
    for caution in cautions(loaded._trained.dated(days_later)):
        say(f"warning: {caution}", err=True, indent="  ")
    # As bytes, so that names and levels reach a file unchanged whatever the console's encoding.
    typer.echo(f"{query};".encode())
