"""A campaign's outcomes from a newer order log: whoever bought nothing in the model's window has churned."""

import os
from dataclasses import replace

import numpy as np

from churnlens.action.identity import keys_of, respelled
from churnlens.api.earlier_run import DrawnList
from churnlens.api.model import Model, load
from churnlens.errors import DataError, OptionError
from churnlens.findings import Finding
from churnlens.history import Sources, as_moment, instant
from churnlens.history.clock import Moment, midnight
from churnlens.history.outcomes import buyers_after
from churnlens.tables import Outcome, RawTable
from churnlens.wording import count, option


def outcomes_from_log(
    drawn: DrawnList | None,
    raw: RawTable,
    id: str | None,
    sources: Sources,
    model: Model | str | os.PathLike[str],
    listed_on: Moment | None,
) -> tuple[Outcome, str]:
    """An outcome for each row of the assignment, which `raw` holds, and its ID column."""
    stored = (model if isinstance(model, Model) else load(model))._trained.log
    if stored is None:
        raise OptionError(f"{option('model')} is of a table, not an order log. Name the {option('target')} instead.")
    recipe, listed = stored.recipe, _start(listed_on, drawn)
    if drawn and drawn.window_days:  # the model may have been fitted again since, with another window
        recipe = replace(recipe, population=replace(recipe.population, window_days=drawn.window_days))
    column = raw.find(id or str(recipe.tables[0].id), "id")
    buyers, log = buyers_after(sources, recipe, listed)
    ours = keys_of(raw.read([column])[0])
    bought = ours.is_in(respelled(keys_of(buyers), ours).implode()).fill_null(False).to_numpy()
    if not bought.any():
        raise DataError(
            f"No {column!r} of {raw.name} has an order in the window. Check that the IDs are written alike."
        )
    days, day = recipe.population.window_days, as_moment(listed)
    message = (
        f"A customer has churned if the log has no order of theirs in the {count(days, 'day')} from "
        f"{day:%Y-%m-%d %H:%M}: {option('listed_on', day.isoformat())}."
    )
    findings = (*log.reading_findings, Finding("outcomes_from_log", message, details={"from": day.isoformat()}))
    name = f"no order in {count(days, 'day')}"
    return Outcome(name, "True", "False", ~bought, np.asarray(ours.is_not_null()), findings), column


def _start(listed_on: Moment | None, drawn: DrawnList | None) -> int:
    """The model's own date will not do, as `score` draws later lists."""
    recorded = instant(drawn.listed_on, "listed_on") if drawn and drawn.listed_on else None
    if listed_on is not None:
        given = instant(listed_on, "listed_on")
        # The orders of that day from before the list was drawn are no outcome of it.
        return recorded if recorded is not None and given == midnight(recorded) else given
    if recorded is None:
        raise OptionError(
            f"The list's date is not known, as the results.json of its run is not beside it. Give "
            f"{option('listed_on')}: the day after the last one in the log that it was drawn from."
        )
    return recorded
