"""The first screen: what to do, in a few large figures."""

from collections.abc import Sequence
from dataclasses import dataclass

from churnlens.report.blocks import Mark, span
from churnlens.report.charts.campaign import by_benefit, direction, event_name
from churnlens.report.charts.decision import closest_rival, judged_name, rival_name
from churnlens.report.explorer import chosen_line
from churnlens.report.formats import Section, finite, noun, points, real, sentence_case, times, whole
from churnlens.wording import count, money, percent

WEAK_AUC = 0.7
_OUTCOMES: dict[int, tuple[Mark, str]] = {
    1: ("good", "It worked"),
    0: ("doubt", "No clear effect"),
    -1: ("bad", "It did harm"),
}


@dataclass(frozen=True)
class Tile:
    label: str
    figure: str
    detail: str


@dataclass(frozen=True)
class Opening:
    mark: Mark
    status: str
    headline: str
    tiles: Sequence[Tile]
    notes: Sequence[tuple[str, str]]  # a few words, then a sentence
    lead_in: str = ""  # above the tiles


def opening(results: Section) -> Opening:
    return {"evaluate": _of_scores, "campaign": _of_campaign}.get(results["kind"], _of_study)(results)


def _of_study(results: Section) -> Opening:
    listed, verdict = results["contacts"], results["verdict"]
    notes = [("What is predicted", results["target"]["meaning"])]
    if not listed["contacted"]:
        if listed["cut_by"] == "break_even" and listed["candidates"]:
            why = "For no customer is the expected saving above the cost. Try other terms below."
            notes.append(("Why nobody", why))
        if verdict["objection"]:
            return Opening("bad", "Not ready", sentence_case(verdict["objection"]), [], notes)
        return Opening("doubt", "Contact nobody", verdict["headline"].rstrip("."), [], notes)

    whom = f"{listed['drawn_from']} It is in contacts.csv."
    if listed["control"]:
        whom += f" Leave the control group of {listed['control']:,} more alone, to measure the effect."
    notes += [("Whom to contact", whom), *_assumption(results)]
    if weak := real(results["evaluation"]["auc"]) < WEAK_AUC:
        notes.append(("How weak it is", strength(results)))
    tiles = _list_tiles(results)
    if verdict["objection"]:
        return Opening("bad", "Not ready", sentence_case(verdict["objection"]), tiles, notes, "If you go ahead anyway")

    contact, gain = f"Contact {count(listed['contacted'], 'customer')}", listed["expected_gain"]
    headline = f"{contact}: about {whole(listed['expected_churners'])} of them would leave"
    if finite(gain):
        headline = f"{contact} to gain about {money(gain)}"
    if any(finding["severity"] == "serious" for finding in results["findings"]):
        return Opening("doubt", "Check before you act", headline, tiles, notes)
    if weak:
        return Opening("doubt", "Usable, but weak", headline, tiles, notes)
    return Opening("good", "Ready to act on", headline, tiles, notes)


def _list_tiles(results: Section) -> list[Tile]:
    """The first three figures that these results have."""
    listed, decision = results["contacts"], results["decision"]
    tiles = [Tile("Contact", whole(listed["contacted"]), f"of {count(listed['candidates'], 'customer')}")]
    if finite(listed["spend"]):
        tiles.append(Tile("Spend", money(listed["spend"]), f"{money(decision['goal']['offer_cost'])} for each offer"))
    if finite(listed["expected_gain"]):
        reach = span(money, listed["gain_low"], listed["gain_high"])
        tiles.append(Tile("Expect to gain", money(listed["expected_gain"]), f"after costs; likely {reach}"))
    reach = span(whole, listed["churners_low"], listed["churners_high"])
    tiles.append(Tile("Would leave", whole(listed["expected_churners"]), f"if left alone; likely {reach}"))
    if finite(decision["lift"]):
        tiles.append(Tile("Against chance", times(decision["lift"]), "the churners of a random list, in the test"))
    return tiles[:3]


def strength(results: Section) -> str:
    """The AUC, without its name."""
    share = percent(results["evaluation"]["auc"], 0)
    return f"It ranks a {noun(results)[:-1]} above another customer {share} of the time; a coin toss gets 50%."


def _assumption(results: Section) -> list[tuple[str, str]]:
    decision = results["decision"]
    terms, needed = decision["goal"]["payoff"], decision["break_even_save_rate"]
    if decision["rule"] == "default":
        why = "No costs or capacity were given, so this is the top 10%. Try your own figures below."
        return [("Why this many", why)]
    if not terms or terms["save_rate"] is None:
        return []
    assumed = f"The offer keeps {percent(terms['save_rate'], 0)} of those who would have left"
    assumed += f", each worth {money(terms['value'])}." if isinstance(terms["value"], float) else "."
    if finite(needed) and needed <= 1:
        assumed += f" In the test, keeping {percent(needed, 0)} would have covered the cost."
    return [("What is assumed", assumed)]


def _of_scores(results: Section) -> Opening:
    judged, decision, target = results["evaluation"], results["decision"], results["target"]
    share = f"{whole(judged['positives'])} of {count(judged['customers'], 'customer')} ({percent(judged['base_rate'])})"
    notes = [("What a positive is", f"{target['column']!r} is {target['positive']!r}: {share}."), *_assumption(results)]
    name, flagged = judged_name(results), count(decision["contacted"], "customer")
    if not finite(judged["auc"]):
        return Opening("bad", "Cannot be judged", "Every customer has the same outcome", [], notes)
    notes.insert(1, ("How good the score is", strength(results)))
    if not decision["contacted"]:
        return Opening("doubt", "Contact nobody", f"On these terms, {name} flags no customer", [], notes)
    notes.insert(1, ("Where the line is", f"{sentence_case(chosen_line(results))}."))
    tiles = [
        Tile("Flag", whole(decision["contacted"]), f"of {count(judged['customers'], 'customer')}"),
        Tile("Positives among them", percent(decision["precision"], 0), f"{times(decision['lift'])} the average"),
        Tile("Positives reached", percent(decision["recall"], 0), f"of all {whole(judged['positives'])}"),
    ]
    result = f"reach {percent(decision['recall'], 0)} of the positives"
    if finite(decision["payoff"]):
        reach = span(money, decision["payoff_low"], decision["payoff_high"])
        tiles[2], result = (
            Tile("Payoff", money(decision["payoff"]), f"likely {reach}"),
            f"earn {money(decision['payoff'])}",
        )
    rival = closest_rival(results)
    against = rival_name(results, rival["rival"])
    if rival["verdict"] == "better":
        return Opening("good", f"Beats {against}", f"Flag {flagged} by {name} to {result}", tiles, notes)
    how = "does worse than" if rival["verdict"] == "worse" else "does not clearly beat"
    return Opening("bad", "Not ready", f"{name} {how} {against}", tiles, notes, "If you go ahead anyway")


def _of_campaign(results: Section) -> Opening:
    campaign = results["campaign"]
    best, is_churn = by_benefit(campaign)[0], campaign["event_is_churn"]
    reach = span(points, best["low"], best["high"])
    tiles = [
        Tile(f"Change in {event_name(campaign)}", points(best["difference"]), f"percentage points; likely {reach}"),
        Tile(
            "Customers kept" if is_churn else "Customers won",
            whole(best["saved"]),
            f"of {best['contacted']:,} contacted",
        ),
    ]
    if finite(best["gain"]):
        reach = span(money, best["gain_low"], best["gain_high"])
        tiles.append(Tile("Gain", money(best["gain"]), f"after costs; likely {reach}"))
    elif finite(best["value_kept"]):
        reach = span(money, best["value_kept_low"], best["value_kept_high"])
        tiles.append(Tile("Their value", money(best["value_kept"]), f"before costs; likely {reach}"))
    notes = [(f"What {'churn' if is_churn else 'success'} means", f"{campaign['outcome']!r} is {campaign['event']!r}.")]
    if finite(best["next_save_rate"]):
        rate = f"Plan with a save rate of {percent(best['next_save_rate'])}: the share of losses that contact prevents."
        notes.append(("Next time", rate))
    mark, status = _OUTCOMES[direction(campaign, best)]
    if mark == "good" and finite(best["gain"]) and best["gain"] < 0:
        mark, status = "doubt", "It worked, but did not pay"
    if not all(row["balanced"] for row in campaign["balance"]):
        mark, status = "doubt", "The groups were not alike"
    groups = len(campaign["effects"])
    lead_in = f"For {best['group']!r}, the best of {groups} groups" if groups > 1 else ""
    return Opening(mark, status, results["verdict"]["headline"].rstrip("."), tiles, notes, lead_in)


def leak_question(results: Section) -> str | None:
    """A log's features are made from before each cutoff, so only a table's can have seen the outcome."""
    return results["drivers"]["question"] if results["kind"] == "fit" else None
