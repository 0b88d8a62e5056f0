import numpy as np
import pandas as pd
import polars as pl
import pytest

from churnlens.errors import LabelError
from churnlens.tables import read_outcome

PAIRS = [
    ("Yes", "No"),
    (True, False),
    (1, 0),
    (1.0, 0.0),
    (1, -1),
    ("True.", "False."),
    ("oui", "non"),
    ("ja", "nein"),
    ("churned", "stayed"),
    ("Attrited Customer", "Existing Customer"),
    ("churned", "not churned"),
    ("Churn", "No Churn"),
    ("churner", "non-churner"),
    ("inactive", "active"),
    ("Not renewed", "Renewed"),
    ("Cancelled", "Paying"),
]


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize(("event", "other"), PAIRS)
def test_the_event_is_chosen_by_meaning(event, other, container):
    outcome = read_outcome(container([other, event, other]), "status", None, churn_job=True)
    assert outcome.events.tolist() == [False, True, False]
    assert outcome.known.all()


@pytest.mark.parametrize("wanted", [0, "0", 0.0, False, "FALSE", "no"])
@pytest.mark.parametrize("cells", [[1, 0], [1.0, 0.0], [True, False], ["Yes", "No"], ["1.0", "0"]])
def test_wanted_matches_loosely(cells, wanted):
    assert read_outcome(cells, "y", wanted, churn_job=False).events.tolist() == [False, True]


@pytest.mark.parametrize(
    "cells",
    [["yes", "NO ", "NA", "unknown"], [1, 0, None, None], np.array([1, 0, np.nan, np.nan]), ["1", "0", "", "?"]],
)
def test_a_blank_outcome_is_not_the_negative_class(cells):
    outcome = read_outcome(cells, "churn", None, churn_job=True)
    assert outcome.events.tolist() == [True, False, False, False]
    assert outcome.known.tolist() == [True, True, False, False]
    assert outcome.findings[-1].details == {"rows": 2}


@pytest.mark.parametrize(
    "name", ["not_churned", "Churn_No", "is_active", "retained", "renew", "returnCustomer", "boughtAgain"]
)
def test_a_churn_job_asks_about_a_name_that_reads_as_staying(name):
    with pytest.raises(LabelError, match=r"reads as staying.*churned="):
        read_outcome([1, 0], name, None, churn_job=True)
    assert read_outcome([1, 0], name, None, churn_job=False).positive == "1"
    assert read_outcome([1, 0], name, 0, churn_job=True).positive == "0"
    assert read_outcome(["left", "stayed"], name, None, churn_job=True).positive == "left"


@pytest.mark.parametrize(
    "name", ["Exited", "inactive", "not_renewed", "Churn (yes/no)", "y", "Attrition_Flag", "feedback"]
)
def test_other_names_need_no_question(name):
    assert read_outcome([1, 0], name, None, churn_job=True).positive == "1"


def test_the_named_value_stands_against_the_rest():
    outcome = read_outcome(["Churned", "Stayed", "Joined"], "status", "churned", churn_job=True)
    assert (outcome.positive, outcome.negative, outcome.events.tolist()) == (
        "Churned",
        "the rest",
        [True, False, False],
    )


@pytest.mark.parametrize(
    ("cells", "wanted", "cause"),
    [
        (["A", "B"], None, "positive="),
        ([1, 2], None, "positive="),
        (["Churned", "Stayed", "Joined"], None, "3 values"),
        (["Yes", "No"], "Maybe", "never holds 'Maybe'"),
        (["Yes", "yes", None], None, "only one class"),
        ([None, "NA"], None, "no outcomes"),
    ],
)
def test_what_is_unclear_is_asked(cells, wanted, cause):
    with pytest.raises(LabelError, match=cause):
        read_outcome(cells, "y", wanted, churn_job=False)


@pytest.mark.parametrize(("cell", "event"), [(0, False), (1, True), ("No", False), ("stayed", False), ("left", True)])
def test_one_class_where_that_is_allowed(cell, event):
    assert read_outcome([cell], "y", None, churn_job=False, both_classes=False).events.tolist() == [event]
