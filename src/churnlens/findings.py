"""All that was dropped, repaired, assumed or doubted, as coded data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

Severity = Literal["serious", "warning", "note"]


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing the user should know: what, where, and (in the message) the option that overrides it.

    Findings go into reports that are passed around, so they never hold a customer's ID.
    """

    code: str
    message: str
    column: str | None = None
    severity: Severity = "note"
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __repr__(self) -> str:
        return f"[{self.code}] {self.message}"


def by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The findings without repeats, gravest first and otherwise in the order given."""
    distinct = {(finding.code, finding.column, finding.message): finding for finding in findings}
    return tuple(sorted(distinct.values(), key=lambda finding: get_args(Severity).index(finding.severity)))
