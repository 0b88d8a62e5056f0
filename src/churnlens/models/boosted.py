"""The challenger: early-stopped LightGBM."""

from dataclasses import dataclass

import numpy as np

from churnlens.arrays import Floats, Ints
from churnlens.models.trees import Trees, checksum, feature_matrix, load_lightgbm
from churnlens.regression.expressions import Column
from churnlens.regression.factors import Factor, Levels, Number
from churnlens.regression.learning import Pooling, learn_levels, median
from churnlens.regression.sample import Sample
from churnlens.threads import cores

_LARGE = 50_000
_MOST_TREES = 2000


@dataclass(frozen=True)
class BoostedFit:
    trees: Trees
    held_out_logits: Floats  # of the stopping rows, from trees that had not seen them


def fit_boosted(sample: Sample, stopping: Ints, seed: int) -> BoostedFit:
    """Grows trees until the `stopping` rows gain no more. A table that is not large is then refitted whole."""
    lightgbm = load_lightgbm()
    features = tuple(_feature(name, sample) for name in sample.types)
    large = len(sample) > _LARGE
    settings = {
        "objective": "binary",
        "learning_rate": 0.1 if large else 0.04,
        "num_leaves": 31 if large else 15,
        "min_data_in_leaf": 50 if large else 5,
        "feature_fraction": 0.7,
        "bagging_fraction": 1.0 if large else 0.8,
        "bagging_freq": 1,
        "lambda_l2": 1.0,
        "feature_pre_filter": False,
        "seed": seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": cores(),
        "verbosity": -1,
    }
    matrix = feature_matrix(features, sample.columns, len(sample))
    categorical = [place for place, feature in enumerate(features) if isinstance(feature, Levels)]
    whole = lightgbm.Dataset(
        matrix, sample.events, weight=sample.weights, categorical_feature=categorical, params=settings
    ).construct()
    growing = np.delete(np.arange(len(sample)), stopping)
    booster = lightgbm.train(
        settings,
        whole.subset(growing),
        _MOST_TREES,
        valid_sets=[whole.subset(stopping)],
        callbacks=[lightgbm.early_stopping(20 if large else 50, verbose=False)],
    )
    held_out = booster.predict(matrix[stopping], raw_score=True, num_threads=cores())
    if not large:
        booster = lightgbm.train(settings, whole, max(round(booster.best_iteration * len(sample) / len(growing)), 1))
    # What follows the trees is a record of settings, the number of threads among them, which would vary by machine.
    text = "".join(booster.model_to_string().partition("end of trees\n")[:2])
    return BoostedFit(Trees(features, text, checksum(text)), held_out)


def _feature(name: str, sample: Sample) -> Factor:
    if sample.types[name].kind == "category":
        return learn_levels(name, sample, Pooling.suited_to(sample))
    values = sample.columns[name]
    bounds = None if np.isnan(values).any() else (float(values.min()), float(values.max()))
    return Number(name, Column(name), median(values), bounds)
