"""Undefined figures, bad input and the command line."""

import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import churnlens as cl
from churnlens.cli.main import main
from churnlens.evaluation import Goal
from tests.evaluation.samples import calibrated
from tests.support import CASES


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize("outcome", [0, 1])
def test_one_class_is_undefined(outcome):
    review = cl.compare([outcome] * 4, {"model": [0.1, 0.2, 0.3, 0.4], "rule": [4, 3, 2, 1]})
    section = review.results()["evaluation"]
    assert [section[name] for name in ("auc", "auc_low", "average_precision", "ks")] == [None] * 4
    assert section["brier"] > 0
    assert "undefined" in review.verdict
    assert "one_class" in codes(review)


def test_nobody_flagged_is_undefined():
    line = cl.evaluate([0, 1, 1], [0.1, 0.2, 0.3]).at(0.9)
    assert all(map(math.isnan, [line.precision, line.mcc, line.lift, line.p_value]))
    assert (line.recall, line.to_dict()["precision"]) == (0, None)
    assert "undefined" in repr(line)


def test_wrong_certainty_is_not_clipped():
    judged = cl.evaluate([1, 0, 1, 0], [0.0, 0.2, 0.8, 0.5])
    assert judged.log_loss == judged.bootstrap(50).filter(metric="log_loss")["high"].item() == math.inf
    assert "certain_and_wrong" in codes(judged)
    assert cl.evaluate([1, 0], [1.0, 0.0]).log_loss == 0


def test_a_reversed_score_is_reported_as_it_is():
    judged = cl.evaluate([1, 1, 0, 0], [10, 30, 20, 40])
    assert (judged.auc, math.isnan(judged.brier), judged.reliability().height) == (0.25, True, 0)
    assert codes(judged) >= {"auc_below_half", "not_probabilities"}


def test_blank_outcomes_are_left_out_with_their_values():
    judged = cl.evaluate([1, None, 0, 1], [0.9, None, 0.2, 0.6])
    assert (judged.n, judged.auc) == (3, 1)
    assert judged.payoff(cl.Payoff.campaign([100, 999, 5, 10], 0, 1), 0.5) == 110
    assert judged.by(["a", "b", "a", "a"])["segment"].to_list() == ["a"]


@pytest.mark.parametrize("wrap", [list, tuple, np.array, pd.Series, pl.Series, lambda x: pd.DataFrame({"x": x})])
def test_any_container_will_do(wrap):
    assert cl.evaluate(wrap(["No", "Yes", "No", "Yes"]), wrap([1, 4, 3, 2])).auc == 0.75


@pytest.mark.parametrize("seed", range(60))
def test_tiny_samples_never_crash(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(1, 7)
    actual, scores, rule = rng.integers(0, 2, rows), rng.integers(0, 3, rows) / 2, rng.integers(-1, 3, rows)
    extras = {"weights": rng.random(rows) * 3} if seed % 3 == 0 else {"cluster": rule} if seed % 3 == 1 else {}
    money = {"offer_cost": rng.choice([0, 15]), "save_rate": rng.choice([0, 0.3])}
    goals = [
        {},
        {"value": 200, **money},
        {"value": rule * 90.0, "capacity": 2, **money},
        {"precision": 1},
        {"capacity": 0},
    ]
    for options in goals:
        review = cl.compare(actual, {"model": scores, "rule": rule}, by=rule, **extras, **options)
        assert json.loads(review.results_json())["decision"]["contacted"] <= review.evaluation.n + 1e-9
        assert "nan" not in review.verdict
    assert review.evaluation.bootstrap(5, threshold=0.5).height == 17


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cl.evaluate([0, 1, 1], [0.1, 0.2]), "3 outcomes but 2"),
        (lambda: cl.evaluate([0, 1], [0.1, None]), "missing in row 2"),
        (lambda: cl.evaluate([0, 1], np.array([np.inf, 0])), "infinite in row 1"),
        (lambda: cl.evaluate([0, 1], ["low", "high"]), "'score'"),
        (lambda: cl.evaluate([0, 1], np.eye(2)), r"\[:, 1\]"),
        (lambda: cl.evaluate([], []), "no outcomes"),
        (lambda: cl.evaluate("Churn", "score"), "themselves"),
        (lambda: cl.evaluate(["a", "b"], [0.1, 0.2]), "positive="),
        (lambda: cl.evaluate([0, 1], [0.1, 0.2], weights=[1, -1]), "row 2 has -1"),
        (lambda: cl.evaluate([0, 1], [0.1, 0.2], weights=[0, 0]), "no customers"),
        (lambda: cl.evaluate([0, 1], [0.1, 0.2], cluster=[1]), "2 outcomes but 1"),
        (lambda: cl.evaluate([0, 1], [0.1, 0.2]).top(0.1), "share="),
        (lambda: cl.evaluate([0, 1], [0.1, 0.2]).at(math.nan), "threshold="),
        (lambda: cl.evaluate([0, 1], [1, 2]).payoff(cl.Payoff(tp=1)), "threshold="),
        (lambda: cl.evaluate([0, 1], [0.1, 0.2]).payoff(cl.Payoff.campaign("worth", 1, 0.3)), "'worth'"),
        (
            lambda: cl.evaluate([0, 1], [0.1, 0.2]).payoff(cl.Payoff.campaign([1, 2, 3], 1, 0.3)),
            "but 3 customer values",
        ),
        (lambda: cl.evaluate([0, 1] * 150, range(300)).by(range(300)), "limit is 200"),
        (lambda: cl.evaluate([1, 1], [0.1, 0.2]).decide(youden=True), "same outcome"),
        (lambda: cl.compare([0, 1], [[0.1, 0.2]]), "by name"),
        (lambda: Goal.of(value=200), "offer_cost= and save_rate="),
        (lambda: Goal.of(value=200, offer_cost=-1, save_rate=0.3), "0 or more"),
        (lambda: Goal.of(value=200, offer_cost=1, save_rate=30), "0.3 or 30%"),
        (lambda: Goal.of("tp=1", value=200), "not both"),
        (lambda: Goal.of("tp=1,xx=2"), "tp=45,fp=-15"),
        (lambda: Goal.of("tp=1,tp=2"), "at most once"),
        (lambda: Goal.of("tp=1,000"), "tp=45,fp=-15"),
        (lambda: Goal.of("fn=100,fp=10"), "costs as negative"),
        (lambda: Goal.of(budget=100), "offer_cost="),
        (lambda: Goal.of(capacity=2.5), "500 or a share"),
        (lambda: Goal.of(capacity="150%"), "capacity="),
        (lambda: Goal.of(recall=0.5, threshold=0), "only one"),
    ],
)
def test_bad_input_names_the_remedy(call, message):
    with pytest.raises(cl.ChurnlensError, match=message):
        call()


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["evaluate", *map(str, arguments)])
    return stopped.value.code, *capsys.readouterr()


def test_the_command_agrees_with_the_library(tmp_path, capsys):
    actual, scores, rule = calibrated(400, decimals=3)
    values = np.arange(400.0)
    columns = {"ID": [f"secret{row}" for row in range(400)], "Left": np.where(actual, "yes", "no"), "p": scores}
    table = pl.DataFrame(columns | {"days": rule, "worth": values, "plan": ["a", "b"] * 200})
    table.write_csv(tmp_path / "in.csv", separator=";", decimal_comma=True)
    options = "--target left --score p --score days --value worth --offer-cost 15 --save-rate 30% --by plan --json"
    status, out, _ = run(capsys, tmp_path / "in.csv", *options.split(), "-o", tmp_path / "out")
    found = json.loads(out)
    expected = cl.compare(actual, {"p": scores, "days": rule}, payoff=cl.Payoff.campaign(values, 15, 0.3))
    assert (status, out) == (0, (tmp_path / "out" / "results.json").read_text())
    assert found["evaluation"]["auc"] == approx(expected.evaluation.auc)
    assert found["decision"]["payoff"] == approx(expected.decision.payoff)
    assert [each["verdict"] for each in found["comparisons"]] == [c.verdict for c in expected.comparisons.values()]
    assert [each["segment"] for each in found["segments"]] == ["a", "b"]
    assert "secret" not in out


def test_the_command_speaks_plainly(capsys):
    given = CASES / "tied_scores.csv", "--target", "churned", "--score"
    status, out, _ = run(capsys, *given, "score", "--capacity", "5")
    assert status == 0
    assert "score >= 0.6, taking 37.5% of those tied" in out
    status, out, err = run(capsys, *given, "scor")
    assert (status, out) == (2, "")
    assert "Did you mean 'score'" in err
