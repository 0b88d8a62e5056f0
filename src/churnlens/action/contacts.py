"""The list of whom to contact, and the control group that will show whether it worked."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from churnlens.action.identity import Lots, fingerprints, keys_of, lots, respelled
from churnlens.action.power import smallest_detectable_drop
from churnlens.arrays import Bools, Floats, Ints
from churnlens.errors import DataError, OptionError
from churnlens.evaluation import Goal
from churnlens.evaluation.confusion import typed
from churnlens.evaluation.payoff import fraction
from churnlens.findings import Finding
from churnlens.records import Record
from churnlens.wording import count, money, option, percent

DEFAULT_HOLDOUT = 0.1
CONTACTED, CONTROL = "contacted", "control"
_OWN_COLUMNS = ("rank", "group", "probability", "value", "expected_gain")
_TIE_DRAW, _CONTROL_DRAW = 0, 1
_LARGE_SAVE_RATE = 0.5
_LARGER_HOLDOUTS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)


@dataclass(frozen=True, slots=True, repr=False)
class ContactSummary(Record):
    """`cut_by` is break_even, threshold, capacity, budget or default (the top 10%). Figures are for those contacted.

    `detectable_effect` is the smallest fall in the churn rate that the two groups could show, at 80% power, and
    `detectable_save_rate` is that fall as a share of the churn expected.
    """

    candidates: int
    excluded: int
    ranked_by: str
    cut_by: str
    contacted: int
    control: int
    holdout: float
    seed: int
    expected_churners: float
    spend: float
    expected_gain: float
    detectable_effect: float
    detectable_save_rate: float


@dataclass(frozen=True, repr=False)
class ContactList:
    """`rows` gives the position in the input of each row of `contacts`. `assignment` has the controls too."""

    contacts: pl.DataFrame
    assignment: pl.DataFrame
    rows: Ints
    summary: ContactSummary
    sentences: tuple[str, ...]
    findings: tuple[Finding, ...]

    @property
    def files(self) -> dict[str, pl.DataFrame]:
        """People read the contacts, so their money is in cents. The assignment's is exact, as it will be added up."""
        in_cents = pl.selectors.by_name("value", "expected_gain", require_all=False).round(2)
        return {"contacts.csv": self.contacts.with_columns(in_cents), "assignment.csv": self.assignment}


def holdout_share(given: float | str) -> float:
    share = fraction(given, "holdout")
    if share == 1:
        raise OptionError(f"{option('holdout')} of {given} would leave nobody to contact. Give a share such as 10%.")
    return share


def contact_list(
    ids: pl.Series,
    probabilities: Floats,
    goal: Goal,
    *,
    values: Any = None,
    holdout: float | str = DEFAULT_HOLDOUT,
    exclude: pl.Series | None = None,
    seed: int = 0,
) -> ContactList:
    """Ranks by expected money where customers differ in value, and otherwise by risk. Row order makes no difference.

    A capacity or budget counts only those contacted: the pool is made larger by the controls, while it has customers
    who pass the line.
    """
    share, goal = holdout_share(holdout), goal.with_values(values)
    payoff, probabilities = goal.payoff, np.asarray(probabilities, dtype=np.float64)
    if payoff and payoff.values is not None and len(payoff.values) != len(ids):
        raise DataError(f"There are {len(ids):,} customers but {len(payoff.values):,} values. Give one for each.")
    gains = payoff.gain(probabilities) if payoff else None
    priority = gains if gains is not None and payoff and payoff.varies else probabilities

    keys = keys_of(ids)
    prints = fingerprints(keys.fill_null(""))
    allowed, excluded, findings = _candidates(keys, prints, priority, exclude, ids.name)
    candidates = int(np.count_nonzero(allowed))
    passing = np.flatnonzero(allowed & _passes(probabilities, goal))

    contacted, control, cut_by = _group_sizes(len(passing), candidates, share, goal)
    pool = _best(priority, passing, prints, seed, contacted + control)
    held = np.zeros(len(pool), dtype=bool)
    if control:
        held[lots(prints[pool], seed, _CONTROL_DRAW).argpartition(control - 1)[:control]] = True

    name = f"{ids.name or 'customer'}_id" if not ids.name or ids.name.lower() in _OWN_COLUMNS else ids.name
    table = pl.DataFrame({name: ids.gather(pool), "probability": probabilities[pool]})
    if payoff and payoff.worth is not None:
        table = table.with_columns(value=np.broadcast_to(payoff.worth, len(ids))[pool])
    if gains is not None:
        table = table.with_columns(expected_gain=gains[pool])
    groups = pl.Series("group", [CONTACTED, CONTROL]).gather(held.astype(np.uint8))
    rows = pool[~held]

    risk = float(probabilities[pool].mean()) if len(pool) else math.nan
    detectable = smallest_detectable_drop(risk, contacted, control)
    summary = ContactSummary(
        candidates=candidates,
        excluded=excluded,
        ranked_by="expected_gain" if priority is gains else "probability",
        cut_by=cut_by,
        contacted=contacted,
        control=control,
        holdout=share,
        seed=seed,
        expected_churners=float(probabilities[rows].sum()),
        spend=math.nan if goal.offer_cost is None else goal.offer_cost * contacted,
        expected_gain=math.nan if gains is None else float(gains[rows].sum()),
        detectable_effect=detectable,
        detectable_save_rate=detectable / risk if risk else math.nan,
    )
    return ContactList(
        table.filter(~held).insert_column(1, pl.Series("rank", np.arange(1, contacted + 1))),
        table.insert_column(1, groups),
        rows,
        summary,
        tuple(_sentences(summary, goal)),
        (*findings, *(payoff.findings() if payoff else ())),
    )


def _group_sizes(passing: int, candidates: int, holdout: float, goal: Goal) -> tuple[int, int, str]:
    """How many are contacted, how many are held back, and what cut the list."""
    control = round(holdout * passing)
    contacted, cut_by = passing - control, goal.line or ("break_even" if goal.payoff else "capacity")
    for name, limit in goal.limits(candidates).items():
        if limit < contacted:
            contacted, cut_by = limit, name
            control = min(round(limit * holdout / (1 - holdout)), passing - limit)
    if control and not contacted:
        return 1, control - 1, cut_by
    return contacted, control, cut_by


def _passes(probabilities: Floats, goal: Goal) -> Bools:
    if goal.threshold is not None:
        return probabilities >= goal.threshold
    if goal.line:
        raise OptionError(f"{option(goal.line)} needs known outcomes to find its line. Give {option('threshold')}.")
    return probabilities >= (goal.payoff.break_even if goal.payoff else -math.inf)


def _best(priority: Floats, passing: Ints, prints: Lots, seed: int, size: int) -> Ints:
    """The positions of the first `size` of `passing`, in order, without sorting the rest."""
    if size == 0:
        return np.zeros(0, dtype=np.intp)
    own = priority[passing]
    own.partition(-size)
    near = passing[(priority >= own[-size])[passing]]
    frame = pl.DataFrame({"row": near, "priority": priority[near] + 0.0, "tie": lots(prints[near], seed, _TIE_DRAW)})
    return frame.sort("priority", "tie", descending=True)["row"].head(size).to_numpy()


def _candidates(
    keys: pl.Series, prints: Lots, priority: Floats, exclude: pl.Series | None, column: str
) -> tuple[Bools, int, list[Finding]]:
    """One row for each customer who may be contacted, and how many customers were excluded."""
    findings = []
    allowed = keys.is_not_null().to_numpy(writable=True)
    if blank := keys.null_count():
        message = f"{count(blank, 'row')} with no ID in {column!r} could not be listed. Fill in the IDs to list them."
        findings.append(Finding("contacts_without_id", message, column, "warning", {"rows": blank}))
    ordered = np.sort(prints[allowed])
    if len(repeats := ordered[1:][ordered[1:] == ordered[:-1]]):
        suspects = np.flatnonzero(allowed & pl.Series(prints).is_in(pl.Series(repeats).implode()).to_numpy())
        suspects = suspects[np.argsort(-priority[suspects])]
        spare = suspects[~keys.gather(suspects).is_first_distinct().to_numpy()]
        allowed[spare] = False
        message = (
            f"{column!r} repeats an ID in {count(len(spare), 'row')}. Each customer counts once, by their top row."
        )
        findings.append(Finding("contacts_repeated_id", message, column, details={"rows": len(spare)}))
    if exclude is None or not len(unwanted := keys_of(exclude).drop_nulls()):
        return allowed, 0, findings
    barred = allowed & keys.is_in(respelled(unwanted, keys).implode()).fill_null(False).to_numpy()
    if not barred.any():
        message = (
            f"No ID given in {option('exclude')} is among the candidates. Check that it holds IDs like {column!r}."
        )
        findings.append(Finding("exclude_unmatched", message, column, "warning"))
    return allowed & ~barred, int(np.count_nonzero(barred)), findings


def _sentences(summary: ContactSummary, goal: Goal) -> Iterator[str]:
    among = count(summary.candidates, "candidate") + (f" ({summary.excluded:,} excluded)" if summary.excluded else "")
    limit = {
        "break_even": "break-even",
        "threshold": f"a probability of {typed(goal.threshold or 0)}",
        "capacity": "the capacity",
        "budget": "the budget",
        "default": "the top 10%, as no money or capacity was given",
    }[summary.cut_by]
    if not summary.contacted:
        yield f"Contact nobody: of {among}, none is left after cutting at {limit}."
        return
    order = "risk" if summary.ranked_by == "probability" else "expected gain"
    yield f"Contact {summary.contacted:,} of {among}, ranked by {order} and cut at {limit}."
    outlook = f"Left alone, about {summary.expected_churners:,.0f} of them would leave."
    if not math.isnan(summary.spend):
        outlook += f" The offers cost {money(summary.spend)}."
    if not math.isnan(summary.expected_gain):
        outlook += f" The expected gain, after costs, is {money(summary.expected_gain)}."
    yield outlook
    if not summary.control:
        why = "The list is too short for a control group" if summary.holdout else "There is no control group"
        yield f"{why}, so the campaign's effect cannot be measured."
        return
    held = f"A control group of {summary.control:,} more, a random {summary.holdout * 100:.3g}% of those chosen,"
    if math.isnan(summary.detectable_effect):
        yield f"{held} is too small to show even a large effect. {_remedy(summary, goal)}"
        return
    yield (
        f"{held} must not be contacted. Groups of this size can detect the offer's effect only if churn falls by "
        f"{summary.detectable_effect * 100:.1f} points or more, "
        f"a save rate of {percent(summary.detectable_save_rate, 0)}."
    )
    if goal.payoff and goal.payoff.save_rate and goal.payoff.save_rate < summary.detectable_save_rate:
        yield f"The assumed save rate of {percent(goal.payoff.save_rate, 0)} could go unseen. {_remedy(summary, goal)}"


def _remedy(summary: ContactSummary, goal: Goal) -> str:
    """The least share of these same customers to hold back, to show the assumed save rate or else a large one."""
    chosen, risk = summary.contacted + summary.control, summary.expected_churners / summary.contacted
    wanted = risk * ((goal.payoff and goal.payoff.save_rate) or _LARGE_SAVE_RATE)
    for share in _LARGER_HOLDOUTS:
        control = round(share * chosen)
        if share > summary.holdout and smallest_detectable_drop(risk, chosen - control, control) <= wanted:
            return f"With {option('holdout', share)} it would show."
    return "No control group from so short a list would be sure to show it."
