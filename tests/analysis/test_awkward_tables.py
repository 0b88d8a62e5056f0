"""Any table gives a study whose model scores it, or a churnlens error."""

import json

import numpy as np
import polars as pl
import pytest

import churnlens as cl

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "huge": lambda rng, n: rng.normal(size=n) * 1e12 + 1e15,
    "tiny": lambda rng, n: rng.random(n) * 1e-12,
    "skewed": lambda rng, n: np.exp(rng.normal(0, 4, n)),
    "counts": lambda rng, n: rng.poisson(0.3, n),
    "one odd row": lambda rng, n: (np.arange(n) == 3) * 7.0,
    "mostly blank": lambda rng, n: np.where(rng.random(n) < 0.95, np.nan, rng.normal(size=n)),
    "one value or blank": lambda rng, n: np.where(rng.random(n) < 0.5, np.nan, 1.0),
    "flag": lambda rng, n: rng.random(n) < 0.3,
    "levels": lambda rng, n: rng.choice(["a", "b", "(other)", "(blank)", ""], n),
    "one odd level": lambda rng, n: np.where(np.arange(n) == 5, "odd", "usual"),
    "many levels": lambda rng, n: np.char.add("city ", rng.zipf(1.3, n).clip(max=300).astype(str)),
    "day": lambda rng, n: np.datetime64("2024-01-01") + rng.integers(0, 400, n),
    "probability": lambda rng, n: rng.random(n),
}
OPTIONS = [
    {},
    {"model": "linear", "class_weight": "balanced"},
    {"model": "flexible", "value": 100, "offer_cost": 5, "save_rate": 0.3},
    {"model": "boosted", "capacity": 7},
    {"select": "bic", "recall": 0.5},
    {"penalty": "lasso", "payoff": "tp=10,fp=-3"},
    {"model": "flexible", "test_share": 0.3, "base_rate": 0.02},
    {"model": "linear", "repeats": 2, "threshold": 0.99},
]


@pytest.mark.parametrize("seed", range(24))
def test_a_study_or_an_error(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([14, 40, 150, 600]))
    names = rng.choice(list(COLUMNS), rng.integers(1, 6), replace=False)
    table = pl.DataFrame({str(name): COLUMNS[name](rng, rows) for name in names})
    table = table.with_columns(churned=rng.random(rows) < rng.choice([0.05, 0.4, 0.9]))
    try:
        study = cl.study(table, "churned", **OPTIONS[seed % len(OPTIONS)])
    except cl.ChurnlensError as error:
        assert any(cause in str(error) for cause in ("of each outcome", "no column to", "only", "Both outcomes"))
        return
    assert json.loads(study.results_json())["verdict"]["headline"] in study.verdict
    study.model.save(tmp_path / "model.json")
    risks = cl.load(tmp_path / "model.json").predict(table)
    assert ((risks > 0) & (risks < 1)).sum() == study.scores["probability"].is_between(0, 1).sum() == rows
