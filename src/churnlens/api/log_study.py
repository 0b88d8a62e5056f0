"""`OrderLog.study` and `churnlens orders`: the whole job on a log of orders."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

import msgspec
import numpy as np
import polars as pl

from churnlens import history
from churnlens.action import DEFAULT_HOLDOUT
from churnlens.action.identity import fingerprints, keys_of, lots
from churnlens.analysis.audit import without
from churnlens.analysis.backtest import backtest, log_rules, without_closed
from churnlens.analysis.customers import value_column
from churnlens.analysis.hindsight import audit_features
from churnlens.analysis.investigation import Investigation, investigate
from churnlens.analysis.ladder import one_column_candidate
from churnlens.analysis.log_terms import linear_terms
from churnlens.analysis.training import Method, fit_linear, model_kind
from churnlens.api.study import Study
from churnlens.api.subject import Listing, Pool, Subject, taken_from
from churnlens.arrays import Floats
from churnlens.errors import DataError, OptionError
from churnlens.evaluation import Goal
from churnlens.findings import Finding
from churnlens.history import Log, Plan, Recipe
from churnlens.models.log_recipe import EXPECTED_SPEND, MARGIN_VALUE, LogRecipe, goal_with_margin, margin_share
from churnlens.models.model import compared_with, trained_model
from churnlens.models.scorer import probabilities
from churnlens.regression.options import FitOptions
from churnlens.regression.sample import Sample
from churnlens.tables import Outcome, cluster_codes, open_table
from churnlens.wording import count, money, option, percent

_MOST_SNAPSHOTS = 1_000_000
_SAMPLING_DRAW = 2


def study_log(
    log: Log,
    plan: Plan,
    recipe: Recipe,
    said: Iterable[Finding],
    *,
    advised: bool,
    kept: Collection[str],
    dropped: Collection[str],
    margin: float | str | None = None,
    model: str = "auto",
    holdout: float | str = DEFAULT_HOLDOUT,
    exclude: Any = None,
    seed: int = 0,
    **options: Any,
) -> Study:
    """`kept` and `dropped` name features."""
    log.span.check_today(recipe.population.window)
    findings, listing = [*said, *log.findings_of_today(recipe.population)], Listing(holdout, exclude, seed)
    fitting = FitOptions(**taken_from(options, FitOptions), seed=seed)
    kind = model_kind(model, None, fitting)
    margin = margin_share(margin)
    goal = goal_with_margin(options, margin, findings)
    layout = log.tables[0]
    if margin and not layout.has_money:
        raise OptionError(f"{option('margin')} needs the orders' amounts. Name their column with {option('amount')}.")
    id_column = str(layout.id)
    past = _past_snapshots(log, plan, recipe, seed, findings)
    cutoffs = past["cutoff"].cast(pl.Date)

    table = open_table(past).typed(recipe.names, {feature.name: feature.kind for feature in recipe.features})
    events = past["churned"].to_numpy()
    everything = Sample(table.arrays(), table.types, events, clusters=cluster_codes(past[id_column]))
    constant = {series.name: "constant" for series in table.frame if series.n_unique() < 2}
    latest = (cutoffs == plan.cutoffs[-1]).to_numpy()
    unused = constant | dict.fromkeys(dropped, "dropped on request")
    places = cutoffs.rank("dense").to_numpy().astype(np.int64) - 1
    sample, excluded, doubts = audit_features(without(everything, constant), places, recipe, kept, dropped, seed)
    if not sample.types:
        raise DataError(f"No feature is left to predict from. Name fewer in {option('drop')}.")
    terms, implied = linear_terms(recipe, sample, kept)
    method = Method(kind, terms, fitting)

    def recipe_from(snapshots: pl.DataFrame) -> LogRecipe:
        spend = history.fit_value(snapshots, plan.window_days).to_dict() if layout.has_money else None
        return LogRecipe(recipe.to_dict(), spend, margin)

    def as_of(fold: history.Fold) -> pl.DataFrame:
        return recipe_from(past.filter(cutoffs < fold.test)).valued(past)

    column = goal.value_column
    values = [_values(as_of(fold), goal) for fold in plan.folds] if column else None
    checks = backtest(sample, cutoffs, plan, values)
    silence, textbook = log_rules(everything, method)
    rules = [silence, one_column_candidate(method), textbook]
    outcome = Outcome("churned", "True", "False", events, np.ones(len(events), bool), ())
    found = investigate(sample, checks, method, goal, outcome.positive, rules)

    stored = recipe_from(past)
    trained = trained_model(found.kind, found.trained.scorer, sample, outcome, id_column, found.promise)
    needed = _needed(recipe, log, {*trained.types, goal.value_column})
    trained = msgspec.structs.replace(trained, log=LogRecipe(needed.to_dict(), stored.spend, margin))
    today = stored.today(log)
    raw = open_table(today)
    current = raw.conformed(trained.types)
    risks = probabilities(trained.scorer, current.arrays(), today.height)
    # Next month's customers are like today's, and not like the earlier snapshots with their shorter histories.
    trained = compared_with(trained, current.arrays(), risks)
    extras = [name for name in (EXPECTED_SPEND, MARGIN_VALUE) if name in today.columns]
    scores = today[:, :1].with_columns(probability=risks).hstack([today[name] for name in extras])
    at_risk = float(risks @ today[EXPECTED_SPEND].to_numpy()) if layout.has_money else None

    def sections() -> Mapping[str, Any]:
        value = None
        if layout.has_money:
            last = as_of(plan.folds[-1]).filter(latest)
            check = history.check_value(last, last[EXPECTED_SPEND].to_numpy())
            value = {"horizon_days": plan.window_days, "margin": margin, "revenue_at_risk": at_risk, "check": check}
        try:
            advice = history.advise_window(log, plan.window_days)
        except DataError:  # too few early repeat orders to advise from, which a stated window does not need
            advice = None
        shown = recipe.without({*dropped, *_tainted(recipe, doubts)} - sample.types.keys()).pruned()
        return {"history": history.history_section(log, shown, advice, margin) | {"plan": plan}, "value": value}

    subject = Subject(
        "orders",
        "the order log",
        sample,
        outcome,
        meaning=_meaning(recipe, found, advised),
        rule=_silence_rule(found, past["recency_days"].to_numpy()),
        excluded=unused | excluded,
        findings=(*findings, *doubts, *implied),
        sections=sections,
        meanings={feature.name: feature.meaning for feature in recipe.features},
        remarks=() if at_risk is None else (_revenue_sentence(at_risk, plan, goal),),
    )
    who = f"The contact list is drawn from the {count(today.height, 'customer')} active on {plan.today:%Y-%m-%d}."
    pool = Pool(current, today[id_column], risks, None, who, partial(value_column, raw))
    fitted = found.trained.regression
    return Study(subject, found, trained, lambda: fitted or fit_linear(sample, method), pool, scores, listing)


def _past_snapshots(log: Log, plan: Plan, recipe: Recipe, seed: int, findings: list[Finding]) -> pl.DataFrame:
    orders = log.tables[0]
    past = log.snapshots(history.instants(plan.cutoffs, "cutoffs"), recipe, next_spend=orders.has_money)
    past = _some_customers(without_closed(past, log, recipe), str(orders.id), seed, findings)
    if past["churned"].n_unique() < 2:
        fate = "churned" if past["churned"].any() else "stayed"
        raise DataError(
            f"With a window of {count(plan.window_days, 'day')}, all {count(past.height, 'snapshot')} of active "
            f"customers {fate}, so there is nothing to learn. Change {option('window')}, or use a longer log."
        )
    return past


def _needed(recipe: Recipe, log: Log, used: Collection[str | None]) -> Recipe:
    """What scoring asks of a newer log: the features in use, those that every log gives, and who has left."""
    optional = {each.name for each in recipe.features if each.column or each.table != recipe.tables[0].name}
    return recipe.without(optional.difference(used)).pruned(log.tables_of_departures())


def _tainted(recipe: Recipe, doubts: Iterable[Finding]) -> set[str]:
    """The features that the audit took for leaks, and all others made from their columns."""
    leaks = {name for each in doubts if each.code == "leak" for name in each.details.get("features", [each.column])}
    sources = {(each.table, each.column) for each in recipe.features if each.name in leaks and each.column}
    return leaks | {each.name for each in recipe.features if any((each.table, c) in sources for c in each.columns)}


def _values(snapshots: pl.DataFrame, goal: Goal) -> Floats:
    assert goal.payoff and goal.value_column
    values = goal.payoff.with_values(value_column(open_table(snapshots), goal.value_column)).values
    assert values is not None
    return values


def _some_customers(past: pl.DataFrame, id_column: str, seed: int, findings: list[Finding]) -> pl.DataFrame:
    if past.height <= _MOST_SNAPSHOTS:
        return past
    share = _MOST_SNAPSHOTS / past.height
    drawn = lots(fingerprints(keys_of(past[id_column])), seed, _SAMPLING_DRAW) < share * 2.0**64
    message = (
        f"The models learn from, and are judged on, a random {percent(share)} of the customers: {drawn.sum():,} of "
        f"{past.height:,} snapshots. Every active customer is scored."
    )
    findings.append(Finding("customers_sampled", message, details={"share": share}))
    return past.filter(drawn)


def _meaning(recipe: Recipe, found: Investigation, advised: bool) -> str:
    who = recipe.population
    stage = ""
    if who.order_numbers:
        first, last = who.order_numbers
        stage = f" and is at order {first}" + (" or later" if last is None else f" to {last}" if last > first else "")
    source = " (advised from the gaps between orders)" if advised else ""
    return (
        f"Churn means no order in the next {count(who.window_days, 'day')}{source} from a customer who ordered in the "
        f"last {count(who.active_within_days, 'day')}{stage}: {percent(found.evaluation.base_rate)} of them in the "
        "backtest."
    )


def _silence_rule(found: Investigation, recency: Floats) -> str:
    """The rule at the length of list that it was compared at."""
    silences = np.sort(recency[found.trial.rows.positions])
    listed = round(found.against_rule.rival_contacted)
    if not 0 < listed < len(silences):
        return "going by the days of silence"
    return f"silent for {count(silences[-listed], 'day')} or more"


def _revenue_sentence(at_risk: float, plan: Plan, goal: Goal) -> str:
    sentence = f"Revenue at risk over the next {count(plan.window_days, 'day')} is {money(at_risk)}."
    terms = f"{option('margin')}, {option('offer_cost')} and {option('save_rate')}"
    return sentence if goal.payoff else f"{sentence} For a payoff, give {terms}."
