"""Maximum likelihood gives the one right answer, or says that there is none."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linprog
from scipy.special import expit

from churnlens.solver import Design, Dummies, firth, maximum_likelihood
from churnlens.solver.linear_algebra import independent_columns
from tests.solver.tables import dense, errors, fit, invented, peer, rows_of


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9), (2**-20, 1024), (-86400, 1.7e9)])
def test_scale_and_offset_are_irrelevant(scale, offset):
    (first, *others), events = invented()
    first = np.round(first * 1024) / 1024  # so that the moved column is exact
    plain, moved = fit([first, *others], events), fit([first * scale + offset, *others], events)
    assert moved.log_likelihood == approx(plain.log_likelihood, rel=1e-12)
    assert (moved.coefficients[1] * scale, errors(moved)[1] * abs(scale)) == approx(
        (plain.coefficients[1], errors(plain)[1]), rel=1e-9
    )


@pytest.mark.parametrize("rows", [400, 60_000])
def test_row_order_is_irrelevant(rows):
    pieces, events = invented(rows)
    expected = fit(pieces, events).coefficients
    for order in (np.argsort(events), np.argsort(pieces[0]), np.argsort(pieces[-1].codes)):
        assert fit(rows_of(pieces, order), events[order]).coefficients == approx(expected, rel=1e-9)


@pytest.mark.parametrize("rows", [400, 60_000])
@pytest.mark.parametrize("extreme", [1e4, 999_999_999, -1e15])
@pytest.mark.parametrize("event", [True, False])
def test_one_extreme_value_is_fitted_to_the_true_peak(rows, extreme, event):
    pieces, events = invented(rows)
    pieces[0][7], events[7] = extreme, event
    fitted = fit(pieces, events)
    assert fitted.status == "converged"
    without = fit(rows_of(pieces, np.arange(rows) != 7), np.delete(events, 7))
    if (without.coefficients[1] * extreme > 0) == event:  # the row agrees with the rest, and so changes nothing
        assert fitted.coefficients == approx(without.coefficients, rel=1e-6)
    else:
        x = dense(pieces)
        signs = np.where(events, 1, -1)
        residuals = signs * expit(-signs * (x @ fitted.coefficients))
        assert (np.abs(x.T @ residuals) < 1e-4 * (np.abs(x.T) @ np.abs(residuals))).all()


@pytest.mark.parametrize("extreme", [1e13, 1e20, 1e30])
def test_an_extreme_value_that_agrees_with_the_rest_does_not_freeze_its_coefficient(extreme):
    pieces, events = invented()
    without = fit(rows_of(pieces, slice(1, None)), events[1:])
    pieces[0][0], events[0] = extreme, without.coefficients[1] > 0
    assert fit(pieces, events).coefficients == approx(without.coefficients, rel=1e-6)


def test_weights_equal_repeated_rows():
    pieces, events = invented()
    counts = np.random.default_rng(1).integers(0, 5, len(events))
    repeats = np.repeat(np.arange(len(events)), counts)
    weighted, repeated = fit(pieces, events, counts * 1.0), fit(rows_of(pieces, repeats), events[repeats])
    assert weighted.coefficients == approx(repeated.coefficients, rel=1e-9)
    assert (weighted.log_likelihood, *errors(weighted)) == approx(
        (repeated.log_likelihood, *errors(repeated)), rel=1e-9
    )


@pytest.mark.parametrize(
    "shape", [{"rows": 70_000}, {"rows": 70_000, "intercept": -6}, {"rows": 9000, "levels": (60, 40, 2, 2, 3)}]
)
def test_large_rare_and_many_level_tables_match_statsmodels(shape):
    pieces, events = invented(**shape)
    assert (Design.build(pieces, events).sample is not None) == (shape["rows"] == 70_000)
    ours, theirs = fit(pieces, events), peer(pieces, events)
    assert ours.coefficients == approx(theirs.params, rel=1e-8)
    assert (ours.log_likelihood, *errors(ours)) == approx((theirs.llf, *theirs.bse), rel=1e-8)


@pytest.mark.parametrize("hidden", [False, True])
def test_a_flag_on_three_rows_of_a_large_table_is_fitted(hidden):
    """Added to another column, it leaves the two collinear in any sample, though not in the table."""
    pieces, events = invented(100_000)
    flag = np.zeros(len(events))
    flag[[np.flatnonzero(events)[1], np.flatnonzero(~events)[1], np.flatnonzero(~events)[2]]] = 1
    pieces = [*pieces, flag + hidden * pieces[0]]
    expected = peer(pieces, events).params
    found = fit([*pieces, 2 * pieces[1] - pieces[2]], events)
    assert found.free.tolist() == [True] * len(expected) + [False]
    assert found.coefficients[:-1] == approx(expected, rel=1e-8)


def separated(kind, rows):
    (a, b, _, group, other), events = invented(rows)
    flag = (np.arange(rows) % 40 == 0) * 1.0
    events = {
        "complete": a > 0.2,
        "combination": a + b > 0,
        "ties on the boundary": np.where(np.round(a) == 0, events, a > 0),
        "level": events & (group.codes != 2),
        "baseline": events | (group.codes == 0),
        "flag": events & (flag == 0),
        "two levels together": np.where(group.codes == 1, events | (other.codes != 1), events & (other.codes != 1)),
    }[kind]
    return [np.round(a) if kind.startswith("ties") else a, b, flag, group, other], events


KINDS = ["complete", "combination", "ties on the boundary", "level", "baseline", "flag", "two levels together"]


@pytest.mark.parametrize("rows", [300, 50_000])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_separation_is_detected_and_firth_solves_its_equations(kind, rows):
    pieces, events = separated(kind, rows)
    attempt = fit(pieces, events)
    assert attempt.status == "separated"
    steadied = firth(Design.build(pieces, events), attempt.free)
    assert steadied.status == "converged"
    x = dense(pieces)
    logits = x @ steadied.coefficients
    rooted = x * np.sqrt(expit(logits) * expit(-logits))[:, None]
    leverages = (np.linalg.qr(rooted)[0] ** 2).sum(axis=1)
    assert x.T @ (events - expit(logits) + leverages * (0.5 - expit(logits))) == approx(0, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_firth_converges_on_a_leak_given_twice_with_rounding(seed):
    pieces, events = invented(4000, 8, seed=seed)
    leak = np.abs(events - 1e-3 * np.random.default_rng(seed).random(len(events)))
    pieces += [leak.round(7), (1 - leak).round(5)]
    attempt = fit(pieces, events)
    assert (attempt.status, attempt.free.all()) == ("separated", True)
    design = Design.build(pieces, events)
    steadied = firth(design, attempt.free)
    assert steadied.status == "converged"
    assert ((design.logits(steadied.point) > 0) == events).all()


def test_convergence_is_claimed_exactly_when_a_linear_programme_finds_no_separation():
    outcomes = []
    for seed in range(250):
        rng = np.random.default_rng(seed)
        rows = rng.integers(6, 40)
        pieces = [rng.normal(size=rows), rng.poisson(1, rows) * 1.0, Dummies(rng.integers(0, 3, rows), 2)]
        events = rng.random(rows) < expit(2 * pieces[0])
        if events.all() or not events.any():
            continue
        signed = dense(pieces) * np.where(events, 1, -1)[:, None]
        separable = -linprog(-signed.sum(axis=0), -signed, np.zeros(rows), bounds=(-1, 1)).fun > 1e-7
        pieces[0] = pieces[0] * 10.0 ** rng.integers(-6, 7)
        assert fit(pieces, events).status == ("separated" if separable else "converged"), seed
        outcomes.append(separable)
    assert 50 < sum(outcomes) < len(outcomes) - 50


def test_near_collinear_columns_converge_and_exactly_collinear_ones_are_dropped():
    (a, b, c), events = invented(levels=())
    near = fit([a, a + 1e-4 * b], events)
    assert (near.status, near.log_likelihood) == ("converged", approx(fit([a, b], events).log_likelihood, rel=1e-9))
    assert fit([a, b, 3 * a - b + 7, np.full(len(a), 5.0), c], events).free.tolist() == [1, 1, 1, 0, 0, 1]


@pytest.mark.parametrize("pure", [0, 3, 25, 5000])
def test_a_rough_fit_is_within_a_hundredth_of_a_standard_error(pure):
    """`pure` rows make a level in which nobody leaves."""
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=150_000), rng.integers(0, 29, 150_000)
    level[rng.choice(150_000, pure or 40, replace=False)] = 29
    events = (rng.random(150_000) < 1 / (1 + np.exp(1 - x))) & ~((level == 29) & (pure > 0))
    design = Design.build([x, Dummies(level, 29)], events)
    fits = [maximum_likelihood(design, rough=rough) for rough in (False, True)]
    assert {fit.status for fit in fits} == {"separated" if pure else "converged"}
    exact, rough = [firth(design, fits[0].free, rough=rough) for rough in (False, True)] if pure else fits
    assert np.abs((rough.coefficients - exact.coefficients) / np.sqrt(exact.covariance.diagonal())).max() < 0.01


def test_a_sentinel_outside_the_sample_does_not_fling_a_pure_level_away():
    rows, rng = 50_000, np.random.default_rng(0)
    first, second = rng.normal(size=(2, rows))
    levels = rng.integers(0, 3, rows)
    events = (rng.random(rows) < expit(first - 1.5)) & (levels != 0)
    second[rng.choice(rows, 1)] = 999_999_999
    found = firth(Design.build([first, second, Dummies(levels, 2)], events), np.ones(5, bool))
    expected_events = expit(found.coefficients[0] + found.coefficients[1] * first[levels == 0]).sum()
    assert expected_events == approx(0.5, abs=0.01)


def test_a_stand_in_value_that_the_sample_misses_costs_few_sweeps(monkeypatch):
    pieces, events = invented(100_000)
    pieces[0][[11, 5003, 77777]] = 999_999_999
    design, points = Design.build(pieces, events), []
    sweep = design.sweep
    monkeypatch.setattr(design, "sweep", lambda point, curvature: points.append(point) or sweep(point, curvature))
    assert maximum_likelihood(design).status == "converged" and len(points) < 40


@pytest.mark.parametrize("awkward", ["nothing", "rare events", "a rare level", "a long tail", "an extreme value"])
def test_a_large_fit_stops_early_only_where_its_errors_keep_eight_digits(awkward):
    pieces, events = invented(120_000, intercept=-6 if awkward == "rare events" else -0.5)
    if awkward == "a rare level":
        pieces.append(Dummies((np.arange(len(events)) % 8000 == 0).astype(int), 1))
    elif awkward == "a long tail":
        pieces.append(np.random.default_rng(1).lognormal(0, 3, len(events)))
    elif awkward == "an extreme value":
        pieces[0][7], events[7] = 1e6, fit(pieces, events).coefficients[1] < 0
    fitted, x = fit(pieces, events), dense(pieces)
    risks = expit(x @ fitted.coefficients)
    covariance = np.linalg.inv(x.T * (risks * (1 - risks)) @ x)
    assert errors(fitted) == approx(np.sqrt(covariance.diagonal()), rel=1e-8)
    assert covariance @ x.T @ (events - risks) / errors(fitted) == approx(0, abs=1e-8)


@pytest.mark.parametrize("seed", range(20))
def test_the_independent_columns_are_those_that_raise_the_rank(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(30, 10))
    for column in np.flatnonzero(rng.random(10) < seed / 25):
        x[:, column] = x[:, :column] @ rng.integers(-2, 3, column)
    among = rng.random(10) < 0.9
    ranks = [np.linalg.matrix_rank((x * among)[:, : column + 1]) for column in range(10)]
    assert independent_columns(x.T @ x, among).tolist() == (np.diff(ranks, prepend=0) > 0).tolist()


@pytest.mark.parametrize("numbers", [1, 15, 16, 40])
@pytest.mark.parametrize("rows", [100, 1024, 1500])
def test_the_information_is_the_same_for_narrow_and_wide_blocks(numbers, rows):
    pieces, events = invented(rows, numbers)
    design = Design.build(pieces, events)
    point = np.random.default_rng(0).normal(0, 0.1, design.layout.columns)
    x = dense(pieces) @ design.layout.coefficients(np.eye(len(point)))
    risks = expit(x @ point)
    assert design.sweep(point, True).information == approx(x.T * (risks * (1 - risks)) @ x, abs=1e-9)
