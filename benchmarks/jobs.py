"""Every public function and command as a job: its name, then our runner followed by its peers'."""

import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import rapidstats
import statsmodels.api as sm
from sklearn import calibration, metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import churnlens as cl
from benchmarks import bench_fit
from churnlens.history import delivery_company
from churnlens.sklearn import ChurnClassifier

PAYOFF = cl.Payoff(tp=9, fp=-1)


def pipeline():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector("^x")), (OneHotEncoder(handle_unknown="ignore"), make_column_selector("^c[0-9]"))
    )
    return make_pipeline(encoder, LogisticRegression())


def commands(folder, *lines):
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    return {
        f"churnlens {line.split()[0]}": (partial(run, [sys.executable, "-m", "churnlens", *line.split()]),)
        for line in lines
    }


def table_jobs(table, folder):
    frame = bench_fit.as_pandas(table.drop("customer_id", strict=False))
    formula = "churned ~ " + " + ".join(frame.columns[:-1])
    model = cl.logistic(table, formula)
    model.save(folder / "model.json")
    scores = model.predict(table)
    row = pl.int_range(pl.len())
    arms = table.select("churned", arm=row % 10 > 0, probability=scores, tenure=row % 72)
    table.write_csv(folder / "table.csv")
    arms.write_csv(folder / "arms.csv")
    return {
        **regression_jobs(frame, formula),
        **model_jobs(model, table, frame, folder),
        **score_jobs(arms),
        **study_jobs(table, frame),
        **commands(
            folder,
            "fit table.csv --target churned --model linear -o fit",
            "score model.json table.csv -o score",
            "evaluate arms.csv --target churned --score probability -o evaluate",
            "campaign arms.csv --outcome churned --group arm --control false -o campaign",
            "sql model.json --table customers",
        ),
    }


def regression_jobs(frame, formula):
    """Each includes its fit, since a model remembers its check-up."""
    many_levels = len(frame["c0"].cat.categories) > 100
    fitters = [bench_fit.glum] if many_levels else [bench_fit.scikit_learn, bench_fit.statsmodels]

    def ours(*methods, **options):
        def work():
            model = cl.logistic(frame, formula, **options)
            return [getattr(model, method)() for method in methods]

        return work

    def theirs(question):
        def work():
            x, y = bench_fit.dense(frame.dropna())
            return question(sm.Logit(y, sm.add_constant(x), check_rank=False).fit(disp=0))

        return [] if many_levels else [work]  # dense dummies would take minutes

    # The peer needs rows × columns² of memory for these.
    effects = theirs(lambda fit: fit.get_margeff().margeff_se) if frame.shape[1] < 50 else []
    smaller = formula.rpartition(" + ")[0]
    return {
        "logistic": (lambda: bench_fit.ours(frame), *(lambda fit=fit: fit(frame.dropna()) for fit in fitters)),
        "summary": (lambda: repr(cl.logistic(frame, formula)), *theirs(lambda fit: str(fit.summary()))),
        "marginal_effects": (ours("marginal_effects"), *effects),
        "influence": (ours("influence"), *theirs(lambda fit: fit.get_influence().cooks_distance)),
        "vif": (ours("vif"), *theirs(lambda fit: np.linalg.inv(np.corrcoef(fit.model.exog[:, 1:].T)))),
        "goodness_of_fit, hosmer_lemeshow": (ours("goodness_of_fit", "hosmer_lemeshow"),),
        "form_advice, verdict": (ours("form_advice", "verdict"),),
        "drop_one": (ours("drop_one"),),
        "associations, rates": (ours("associations", "rates"),),
        "checkup": (ours("checkup"),),
        "compare models": (lambda: cl.logistic(frame, formula).compare(cl.logistic(frame, smaller)),),
        "robust errors": (ours("coefficients", errors="robust"),),
        "stepwise": (ours("selection", select="bic"),),
        "lasso": (ours("coefficients", penalty="lasso"),),
    }


def model_jobs(model, table, frame, folder):
    fitted = pipeline().fit(frame, frame["churned"])
    return {
        "predict": (lambda: model.predict(frame), lambda: fitted.predict_proba(frame)),
        "explain": (lambda: model.explain(table),),
        "drift": (lambda: model.drift(table),),
        "score": (lambda: model.score(table).results(),),
        "save, load, to_sql": (lambda: (model.save(folder / "copy.json"), cl.load(folder / "copy.json").to_sql("t")),),
    }


def score_jobs(arms):
    y, scores = arms["churned"].to_numpy(), arms["probability"].to_numpy()
    judged = partial(cl.evaluate, y, scores)
    measures = rapidstats.metrics.roc_auc, rapidstats.metrics.average_precision, rapidstats.metrics.brier_loss

    def each(*questions):
        def work():
            evaluation = judged()
            return [question(evaluation) for question in questions]

        return work

    def curves_and_log_rank():
        curves = [sm.SurvfuncRight(part["tenure"], part["churned"]) for part in arms.partition_by("arm")]
        tables = [(curve.summary(), curve.quantile(0.5), curve.quantile_ci(0.5)) for curve in curves]
        return tables, sm.duration.survdiff(*(arms[name].to_numpy() for name in ("tenure", "churned", "arm")))

    return {
        "evaluate": (
            each(lambda e: (e.auc, e.average_precision, e.brier)),
            lambda: [measure(y, scores) for measure in measures],
        ),
        "roc, precision_recall": (
            each(lambda e: (e.roc(), e.precision_recall())),
            lambda: (metrics.roc_curve(y, scores), metrics.precision_recall_curve(y, scores)),
        ),
        "at": (each(lambda e: e.at(0.3)), lambda: rapidstats.metrics.confusion_matrix(y, scores >= 0.3)),
        "reliability": (
            each(lambda e: e.reliability()),
            lambda: calibration.calibration_curve(y, scores, n_bins=10, strategy="quantile"),
        ),
        "bootstrap": (each(lambda e: e.bootstrap(200)), lambda: rapidstats.Bootstrap(200).roc_auc(y, scores)),
        "auc_interval, calibration": (each(lambda e: (e.auc_interval(), e.calibration())),),
        "top, gains, deciles, thresholds": (each(lambda e: (e.top(50), e.gains(), e.deciles(), e.thresholds())),),
        "best, decide, payoff_curve": (each(lambda e: (e.best(PAYOFF), e.decide(PAYOFF), e.payoff_curve(PAYOFF))),),
        "by": (each(lambda e: e.by(arms["tenure"])),),
        "compare": (lambda: cl.compare(y, {"a": scores, "b": scores.round(1)}, payoff=PAYOFF).results(),),
        "campaign": (lambda: cl.campaign(arms, group="arm", control=False, outcome="churned").results(),),
        "survival": (lambda: cl.survival(arms, time="tenure", target="churned", by="arm"), curves_and_log_rank),
    }


def study_jobs(table, frame):
    x, y = frame.drop(columns="churned"), frame["churned"]
    return {
        "ChurnClassifier, linear": (lambda: ChurnClassifier("linear").fit(x, y), lambda: pipeline().fit(x, y)),
        "study, linear": (
            lambda: cl.study(table, "churned", model="linear"),
            lambda: cross_val_predict(pipeline(), x, y, method="predict_proba"),
        ),
        "study, auto, a quarter of the rows": (lambda: cl.study(table.gather_every(4), "churned").report(),),
    }


def log_jobs(customers, folder):
    company = delivery_company(customers, seed=7)
    company.orders.write_csv(folder / "orders.csv")

    def call(name, *arguments):
        return (lambda: getattr(cl.OrderLog(**company.arguments()), name)(*arguments),)

    by_window = "plan", "drop_off", "drop_off_worth", "survival", "paths", "flow", "value", "study"
    return {
        "snapshots": call("snapshots", ["2024-10-01", "2025-01-01", "2025-04-01"], "30d"),
        "recipe": call("recipe", "2025-01-01", "30d"),
        "window_advice": call("window_advice"),
        "retention": call("retention"),
        **{name: call(name, "30d") for name in by_window},
        **commands(folder, "orders orders.csv --id customer_id --time ordered_at -o orders"),
    }
