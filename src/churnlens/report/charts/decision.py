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


def alternatives(results: Section) -> Chart | None:
    decision, priced = results["decision"], results["decision"]["goal"]["payoff"]
    if not priced and not decision["contacted"]:
        return None
    ours = sentence_case(judged_name(results))
    rule = f": {results['ladder']['rule']}" if "ladder" in results else ""
    shown = money if priced else whole
    own = decision["payoff"] if priced else decision["confusion"]["tp"]
    entries = [Row(ours, own, shown(own), decision["payoff_low"], decision["payoff_high"])]
    for each in rivals(results)[:_MOST_RIVALS]:
        if not (priced and each["rival"] == RANDOM and "ladder" in results):
            label = sentence_case(rival_name(results, each["rival"])) + rule * (each["rival"] != RANDOM)
            ends = each["rival_payoff"] if priced else {"low": None, "high": None}
            entries.append(Row(label, each["theirs"], shown(each["theirs"]), ends["low"], ends["high"], GREY))
    beyond = f" (beyond the {decision['rule']})" * (decision["rule"] in ("capacity", "budget"))
    labels = {"nobody": "Contact nobody", "everybody": f"Contact everybody{beyond}"}
    entries += [
        Row(labels[each["name"]], each["payoff"], money(each["payoff"]), each["low"], each["high"], GREY)
        for each in decision["alternatives"][1::-1]
    ]
    rival = closest_rival(results)
    outcome = {"better": "beat", "worse": "lost to"}.get(rival["verdict"], "did not clearly beat")
    title = f"In a test on the past, {judged_name(results)} {outcome} {rival_name(results, rival['rival'])}"
    if decision["rule"] in ("break_even", "tuned") and not (decision["contacted"] or rival["rival_contacted"]):
        title = "In a test on the past, no list was expected to pay on these terms"
    tested = count(results["evaluation"]["customers"], "case" if "history" in results else "customer")
    note = f"On {tested} with a known outcome" + (", not today’s list." if "contacts" in results else ".")
    if priced:
        return Chart(
            title,
            f"{note} Thin lines are 95% ranges, in which the true figure very likely lies.",
            rows(entries, axis("Payoff after costs", nice=True)),
        )
    everybody = f"Contacting everybody reaches all {whole(results['evaluation']['positives'])}."
    reached = f"{noun(results).capitalize()} reached with {count(decision['contacted'], 'contact')}"
    return Chart(title, f"{note} {everybody}", rows(entries, axis(reached, nice=True)))


def payoff(results: Section) -> Chart:
    """Without money, the positives reached. The report's script moves the named marks."""
    decision, curve = results["decision"], results["decision"]["curve"]
    flagged, priced = curve["flagged"], "payoff" in curve
    heights = curve["payoff" if priced else "tp"]
    chosen = decision["payoff_in_sample"] if priced else decision["confusion"]["tp"]
    layers = {
        "random": baseline([0, flagged[-1]], [heights[0], heights[-1]]),
        "curve": line(flagged, heights),
        "chosen": dots([{"x": decision["contacted"], "y": chosen}], color=ORANGE, size=130),
    }
    if priced:
        band = ({"x": x, "y": y, "y2": y2} for x, y, y2 in zip(flagged, curve["low"], curve["high"], strict=True))
        layers = {"band": layer("area", band, color=BLUE, opacity=0.14)} | layers
    y = axis("Payoff after costs" if priced else f"{noun(results).capitalize()} reached")
    y["axis"]["minExtent"] = 58
    result = f"earns {money(chosen)}" if priced else f"reaches {whole(chosen)} {noun(results)}"
    return Chart(
        f"Flagging {whole(decision['contacted'])} of {count(flagged[-1], 'customer')} {result}",
        "The dot is the chosen line, and the dashes are random targeting." + " The band is the 95% range." * priced,
        plane(
            axis("Customers flagged, from the top of the list", domain=[0, flagged[-1]], nice=False),
            y,
            *(each | {"name": name} for name, each in layers.items()),
        ),
    )
