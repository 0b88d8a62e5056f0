"""How good the default model is on the public tables, beside early-stopped LightGBM on the same folds."""

import statistics
import warnings

import lightgbm
import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import churnlens as cl
from benchmarks.harness import public, seconds
from churnlens.analysis.customers import ColumnChoices, read_customers
from churnlens.analysis.validation import k_fold
from churnlens.models.flexible import fit_flexible
from churnlens.tables import open_table

TABLES = {
    "telco.csv": ("Churn", None),
    "bank_churn.csv": ("Exited", None),
    "card_churn.csv": ("Attrition_Flag", None),
    "telecom_3333.csv": ("churn", None),
    "iranian_churn.csv": ("Churn", None),
    "ecommerce_churn.xlsx": ("Churn", None),
    "return_customers.csv": ("returnCustomer", 0),
}


def early_stopped(x, y, categorical):
    """Rate 0.03, 15 leaves, 0.8 of rows and columns, stopped on 15% of the rows and refitted on all."""
    settings = {"learning_rate": 0.03, "num_leaves": 15, "subsample": 0.8, "subsample_freq": 1}
    settings |= {"colsample_bytree": 0.8, "verbosity": -1, "random_state": 0}
    grow_x, stop_x, grow_y, stop_y = train_test_split(x, y, test_size=0.15, stratify=y, random_state=0)
    stopped = lightgbm.LGBMClassifier(n_estimators=3000, **settings).fit(
        grow_x,
        grow_y,
        eval_set=[(stop_x, stop_y)],
        categorical_feature=categorical,
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    whole = lightgbm.LGBMClassifier(n_estimators=stopped.best_iteration_, **settings)
    return whole.fit(x, y, categorical_feature=categorical)


def matrix(sample):
    return np.column_stack([np.where(sample.is_blank(name), np.nan, sample.columns[name]) for name in sample.types])


def lightgbm_auc(sample):
    categorical = [place for place, column in enumerate(sample.types.values()) if column.kind == "category"]
    events, scores = [], []
    for split in k_fold(sample, 5, 1, seed=0).judging:
        model = early_stopped(matrix(split.train), split.train.events, categorical)
        events.append(split.test.events)
        scores.append(model.predict_proba(matrix(split.test))[:, 1])
    return roc_auc_score(np.concatenate(events), np.concatenate(scores))


def one_bag_ebm(sample):
    kinds = ["nominal" if column.kind == "category" else "continuous" for column in sample.types.values()]
    ExplainableBoostingClassifier(feature_types=kinds, outer_bags=1, n_jobs=1).fit(matrix(sample), sample.events)


def main():
    warnings.simplefilter("ignore")
    print("| Table | Rule | Linear | Flexible | Boosted | Chosen | LightGBM", end=" ")
    print("| Calibration slope | Study | Flexible fit | EBM fit |")
    print("|---" * 11 + "|")
    ratios = []
    for name, (target, churned) in TABLES.items():
        took, study = seconds(lambda n=name, t=target, c=churned: cl.study(public(n), t, churned=c))
        sample = read_customers(open_table(public(name)), ColumnChoices(target, churned), None, seed=0).sample
        flexible = min(seconds(lambda s=sample: fit_flexible(s))[0] for _ in range(3))
        ebm = seconds(lambda s=sample: one_bag_ebm(s))[0]
        ratios.append(ebm / flexible)
        fit = study.evaluation.calibration()
        cells = [name.partition(".")[0], *(f"{auc:.4f}" for auc in study.ladder["auc"][1:]), study.model.kind]
        cells += [f"{lightgbm_auc(sample):.4f}", f"{fit.slope:.2f} ({fit.slope_low:.2f} to {fit.slope_high:.2f})"]
        print("|", " | ".join([*cells, f"{took:.1f} s", f"{flexible:.2f} s", f"{ebm:.1f} s"]), "|", flush=True)
    print(f"Flexible fit against a one-bag EBM, at the median table: {statistics.median(ratios):.0f}x (target 10x)")


if __name__ == "__main__":
    main()
