"""The first screen: what to do, in a few large figures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from churnlens.report.blocks import Mark, span
from churnlens.report.charts.campaign import by_benefit, direction, event_name
from churnlens.report.charts.decision import closest_rival, judged_name, rival_name
from churnlens.report.formats import Section, finite, noun, points, real, sentence_case, times, whole
from churnlens.wording import count, money, percent

WEAK_AUC = 0.7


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


def _likely(shown: str) -> str:
    return f"likely {shown}"


def _of_study(results: Section) -> Opening:
    listed, verdict, decision = results["contacts"], results["verdict"], results["decision"]
    contacted, gain, leaving = listed["contacted"], listed["expected_gain"], whole(listed["expected_churners"])
    notes = [("What churn means", sentence_case(re.sub("^Churn means (that )?", "", results["target"]["meaning"])))]
    if not contacted:
        status = "Contact nobody" if verdict["ready"] else "Not ready"
        if listed["cut_by"] == "break_even" and listed["candidates"]:
            notes.append(
                ("Why nobody", "For no customer is the expected saving above the cost. Try other terms below.")
            )
        return Opening("doubt" if verdict["ready"] else "bad", status, verdict["headline"].rstrip("."), [], notes)

    tiles = [Tile("Contact", whole(contacted), f"of {count(listed['candidates'], 'customer')}")]
    if finite(listed["spend"]):
        tiles.append(Tile("Spend", money(listed["spend"]), f"{money(decision['goal']['offer_cost'])} for each offer"))
    if finite(gain):
        reach = _likely(span(money, listed["gain_low"], listed["gain_high"]))
        tiles.append(Tile("Expect to gain", money(gain), f"after costs; {reach}"))
        headline = (
            f"Contact {count(contacted, 'customer')} to {'gain' if gain >= 0 else 'lose'} about {money(abs(gain))}"
        )
    else:
        headline = f"Contact {count(contacted, 'customer')}: about {leaving} of them would leave"
    if len(tiles) < 3:
        reach = _likely(span(whole, listed["churners_low"], listed["churners_high"]))
        tiles.append(Tile("Would leave", leaving, f"if left alone; {reach}"))
    if len(tiles) < 3 and finite(decision["lift"]):
        tiles.append(Tile("Against chance", times(decision["lift"]), "the churners of a random list, in the test"))

    control = f" Leave the control group of {listed['control']:,} alone, to measure the effect."
    pool = listed["drawn_from"].replace("The contact list is drawn from", "Those in contacts.csv, out of")
    notes += [("Whom to contact", pool + control * bool(listed["control"])), *_assumption(results), *_weakness(results)]
    if not verdict["ready"]:
        objection = sentence_case(verdict["headline"].removeprefix("Not ready: ").rstrip("."))
        objection = objection.replace("At this operating point", "For this list,")
        return Opening("bad", "Not ready", objection, tiles, notes, "If you go ahead anyway")
    if any(finding["severity"] == "serious" for finding in results["findings"]):
        return Opening("doubt", "Check before you act", headline, tiles, notes)
    if _weakness(results):
        return Opening("doubt", "Usable, but weak", headline, tiles, notes)
    return Opening("good", "Ready to act on", headline, tiles, notes)


def strength(results: Section) -> str:
    """The AUC, without its name."""
    share = percent(results["evaluation"]["auc"], 0)
    return f"It ranks a {noun(results)[:-1]} above another customer {share} of the time; a coin toss gets 50%."


def _weakness(results: Section) -> list[tuple[str, str]]:
    return [("How weak it is", strength(results))] * (real(results["evaluation"]["auc"]) < WEAK_AUC)


def _assumption(results: Section) -> list[tuple[str, str]]:
    decision = results["decision"]
    terms, needed = decision["goal"]["payoff"], decision["break_even_save_rate"]
    if decision["rule"] == "default":
        why = "No costs or capacity were given, so this is the top 10%. Try your own figures below."
        return [("Why this many", why)]
    if not terms or terms["save_rate"] is None:
        return []
    assumed = f"The offer keeps {percent(terms['save_rate'], 0)} of those who would have left."
    if finite(needed) and needed <= 1:
        assumed += f" In the test it broke even at {percent(needed, 0)}."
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
    tiles = [
        Tile("Flag", whole(decision["contacted"]), f"of {count(judged['customers'], 'customer')}"),
        Tile("Positives among them", percent(decision["precision"], 0), f"{times(decision['lift'])} the average"),
        Tile("Positives reached", percent(decision["recall"], 0), f"of all {whole(judged['positives'])}"),
    ]
    result = f"reach {percent(decision['recall'], 0)} of the positives"
    if finite(decision["payoff"]):
        reach = _likely(span(money, decision["payoff_low"], decision["payoff_high"]))
        tiles[2], result = Tile("Payoff", money(decision["payoff"]), reach), f"earn {money(decision['payoff'])}"
    rival = closest_rival(results)
    against = rival_name(results, rival["rival"])
    if rival["verdict"] == "better":
        return Opening("good", f"Beats {against}", f"Flag {flagged} by {name} to {result}", tiles, notes)
    how = "does worse than" if rival["verdict"] == "worse" else "does not clearly beat"
    return Opening("bad", "Not ready", f"{name} {how} {against}", tiles, notes, "If you go ahead anyway")


def _of_campaign(results: Section) -> Opening:
    campaign = results["campaign"]
    best, is_churn = by_benefit(campaign)[0], campaign["event_is_churn"]
    reach = _likely(span(points, best["low"], best["high"]))
    tiles = [
        Tile(f"Change in {event_name(campaign)}", points(best["difference"]), f"percentage points; {reach}"),
        Tile(
            "Customers kept" if is_churn else "Customers won",
            whole(best["saved"]),
            f"of {best['contacted']:,} contacted",
        ),
    ]
    if finite(best["gain"]):
        reach = _likely(span(money, best["gain_low"], best["gain_high"]))
        tiles.append(Tile("Gain", money(best["gain"]), f"after costs; {reach}"))
    elif finite(best["value_kept"]):
        reach = _likely(span(money, best["value_kept_low"], best["value_kept_high"]))
        tiles.append(Tile("Their value", money(best["value_kept"]), f"before costs; {reach}"))
    notes = [(f"What {'churn' if is_churn else 'success'} means", f"{campaign['outcome']!r} is {campaign['event']!r}.")]
    if finite(best["next_save_rate"]):
        rate = f"Plan with a save rate of {percent(best['next_save_rate'])}: the share of losses that contact prevents."
        notes.append(("Next time", rate))
    statuses: list[tuple[Mark, str]] = [("doubt", "No clear effect"), ("good", "It worked"), ("bad", "It did harm")]
    mark, status = statuses[direction(campaign, best)]
    if mark == "good" and finite(best["gain"]) and best["gain"] < 0:
        mark, status = "doubt", "It worked, but did not pay"
    if not all(row["balanced"] for row in campaign["balance"]):
        mark, status = "doubt", "The groups were not alike"
    lead_in = f"For {best['group']!r}, the best of {len(campaign['effects'])}" * (len(campaign["effects"]) > 1)
    return Opening(mark, status, results["verdict"]["headline"].rstrip("."), tiles, notes, lead_in)


def leak_question(results: Section) -> str | None:
    """A log's features are made from before each cutoff, so only a table's can have seen the outcome."""
    return results["drivers"]["question"] if results["kind"] == "fit" else None
