"""The full tables behind the charts."""

from functools import partial

from churnlens.report import linear_tables
from churnlens.report.blocks import Table, facts, figures, interval, optional, span, table, words
from churnlens.report.charts.drivers import drivers_of
from churnlens.report.charts.prediction import rung_name
from churnlens.report.formats import (
    Names,
    Section,
    fixed,
    level,
    noun,
    number,
    p_value,
    points,
    times,
    whole,
)
from churnlens.wording import UNDEFINED, money, percent

_CUSTOMERS, _AUC = figures("Customers", "customers", whole), figures("AUC", "auc", fixed)
_AUC_RANGE, _LOG_LOSS = interval(fixed, "auc_low", "auc_high"), figures("Log loss", "log_loss", fixed)
_GROUP = words("Group", "group")
_RATES = {
    "accuracy": "Accuracy: decisions that were right",
    "precision": "Precision: flagged customers who had the outcome",
    "recall": "Recall: customers with the outcome who were flagged",
    "specificity": "Specificity: the others who were left alone",
    "npv": "Negative predictive value: those left alone who did not have the outcome",
    "false_alarm": "False alarms: the others who were flagged",
}


def full_tables(results: Section) -> list[Table]:
    if results["kind"] == "campaign":
        found = [effects(results["campaign"], by_risk=True)]
    else:
        found = [*_of_models(results), *_of_scores(results), *_of_history(results)]
        found += linear_tables.full(results["linear"], Names(results)) if results.get("linear") else []
    return [each for each in found if each]


def _every_effect(results: Section) -> Table | None:
    names = Names(results)
    return table(
        "Every column’s effect",
        drivers_of(results),
        words("Column", "column", names.label),
        figures("Points", "importance", partial(fixed, decimals=1)),
        words("In words", "sentence", names.sentence),
        words("Name in the data", "column", lambda name: "" if names.label(name) == name else name),
        note="Points are the typical effect on a customer’s risk, in percentage points.",
    )


def scores(results: Section) -> Table | None:
    """Where several were judged."""
    judged = results.get("scores", [])
    return table(
        "Every score",
        judged if len(judged) > 1 else [],
        words("Score", "name"),
        _AUC,
        figures("Average precision", "average_precision", fixed),
        optional("Brier score", "brier", fixed),
        optional("Log loss", "log_loss", fixed),
    )


def _of_models(results: Section) -> list[Table | None]:
    if "ladder" not in results:
        return []
    return [
        _every_effect(results),
        table(
            "The ladder of candidates",
            results["ladder"]["rungs"],
            *(words("Candidate", "name", rung_name), _AUC, _AUC_RANGE, _LOG_LOSS),
            *(figures("Flagged", "contacted", whole), figures("Churners reached", "reached", whole)),
            optional("Payoff", "payoff", money),
            note=results["ladder"]["sentence"],
        ),
    ]


def _of_scores(results: Section) -> list[Table | None]:
    return [
        table(
            "Rates at the chosen line",
            results["decision"]["intervals"],
            words("Rate", "metric", lambda name: _RATES.get(name, name)),
            *(figures("Estimate", "estimate", percent), interval(percent)),
        ),
        table(
            "Customers in tenths, highest score first",
            results["evaluation"]["deciles"],
            *(figures("Tenth", "decile", whole), figures("Lowest score", "lowest_score", number), _CUSTOMERS),
            *(figures(noun(results).capitalize(), "positives", whole), figures("Rate", "rate", percent)),
            *(figures("Lift", "lift", times), figures("Reached so far", "gain", percent)),
            note="Lift is the rate as a multiple of the average.",
        ),
    ]


def _of_history(results: Section) -> list[Table | None]:
    if not (history := results.get("history")):
        return []
    check, advice = (results["value"] or {}).get("check"), history["advice"]
    lifetimes = [
        group | {"by": each["by"] or "everyone"} for each in history["survival"] or [] for group in each["groups"]
    ]
    return [
        table(
            "Drop-off after each order",
            history["drop_off"],
            *(figures("Order", "order_number", whole), _CUSTOMERS, figures("Stop", "drop_off", percent)),
            *(interval(percent), figures(f"One point less, in {history['worth_in']}", "point_worth", money)),
        ),
        table(
            "Paths",
            history["paths"]["table"] if history["paths"] else [],
            *(words("Path", "path"), _CUSTOMERS, figures("Churn", "churn_rate", percent)),
            *(figures("Usual", "expected_rate", percent), figures("Adjusted p", "p_adjusted", p_value)),
            note="Usual is the churn at the same order number and days of silence. The p-value allows for the number "
            "of paths that were tried.",
        ),
        table(
            "How long customers stay",
            lifetimes,
            *(words("By", "by"), _GROUP, _CUSTOMERS, figures("Median days", "median", whole)),
            figures("Mean days, while followed", "restricted_mean", partial(fixed, decimals=1)),
        ),
        table(
            "How long a silence is churn",
            advice["windows"] if advice else [],
            *(figures("Days", "window_days", whole), figures("Silent that long", "silent", percent)),
            figures("Of them, came back", "come_back", percent),
            note=advice["text"] if advice else "",
        ),
        table(
            "Expected spend against actual",
            check["bands"] if check else [],
            *(figures("Band", "band", whole), _CUSTOMERS),
            *(figures("Expected", "expected", money), figures("Actual", "actual", money)),
            note="For each customer who stayed, over the latest whole window.",
        ),
    ]


def measures(judged: Section, title: str = "Measures") -> Table | None:
    rows = [
        ("AUC", fixed(judged["auc"]), "Ranking over all thresholds; 0.5 is chance"),
        ("Average precision", fixed(judged["average_precision"]), f"Chance is {fixed(judged['base_rate'])}"),
        ("Kolmogorov-Smirnov", fixed(judged["ks"]), "The widest gap between recall and false alarms"),
    ]
    if judged["brier"] is None:
        return facts(
            title, *rows, ("Brier score, log loss, calibration", UNDEFINED, "The scores are not probabilities")
        )

    def calibration(name: str) -> str:
        fit, shown = judged["calibration"], partial(fixed, decimals=2)
        reach = span(shown, fit[f"{name}_low"], fit[f"{name}_high"])
        return UNDEFINED if fit[name] is None else f"{shown(fit[name])} ({reach})"

    return facts(
        title,
        *rows,
        ("Brier score", fixed(judged["brier"]), "The mean squared error of the probabilities; lower is better"),
        ("Log loss", fixed(judged["log_loss"]), "An error that punishes confident mistakes; lower is better"),
        ("Calibration in the large", calibration("in_the_large"), "0 is right; below 0, probabilities are too high"),
        ("Calibration slope", calibration("slope"), "1 is right; below 1, probabilities are too extreme"),
    )


def splits(results: Section) -> Table | None:
    parts, backtest = results["validation"]["by_split"], results["validation"]["scheme"] == "backtest"
    if len(parts) < 2:
        return None
    labels = [fold["test"] for fold in results["history"]["plan"]["folds"]] if backtest else range(1, len(parts) + 1)
    return table(
        "Each test on its own",
        [part | {"part": label} for part, label in zip(parts, labels, strict=False)],
        *(words("Active on" if backtest else "Part", "part"), _CUSTOMERS, figures("Churn", "rate", percent), _AUC),
    )


def segments(results: Section) -> Table | None:
    return table(
        "Each segment on its own",
        results.get("segments") or [],
        *(words("Segment", "segment", level), _CUSTOMERS, figures("Rate", "rate", percent), _AUC, _AUC_RANGE),
        *(figures("Precision", "precision", percent), figures("Recall", "recall", percent)),
    )


def effects(campaign: Section, by_risk: bool = False) -> Table | None:
    return table(
        "The effect by risk" if by_risk else "The effect in each group",
        campaign["bands" if by_risk else "effects"],
        *(_GROUP, *([words("Risk", "band")] if by_risk else []), figures("Contacted", "contacted", whole)),
        *(figures("Rate if contacted", "contacted_rate", percent), figures("Controls", "control", whole)),
        *(
            figures("Rate if not", "control_rate", percent),
            figures("Difference, points", "difference", points),
            interval(points),
        ),
        *(figures("p", "p_value", p_value), figures("Save rate", "save_rate", percent)),
    )


def earnings(campaign: Section) -> Table | None:
    return table(
        "Money",
        campaign["effects"],
        *(_GROUP, figures("Value kept", "value_kept", money), figures("Spend", "spend", money)),
        *(figures("Gain", "gain", money), interval(money, "gain_low", "gain_high")),
    )


def balance(campaign: Section) -> Table | None:
    return table(
        "Each group against the controls",
        sorted(campaign["balance"], key=lambda row: row["balanced"]),
        *(_GROUP, words("Column", "column"), figures("Difference", "standardised_difference", fixed)),
        *(figures("p", "p_value", p_value), words("Alike", "balanced", lambda alike: "yes" if alike else "no")),
        note="The difference is in standard deviations. Groups count as unlike only where it is above 0.1 and beyond "
        "chance, allowing for the number of columns.",
    )
