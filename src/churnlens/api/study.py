"""`Study`: what `cl.study`, `OrderLog.study` and their commands give back."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec
import polars as pl

from churnlens.action import ContactList
from churnlens.analysis.cautions import model_cautions
from churnlens.analysis.drivers import Driver, drivers, interaction_sentences
from churnlens.analysis.investigation import Investigation
from churnlens.analysis.verdict import Outlook, Verdict, ladder_sentence, objection_to, outlook, verdict
from churnlens.api.contacts import contacts_with_reasons
from churnlens.api.logistic import LogisticModel
from churnlens.api.model import Model
from churnlens.api.outputs import JobResult, OutputFile
from churnlens.api.plotted import Evaluation
from churnlens.api.subject import Listing, Pool, Subject
from churnlens.evaluation import Goal, Payoff
from churnlens.evaluation.selection import select
from churnlens.findings import Finding, by_severity
from churnlens.models.file import model_json
from churnlens.models.model import TrainedModel
from churnlens.records import plain
from churnlens.regression.checkup import checkup
from churnlens.regression.fitted import Regression
from churnlens.threads import meanwhile
from churnlens.wording import listing

_DRIVERS_QUESTIONED = 3


class Study(JobResult):
    """A chosen model with the evidence on it. `evaluation` and `scores` are out of sample."""

    def __init__(
        self,
        subject: Subject,
        found: Investigation,
        trained: TrainedModel,
        linear: Callable[[], Regression],
        pool: Pool,
        scores: pl.DataFrame,
        listing: Listing,
    ) -> None:
        self._subject, self._found, self._trained, self._fit_linear = subject, found, trained, linear
        self._pool, self._listing = pool, listing
        self.kind = subject.kind  # type: ignore[misc]
        self.inputs = (listing.exclude,)
        self.scores = scores
        self.evaluation = Evaluation.of(found.evaluation)
        self.decision = found.judgement.decision
        self.excluded = dict(subject.excluded)

    @cached_property
    def model(self) -> Model:
        trained = msgspec.structs.replace(self._trained, objection=self._objection)
        return Model(trained, by_severity([*self._subject.findings, *self._found.findings]))

    @cached_property
    def _regression(self) -> Regression:
        return self._fit_linear()

    @cached_property
    def linear(self) -> LogisticModel:
        """The linear model, whichever kind won."""
        return LogisticModel(self._regression, self._subject.outcome)

    @property
    def ladder(self) -> pl.DataFrame:
        """A row for each candidate, all judged on the same rows."""
        return pl.DataFrame(self._found.rungs)

    @cached_property
    def _drivers(self) -> list[Driver]:
        return drivers(self._trained, self._subject.sample)

    def importance(self) -> pl.DataFrame:
        """Each column's mean absolute contribution to a customer's risk, in percentage points."""
        rows = [(driver.column, driver.importance, driver.sentence) for driver in self._drivers]
        return pl.DataFrame(rows, {"column": pl.String, "importance": pl.Float64, "effect": pl.String}, orient="row")

    @property
    def ready(self) -> bool:
        """Whether the model clearly beats both chance and the simple rule."""
        return self._objection is None

    @cached_property
    def _objection(self) -> str | None:
        return objection_to(self._found, self._list, self._subject.rule)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        linear = [*self._regression.findings, *model_cautions(self._regression)]
        if self.kind == "orders":  # a log's features overlap by design
            linear = [each for each in linear if each.code != "entangled_columns"]
        if self._found.kind != "linear":  # they then touch only the odds ratios
            linear = [replace(each, message=f"In the linear model: {each.message}", severity="note") for each in linear]
        return by_severity([*self.model.findings, *linear, *self._list.findings])

    def contacts(self, payoff: Payoff | str | None = None, **options: Any) -> pl.DataFrame:
        """Whom to contact, in order, with reasons. With no arguments, the list that `write` saves.

        `options` are those of the study itself: value, offer_cost, save_rate, capacity, budget, threshold, recall,
        precision, false_alarm, youden, holdout, exclude and seed.
        """
        return self._list_for(payoff, options).contacts

    def assignment(self, payoff: Payoff | str | None = None, **options: Any) -> pl.DataFrame:
        """The customers of `contacts` and their control group."""
        return self._list_for(payoff, options).assignment

    def _list_for(self, payoff: Payoff | str | None, options: dict[str, Any]) -> ContactList:
        own = {name: options.pop(name) for name in ("holdout", "exclude", "seed") if name in options}
        goal = self._found.judgement.goal
        if payoff is not None or options:
            keeps_money = payoff is None and not options.keys() & {"value", "offer_cost", "save_rate"}
            goal = Goal.of(goal.payoff if keeps_money else payoff, **options)
            goal = goal.at(select(self.evaluation, replace(goal, payoff=None))[1]) if goal.line else goal
        return self._draw(goal, replace(self._listing, **own))

    def _draw(self, goal: Goal, listing: Listing) -> ContactList:
        pool = self._pool
        values = pool.values_in(goal.value_column) if goal.value_column else None
        choices = listing.holdout, listing.exclude, listing.seed
        return contacts_with_reasons(
            self._trained, pool.table, pool.ids, pool.probabilities, pool.eligible, goal, *choices, values=values
        )

    @cached_property
    def _list(self) -> ContactList:
        return self._draw(self._found.judgement.goal, self._listing)

    @cached_property
    def _outlook(self) -> Outlook:
        return outlook(self._found, self._list, self._found.judgement.goal)

    @cached_property
    def _verdict(self) -> Verdict:
        subject = self._subject
        words = subject.meaning, subject.rule, self._pool.description
        said = verdict(self._found, self._list, self._outlook, self._objection, *words)
        serious = [
            each.message for each in subject.findings if each.severity == "serious" or each.code == "spark_sample"
        ]
        # A log's features come from before each cutoff, so only a table's columns can have seen the outcome.
        question = [f"Check first: {self._question}"] if self._question and self.kind == "fit" else []
        return replace(said, sentences=(*serious, *said.sentences, *question, *subject.remarks))

    @property
    def _question(self) -> str | None:
        top = [driver.column for driver in self._drivers[:_DRIVERS_QUESTIONED]]
        return f"Was each of {listing(top)} known before the customer left?" if top else None

    def _files(self) -> Mapping[str, OutputFile]:
        return {
            "model.json": model_json(self.model._trained, self.model.findings),
            "scores.csv": self.scores,
            **self._list.files,
        }

    def write(self, folder: str | os.PathLike[str]) -> list[str]:
        from churnlens.report.page import draw_ahead

        def draw_and_list() -> Verdict:
            draw_ahead({"kind": self.kind, **self._evidence})
            return self._verdict

        with meanwhile(draw_and_list) as listing_done:
            _ = self._checkup
        listing_done.result()
        return super().write(folder)

    def _sections(self) -> Mapping[str, Any]:
        wording = {"drawn_from": self._pool.description, "sentences": self._list.sentences}
        return {
            "verdict": self._verdict,
            **self._evidence,
            "contacts": plain(self._list.summary) | plain(self._outlook) | wording,
            "mistakes": self._found.mistakes(),
            "validation": self._found.validation_section(),
            "linear": self._checkup,
            **self._subject.sections(),
        }

    @cached_property
    def _checkup(self) -> dict[str, Any]:
        return checkup(self._regression, self._subject.outcome.column)

    @cached_property
    def _evidence(self) -> dict[str, Any]:
        """The sections that most charts are drawn from."""
        subject, found, outcome = self._subject, self._found, self._subject.outcome
        sections = {
            "seed": self._listing.seed,
            "target": {
                "column": outcome.column,
                "positive": outcome.positive,
                "negative": outcome.negative,
                "meaning": subject.meaning,
            },
            "data": {
                "name": subject.name,
                "rows": len(outcome.events),
                "rows_with_outcome": len(subject.sample),
                "id": self._trained.id,
                "columns": [
                    {"name": name, "kind": column.kind, "meaning": subject.meanings.get(name)}
                    for name, column in subject.sample.types.items()
                ],
                "excluded": self.excluded,
            },
            "model": {"kind": found.kind, "interactions": interaction_sentences(self._trained)},
            "ladder": {
                "rungs": found.rungs,
                "chosen_on": found.chosen_on,
                "tolerance": found.tolerance,
                "rule": subject.rule,
                "sentence": ladder_sentence(found),
            },
            **found.judgement.sections,
            "drivers": {"columns": self._drivers, "question": self._question},
        }
        return plain(sections)
