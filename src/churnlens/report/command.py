"""The command, or the Python call, that repeats a choice of line and money."""

import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from churnlens.evaluation.confusion import typed
from churnlens.report.formats import Section
from churnlens.wording import printable

LIMITS = ("capacity", "budget")
_SWITCHES = ("--youden", "--json", "--leavers-only")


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
            *earlier, last = self.results["calls"]
            return "".join(f"{_opened(call)})." for call in earlier) + _opened(last, replaced), ")"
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


def _opened(call: Section, replaced: Collection[str] = ()) -> str:
    """A Python call up to its closing bracket. It has at least one argument, so that more can follow a comma."""
    arguments = [(name, source) for name, source in call["arguments"].items() if name not in replaced]
    written = [f"{name}={source}" for name, source in arguments] or ["window=None"]  # only a log's study needs none
    return f"{call['function']}({', '.join(written)}"
