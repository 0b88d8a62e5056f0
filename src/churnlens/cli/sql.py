"""`churnlens sql`."""

from typing import Annotated

import typer
from typer import Argument, Option


def sql(
    model: Annotated[str, Argument(metavar="MODEL", help="A model.json, or the folder that holds one.")],
    table: Annotated[str, Option(metavar="NAME", help="The table or view to score, such as crm.customers.")],
    dialect: Annotated[
        str, Option(metavar="NAME", help="postgres, duckdb, sqlite, bigquery, databricks, mysql, snowflake or spark.")
    ] = "postgres",
) -> None:
    """Print a SELECT that scores a database's table with a linear or flexible model."""
    from churnlens.api.model import load

    # As bytes, so that names and levels reach a file unchanged whatever the console's encoding.
    typer.echo(f"{load(model).to_sql(table, dialect)};".encode())
