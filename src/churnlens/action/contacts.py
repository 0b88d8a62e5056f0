"""The list of whom to contact, and the control group that will show whether it worked."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from churnlens.action.identity import Lots, keys_of, lots
from churnlens.action.list_summary import ContactSummary, control_sentences, cut_sentence, outlook_sentence
from churnlens.action.power import smallest_detectable_drop
from churnlens.action.roll import Roll
from churnlens.arrays import Bools, Floats, Ints
from churnlens.errors import DataError, OptionError
from churnlens.evaluation import Goal
from churnlens.evaluation.payoff import fraction
from churnlens.findings import Finding
from churnlens.wording import count, option

DEFAULT_HOLDOUT = 0.1
CONTACTED, CONTROL = "contacted", "control"
_OWN_COLUMNS = ("rank", "group", "probability", "value", "expected_gain")
_TIE_DRAW, _CONTROL_DRAW = 0, 1


@dataclass(frozen=True, repr=False)
class ContactList:
    """`rows` gives the position in the input of each row of `contacts`. `assignment` has the controls too."""

    contacts: pl.DataFrame
    assignment: pl.DataFrame
    rows: Ints
    summary: ContactSummary
    cut: str  # in words: how many are listed, and why
    control: tuple[str, ...]  # in words: the control group, and what it can show
    findings: tuple[Finding, ...]

    @property
    def sentences(self) -> tuple[str, ...]:
        return (self.cut, outlook_sentence(self.summary), *self.control) if self.summary.contacted else (self.cut,)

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
    ids: pl.Series | Roll,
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
    if payoff and payoff.values is not None and len(payoff.values) != len(probabilities):
        raise DataError(
            f"There are {len(probabilities):,} customers but {len(payoff.values):,} values. Give one for each."
        )
    gains = payoff.gain(probabilities) if payoff else None
    priority = gains if gains is not None and payoff and payoff.varies else probabilities

    roll = Roll.of(ids)
    prints, named = roll.prints()
    allowed, excluded, findings = _candidates(roll, prints, named, priority, exclude)
    candidates = int(np.count_nonzero(allowed))
    passing = np.flatnonzero(allowed & _passes(probabilities, goal))

    contacted, control, cut_by = _group_sizes(len(passing), candidates, share, goal)
    pool = _best(priority, passing, prints, seed, contacted + control)
    held = np.zeros(len(pool), dtype=bool)
    if control:
        held[lots(prints[pool], seed, _CONTROL_DRAW).argpartition(control - 1)[:control]] = True

    name = f"{ids.name or 'customer'}_id" if not ids.name or ids.name.lower() in _OWN_COLUMNS else ids.name
    table = pl.DataFrame({name: roll.at(pool), "probability": probabilities[pool]})
    if payoff and payoff.worth is not None:
        table = table.with_columns(value=np.broadcast_to(payoff.worth, len(probabilities))[pool])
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
        cut_sentence(summary, goal),
        tuple(control_sentences(summary, goal)) if summary.contacted else (),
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
    roll: Roll, prints: Lots, named: Bools, priority: Floats, exclude: pl.Series | None
) -> tuple[Bools, int, list[Finding]]:
    """One row for each customer who may be contacted, and how many customers were excluded."""
    findings, column, allowed = [], roll.name, named.copy()
    if blank := int(np.count_nonzero(~named)):
        message = f"{count(blank, 'row')} with no ID in {column!r} could not be listed. Fill in the IDs to list them."
        findings.append(Finding("contacts_without_id", message, column, "warning", {"rows": blank}))
    suspects, keys = roll.shared(prints, allowed)
    if len(suspects):
        order = np.argsort(-priority[suspects])
        spare = suspects[order][~keys.gather(order).is_first_distinct().to_numpy()]
        allowed[spare] = False
        message = (
            f"{column!r} repeats an ID in {count(len(spare), 'row')}. Each customer counts once, by their top row."
        )
        findings.append(Finding("contacts_repeated_id", message, column, details={"rows": len(spare)}))
    if exclude is None or not len(unwanted := keys_of(exclude).drop_nulls()):
        return allowed, 0, findings
    matched = roll.matching(unwanted)
    barred = matched[allowed[matched]]
    allowed[barred] = False
    if not len(barred):
        message = (
            f"No ID given in {option('exclude')} is among the candidates. Check that it holds IDs like {column!r}."
        )
        findings.append(Finding("exclude_unmatched", message, column, "warning"))
    return allowed, len(barred), findings
