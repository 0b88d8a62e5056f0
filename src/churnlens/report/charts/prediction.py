"""How well a score ranks customers, and whether its probabilities can be believed."""

from churnlens.report.drawing import BLUE, GREY, Chart
from churnlens.report.formats import Section, finite, fixed, noun, sentence_case
from churnlens.report.shapes import SHARE, Row, axis, baseline, dots, layer, line, plane, rows
from churnlens.wording import percent

RUNGS = {
    "base rate": "No model: the same risk for all",
    "linear": "Linear logistic model",
    "flexible": "Flexible logistic model",
    "boosted": "Boosted trees",
}


def rung_name(name: str) -> str:
    return RUNGS.get(name, sentence_case(name))


def ladder(results: Section) -> Chart | None:
    rungs = results["ladder"]["rungs"]
    chosen = next((rung for rung in rungs if rung["chosen"] and finite(rung["auc"])), None)
    if chosen is None:
        return None
    entries = [
        Row(
            rung_name(rung["name"]) + (" (chosen)" if rung["chosen"] else ""),
            rung["auc"],
            fixed(rung["auc"]),
            rung["auc_low"],
            rung["auc_high"],
            BLUE if rung["chosen"] else GREY,
        )
        for rung in rungs
    ]
    rule = max(rung["auc"] or 0 for rung in rungs if rung["name"] == "base rate" or rung["name"] not in RUNGS)
    return Chart(
        f"The chosen model has an AUC of {fixed(chosen['auc'])}, and the best rule {fixed(rule)}",
        "The ladder: every candidate, from the simplest, on the same customers. A linear model draws straight lines, "
        "a flexible one bends them, and boosted trees take any shape. Lines are 95% ranges.",
        rows(entries, axis("AUC (0.5 is chance)", zero=False, nice=True), origin=0.5, bars=False),
    )


def roc(results: Section) -> Chart | None:
    judged = results["evaluation"]
    if not finite(judged["auc"]):
        return None
    return Chart(
        f"Of two customers with different outcomes, it picks the right one {percent(judged['auc'], 0)} of the time",
        "The ROC curve. The area under it is the AUC; the dashes are chance.",
        plane(
            axis("False alarms: share of the others flagged", SHARE, domain=[0, 1]),
            axis(f"Recall: share of {noun(results)} flagged", SHARE, domain=[0, 1]),
            baseline([0, 1], [0, 1]),
            line(judged["roc"]["false_alarm"], judged["roc"]["recall"]),
        ),
    )


def precision_recall(results: Section) -> Chart | None:
    judged = results["evaluation"]
    if not finite(judged["auc"]):
        return None
    rate, curve = judged["base_rate"], judged["precision_recall"]
    return Chart(
        f"Precision averages {percent(judged['average_precision'], 0)}, against {percent(rate, 0)} by chance",
        f"Precision is the share of those flagged who are {noun(results)}. The dashes are chance.",
        plane(
            axis(f"Recall: share of {noun(results)} flagged", SHARE, domain=[0, 1]),
            axis("Precision", SHARE, domain=[0, 1]),
            baseline([0, 1], [rate, rate]),
            line(curve["recall"], curve["precision"]),
        ),
    )


def gains(results: Section) -> Chart | None:
    judged = results["evaluation"]
    if not finite(judged["auc"]):
        return None
    top = judged["top_decile"]
    return Chart(
        f"The top 10% of customers hold {percent(top['gain'], 0)} of all {noun(results)}",
        "The gains curve, with a dot at the top 10%. The dashes are a random list.",
        plane(
            axis("Share of customers, highest score first", SHARE, domain=[0, 1]),
            axis(f"Share of {noun(results)} reached", SHARE, domain=[0, 1]),
            baseline([0, 1], [0, 1]),
            line(judged["gains"]["share"], judged["gains"]["gain"]),
            dots([{"x": top["share"], "y": top["gain"]}]),
        ),
    )


def calibration(results: Section) -> Chart | None:
    bins, fit = results["evaluation"]["reliability"], results["evaluation"]["calibration"]
    if not (bins and fit):
        return None
    top = max(max(each["predicted"], each["high"] or 0) for each in bins) or 1
    title = f"On average it predicted {percent(fit['mean_score'])}, and {percent(fit['observed_rate'])} happened"
    if fit["faults"]:
        title += f": the probabilities are {' and '.join(fit['faults'])}"
    elif finite(fit["slope"]):
        title += ", with no clear bias"
    return Chart(
        title,
        "Calibration, in groups of like risk with 95% ranges. True probabilities would lie on the dashes.",
        plane(
            axis("Predicted probability", SHARE, domain=[0, top], nice=True),
            axis("Observed share", SHARE, domain=[0, top], nice=True),
            baseline([0, top], [0, top]),
            layer("rule", ({"x": b["predicted"], "y": b["low"], "y2": b["high"]} for b in bins), color=BLUE),
            dots({"x": each["predicted"], "y": each["observed"]} for each in bins),
        ),
    )
