"""The columns that must go before any fitting."""

from collections.abc import Collection
from dataclasses import replace

from churnlens.analysis.leaks import find_leaks
from churnlens.analysis.twins import find_twins
from churnlens.findings import Finding
from churnlens.regression.sample import Sample


def audit(
    sample: Sample, kept: Collection[str], seed: int, trusted: Collection[str] = ()
) -> tuple[Sample, dict[str, str], list[Finding]]:
    """The sample without its leaks and twins, the reason for each that went, and the findings.

    `kept` columns stay in any case, and `trusted` ones cannot be leaks.
    """
    leaks, warnings = find_leaks(without(sample, trusted), kept, seed)
    sample = without(sample, leaks)
    twins, notes = find_twins(sample, kept)
    return without(sample, twins), leaks | twins, [*warnings, *notes]


def without(sample: Sample, names: Collection[str]) -> Sample:
    return replace(sample, types={name: column for name, column in sample.types.items() if name not in names})
