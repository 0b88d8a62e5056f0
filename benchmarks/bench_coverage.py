"""How often the 95% intervals hold the truth, in a simulated population where the truth can be integrated."""

import sys

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

import churnlens as cl
from churnlens.action import contact_list
from churnlens.action.effect import Trial, effect
from churnlens.evaluation import Goal, judge

RUNS = 2000
BOUNDS = (0.93, 0.97)
PAYOFF = cl.Payoff.campaign(value=200, offer_cost=15, save_rate=0.3)


def risk(trait, intercept):
    return 1 / (1 + np.exp(-intercept - 1.2 * trait))


def truths(intercept):
    """Per customer, by the midpoint rule over a million quantiles of the trait."""
    trait = ndtri((np.arange(1_000_000) + 0.5) / 1_000_000)
    risks = risk(trait, intercept)
    top, gains = risks[-100_000:], PAYOFF.gain(risks)
    # The rule is the trait plus as much noise again, so its top tenth begins at that quantile times the root of 2.
    by_rule = ndtr(trait - np.sqrt(2) * ndtri(0.9))
    return {
        "auc": (risks * ((1 - risks).cumsum() - (1 - risks) / 2)).sum() / (risks.sum() * (1 - risks).sum()),
        "lift, top 10%": top.mean() / risks.mean(),
        "lift at break-even": risks[gains >= 0].mean() / risks.mean(),
        "payoff at break-even": np.maximum(gains, 0).mean(),
        "payoff, top 5%": gains[-50_000:].sum() / len(risks),
        "churners over a rule": (top.sum() - risks @ by_rule) / len(risks),
    }


def limits(rng, customers, intercept, copies):
    """With `copies` above 1 each customer has that many rows, which are marked as one cluster."""
    trait = rng.normal(size=customers)
    scores, rule = risk(trait, intercept), trait + rng.normal(size=customers)
    actual = rng.random(customers) < scores
    cluster = None if copies == 1 else np.arange(customers).repeat(copies)
    judged, rival = (cl.evaluate(actual.repeat(copies), x.repeat(copies), cluster=cluster) for x in (scores, rule))
    area, rows = judged.auc_interval(), customers * copies
    top = judge(judged, Goal.of(), {"rule": rival})
    even, capped = (judged.decide(PAYOFF, threshold=PAYOFF.break_even, capacity=share) for share in (None, "5%"))
    found = {
        "auc": (area.low, area.high),
        "lift, top 10%": (top.decision.lift_low, top.decision.lift_high),
        "lift at break-even": (even.lift_low, even.lift_high),
        "payoff at break-even": (even.payoff_low / rows, even.payoff_high / rows),
        "payoff, top 5%": (capped.payoff_low / rows, capped.payoff_high / rows),
        "churners over a rule": (top.comparisons[0].low / rows, top.comparisons[0].high / rows),
    }
    if copies == 1:
        resampled = {metric: ends for metric, _, *ends in judged.bootstrap(400, rng.integers(2**32)).iter_rows()}
        found |= {"auc: bootstrap": resampled["auc"], "lift, top 10%: bootstrap": resampled["top_decile_lift"]}
    return found


def score_coverage(customers, intercept, copies=1):
    rng, truth = np.random.default_rng(customers), truths(intercept)
    runs = [limits(rng, customers, intercept, copies) for _ in range(RUNS)]
    return {
        name: np.mean([run[name][0] <= truth[name.split(":")[0]] <= run[name][1] for run in runs]) for name in runs[0]
    }


def tuned_coverage(customers, intercept):
    """The truth is what the threshold that each run chose would earn on new customers."""
    trait = ndtri((np.arange(100_000) + 0.5) / 100_000)
    earns = PAYOFF.gain(risk(trait, intercept))[::-1].cumsum()[::-1] / len(trait) * customers
    rng, held = np.random.default_rng(customers), []
    for _ in range(RUNS):
        points = rng.normal(size=customers)
        chosen = cl.evaluate(rng.random(customers) < risk(points, intercept), points).best(PAYOFF)
        held.append(chosen.payoff_low <= np.interp(chosen.threshold, trait, earns) <= chosen.payoff_high)
    return {"payoff at a tuned line": np.mean(held)}


def campaign_coverage(customers):
    """A list is drawn up, the offer saves the share assumed, and the read-out is set against the promise."""
    rng, ids, held = np.random.default_rng(customers), pl.Series("customer", np.arange(customers)), []
    for seed in range(RUNS):
        risks, values = risk(rng.normal(size=customers), -1.2), rng.lognormal(5.3, 0.6, customers)
        chosen = contact_list(ids, risks, Goal.of(value=values, offer_cost=15, save_rate=0.3), seed=seed)
        contacted = (chosen.assignment["group"] == "contacted").to_numpy()
        left = rng.random(len(contacted)) < chosen.assignment["probability"].to_numpy() * (1 - 0.3 * contacted)
        found = effect(Trial(left, contacted, values=chosen.assignment["value"].to_numpy(), offer_cost=15), "contacted")
        promised = chosen.summary.expected_gain
        held.append([found.gain_low <= promised <= found.gain_high, found.save_rate_low <= 0.3 <= found.save_rate_high])
    return dict(zip(["promised gain", "save rate"], np.mean(held, axis=0), strict=True))


SETTINGS = {
    "1,000 customers, about 110 churners": lambda: score_coverage(1000, -2.6) | tuned_coverage(1000, -2.6),
    "400 customers, about 110 churners": lambda: score_coverage(400, -1.2) | tuned_coverage(400, -1.2),
    "3,000 customers, about 840 churners": lambda: score_coverage(3000, -1.2) | tuned_coverage(3000, -1.2),
    "500 customers in 3 rows each": lambda: score_coverage(500, -1.2, copies=3),
    "campaign among 4,000 customers": lambda: campaign_coverage(4000),
}

if __name__ == "__main__":
    missed = False
    for setting, simulate in SETTINGS.items():
        print(f"{setting}, {RUNS:,} runs")
        for name, share in simulate().items():
            within = BOUNDS[0] <= share <= BOUNDS[1]
            missed |= not within
            print(f"  {name:<28}{share:.1%}{'' if within else '  MISSED'}", flush=True)
    sys.exit(missed)
