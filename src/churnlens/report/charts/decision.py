"""What the list brings, against the other ways to choose and at every other length."""

from churnlens.evaluation.comparison import MAJORITY, RANDOM
from churnlens.report.drawing import BLUE, GREY, ORANGE, Chart
from churnlens.report.formats import Section, noun, sentence_case, whole
from churnlens.report.shapes import Row, axis, baseline, dots, layer, line, plane, rows
from churnlens.wording import count, money

_MOST_RIVALS = 6


def judged_name(results: Section) -> str:
    return repr(results["scores"][0]["name"]) if "scores" in results else "the model"


def rival_name(results: Section, name: str) -> str:
    return name if name == RANDOM else "the simple rule" if "ladder" in results else repr(name)


def rivals(results: Section) -> list[Section]:
    """The named rivals, then random targeting."""
    return [each for each in results["comparisons"] if each["rival"] != MAJORITY]


def closest_rival(results: Section) -> Section:
    return max(rivals(results), key=lambda each: (each["verdict"] != "better", each["theirs"] or 0))


def tested(results: Section) -> str:
    """Those whose outcome is known. A backtest over several dates meets a customer once on each."""
    repeated = "history" in results and results["validation"]["splits"] > 1
    return count(results["evaluation"]["customers"], "case" if repeated else "customer")


def alternatives(results: Section) -> Chart | None:
    decision, priced = results["decision"], results["decision"]["goal"]["payoff"]
    if not priced and not decision["contacted"]:
        return None
    rival = closest_rival(results)
    outcome = {"better": "beat", "worse": "lost to"}.get(rival["verdict"], "did not clearly beat")
    title = f"In a test on the past, {judged_name(results)} {outcome} {rival_name(results, rival['rival'])}"
    if decision["rule"] in ("break_even", "tuned") and not (decision["contacted"] or rival["rival_contacted"]):
        title = "In a test on the past, no list was expected to pay on these terms"
    note = f"On {tested(results)} whose outcome is known."
    if "ladder" in results:
        note = f"On {tested(results)} whose outcome is known, so the totals are not those of today’s list."
    if priced:
        note += " Thin lines are 95% ranges, in which the true figure very likely lies."
        return Chart(title, note, rows(_payoffs(results), axis("Payoff after costs", nice=True)))
    note += f" Contacting everybody reaches all {whole(results['evaluation']['positives'])} {noun(results)}."
    reached = f"{noun(results).capitalize()} reached with {count(decision['contacted'], 'contact')}"
    return Chart(title, note, rows(_positives_reached(results), axis(reached, nice=True)))


def _rival_label(results: Section, name: str) -> str:
    label = sentence_case(rival_name(results, name))
    return f"{label}: {results['ladder']['rule']}" if "ladder" in results and name != RANDOM else label


def _positives_reached(results: Section) -> list[Row]:
    own = results["decision"]["confusion"]["tp"]
    return [
        Row(sentence_case(judged_name(results)), own, whole(own)),
        *(
            Row(_rival_label(results, each["rival"]), each["theirs"], whole(each["theirs"]), colour=GREY)
            for each in rivals(results)[:_MOST_RIVALS]
        ),
    ]


def _payoffs(results: Section) -> list[Row]:
    def other(label: str, total: float, ends: Section) -> Row:
        return Row(label, total, money(total), ends["low"], ends["high"], GREY)

    decision = results["decision"]
    own, (nobody, everybody, *_) = decision["payoff"], decision["alternatives"]
    # A study has its simple rule, which is a harder test than random targeting.
    shown = [each for each in rivals(results) if each["rival"] != RANDOM or "ladder" not in results]
    beyond = f" (beyond the {decision['rule']})" if decision["rule"] in ("capacity", "budget") else ""
    return [
        Row(sentence_case(judged_name(results)), own, money(own), decision["payoff_low"], decision["payoff_high"]),
        *(
            other(_rival_label(results, each["rival"]), each["theirs"], each["rival_payoff"])
            for each in shown[:_MOST_RIVALS]
        ),
        other(f"Contact everybody{beyond}", everybody["payoff"], everybody),
        other("Contact nobody", nobody["payoff"], nobody),
    ]


def payoff_words(results: Section, priced: bool) -> dict[str, str]:
    """The payoff chart's upright axis and its note."""
    note = "The dot is the chosen line, and the dashes are random targeting."
    if priced:
        return {"axis": "Payoff after costs", "note": f"{note} The band is the 95% range."}
    return {"axis": f"{noun(results).capitalize()} reached", "note": note}


def payoff(results: Section) -> Chart:
    """Without money, the positives reached and a band of no width. The report's script moves the named marks."""
    decision, curve = results["decision"], results["decision"]["curve"]
    flagged, priced = curve["flagged"], "payoff" in curve
    heights = curve["payoff" if priced else "tp"]
    chosen = decision["payoff_in_sample"] if priced else decision["confusion"]["tp"]
    band = zip(flagged, curve["low"], curve["high"], strict=True) if priced else [(0, 0, 0)]
    layers = {
        "band": layer("area", ({"x": x, "y": low, "y2": high} for x, low, high in band), color=BLUE, opacity=0.14),
        "random": baseline([0, flagged[-1]], [heights[0], heights[-1]]),
        "curve": line(flagged, heights),
        "chosen": dots([{"x": decision["contacted"], "y": chosen}], color=ORANGE, size=130),
    }
    words = payoff_words(results, priced)
    y = axis(words["axis"])
    y["axis"]["minExtent"] = 58
    result = f"earns {money(chosen)}" if priced else f"reaches {whole(chosen)} {noun(results)}"
    return Chart(
        f"Flagging {whole(decision['contacted'])} of {tested(results)} {result}",
        words["note"],
        plane(
            axis("Customers flagged, from the top of the list", domain=[0, flagged[-1]], nice=False),
            y,
            *(each | {"name": name} for name, each in layers.items()),
        ),
    )
