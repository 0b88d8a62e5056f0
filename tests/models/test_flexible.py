"""The flexible model finds what was planted, and nothing else."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from churnlens.models.boosted import fit_boosted
from churnlens.models.flexible import fit_flexible
from churnlens.models.scorer import probabilities
from churnlens.regression.sample import Sample
from churnlens.tables import ColumnType


def sample_of(logit, rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    columns = dict(zip("abcd", rng.normal(size=(4, rows)), strict=True)) | {"region": rng.integers(0, 40, rows)}
    types = dict.fromkeys("abcd", ColumnType("number"))
    types["region"] = ColumnType("category", tuple(f"r{i:02d}" for i in range(40)))
    truth = expit(logit(**columns))
    return Sample(columns, types, rng.random(rows) < truth), truth


def interactions(equation):
    return [set(effect.term.columns) for effect in equation.effects if len(effect.term.columns) > 1]


def error(equation, logit):
    new, truth = sample_of(logit, seed=99)
    return np.abs(probabilities(equation, new.columns, len(new)) - truth).mean()


def additive(a, b, **_):
    return np.sin(1.5 * a) + 0.5 * b**2 - 1.5


def test_curves_are_recovered_with_hardly_a_false_interaction():
    equations = [fit_flexible(sample_of(additive, seed=seed)[0]).equation for seed in range(10)]
    assert np.mean([error(equation, additive) for equation in equations]) < 0.025
    assert sum(bool(interactions(equation)) for equation in equations) <= 1


@pytest.mark.parametrize("planted", [lambda a, c, **_: a * c - 1, lambda a, c, **_: 2.5 * ((a > 0.6) & (c < 0)) - 1.5])
def test_a_planted_interaction_is_found(planted):
    equation = fit_flexible(sample_of(planted)[0]).equation
    assert interactions(equation)[0] == {"a", "c"}
    assert error(equation, planted) < 0.035


def test_levels_that_mean_nothing_are_shrunk_away_and_others_kept():
    def spread(logit):
        (effect,) = [e for e in fit_flexible(sample_of(logit)[0]).equation.effects if e.term.label == "region"]
        return np.std(effect.coefficients)

    assert spread(additive) < 0.06
    assert spread(lambda region, **_: (region % 2) * 2 - 1.0) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, -1e6)])
def test_units_do_not_matter(scale, offset):
    sample, _ = sample_of(additive)
    moved = Sample({**sample.columns, "a": sample.columns["a"] * scale + offset}, sample.types, sample.events)
    ours, theirs = (probabilities(fit_flexible(s).equation, s.columns, len(s)) for s in (sample, moved))
    assert ours == pytest.approx(theirs, abs=1e-5)


def test_a_stand_in_value_does_not_flatten_the_curve():
    sample, _ = sample_of(additive)
    sample.columns["a"][::100] = 999_999_999
    assert error(fit_flexible(sample).equation, additive) < 0.035


def wide_sample(seed, rows=3000):
    """Twelve strong straight columns, one weaker bent one, and noise."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(110, rows))
    truth = expit(0.8 * values[:12].sum(axis=0) + 0.45 * values[12] ** 2 - 1)
    columns = {f"x{place}": column for place, column in enumerate(values)}
    return Sample(columns, dict.fromkeys(columns, ColumnType("number")), rng.random(rows) < truth)


def test_of_many_numbers_the_bent_are_curved_and_most_others_are_not():
    curved = {factor.label for factor in fit_flexible(wide_sample(0)).equation.factors if factor.knots}
    assert "x12" in curved and len(curved) < 25


def test_the_trees_of_a_wide_table_go_on_from_the_stopped_ones():
    sample, new, stopping = wide_sample(0), wide_sample(1), np.arange(450)
    fitted = fit_boosted(sample, stopping, seed=0)
    held_out = roc_auc_score(sample.events[stopping], fitted.held_out_logits)
    assert roc_auc_score(new.events, probabilities(fitted.trees, new.columns, len(new))) > held_out - 0.02 > 0.8
    assert roc_auc_score(sample.events, probabilities(fitted.trees, sample.columns, len(sample))) > held_out
