"""Submodels fitted from shared starts have the likelihoods of separate fits."""

from itertools import pairwise

import numpy as np
import pytest
from pytest import approx

from churnlens.solver import Design, Sweeper, maximum_likelihood
from churnlens.solver.submodels import Submodels
from tests.solver.tables import invented, peer


def without_each(design):
    starts = design.layout.starts
    columns = np.arange(starts[-1])
    return [(columns < a) | (columns >= b) for a, b in pairwise(starts)]


def falls(design):
    return Submodels(design, maximum_likelihood(design)).falls(without_each(design))


def test_each_needs_one_sweep_and_agrees_with_statsmodels(monkeypatch):
    pieces, events = invented(20_000, 6, (3, 4, 5))
    design, sweeps, sweep = Design.build(pieces, events), [], Sweeper.sweep
    models = Submodels(design, maximum_likelihood(design))
    monkeypatch.setattr(Sweeper, "sweep", lambda *given: sweeps.append(1) or sweep(*given))
    found = models.falls(without_each(design))
    expected = [peer(pieces, events).llf - peer(pieces[:j] + pieces[j + 1 :], events).llf for j in range(len(pieces))]
    assert found == approx(expected, rel=1e-8, abs=1e-8)
    assert len(sweeps) <= len(pieces) + 2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("trouble", ["strong", "extreme", "near twins", "weights", "vast weights", "rare"])
def test_what_single_precision_cannot_follow_costs_no_digits(trouble, seed):
    rng = np.random.default_rng(seed)
    pieces, events = invented(3000, 4, seed=seed, intercept=-4 if trouble == "rare" else -0.5)
    if trouble == "strong":
        pieces[0] = pieces[0] + 3 * events
    if trouble == "extreme":
        pieces[1][5] = 10.0 ** (4 + 2 * seed)
    if trouble == "near twins":
        pieces[1] = pieces[0] + 1e-4 * pieces[1]
    weights = rng.integers(1, 9, 3000) * (1e40 if trouble == "vast weights" else 1.0) if "weights" in trouble else None
    design = Design.build(pieces, events, weights)
    full = maximum_likelihood(design).log_likelihood
    expected = [full - maximum_likelihood(design, free).log_likelihood for free in without_each(design)]
    assert falls(design) == approx(expected, rel=1e-7, abs=1e-11 * abs(full))
