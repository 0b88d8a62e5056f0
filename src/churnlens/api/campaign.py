"""`cl.campaign`: what a campaign changed and earned, judged against its control group."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from churnlens.action import campaign_verdict
from churnlens.action.balance import balance, is_a_result
from churnlens.action.campaign_files import (
    Groups,
    all_left,
    id_columns,
    joined,
    read_event,
    read_groups,
    repeated_ids,
)
from churnlens.action.effect import Effect, Trial, by_risk, effect
from churnlens.api.calls import recorded
from churnlens.api.earlier_run import ASSIGNMENT, drawn_list
from churnlens.api.evaluation import number_column
from churnlens.api.outputs import JobResult
from churnlens.arrays import Columns
from churnlens.errors import DataError, OptionError
from churnlens.evaluation import Payoff
from churnlens.evaluation.goal import number_or_column
from churnlens.evaluation.payoff import amount
from churnlens.findings import Finding
from churnlens.tables import Outcome, RawTable, ReadOptions, Source, find_id, open_table
from churnlens.wording import count, listing, money, option

if TYPE_CHECKING:
    from churnlens.api.model import Model
    from churnlens.history.clock import Moment


class Campaign(JobResult):
    """`effects`, `bands` and `balance` are frames, with rows for each contacted group."""

    kind = "campaign"

    def __init__(
        self, trial: Trial, groups: Groups, outcome: Outcome, traits: Columns, findings: list[Finding], own_draw: bool
    ) -> None:
        self._own_draw = own_draw
        self._outcome, self._wanted, self._findings = outcome, trial.wanted, findings
        self._control = groups.names[groups.control]
        members = {name: outcome.known & (groups.codes == code) for code, name in enumerate(groups.names)}
        if empty := [name for name, rows in members.items() if not rows.any()]:
            raise DataError(f"Column {outcome.column!r} has no outcome for anyone in {listing(empty)}. Fill them in.")
        control = members.pop(self._control)
        trials = {name: trial.among(rows | control) for name, rows in members.items()}
        self._effects = {name: effect(part, name) for name, part in trials.items()}
        self.effects = pl.concat([each.to_frame() for each in self._effects.values()])
        self.bands = pl.concat([by_risk(part, name) for name, part in trials.items()])
        self.balance = pl.concat(
            balance(traits, rows, control).select(pl.lit(name).alias("group"), pl.all())
            for name, rows in members.items()
        )

    def effect(self, group: str | None = None) -> Effect:
        """One contacted group against the controls. It need not be named if it is the only one."""
        if group is None and len(self._effects) == 1:
            (group,) = self._effects
        if group not in self._effects:
            raise OptionError(f"Name one of the contacted groups: {listing(self._effects, 20, 'or')}.")
        return self._effects[group]

    @property
    def findings(self) -> tuple[Finding, ...]:
        cause = (
            "They were drawn at random, so that is chance, but it may tilt the effect."
            if self._own_draw
            else "Unless the campaign itself changed that, the draw may not have been random, and the effect biased."
        )
        unbalanced = [
            Finding(
                "groups_unbalanced",
                f"{group!r} and {self._control!r} differ in {column!r} by {abs(gap):.2f} standard deviations. {cause}",
                column,
                "warning",
            )
            for group, column, gap, *_ in self.balance.filter(~pl.col("balanced")).iter_rows()
        ]
        return (*self._findings, *unbalanced)

    def _sections(self) -> Mapping[str, Any]:
        outcome, effects = self._outcome, list(self._effects.values())
        event = f"the rate of {outcome.column!r}" if self._wanted else "churn"
        sentences = [f"{'Success' if self._wanted else 'Churn'} means {outcome.column!r} = {outcome.positive!r}."]
        for each in effects:
            sentences += campaign_verdict.effect_sentences(each, event, self._control, self._wanted)
            if self.bands.height > len(effects):
                sentences.append(campaign_verdict.band_sentence(self.bands.filter(pl.col("group") == each.group)))
        if uneven := self.balance.filter(~pl.col("balanced"))["column"].unique(maintain_order=True).to_list():
            how = " by chance" if self._own_draw else ""
            sentences.append(
                f"Take care: the groups differ{how} in {listing(uneven)}, so this may not be the campaign's doing."
            )
        elif checked := self.balance["column"].n_unique():
            sentences.append(f"The groups are balanced on the {count(checked, 'column')} checked.")
        else:
            sentences.append("There is no other column on which to check that the groups are balanced.")
        return {
            "verdict": {"headline": campaign_verdict.headline(effects, event), "sentences": sentences},
            "campaign": {
                "outcome": outcome.column,
                "event": outcome.positive,
                "event_is_churn": not self._wanted,
                "control": self._control,
                "effects": [
                    each.to_dict() | {"next_save_rate": campaign_verdict.next_save_rate(each)} for each in effects
                ],
                "bands": self.bands,
                "balance": self.balance,
            },
        }


@recorded("cl.campaign")
def campaign(
    results: Source,
    *,
    target: str | None = None,
    outcome: str | None = None,
    group: str = "group",
    control: object = None,
    outcomes: Source | None = None,
    leavers_only: bool = False,
    model: "Model | str | os.PathLike[str] | None" = None,
    listed_on: "Moment | None" = None,
    observed_until: "Moment | None" = None,
    id: str | None = None,
    churned: object = None,
    positive: object = None,
    score: str | None = None,
    value: float | str | None = None,
    offer_cost: float | None = None,
    **reading: Any,
) -> Campaign:
    """Compares each contacted group with the control group.

    `results` has a row for each customer, and `target` (or `outcome`) says what happened. It may be an assignment.csv
    or its folder, with that column in the later table `outcomes`, to which the reading options then apply. With
    `leavers_only`, whoever is not in `outcomes` has stayed. Name the event with `churned` if it is leaving, or with
    `positive` if it is what the campaign was after. `score` is the column of risks for the bands.

    With the `model` of an order log, `outcomes` is a newer log, and churn is no order within the model's window of
    `listed_on`. That date and `offer_cost` are read from the results.json beside the assignment if they are not given.
    """
    if None not in (target, outcome) and target != outcome:
        raise OptionError(f"{option('target')} and {option('outcome')} are the same option. Give one of them.")
    if leavers_only and (outcomes is None or model is not None):
        raise OptionError(f"{option('leavers_only', True)} needs a table of those who left as {option('outcomes')}.")
    outcome, results, how = target or outcome, _assignment_in(results), ReadOptions(**reading)
    raw = open_table(results, how) if outcomes is None else open_table(results)
    groups = read_groups(raw, group, control)
    findings = list(groups.findings)
    controls = int(np.count_nonzero(groups.codes == groups.control))
    drawn = drawn_list(results, (len(groups.codes) - controls, controls))
    identifier: str | None
    if model is not None and outcomes is not None and (outcome, churned, positive) == (None, None, None):
        from churnlens.api.log_outcomes import outcomes_from_log
        from churnlens.history import Sources

        log = Sources(outcomes, options=how, observed_until=observed_until)
        (event, identifier), wanted = outcomes_from_log(drawn, raw, id, log, model, listed_on), False
        findings += repeated_ids(raw, identifier)
    elif (outcome is None and not leavers_only) or (model, listed_on, observed_until) != (None, None, None):
        raise OptionError(
            f"Either name the column that says what happened with {option('target')}, or give a newer order log as "
            f"{option('outcomes')} with the list's {option('model')}. The options of the two do not mix."
        )
    else:
        later = raw if outcomes is None else open_table(outcomes, how)
        event, wanted = (all_left(later), False) if outcome is None else read_event(later, outcome, churned, positive)
        findings[:0] = later.findings
        if outcomes is None:
            identifier = raw.find(id, "id") if id else find_id(raw, [groups.column, event.column])
            findings += repeated_ids(raw, identifier) if identifier else []
        else:
            identifier, _ = columns = id_columns(raw, later, id, [groups.column, event.column])
            event = joined(event, raw, later, columns, wanted if leavers_only else None)
    findings += event.findings

    trial = _trial(raw, groups, event, wanted, score, value, offer_cost, findings)
    if offer_cost is None and trial.values is not None and drawn and drawn.offer_cost is not None:
        trial = replace(trial, offer_cost=drawn.offer_cost)
        message = f"An offer is taken to cost {money(drawn.offer_cost)}, as planned. {option('offer_cost')} changes it."
        findings.append(Finding("offer_cost_recalled", message, details={"offer_cost": drawn.offer_cost}))
    traits = _traits(raw, [groups.column, event.column, identifier, "expected_gain"], event, findings)
    result = Campaign(trial, groups, event, traits, findings, bool(drawn and drawn.intact))
    result.inputs = (results,) if outcomes is None else (results, outcomes)
    return result


def _assignment_in(results: Source) -> Source:
    """The assignment of a run's folder. Any other source stays as it is."""
    if not isinstance(results, str | os.PathLike):
        return results
    file = Path(os.path.expanduser(results), ASSIGNMENT)  # noqa: PTH111  Path's own methods raise on odd names
    return file if os.path.isfile(file) else results  # noqa: PTH113


def _trial(
    raw: RawTable,
    groups: Groups,
    event: Outcome,
    wanted: bool,
    score: str | None,
    value: float | str | None,
    offer_cost: float | None,
    findings: list[Finding],
) -> Trial:
    """With the risks, values and promised gains of an assignment.csv, unless others are named."""
    is_assignment = raw.has("probability") and raw.has("expected_gain")
    value = number_or_column("value" if value is None and is_assignment and raw.has("value") else value)
    if value is None and offer_cost is not None:
        raise OptionError(f"To price a campaign, {option('offer_cost')} needs {option('value')} too.")
    values = None
    if isinstance(value, str):
        priced = Payoff.campaign(value, 0, 0).with_values(number_column(raw, value, "value", findings))
        values = priced.values
        findings += priced.findings()
    elif value is not None:
        values = np.full(len(event.events), amount(value, "value", 0))
    score = score or ("probability" if raw.has("probability") else None)
    return Trial(
        event.events,
        groups.codes != groups.control,
        wanted,
        values,
        None if offer_cost is None else amount(offer_cost, "offer_cost", 0),
        None if score is None else number_column(raw, score, "score", findings, needed=event.known),
        number_column(raw, "expected_gain", "value", findings) if is_assignment else None,
    )


def _traits(raw: RawTable, others: list[str | None], outcome: Outcome, findings: list[Finding]) -> Columns:
    """The columns that describe customers as they were before the campaign."""
    columns = raw.typed([name for name in raw.columns if name not in others]).arrays()
    if later := [name for name, values in columns.items() if is_a_result(name, values, outcome)]:
        message = f"Taken for results of the campaign, and so not checked for balance: {listing(later)}."
        findings.append(Finding("balance_not_checked", message, details={"columns": later}))
    return {name: values for name, values in columns.items() if name not in later}
