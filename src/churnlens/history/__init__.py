"""An order log in; snapshots, drop-off, retention, survival, paths and value out."""

from churnlens.history.choosing import choose_recipe
from churnlens.history.clock import as_moment, instant, instants, order_range, whole_days
from churnlens.history.local import LocalLog
from churnlens.history.log import Log
from churnlens.history.opening import Sources, open_log, reopen_log
from churnlens.history.recipe import Feature, Population, Recipe
from churnlens.history.simulation import CAUSES, DeliveryCompany, delivery_company
from churnlens.history.summary import history_section
from churnlens.history.value import ValueCheck, ValueModel, check_value, fit_value
from churnlens.history.windows import Fold, Plan, WindowAdvice, advise_window, plan_cutoffs

__all__ = [
    "CAUSES",
    "DeliveryCompany",
    "Feature",
    "Fold",
    "LocalLog",
    "Log",
    "Plan",
    "Population",
    "Recipe",
    "Sources",
    "ValueCheck",
    "ValueModel",
    "WindowAdvice",
    "advise_window",
    "as_moment",
    "check_value",
    "choose_recipe",
    "delivery_company",
    "fit_value",
    "history_section",
    "instant",
    "instants",
    "open_log",
    "order_range",
    "plan_cutoffs",
    "reopen_log",
    "whole_days",
]
