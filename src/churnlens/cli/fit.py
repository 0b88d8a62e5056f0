"""`churnlens fit`."""

from typing import Annotated, Any

from typer import Argument, Option

from churnlens.cli import groups, options, process
from churnlens.cli.output import expect_report, finish


def _table(
    churned: Annotated[str | None, Option(metavar="VALUE", help="The outcome that means the customer left.")] = None,
    id: options.Id = None,
    categorical: Annotated[list[str], Option(metavar="COL", help="Read these numbers as categories.")] = [],  # noqa: B006
    formula: Annotated[str | None, Option(metavar="F", help="A linear model's terms: tenure + C(plan).")] = None,
    weights: options.Weights = None,
    base_rate: Annotated[
        str | None, Option(metavar="R", help="The true churn rate, if churners were oversampled.")
    ] = None,
    errors: Annotated[str, Option(metavar="model|robust", help="The linear model's standard errors.")] = "model",
) -> None: ...


def _validation(
    folds: Annotated[int, Option(metavar="K", help="The number of cross-validation folds.")] = 5,
    repeats: Annotated[int, Option(metavar="N", help="How often to repeat the cross-validation.")] = 1,
    test_share: Annotated[str | None, Option(metavar="P%", help="Judge on this held-out share instead.")] = None,
    test: Annotated[str | None, Option(metavar="TABLE", help="Judge on this separate table instead.")] = None,
    group: Annotated[str | None, Option(metavar="COL", help="Never part rows that share this value.")] = None,
    time: Annotated[str | None, Option(metavar="COL", help="Judge on the latest rows by this column.")] = None,
) -> None: ...


@groups.taking(
    _table, groups.modelling, _validation, groups.money, groups.line_from_outcomes, groups.contact_list, groups.reading
)
def fit(
    data: Annotated[str, Argument(metavar="TABLE", help="A row for each customer: CSV, Excel, Parquet or a database.")],
    target: Annotated[str, Option(metavar="COL", help="The column that says who left.")],
    spark: options.Spark = None,
    out: options.Out = None,
    as_json: options.AsJson = False,
    **shared: Any,
) -> None:
    """Build and judge a churn model from a customer table."""
    process.reuse_memory()
    expect_report(out)
    from churnlens.api.outputs import OUTPUT_NAMES
    from churnlens.api.table_study import study
    from churnlens.tables import check_destination

    if out is not None:
        check_destination(out, OUTPUT_NAMES, [data, shared["test"], shared["exclude"]])
    source: Any = data
    if spark:
        from churnlens.cli.spark import table_sample

        source = table_sample(spark, data, shared)
    finish(study(source, target, **shared), out, as_json)
