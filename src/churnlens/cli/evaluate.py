"""`churnlens evaluate`."""

from typing import Annotated

from typer import Argument, Option

from churnlens.cli import options
from churnlens.cli.output import expect_report, finish


def evaluate(
    data: Annotated[str, Argument(metavar="TABLE", help="Outcomes and scores, a row for each customer.")],
    target: Annotated[str, Option(metavar="COL", help="The column of outcomes.")],
    score: Annotated[list[str], Option(metavar="COL", help="The scores to judge. Repeat it to add rivals or rules.")],
    positive: Annotated[str | None, Option(metavar="VALUE", help="The outcome that a high score predicts.")] = None,
    weights: options.Weights = None,
    cluster: Annotated[str | None, Option(metavar="COL", help="The ID, if customers have several rows.")] = None,
    by: Annotated[str | None, Option(metavar="COL", help="Also give results for each value of this column.")] = None,
    value: options.Value = None,
    offer_cost: options.OfferCost = None,
    save_rate: options.SaveRate = None,
    payoff: options.PayoffMatrix = None,
    capacity: options.Capacity = None,
    budget: options.Budget = None,
    threshold: options.Threshold = None,
    recall: options.Recall = None,
    precision: options.Precision = None,
    false_alarm: options.FalseAlarm = None,
    youden: options.Youden = False,
    seed: options.Seed = 0,
    out: options.Out = None,
    as_json: options.AsJson = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    query: options.Query = None,
) -> None:
    """Judge any model's scores, and choose the threshold."""
    expect_report(out)
    from churnlens.api.evaluation import review_scores
    from churnlens.evaluation import Goal

    goal = Goal.of(
        payoff,
        value=value,
        offer_cost=offer_cost,
        save_rate=save_rate,
        capacity=capacity,
        budget=budget,
        threshold=threshold,
        recall=recall,
        precision=precision,
        false_alarm=false_alarm,
        youden=youden,
    )
    review = review_scores(
        data,
        target,
        score,
        goal,
        positive=positive,
        weights=weights,
        cluster=cluster,
        by=by,
        seed=seed,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        query=query,
    )
    finish(review, out, as_json)
