"""The elastic net against its optimality conditions, and the quick Firth profile against the exact one."""

from functools import partial

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit

from churnlens.solver import Design, Dummies, firth
from churnlens.solver.elastic_net import ElasticNet
from churnlens.solver.firth_fit import firth_sweep
from churnlens.solver.firth_profile import firth_profile
from churnlens.solver.profile import Profile
from tests.solver.tables import dense, invented


@pytest.mark.parametrize("mix", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("trouble", ["none", "wider than long", "twins", "separated"])
def test_the_path_meets_the_optimality_conditions(mix, trouble):
    pieces, events = invented(40, 60) if trouble == "wider than long" else invented(300, 8)
    pieces[1] = pieces[1] * 1e6 + 1e9
    pieces += [pieces[0] * 2, pieces[0] + pieces[2]] * (trouble == "twins")
    events = pieces[0] > 0 if trouble == "separated" else events
    design = Design.build(pieces, events)
    net = ElasticNet(design, mix)
    x = dense(pieces)[:, 1:]
    standard = (x - x.mean(axis=0)) / x.std(axis=0)
    strengths = net.strengths(12)
    for strength, point in zip(strengths, net.path(strengths, 1e-17), strict=True):
        slopes = design.layout.coefficients(point)[1:] * x.std(axis=0)
        residuals = events - expit(design.logits(point))
        pull = standard.T @ residuals / len(x) - strength * (1 - mix) * slopes
        assert residuals.mean() == approx(0, abs=1e-8)
        assert pull[slopes != 0] == approx(strength * mix * np.sign(slopes[slopes != 0]), abs=1e-8)
        assert (np.abs(pull[slopes == 0]) <= strength * mix + 1e-8).all()


@pytest.mark.parametrize("pure_rows", [3, 60, 6000])
def test_a_large_table_is_profiled_on_few_rows_with_nearly_the_exact_result(pure_rows):
    pieces, events = invented(20_000)
    pure = np.arange(len(events)) < pure_rows
    design = Design.build([*pieces, Dummies(pure * 1, 1)], events & ~pure)
    fit = firth(design, np.ones(design.layout.columns, bool))
    objective = partial(firth_sweep, design, fit.free)
    exact, (quick, swept) = Profile(objective, fit, objective(fit.point, False).value), firth_profile(design, fit)
    last = np.eye(len(fit.point))[-1]
    assert swept.totals.rows < 2500
    assert quick.limits(last, 1.96) == approx(exact.limits(last, 1.96), abs=0.05)
    assert quick.fall(last[None]) == approx(exact.fall(last[None]), rel=0.1)
