"""The cross-examination: each question with a one-line answer, and the evidence behind it."""

from churnlens.report import linear_tables, tables
from churnlens.report.blocks import Block, Code, Mark, Question, bullets, span
from churnlens.report.charts.campaign import by_benefit, direction
from churnlens.report.drawing import Chart
from churnlens.report.formats import Names, Section, finite, fixed, noun, p_phrase, points, real, sentence_case, whole
from churnlens.report.opening import WEAK_AUC, strength
from churnlens.wording import count, listing, money, percent

_AUC = (
    "The AUC is how often the score ranks a customer who had the outcome above one who did not: "
    "0.5 is a coin toss and 1 is perfect."
)
_LINEAR = "This is asked of the linear logistic model, on the rows that it learnt from."


def questions(results: Section, charts: dict[str, Chart]) -> list[Question]:
    if results["kind"] == "campaign":
        return _of_campaign(results)
    asked = [_anything(results), _explains(results), _predicts(results, charts), _form(results), _holds(results)]
    return [question for question in asked if question]


def _anything(results: Section) -> Question:
    judged, linear = results["evaluation"], results.get("linear")
    mark: Mark = "good" if real(judged["auc_low"]) > 0.5 else "bad"
    opening = "Yes" if mark == "good" else "Not clearly" if real(judged["auc"]) > 0.5 else "No"
    answer = f"{opening}. {strength(results)}"
    if not finite(judged["auc"]):
        answer = "That is undefined: every customer has the same outcome."
    reach = span(fixed, judged["auc_low"], judged["auc_high"])
    evidence: list[Block] = [
        f"{_AUC} Here it is {fixed(judged['auc'])} (95% range {reach}).",
        bullets("Against the alternatives", [each["sentence"] for each in results["comparisons"]]),
        _rivals_explained(results),
    ]
    if linear and finite((fit := linear["fit_statistics"])["p_value"]):
        evidence.append(
            "The likelihood-ratio test asks whether the linear model beats one with no columns: chi-squared is "
            f"{fixed(fit['lr_chi2'], 1)} on {whole(fit['df'])} degrees of freedom, {p_phrase(fit['p_value'])}. "
            f"A p-value is how often chance alone would give so strong a result. {fit['note'] or ''}"
        )
    return Question("Does it tell us anything?", mark, answer, evidence)


def _rivals_explained(results: Section) -> str:
    majority = "The majority rule expects everybody to have the commoner outcome."
    if "ladder" not in results:
        return majority
    name, rule = sentence_case(results["comparisons"][0]["rival"]), results["ladder"]["rule"]
    return f"{name} is the verdict’s simple rule: {rule}. {majority}"


def _explains(results: Section) -> Question | None:
    if not (linear := results.get("linear")):
        return None
    fit, power = linear["fit_statistics"], linear["verdict"]["power"]
    share = percent(fit["mcfadden"], 0)
    answer = f"{power.capitalize()}: the linear model removes {share} of the uncertainty about who leaves."
    mark: Mark = "good" if power in linear["rules_of_thumb"]["pseudo_r2"] else "doubt"
    evidence: list[Block] = [
        f"{_LINEAR} A pseudo-R² runs from 0, nothing explained, towards 1. The readings are rules of thumb.",
        None if finite(fit["aic"]) else fit["note"],
        linear_tables.fit(linear),
    ]
    return Question("How much does it explain?", mark, answer, evidence)


def _predicts(results: Section, charts: dict[str, Chart]) -> Question:
    judged = results["evaluation"]
    answer = (
        f"{str(judged['auc_band']).capitalize()}, by the usual rule of thumb. The top 10% of scores hold "
        f"{percent(judged['top_decile']['gain'], 0)} of all {noun(results)}."
    )
    if judged["calibration"] and (faults := judged["calibration"]["faults"]):
        answer += f" Its probabilities are {' and '.join(faults)}."
    mark: Mark = "good" if real(judged["auc"]) >= WEAK_AUC else "doubt" if real(judged["auc_low"]) > 0.5 else "bad"
    names, mistakes = Names(results), results.get("mistakes") or {}
    evidence: list[Block] = [
        tables.scores(results),
        *map(charts.get, ("ladder", "roc", "precision_recall", "gains", "calibration")),
        tables.measures(judged),
        *(
            bullets(title, [names.sentence(each["sentence"]) for each in mistakes.get(key, [])])
            for key, title in (("missed", "Whom it misses"), ("false_alarms", "Whom it flags by mistake"))
        ),
    ]
    return Question("How good are its predictions?", mark, answer if finite(judged["auc"]) else "Undefined.", evidence)


def _form(results: Section) -> Question | None:
    if not (linear := results.get("linear")):
        return None
    verdict, advice, kind = linear["verdict"], linear["form_advice"], results["model"]["kind"]
    answers: dict[str, tuple[Mark, str]] = {
        "no sign of misfit": ("good", "Yes, as far as the tests can tell."),
        "trivial misfit": ("good", "Near enough. A misfit can be detected, but it is too small to matter."),
        "misfit": ("doubt", "Not quite. The linear model misses a curve or a combination of columns."),
        "untested": ("neutral", "The tests do not apply to this fit."),
    }
    mark, answer = answers[verdict["form"]]
    if verdict["form"] == "misfit" and kind != "linear":
        mark, answer = "neutral", f"Straight lines do not fit, but the {kind} model that was chosen can bend."
    takes_formula = results["kind"] == "fit" and advice["suggestions"] and advice["formula"]
    evidence = [
        f"The form is the shape that the model gives each column’s effect. {_LINEAR} {verdict['sentences'][-1]}",
        Code("The formula to try next", advice["formula"]) if takes_formula else None,
        *linear_tables.form(linear, Names(results)),
    ]
    return Question("Is its form right?", mark, answer, evidence)


def _holds(results: Section) -> Question:
    question = "Does it hold on new customers?"
    if not (checks := results.get("validation")):
        answer = "Only if these scores came from a model that did not learn from these customers."
        why = "The scores were made elsewhere, so this cannot be checked here. Judge them on a later period to be sure."
        return Question(question, "neutral", answer, [why, tables.segments(results)])
    inside, outside = (percent(checks[key]["auc"], 0) for key in ("in_sample", "out_of_sample"))
    unseen = "in later periods" if checks["scheme"] == "backtest" else "on customers it had not seen"
    mark: Mark = "doubt" if checks["overfit"] else "good" if real(results["evaluation"]["auc_low"]) > 0.5 else "bad"
    opening = {"good": "Yes.", "doubt": "Partly.", "bad": "No."}[mark]
    answer = f"{opening} It gets the order right {outside} of the time {unseen}, and {inside} where it learnt."
    evidence = [
        f"Every figure in the verdict was judged on {checks['judged_on']}. {checks['sentence']} "
        + results["ladder"]["sentence"],
        tables.splits(results),
    ]
    return Question(question, mark, answer, evidence)


def _of_campaign(results: Section) -> list[Question]:
    campaign = results["campaign"]
    best = by_benefit(campaign)[0]
    clear, reach = direction(campaign, best) != 0, span(points, best["low"], best["high"])
    chance = f"{'Hardly' if clear else 'Yes'}. The effect of {best['group']!r} lies from {reach} percentage points."
    power = (
        "A p-value is how often chance alone would give so large a difference. Groups of this size would show an "
        f"effect of {fixed(100 * real(best['detectable_effect']), 1)} percentage points four times in five."
    )
    if len(campaign["effects"]) > 1:
        power += " Each group is tested on its own, so the best of several looks somewhat better than it is."
    asked = [Question("Could it be chance?", "good" if clear else "doubt", chance, [power, tables.effects(campaign)])]

    uneven = list(dict.fromkeys(row["column"] for row in campaign["balance"] if not row["balanced"]))
    checked = len({row["column"] for row in campaign["balance"]})
    alike: tuple[Mark, str] = ("good", f"Yes, on the {count(checked, 'column')} checked.")
    if uneven:
        alike = ("bad", f"No. They differ in {listing(uneven)}, so the effect may not be the campaign’s.")
    elif not checked:
        alike = ("neutral", "There is no other column on which to check.")
    fair = "Only groups drawn at random give a fair comparison."
    asked.append(Question("Were the groups alike?", *alike, [fair, tables.balance(campaign)]))

    if finite(best["gain"]):
        mark: Mark = "good" if real(best["gain_low"]) > 0 else "bad" if real(best["gain_high"]) < 0 else "doubt"
        opening = {"good": "Yes.", "doubt": "Not clearly.", "bad": "No."}[mark]
        answer = f"{opening} {best['group']!r} earned {money(best['gain'])} after {money(best['spend'])} of costs."
        if finite(best["promised_gain"]):
            answer += f" The model had promised {money(best['promised_gain'])}."
        asked.append(Question("Did it pay?", mark, answer, [tables.earnings(campaign)]))
    return asked
