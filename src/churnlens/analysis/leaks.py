"""Columns that give away the outcome, because they were filled in after the customer left."""

from collections.abc import Collection

from churnlens.analysis.one_column import ColumnBins, bin_columns
from churnlens.findings import Finding
from churnlens.regression.sample import Sample
from churnlens.wording import option, percent

_CERTAIN_AUC = 0.98
_SUSPECT_AUC = 0.90
_PURE = 0.995
_SHARE_OF_BOTH = 0.2
_SHARE_OF_CHURNERS = 0.3
_FEWEST_IN_A_ZONE = 30


def find_leaks(sample: Sample, kept: Collection[str], seed: int) -> tuple[dict[str, str], list[Finding]]:
    """The columns to leave out, with reasons. One that the user has `kept` stays, with a serious finding."""
    excluded, findings = {}, []
    for binned in bin_columns(sample, seed):
        name, sign, details = binned.column, _sign_of_leak(binned), {"auc": binned.auc}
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
        elif binned.auc >= _SUSPECT_AUC and name not in kept:
            message = (
                f"Column {name!r} alone has an AUC of {binned.auc:.3f}, which is unusually high. It is used; "
                f"if it was not known before customers left, remove it with {option('drop')}."
            )
            findings.append(Finding("strong_column", message, name, "warning", details))
    return excluded, findings


def _sign_of_leak(binned: ColumnBins) -> str | None:
    """An honest column can be strong, but it leaves some doubt at every value. A leak settles many cases outright."""
    events, others = binned.events / binned.events.sum(), binned.others / binned.others.sum()
    rows = binned.events + binned.others
    # Purity is asked of the rows and of the classes' shares, so that neither a rare nor a common outcome fakes it.
    telling = rows >= 5
    all_leave = telling & (binned.events >= _PURE * rows) & (events >= _PURE * (events + others))
    all_stay = telling & (binned.others >= _PURE * rows) & (others >= _PURE * (events + others))
    churners, stayers = events[all_leave].sum(), others[all_stay].sum()
    if binned.auc >= _CERTAIN_AUC:
        return f"alone it has an AUC of {binned.auc:.3f}"
    if binned.auc >= _SUSPECT_AUC and min(churners, stayers) >= _SHARE_OF_BOTH:
        return (
            f"alone it has an AUC of {binned.auc:.3f}, and settles the outcome of {percent(churners, 0)} of churners "
            f"and {percent(stayers, 0)} of the rest"
        )
    # Such as a cancellation reason that only some gave. The zone must be large enough for chance to be ruled out.
    enough = binned.events[all_leave].sum() >= _FEWEST_IN_A_ZONE and churners * binned.others.sum() >= 100
    if churners >= _SHARE_OF_CHURNERS and enough and binned.auc >= 0.5 + _SHARE_OF_CHURNERS / 2:
        return f"{percent(churners, 0)} of churners have values in it that nobody who stayed has"
    return None
