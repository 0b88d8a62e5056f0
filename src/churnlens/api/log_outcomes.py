"""A campaign's outcomes from a newer order log: whoever bought nothing in the model's window has churned."""

import json
import os
from pathlib import Path

import numpy as np

from churnlens.action.identity import keys_of, respelled
from churnlens.api.earlier_run import results_beside
from churnlens.api.model import Model, load
from churnlens.errors import DataError, OptionError
from churnlens.findings import Finding
from churnlens.history import Sources, as_moment, instant
from churnlens.history.clock import Moment
from churnlens.history.outcomes import buyers_after
from churnlens.tables import Outcome, RawTable, Source
from churnlens.wording import count, option


def outcomes_from_log(
    assignment: Source,
    raw: RawTable,
    id: str | None,
    sources: Sources,
    model: Model | str | os.PathLike[str],
    listed_on: Moment | None,
) -> tuple[Outcome, str]:
    """An outcome for each row of the assignment, which `raw` holds, and its ID column."""
    stored = (model if isinstance(model, Model) else load(model))._trained.log
    if stored is None:
        raise OptionError(f"{option('model')} is of a table, not an order log. Name the {option('outcome')} instead.")
    recipe, listed = stored.recipe, instant(listed_on or _date_of(assignment), "listed_on")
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
        f"A customer has churned if the log has no order of theirs in the {count(days, 'day')} from {day:%Y-%m-%d}."
    )
    findings = (*log.reading_findings, Finding("outcomes_from_log", message, details={"from": day.isoformat()}))
    name = f"no order in {count(days, 'day')}"
    return Outcome(name, "True", "False", ~bought, np.asarray(ours.is_not_null()), findings), column


def _date_of(assignment: Source) -> str:
    """From the results that were written with it. The model's own date will not do, as `score` draws later lists."""
    if isinstance(assignment, str | os.PathLike):
        try:
            findings = json.loads(results_beside(Path(assignment).expanduser()).read_bytes())["findings"]
            return next(str(each["details"]["time"]) for each in findings if each["code"] == "scored_as_of")
        except (OSError, ValueError, KeyError, TypeError, StopIteration):
            pass
    raise OptionError(
        f"The list's date is not known, as the results.json of its run is not beside it. Give {option('listed_on')}: "
        "the day after the last one in the log that it was drawn from."
    )
