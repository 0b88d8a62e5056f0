"""The contact list and its control group."""

import math

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.proportion import power_proportions_2indep

import churnlens as cl
from churnlens.action import contact_list, read_ids
from churnlens.action.identity import fingerprints, lots
from churnlens.action.power import smallest_detectable_drop
from churnlens.action.roll import Roll
from churnlens.api.contacts import still_here
from churnlens.evaluation import Goal
from churnlens.tables import write_outputs

MONEY = {"value": 200, "offer_cost": 15, "save_rate": 0.3}
IDS = pl.Series("customer", [f"C{row:04}" for row in range(5000)])
RISKS = np.random.default_rng(0).beta(2, 5, 5000)
VALUES = np.random.default_rng(1).lognormal(5, 1, 5000)


def codes(chosen):
    return {finding.code for finding in chosen.findings}


def test_capacity_counts_those_contacted_and_controls_come_on_top():
    chosen = contact_list(IDS, RISKS, Goal.of(**MONEY, capacity=500))
    summary, contacts, assignment = chosen.summary, chosen.contacts, chosen.assignment
    assert (summary.contacted, summary.control, summary.spend, summary.cut_by) == (500, 56, 7500, "capacity")
    assert contacts.columns == ["customer", "rank", "probability", "value", "expected_gain"]
    assert contacts["rank"].to_list() == list(range(1, 501))
    assert contacts["customer"].equals(IDS[chosen.rows])
    assert assignment["customer"].equals(IDS[np.argsort(-RISKS)[:556]])
    assert assignment.filter(group="contacted")["customer"].equals(contacts["customer"])
    assert summary.expected_gain == approx((RISKS[chosen.rows] * 60 - 15).sum())
    assert "A control group of 56 more, a random 10%" in " ".join(chosen.sentences)


@pytest.mark.parametrize("options", [{}, {"capacity": 4000}, {"budget": 1e9}])
def test_nobody_below_break_even_is_listed(options):
    chosen = contact_list(IDS, RISKS, Goal.of(**MONEY, **options))
    assert chosen.assignment.height == np.count_nonzero(RISKS >= 0.25)
    assert (chosen.summary.control, chosen.summary.cut_by) == (round(chosen.assignment.height / 10), "break_even")


def test_limits():
    def size(**options):
        return contact_list(IDS, RISKS, Goal.of(**options), holdout=0).contacts.height

    assert [size(), size(capacity="2%"), size(**MONEY, budget=1000), size(capacity=0)] == [500, 100, 66, 0]
    assert size(threshold=0.5) == np.count_nonzero(RISKS >= 0.5)
    assert contact_list(IDS, RISKS, Goal.of()).contacts.columns == ["customer", "rank", "probability"]


@pytest.mark.parametrize("options", [{"capacity": 300}, {}, {"threshold": 0.4, "capacity": 100}])
def test_the_list_is_the_one_that_was_evaluated(options):
    actual = np.random.default_rng(2).random(5000) < RISKS
    goal = Goal.of(**MONEY | {"value": "worth"}, **options)
    rows = contact_list(IDS, RISKS, goal, values=VALUES, holdout=0).rows
    judged = cl.evaluate(actual, RISKS).decide(cl.Payoff.campaign(VALUES, 15, 0.3), **options)
    assert (len(rows), (actual * VALUES * 0.3 - 15)[rows].sum()) == approx((judged.contacted, judged.payoff))
    assert (np.diff((RISKS * VALUES)[rows]) <= 0).all()


def test_ties_and_controls_follow_the_seed_and_not_the_row_order():
    risks, order, goal = RISKS.round(1), np.random.default_rng(3).permutation(5000), Goal.of(capacity=400)
    chosen = contact_list(IDS, risks, goal).assignment
    assert chosen.equals(contact_list(IDS[order], risks[order], goal).assignment)
    assert set(chosen["customer"]) != set(contact_list(IDS, risks, goal, seed=1).assignment["customer"])


def test_each_place_on_the_list_is_equally_likely_to_be_a_control():
    ids, risks = pl.Series("id", range(40)), np.full(40, 0.5)
    draws = [contact_list(ids, risks, Goal.of(capacity=15), holdout=0.25, seed=seed).assignment for seed in range(200)]
    by_place = np.sum([(draw["group"] == "control").to_numpy() for draw in draws], axis=0)
    by_customer = np.bincount(pl.concat(draws)["id"])
    assert min(stats.chisquare(by_place).pvalue, stats.chisquare(by_customer).pvalue) > 0.001


def test_the_hash_is_as_documented():
    def mixed(state):
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        return state ^ state >> 31

    def lot(key, seed, draw):
        data = key.encode()
        state = mixed(len(data))
        for start in range(0, len(data), 8):
            state = mixed(state ^ int.from_bytes(data[start : start + 8], "little"))
        return mixed(state ^ mixed(mixed(seed) + draw))

    keys = ["7", "007", "12345678", "123456789", "Zoë 顧客", "x" * 100]
    assert mixed(0) == 0xE220A8397B1DCDAF
    assert lots(fingerprints(pl.Series(keys)), 42, 1).tolist() == [lot(key, 42, 1) for key in keys]


def test_an_id_draws_the_same_lot_as_a_number_and_as_text():
    ids, risks = pl.Series("id", range(100)), np.full(100, 0.5)
    lists = [contact_list(ids.cast(kind), risks, Goal.of()).rows.tolist() for kind in (pl.Int32, pl.Float64, pl.String)]
    assert lists[0] == lists[1] == lists[2]


def test_a_repeated_id_is_listed_once_and_a_blank_one_never():
    ids = pl.Series("rank", ["a", "b", "a ", None, " ", "c"])
    chosen = contact_list(ids, np.array([0.5, 0.6, 0.9, 1, 1, 0.1]), Goal.of(capacity=9), holdout=0)
    assert (chosen.rows.tolist(), chosen.contacts.columns[:2]) == ([2, 1, 5], ["rank_id", "rank"])
    assert codes(chosen) == {"contacts_repeated_id", "contacts_without_id"}


@pytest.mark.parametrize(
    "text",
    ["id\n007\n=1+1\nAb\n", "007\n=1+1\nAb\n", "why,ID\nx,7\ny,'=1+1\nz, ab\n", "customer_id;n\n7;1\n=1+1;2\nAB;2\n"],
)
def test_exclusions_match_however_the_file_was_saved(tmp_path, text):
    (tmp_path / "no.csv").write_text(text)
    ids = pl.Series("id", ["007", "=1+1", "Ab", "70", "x"])
    chosen = contact_list(
        ids, np.full(5, 0.5), Goal.of(capacity=9), holdout=0, exclude=read_ids(tmp_path / "no.csv", "id")
    )
    assert (sorted(chosen.contacts["id"]), chosen.summary.excluded) == (["70", "x"], 3)


@pytest.mark.parametrize("text", ["007\n", "007", "007\n007\n"])
def test_an_exclusion_file_may_hold_one_id(tmp_path, text):
    (tmp_path / "no.txt").write_text(text)
    assert "007" in read_ids(tmp_path / "no.txt", "id")


def test_last_times_contacts_can_be_excluded(tmp_path):
    ids = pl.Series("id", [f"{sign}{row}x" for row in range(50) for sign in "=+-@"])
    first = contact_list(ids, RISKS[:200], Goal.of(capacity=50))
    write_outputs(tmp_path, {"assignment.csv": first.assignment})
    second = contact_list(ids, RISKS[:200], Goal.of(capacity=50), exclude=read_ids(tmp_path / "assignment.csv", "id"))
    assert second.contacts.height == 50
    assert set(second.assignment["id"]).isdisjoint(first.assignment["id"])


def test_an_exact_match_excludes_only_that_customer():
    ids = pl.Series("id", ["7", "007"])
    assert contact_list(ids, np.ones(2), Goal.of(capacity=2), exclude=read_ids([7])).rows.tolist() == [1]
    assert codes(contact_list(ids, np.ones(2), Goal.of(), exclude=read_ids({"z"}))) == {"exclude_unmatched"}


@pytest.mark.parametrize("rows", [0, 1, 2, 9])
@pytest.mark.parametrize("holdout", [0, 0.1, 0.9])
def test_short_lists(rows, holdout):
    for goal in (Goal.of(), Goal.of(**MONEY), Goal.of(value=VALUES[:rows], offer_cost=1e6, save_rate=0.1)):
        chosen = contact_list(IDS[:rows], RISKS[:rows], goal, holdout=holdout)
        assert chosen.assignment.height == chosen.summary.contacted + chosen.summary.control <= rows
        assert "nan" not in " ".join(chosen.sentences)


def test_refusals():
    with pytest.raises(cl.ChurnlensError, match="nobody to contact"):
        contact_list(IDS, RISKS, Goal.of(), holdout="100%")
    with pytest.raises(cl.ChurnlensError, match="threshold="):
        contact_list(IDS, RISKS, Goal.of(recall=0.5))


@pytest.mark.parametrize(("rate", "contacted", "control"), [(0.5, 900, 100), (0.1, 5000, 5000), (0.9, 40, 400)])
def test_the_smallest_detectable_effect_has_80_percent_power(rate, contacted, control):
    drop = smallest_detectable_drop(rate, contacted, control)
    assert power_proportions_2indep(-drop, rate, contacted, control / contacted).power == approx(0.8, abs=1e-3)
    assert math.isnan(smallest_detectable_drop(0.05, 20, 2))


@pytest.mark.parametrize("size", [1, 7, 150])
def test_ids_in_pieces_give_the_list_of_the_whole(size):
    rng = np.random.default_rng(size)
    ids = pl.Series("id", [f" 0C{n}" if n % 11 else None for n in rng.integers(0, 250, 300)])
    roll = Roll("id", lambda: (ids[start : start + size] for start in range(0, len(ids), size)))
    gone, exclude = rng.random(300) < 0.2, pl.Series([f"c{n}" for n in range(20)])
    here = still_here(gone, roll)
    assert here.tolist() == [
        not left and (own is None or own not in ids.filter(gone)) for own, left in zip(ids, gone, strict=True)
    ]
    whole, pieces = (
        contact_list(given, RISKS[:300][here], Goal.of(capacity=60), exclude=exclude)
        for given in (ids.filter(here), roll.only(here))
    )
    assert pieces.assignment.equals(whole.assignment)
    assert (pieces.summary.excluded, pieces.findings) == (whole.summary.excluded, whole.findings)
    assert whole.summary.excluded > 5
    assert whole.assignment["id"].is_unique().all()


def test_an_id_has_one_key_in_every_piece():
    roll = Roll("id", lambda: [pl.Series(["17.0", "18.0"]), pl.Series(["17.0", "NEW"])])
    chosen = contact_list(roll, np.array([0.9, 0.1, 0.8, 0.2]), Goal.of(capacity=2), holdout=0)
    assert chosen.contacts["id"].to_list() == ["17.0", "NEW"]


@pytest.mark.parametrize("ids", [pl.Series("id", [1, 2], pl.Duration), pl.Series("id", [[1], [2]])])
def test_what_cannot_be_an_id_is_refused_by_name(ids):
    with pytest.raises(cl.ChurnlensError, match=r"'id' holds .* cannot be IDs"):
        contact_list(ids, np.ones(2), Goal.of())
