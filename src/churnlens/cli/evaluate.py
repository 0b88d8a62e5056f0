"""`churnlens evaluate`."""

from typing import Annotated, Any

from typer import Argument, Option

from churnlens.cli import groups, options
from churnlens.cli.output import expect_report, finish


@groups.taking(groups.money, groups.line_from_outcomes, groups.reading)
def evaluate(
    data: Annotated[str, Argument(metavar="TABLE", help="Outcomes and scores, a row for each customer.")],
    target: Annotated[str, Option(metavar="COL", help="The column of outcomes.")],
    score: Annotated[list[str], Option(metavar="COL", help="The scores to judge. Repeat it to add rivals or rules.")],
    positive: Annotated[str | None, Option(metavar="VALUE", help="The outcome that a high score predicts.")] = None,
    weights: options.Weights = None,
    cluster: Annotated[str | None, Option(metavar="COL", help="The ID, if customers have several rows.")] = None,
    by: Annotated[str | None, Option(metavar="COL", help="Also give results for each value of this column.")] = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    as_json: options.AsJson = False,
    **shared: Any,
) -> None:
    """Judge any model's scores, and choose the threshold."""
    expect_report(out)
    from churnlens.api.evaluation import review_scores
    from churnlens.evaluation import Goal

    reading = groups.taken(shared, groups.reading)
    goal = Goal.of(**shared)
    review = review_scores(
        data, target, score, goal, positive=positive, weights=weights, cluster=cluster, by=by, seed=seed, **reading
    )
    finish(review, out, as_json)
