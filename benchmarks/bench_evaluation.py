"""Judging scores, beside rapidstats and scikit-learn; then the time of a whole judgement and of a contact list."""

import numpy as np
import polars as pl
import rapidstats
from sklearn import metrics

import churnlens as cl
from benchmarks.harness import race, seconds
from churnlens.action import contact_list
from churnlens.evaluation import Goal, judge


def scored(rows, decimals=None):
    rng = np.random.default_rng(rows)
    scores = 1 / (1 + np.exp(1.2 - 1.3 * rng.normal(size=rows)))
    return rng.random(rows) < scores, scores if decimals is None else scores.round(decimals)


def measures(job, actual, scores, target=None, rounds=3):
    columns = pl.Series(actual), pl.Series(scores)

    def ours():
        judged = cl.evaluate(actual, scores)
        return judged.auc, judged.average_precision, judged.brier

    rapid = rapidstats.metrics.roc_auc, rapidstats.metrics.average_precision, rapidstats.metrics.brier_loss
    learn = metrics.roc_auc_score, metrics.average_precision_score, metrics.brier_score_loss
    peers = {
        "rapidstats": lambda: [measure(*columns) for measure in rapid],
        "scikit-learn": lambda: [measure(actual, scores) for measure in learn],
    }
    race(f"AUC, average precision, Brier: {job}", ours, peers, target, rounds, np.allclose)


def bootstrap(job, actual, scores, rounds=3):
    """Ours gives six measures; the peer gives the AUC alone, by each of its samplers."""

    def ours():
        return cl.evaluate(actual, scores).bootstrap(1000).select("low", "estimate", "high").row(0)

    def rapid(sampler):
        # Chunks make both samplers quicker, and without them the Poisson one crashes at this size.
        resampler = rapidstats.Bootstrap(1000, seed=0, sampling_method=sampler, chunksize=100)
        return lambda: resampler.roc_auc(actual, scores)

    def agree(first, second):
        return np.allclose(first, second, atol=0.2 * (first[2] - first[0]))

    peers = {f"rapidstats {sampler}": rapid(sampler) for sampler in ("poisson", "multinomial")}
    race(f"1,000 resamples of {job}", ours, peers, 10, rounds, agree)


def whole_jobs(rows):
    actual, scores = scored(rows)
    rng = np.random.default_rng(0)
    rule, values = (10 * scores + rng.normal(0, 2, rows)).round(), rng.lognormal(5, 0.7, rows)
    ids = "C-" + pl.Series("customer", rng.permutation(rows)).cast(pl.String)
    goal = Goal.of(value=values, offer_cost=15, save_rate=0.3)
    judging, _ = seconds(lambda: judge(cl.evaluate(actual, scores), goal, {"rule": cl.evaluate(actual, rule)}))
    listing, _ = seconds(lambda: contact_list(ids, scores, goal))
    print(f"{rows:,} customers: judgement against a rule {judging:.3g} s, contact list {listing:.3g} s")


if __name__ == "__main__":
    measures("7,000 scores", *scored(7_000))
    measures("1M scores rounded to 3 decimals", *scored(1_000_000, decimals=3))
    measures("10M scores", *scored(10_000_000), target=5)
    bootstrap("100k scores", *scored(100_000))
    whole_jobs(7_000)
    whole_jobs(1_000_000)
