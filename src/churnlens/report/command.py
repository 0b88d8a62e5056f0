"""The command, or the Python call, that repeats a choice of line and money."""

import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from churnlens.evaluation.confusion import typed
from churnlens.evaluation.goal import LINES
from churnlens.evaluation.payoff import CELLS
from churnlens.report.formats import Section, real
from churnlens.wording import printable

LIMITS = ("capacity", "budget")
_SWITCHES = ("--youden", "--json")
_CALLS = {"fit": "cl.study", "orders": "log.study", "evaluate": "cl.compare", "campaign": "cl.campaign"}


@dataclass(frozen=True)
class Spelling:
    """Writes options as this user would type them: in a shell if a command line started the job."""

    results: Section

    @property
    def in_shell(self) -> bool:
        return self.results["command"] is not None

    def prefix(self, name: str) -> str:
        """What comes before an option's value."""
        return f" --{name.replace('_', '-')} " if self.in_shell else f", {name}="

    def options(self, options: Mapping[str, Any]) -> str:
        return "".join(self._option(name, value) for name, value in options.items())

    def _option(self, name: str, value: Any) -> str:
        if value is True and self.in_shell:
            return self.prefix(name).rstrip()
        if isinstance(value, float):
            return self.prefix(name) + typed(value)
        return self.prefix(name) + (shlex.quote(str(value)) if self.in_shell else repr(value))

    def around(self, replaced: Collection[str] = ()) -> tuple[str, str]:
        """The job as it was run, less the `replaced` options: the text before and after the place for new ones."""
        if not self.in_shell:
            given = {name: value for name, value in stated_options(self.results).items() if name not in replaced}
            return f"{_CALLS[self.results['kind']]}(...{self.options(given)}", ")"
        kept: list[str] = []
        flags, words = [self.prefix(name).strip() for name in replaced], iter(self.results["command"])
        for word in words:
            if word == "--":
                return _joined(kept), f" {_joined([word, *words])}"
            takes_next = word.startswith("--") and "=" not in word and word not in _SWITCHES
            pair = [word, *([next(words, "")] if takes_next else [])]
            if word.partition("=")[0] not in flags:
                kept += pair
        return _joined(kept), ""

    def as_run(self) -> str:
        return "".join(self.around())


def _joined(words: list[str]) -> str:
    """Line breaks and tabs stay, since a query or a separator may depend on them."""
    return re.sub(r"[^\n\t]+", lambda run: printable(run[0]), shlex.join(words))


def stated_options(results: Section) -> dict[str, Any]:
    """The options of a job from Python, as far as its results tell them."""
    if "decision" not in results:
        return {name: results["campaign"][name] for name in ("outcome", "control")}
    options: dict[str, Any] = {}
    if results["kind"] == "fit":
        options = {"target": results["target"]["column"], "churned": results["target"]["positive"]}
    elif results["kind"] == "orders":
        options = {"window": f"{results['history']['population']['window_days']}d"}
        options["margin"] = (results["value"] or {}).get("margin")
    goal = results["decision"]["goal"]
    terms = goal["payoff"]
    if terms and terms["save_rate"] is None:
        options["payoff"] = ",".join(f"{cell}={typed(terms[cell])}" for cell in CELLS)
    elif terms:
        options |= {"value": terms["value"], "save_rate": terms["save_rate"]}
    options |= {name: goal[name] for name in ("offer_cost", *LINES, *LIMITS)}
    if goal["threshold"] is not None:
        options["threshold"] = real(goal["threshold"])
    if goal["capacity_share"] is not None:
        options["capacity"] = f"{100 * goal['capacity_share']:.10g}%"
    options["seed"] = results.get("seed") or None
    return {name: value for name, value in options.items() if value is not None and value is not False}
