"""Which rows each model learns from, and which it is judged on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from churnlens.arrays import Bools, Floats
from churnlens.errors import DataError, OptionError
from churnlens.evaluation.folds import deal, draw
from churnlens.regression.sample import Sample
from churnlens.wording import count, option, percent

FEWEST_OF_A_CLASS = 5
DEFAULT_TEST_SHARE = 0.2

_MOST_FOLDS, _MOST_REPEATS = 100, 50
_MOST_ROWS_TO_CHOOSE_ON = 150_000

Scheme = Literal["k-fold", "held-out share", "test file", "out of time", "backtest"]


@dataclass(frozen=True)
class Split:
    train: Sample
    test: Sample


@dataclass(frozen=True)
class Validation:
    """The chosen model is judged on `judging`. The candidates are compared there too, unless `elsewhere` says where."""

    scheme: Scheme
    judging: list[Split]
    judged_on: str  # to follow "judged on"
    elsewhere: Callable[[], tuple[list[Split], str]] | None = None
    repeats: int = 1  # how many times each row is tested

    def choosing(self) -> tuple[list[Split], str]:
        """The splits on which to compare candidates, and words to follow "chosen on"."""
        same = "that same backtest" if self.scheme == "backtest" else "these same folds"
        return self.elsewhere() if self.elsewhere else (self.judging, same)


def k_fold(sample: Sample, folds: int, repeats: int, seed: int) -> Validation:
    if not (2 <= folds <= _MOST_FOLDS and 1 <= repeats <= _MOST_REPEATS):
        raise OptionError(
            f"{option('folds')} must be 2 to {_MOST_FOLDS} and {option('repeats')} 1 to {_MOST_REPEATS}, "
            f"not {folds} and {repeats}."
        )
    rng = np.random.default_rng(seed)
    rounds = [_folds(sample, folds, rng) for _ in range(repeats)]
    judging = [split for splits in rounds for split in splits]
    how = f"{len(rounds[0])}-fold cross-validation" + f", repeated {repeats} times" * (repeats > 1)
    sampled = partial(_inner_folds, sample, folds, rng, "the table") if len(sample) > _MOST_ROWS_TO_CHOOSE_ON else None
    return Validation("k-fold", judging, how, sampled, repeats)


def held_out_share(sample: Sample, share: float, folds: int, seed: int) -> Validation:
    rng = np.random.default_rng(seed)
    split = _parted(sample, draw(sample.events, sample.clusters, share, rng), "the held-out share")
    inner = partial(_inner_folds, split.train, folds, rng, "the other rows")
    return Validation("held-out share", [split], f"a held-out {percent(share, 0)} of the rows", inner)


def separate_test(sample: Sample, test: Sample, name: str, folds: int, seed: int) -> Validation:
    inner = partial(_inner_folds, sample, folds, np.random.default_rng(seed), "the training table")
    return Validation("test file", [Split(sample, test)], f"the test file {name}", inner)


def out_of_time(sample: Sample, times: Floats, column: str, share: float, folds: int, seed: int) -> Validation:
    """The latest rows are the test. Rows with the same time are never parted."""
    late = _latest(times, share)
    split = _parted(sample, late, f"the latest rows by {column!r}")

    def inner() -> tuple[list[Split], str]:
        before = _latest(times[~late], share)
        if _has_both(split.train, before) and _has_both(split.train, ~before):
            return [_parted(split.train, before, "the period before")], "the period before that"
        return _inner_folds(split.train, folds, np.random.default_rng(seed), "the earlier rows")

    return Validation("out of time", [split], f"the latest {percent(late.mean(), 0)} of the rows by {column!r}", inner)


def _latest(times: Floats, share: float) -> Bools:
    start = np.quantile(times, 1 - share, method="higher")
    return times >= start if start > times.min() else times > start


def _has_both(sample: Sample, rows: Bools) -> bool:
    return bool(sample.events[rows].any() and not sample.events[rows].all())


def _parted(sample: Sample, tested: Bools, name: str) -> Split:
    if not (_has_both(sample, tested) and _has_both(sample, ~tested)):
        raise DataError(
            f"Both outcomes must occur in {name} ({count(tested.sum(), 'row')}) and in the rest "
            f"({count((~tested).sum(), 'row')}). Change {option('test_share')}, or use cross-validation."
        )
    return Split(sample.take(np.flatnonzero(~tested)), sample.take(np.flatnonzero(tested)))


def _inner_folds(sample: Sample, folds: int, rng: np.random.Generator, what: str) -> tuple[list[Split], str]:
    if len(sample) <= _MOST_ROWS_TO_CHOOSE_ON:
        splits = _folds(sample, folds, rng)
        return splits, f"{len(splits)} folds of {what}"
    # With very rare churn a fixed number of rows would hold too few churners to tell the candidates apart.
    rarer = min(sample.events.sum(), (~sample.events).sum())
    share = min(max(_MOST_ROWS_TO_CHOOSE_ON / len(sample), 1000 / rarer), 1)
    some = sample.take(np.flatnonzero(draw(sample.events, sample.clusters, share, rng)))
    splits = _folds(some, 3, rng)
    return splits, f"{len(splits)} folds of a random {len(some):,} rows of {what}"


def _folds(sample: Sample, folds: int, rng: np.random.Generator) -> list[Split]:
    weights = sample.weights
    if weights is not None and sample.clusters is None and (weights == np.round(weights)).all() and weights.max() > 1:
        # Each row stands for several customers, who fall into folds one by one.
        tested = rng.multinomial(weights.astype(np.int64), np.full(folds, 1 / folds)).T.astype(float)
        splits = [Split(_reweighted(sample, weights - part), _reweighted(sample, part)) for part in tested]
    else:
        folds = max(min(folds, int(sample.events.sum()), int((~sample.events).sum())), 2)
        dealt = deal(sample.events, sample.clusters, folds, rng)
        splits = [
            Split(*(sample.take(np.flatnonzero(rows)) for rows in (dealt != k, dealt == k))) for k in range(folds)
        ]
    splits = [split for split in splits if len(split.test)]
    if any(split.train.events.all() or not split.train.events.any() for split in splits):
        raise DataError(
            "There are too few separate customers of each outcome to learn from some and test on others. "
            f"Add rows, or give a finer {option('group')}."
        )
    return splits


def _reweighted(sample: Sample, weights: Floats) -> Sample:
    return replace(sample, weights=weights).take(np.flatnonzero(weights))
