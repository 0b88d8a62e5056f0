"""Columns that give away the outcome, because they were filled in, or stopped moving, when the customer left."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from churnlens.analysis.one_column import ColumnBins, bin_columns
from churnlens.arrays import Bools
from churnlens.findings import Finding
from churnlens.models.telltales import Telltale
from churnlens.regression.sample import Sample
from churnlens.solver.design import spread_rows
from churnlens.tables import ColumnType
from churnlens.tables.spelling import words
from churnlens.wording import option, percent

_CERTAIN_AUC = 0.98
_SUSPECT_AUC = 0.90
_PURE, _NEARLY_PURE = 0.995, 0.95
_FEWEST_IN_A_ZONE = 20
_ROWS_FOR_PAIRS = 2000
_OF_AFTERWARDS = re.compile(r"\b(next|future|upcoming|following)\b")
_OF_LEAVING = re.compile(r"\b(churn|cancel|clos(ed|ure|ing)|terminat|attrit|exit|unsubscrib|deactivat|disconnect)")


def find_leaks(sample: Sample, kept: Collection[str], seed: int) -> tuple[dict[str, str], list[Finding]]:
    """The columns to leave out, with reasons. One that the user has `kept` stays, with a serious finding."""
    columns = {binned.column: binned for binned in bin_columns(sample, seed)}
    signs = {name: _sign_of_leak(binned, sample.types[name]) for name, binned in columns.items()}
    for pair in _parting_pairs(sample, [name for name, sign in signs.items() if not sign]):
        if not any(signs[name] for name in pair):
            other, name = sorted(pair, key=lambda name: (name not in kept, columns[name].auc))
            signs[name] = f"it keeps in step with {other!r} for those who stayed, and not for those who left"
    excluded, findings = {}, []
    for name, sign in signs.items():
        details = {"auc": columns[name].auc}
        if sign and name in kept:
            message = (
                f"Column {name!r} seems to give away the outcome ({sign}), but is used on request. "
                "If it was filled in after customers left, none of these figures will hold."
            )
            findings.append(Finding("leak_kept", message, name, "serious", details))
        elif sign:
            excluded[name] = f"gives away the outcome: {sign}"
            message = (
                f"Column {name!r} is left out because it gives away the outcome: {sign}. "
                f"If it really is known before a customer leaves, restore it with {option('keep')}."
            )
            findings.append(Finding("leak", message, name, "warning", details))
        elif columns[name].auc >= _SUSPECT_AUC and name not in kept:
            message = (
                f"Column {name!r} alone has an AUC of {columns[name].auc:.3f}, which is unusually high. It is used; "
                f"if it was not known before customers left, remove it with {option('drop')}."
            )
            findings.append(Finding("strong_column", message, name, "warning", details))
    return excluded, findings


def _sign_of_leak(binned: ColumnBins, column: ColumnType) -> str | None:
    """An honest column can be strong, but it leaves some doubt at every value. A leak settles many cases outright."""
    events, others = binned.events / binned.events.sum(), binned.others / binned.others.sum()
    if binned.auc >= _CERTAIN_AUC:
        return f"alone it has an AUC of {binned.auc:.3f}"
    for purity, share in ((_PURE, 0.2), (_NEARLY_PURE, 0.8)):
        leave, stay = _pure_bins(binned, purity)
        if binned.auc >= _SUSPECT_AUC and min(events[leave].sum(), others[stay].sum()) >= share:
            return (
                f"alone it has an AUC of {binned.auc:.3f}, and settles the outcome of "
                f"{percent(events[leave].sum(), 0)} of churners and {percent(others[stay].sum(), 0)} of the rest"
            )

    # Nobody may be able to leave a fixed contract, but only those who stayed have a next invoice.
    safe = others[_pure_bins(binned, _PURE)[1]].sum()
    if _OF_AFTERWARDS.search(" ".join(words(binned.column))) and safe >= 0.3 and safe * binned.events.sum() >= 20:
        return f"it is named for the future, and no churner has the values that {percent(safe, 0)} of the rest have"

    def telling(zone: Bools, share: float, ratio: float) -> bool:
        """One stayer is added, so that a small table cannot show the ratio by chance."""
        among_stayers = (binned.others[zone].sum() + 1) / binned.others.sum()
        enough = binned.events[zone].sum() >= _FEWEST_IN_A_ZONE
        return bool(enough and events[zone].sum() >= max(share, ratio * among_stayers))

    filled = np.arange(len(events)) < len(events) - 1
    named = np.full(len(events), _speaks_of_leaving(binned.column))
    named[: len(column.levels)] |= np.array([_speaks_of_leaving(level) for level in column.levels], bool)
    # Zones picked by their outcomes must also hold on rows that did not pick them.
    holds = binned.auc >= 0.57
    for zone, share, ratio in (
        (filled, 0.15, 40),
        (~filled, 0.15, 40),
        (_pure_bins(binned, _PURE)[0] & holds, 0.3, 100),
        (named & (events >= 10 * others) & holds, 0.15, 10),
    ):
        if telling(zone, share, ratio):
            return (
                f"{percent(events[zone].sum(), 0)} of churners have values or blanks in it that only "
                f"{percent(others[zone].sum())} of the rest have"
            )
    return None


def _speaks_of_leaving(text: str) -> bool:
    return bool(_OF_LEAVING.search(" ".join(words(text))))


def _pure_bins(binned: ColumnBins, purity: float) -> tuple[Bools, Bools]:
    """Those of churners and those of stayers: by rows and by the classes' shares, so that no base rate can fake it."""
    rows = binned.events + binned.others
    shares = binned.events / binned.events.sum(), binned.others / binned.others.sum()
    leave, stay = (
        (rows >= 5) & (own >= purity * rows) & (share >= purity * (shares[0] + shares[1]))
        for own, share in zip((binned.events, binned.others), shares, strict=True)
    )
    return leave, stay


def _parting_pairs(sample: Sample, among: list[str]) -> Iterator[tuple[str, str]]:
    """Two numbers that one line joins for stayers but not for churners, as with tenure and months since signing up."""
    names = [name for name in among if sample.types[name].kind != "category"]
    classes = np.flatnonzero(~sample.events), np.flatnonzero(sample.events)
    if len(names) < 2 or min(map(len, classes)) < _FEWEST_IN_A_ZONE:
        return
    some = sample.take(np.concatenate([rows[spread_rows(len(rows), _ROWS_FOR_PAIRS)] for rows in classes]))
    values, stayed = np.array([some.columns[name] for name in names]), ~some.events
    known = ~np.isnan(values)
    means = np.where(known & stayed, values, 0).sum(axis=1) / np.maximum((known & stayed).sum(axis=1), 1)
    units = np.where(known, values - means[:, None], 0)
    lengths = np.linalg.norm(units[:, stayed], axis=1)
    units /= np.where(lengths > 0, lengths, np.inf)[:, None]
    correlations = units[:, stayed] @ units[:, stayed].T
    for a, b in np.argwhere(np.triu(np.abs(correlations) >= 0.995, 1))[:100].tolist():
        both = known[a] & known[b]
        gaps = np.abs(units[a] - correlations[a, b] * units[b])[both].round(9)
        apart = gaps[some.events[both]] > 3 * np.quantile(gaps[stayed[both]], 0.95) if stayed[both].any() else []
        if np.sum(apart) >= 0.5 * max(len(apart), _FEWEST_IN_A_ZONE):
            yield names[a], names[b]


def telltales(sample: Sample, seed: int) -> tuple[Telltale, ...]:
    """Of the sample's columns, which are leaks, those whose values mark a customer as gone."""
    found = []
    for binned in bin_columns(sample, seed):
        column = sample.types[binned.column]
        events, others = binned.events / binned.events.sum(), binned.others / binned.others.sum()
        if column.kind == "category":
            telling = (binned.events >= 2) & (events >= 10 * others)
            levels = tuple(level for level, tells in zip(column.levels, telling, strict=False) if tells)
            found += [Telltale(binned.column, replace(column, levels=levels))] if levels else []
        elif events[:-1].sum() >= 10 * others[:-1].sum():
            found.append(Telltale(binned.column, column))
    return tuple(found)
