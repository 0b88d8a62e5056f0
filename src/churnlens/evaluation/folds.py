"""Random folds that keep the outcome's rate even and never part a group."""

import numpy as np

from churnlens.arrays import Bools, Ints


def deal(events: Bools, groups: Ints | None, folds: int, rng: np.random.Generator) -> Ints:
    """A fold for each row. Rows, or whole groups, are shuffled, sorted by outcome and dealt out like cards."""
    return (rank_by_outcome(events, groups, rng) % folds).astype(np.int32)


def draw(events: Bools, groups: Ints | None, share: float, rng: np.random.Generator) -> Bools:
    """A random share of the rows, or of the groups, with the same share of each outcome."""
    ranks = rank_by_outcome(events, groups, rng)
    return np.floor((ranks + 1) * share + 0.5) > np.floor(ranks * share + 0.5)


def rank_by_outcome(events: Bools, groups: Ints | None, rng: np.random.Generator) -> Ints:
    """Each row's place, or its group's, in a random order that puts like with like. Groups are codes from 0."""
    kinds = events.astype(np.uint16)
    if groups is not None:
        sizes = np.bincount(groups)
        # Codes that no row has sort last. Sixteen bits keep the sort a radix sort.
        kinds = 256 * np.minimum(np.bincount(groups, events), 254) + np.minimum(sizes, 255)
        kinds = np.where(sizes > 0, kinds, 65535).astype(np.uint16)
    shuffled = rng.permutation(len(kinds))
    order = shuffled[np.argsort(kinds[shuffled], kind="stable")]
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order))
    return ranks if groups is None else ranks[groups]
