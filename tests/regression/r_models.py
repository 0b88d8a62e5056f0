"""The models that R's answers are for, and R's names for their columns."""

import re
from functools import cache

import churnlens as cl
from tests.support import REFERENCE, public, reference

CASES = ["mroz", "mroz_751", "telco", "telco_categorical", "telco_all_columns", "return_customers"]


def data_of(answers):
    name = answers["data"]["file"]
    return REFERENCE / name if (REFERENCE / name).exists() else public(name)


@cache
def fitted(case):
    """R's answers and our model of the same formula."""
    answers = reference(case)
    formula = answers["formula"].replace("websiteDesign", "C(websiteDesign)")
    return answers, cl.logistic(data_of(answers), formula, positive=answers["positive_class"])


def r_name(term):
    return re.sub(r"\[(.*?)\]", r"\1", term)


def by_r_name(frame):
    return {r_name(row["term"]): row for row in frame.to_dicts()}


def keyed(frame, key="term"):
    return {row[key]: row for row in frame.to_dicts()}
