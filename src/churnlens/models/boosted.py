"""The challenger: early-stopped LightGBM."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from churnlens.arrays import Floats, Ints
from churnlens.models.trees import Trees, checksum, feature_matrix, load_lightgbm
from churnlens.regression.expressions import Column
from churnlens.regression.factors import Factor, Levels, Number
from churnlens.regression.learning import Pooling, learn_levels, median
from churnlens.regression.sample import Sample
from churnlens.threads import cores

_LARGE = 50_000
_WIDE = 100
_MOST_TREES = 2000
# In a wide table, growing only the later trees again predicts as well as starting afresh.
_SHARE_OF_TREES_KEPT = 0.7


@dataclass(frozen=True)
class BoostedFit:
    trees: Trees
    held_out_logits: Floats  # of the stopping rows, from trees that had not seen them


def fit_boosted(sample: Sample, stopping: Ints, seed: int) -> BoostedFit:
    """Grows trees until the `stopping` rows gain no more. A table that is not large is then refitted whole."""
    lightgbm = load_lightgbm()
    features = tuple(_feature(name, sample) for name in sample.types)
    settings = _settings(len(sample), len(features), seed)
    matrix = feature_matrix(features, sample.columns, len(sample))
    categorical = [place for place, feature in enumerate(features) if isinstance(feature, Levels)]
    whole = lightgbm.Dataset(
        matrix,
        sample.events,
        weight=sample.weights,
        categorical_feature=categorical,
        params=settings,
        free_raw_data=False,
    ).construct()
    growing = np.delete(np.arange(len(sample)), stopping)
    booster = lightgbm.train(
        settings,
        whole.subset(growing),
        _MOST_TREES,
        valid_sets=[whole.subset(stopping)],
        callbacks=[lightgbm.early_stopping(round(2 / settings["learning_rate"]), verbose=False)],
    )
    held_out = booster.predict(matrix[stopping], raw_score=True, num_threads=cores())
    if len(sample) <= _LARGE:
        wanted = round(booster.best_iteration * len(sample) / len(growing))
        kept = int(booster.best_iteration * _SHARE_OF_TREES_KEPT) if len(features) > _WIDE else 0
        start = lightgbm.Booster(model_str=booster.model_to_string(kept)) if kept else None
        booster = lightgbm.train(settings, whole, max(wanted - kept, 1), init_model=start)
    # What follows the trees is a record of settings, the number of threads among them, which would vary by machine.
    text = "".join(booster.model_to_string().partition("end of trees\n")[:2])
    return BoostedFit(Trees(features, text, checksum(text)), held_out)


def _settings(rows: int, columns: int, seed: int) -> dict[str, Any]:
    settings = {
        "objective": "binary",
        "learning_rate": 0.04,
        "num_leaves": 15,
        "min_data_in_leaf": 5,
        "feature_fraction": 0.7,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "lambda_l2": 1.0,
        "feature_pre_filter": False,
        "seed": seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": cores(),
        "verbosity": -1,
    }
    if columns > _WIDE:
        # Among so many columns, fine cuts and deep trees mostly find noise, and take most of the time.
        settings |= {"max_bin": 63, "num_leaves": 8, "learning_rate": 0.06}
    if rows > _LARGE:
        settings |= {"learning_rate": 0.1, "num_leaves": 31, "min_data_in_leaf": 50, "bagging_fraction": 1.0}
    return settings


def _feature(name: str, sample: Sample) -> Factor:
    if sample.types[name].kind == "category":
        return learn_levels(name, sample, Pooling.suited_to(sample))
    values = sample.columns[name]
    bounds = None if np.isnan(values).any() else (float(values.min()), float(values.max()))
    return Number(name, Column(name), median(values), bounds)
