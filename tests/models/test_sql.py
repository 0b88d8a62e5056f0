import sqlite3
from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest
import sqlglot
from numpy.testing import assert_allclose

import churnlens as cl
from churnlens.api.model import Model
from churnlens.errors import LimitError, OptionError
from churnlens.models.model import TrainedModel
from churnlens.models.sql import DIALECTS
from churnlens.models.sql_values import OPERATIONS
from churnlens.regression.equation import Effect, Equation
from churnlens.regression.expressions import BINARY, UNARY, Apply, Column
from churnlens.regression.factors import Number
from churnlens.regression.terms import Term
from churnlens.tables import ColumnType
from tests.models.exports import awkward_exports, export, model_on, with_some
from tests.models.invented import awkward_customers, customers, model_of

TYPES = {
    pl.Int64: "BIGINT",
    pl.Float64: "DOUBLE PRECISION",
    pl.String: "TEXT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
    pl.Duration: "INTERVAL",
}
TABLE = 'order "by"; --'


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@pytest.fixture(params=["postgres", "duckdb", "sqlite"])
def check(request):
    """Asserts that the database scores a frame as `predict` does."""
    dialect = request.param
    if dialect == "postgres":
        database = psycopg.connect(request.getfixturevalue("postgres"), cursor_factory=psycopg.RawCursor)
    else:
        database = duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")

    def same_scores(model, frame, types=(), expected=None, named="probability", **options):
        frame = frame.with_columns(place=pl.int_range(pl.len()))
        declared = {name: TYPES[dtype.base_type()] for name, dtype in frame.schema.items()} | dict(types)
        database.execute(f"DROP TABLE IF EXISTS {quoted(TABLE)}")
        database.execute(f"CREATE TABLE {quoted(TABLE)} ({', '.join(f'{quoted(n)} {t}' for n, t in declared.items())})")
        slots = ", ".join("?" if dialect == "sqlite" else f"${i + 1}" for i in range(frame.width))
        cells = frame
        if dialect == "sqlite":
            cells = cells.with_columns(pl.selectors.duration().dt.total_seconds() / 86_400)
            cells = cells.with_columns(pl.selectors.temporal().cast(pl.String))
        for row in cells.rows():
            database.execute(f"INSERT INTO {quoted(TABLE)} VALUES ({slots})", row)
        answer = database.execute(model.to_sql(TABLE, dialect=dialect, **options))
        assert [column[0] for column in answer.description] == [*frame.columns, named]
        scores = [row[-1] for row in sorted(answer.fetchall(), key=lambda row: row[-2])]
        expected = model.predict(frame) if expected is None else expected
        assert_allclose(np.array(scores, float), expected, rtol=0, atol=1e-9)

    yield same_scores
    database.close()


def by_hand(expressions, coefficient=0.1):
    factors = [Number(f"term {i}", expression, 0.3 + i % 3, (-5.0, 5.0)) for i, expression in enumerate(expressions)]
    equation = Equation(0.2, tuple(Effect(Term(f.label, (f,)), (coefficient,)) for f in factors))
    types = dict.fromkeys(equation.columns, ColumnType("number"))
    return Model(TrainedModel("linear", "churn", "Yes", types, dict.fromkeys(types, 1.0), equation))


@pytest.mark.parametrize("kind", ["linear", "flexible"])
def test_sql_scores_equal_predict(check, kind):
    check(model_of(kind), awkward_customers())


def test_interactions_of_every_shape(check):
    formula = "churn ~ plan * region * autopay + spline(tenure, knots=3):plan + poly(calls, 3):sqrt(spend)"
    check(cl.logistic(customers(), formula), awkward_customers())


def test_every_operation_on_every_awkward_value(check):
    assert OPERATIONS.keys() == UNARY.keys() | BINARY.keys()
    values = pl.Series([None, -800, -2, -1, -0.5, 0, 1, 3, 800.0], dtype=pl.Float64)
    pairs = values.to_frame("a").join(values.to_frame("b"), how="cross")
    a, b = Column("a"), Column("b")
    constants = [Apply("**", (a, power)) for power in (2.0, 0.5, -1.0, 0.0)] + [Apply("**", (2.0, a))]
    constants += [Apply("/", (a, 0.0)), Apply("-", (a, Apply("-", (0.0, 3.0)))), Apply("+", (b, Apply("log", (0.0,))))]
    nested = [Apply("-", (a, Apply("-", (b, a)))), Apply("/", (Apply("+", (a, b)), Apply("*", (a, b))))]
    single = [Apply(name, (a,)) for name in UNARY] + [Apply(name, (a, b)) for name in BINARY]
    check(by_hand([*single, *constants, *nested], coefficient=0.03), pairs)


def test_quotes_spaces_and_sql_words_stay_text(check):
    rng = np.random.default_rng(0)
    levels = [
        "O'Brien",
        'say "hi"',
        "a\\b",
        "NULL",
        "'; DROP TABLE x; --",
        "50%_off",
        "Ünï ß",
        "İzmir",
        "two  spaces",
        "?",
    ]
    names = ["select", 'a "b"', "it's (€) 5%", "x.y", "customer"]
    frame = pl.DataFrame(
        {name: rng.choice(levels, 600) if place < 2 else rng.normal(size=600) for place, name in enumerate(names)}
    )
    formula = "y ~ " + " + ".join(f"`{name}`" for name in names)
    check(cl.logistic(frame.with_columns(y=rng.random(600) < 0.4), formula), frame.head(60))


def test_other_spellings_of_a_level(check):
    plans = ["monthly", " MONTHLY ", "one\N{NO-BREAK SPACE}year", "Two   Year", "", "unheard of"]
    regions = ["ÎLE", "île", "I\N{COMBINING CIRCUMFLEX ACCENT}le", "north ", None, "SOUTH"]
    autopay = ["true", "FALSE", "yes", "N", "1", "0"]
    new = customers(6).with_columns(plan=pl.Series(plans), region=pl.Series(regions), autopay=pl.Series(autopay))
    check(model_of("linear"), new)


@pytest.mark.parametrize("stored_as", ["DOUBLE PRECISION", "DECIMAL(10, 3)", "TEXT"])
def test_categories_coded_as_numbers(check, stored_as):
    code = pl.col("calls").clip(0, 3).replace_strict([0, 1, 2, 3], [0.0, 2.5, 10.0, 100.0])
    model = cl.logistic(customers().with_columns(code=code), "churn ~ C(code)")
    new = pl.DataFrame({"code": [0, 2.5, 10, 100, 1, None]}, strict=False)
    check(model, new.cast(pl.String) if stored_as == "TEXT" else new, {"code": stored_as})


def test_times_and_large_whole_numbers(check):
    rng = np.random.default_rng(0)
    seen = [datetime(2024, 1, 1) + timedelta(milliseconds=int(ms)) for ms in rng.integers(0, 10**10, 200)]
    frame = pl.DataFrame({"seen": seen, "bytes": rng.integers(10**9, 2 * 10**9, 200), "y": rng.random(200) < 0.5})
    check(cl.logistic(frame, "y ~ spline(seen) + I(bytes * bytes)"), frame.head(20), {"bytes": "INTEGER"})


def test_a_duration_counts_its_days(check):
    frame = customers(300).select("churn", idle=pl.duration(hours=(pl.col("spend") * 30 - 900).round()))
    check(cl.logistic(frame, "churn ~ spline(idle)"), frame.head(60))


def test_extreme_and_undefined_values_raise_no_error(check):
    new = pl.DataFrame({"spend": [1e12, -1e12, np.nan, np.inf, -np.inf, 0.0]})
    check(cl.logistic(customers(), "churn ~ spend"), new)


def test_a_model_of_more_terms_than_a_database_can_nest(check):
    terms = [Apply("+", (Column(f"x{i % 4}"), i / 400)) for i in range(1100)]
    check(
        by_hand(terms, 0.001), pl.DataFrame(np.random.default_rng(0).normal(size=(3, 4)), [f"x{i}" for i in range(4)])
    )


def later(frame, **days):
    return frame.with_columns(pl.col(name) + pl.duration(days=gap) for name, gap in days.items())


def with_logins(rows, seed=0):
    seen = pl.datetime(2024, 6, 30) - pl.duration(hours=7 * pl.col("tenure") + pl.int_range(pl.len()) % 7)
    return customers(rows, seed).select("churn", "joined", seen=pl.when(pl.col("calls") > 0).then(seen))


@pytest.mark.parametrize("days", [{}, {"seen": 60}, {"joined": 40, "seen": 31}, {"joined": -90}])
def test_a_later_export_is_aged_as_predict_ages_it(check, days):
    model = cl.study(with_logins(800), "churn", formula="joined + spline(seen)").model
    check(model, later(with_logins(70, seed=1), **days))


def test_awkward_exports_are_aged_or_left_unscored_as_by_predict(check):
    for table, _ in awkward_exports(150).values():
        for model in (model_on("joined", "seen"), model_on("joined")):
            try:
                expected = model.predict(table)
            except OptionError:
                expected = [np.nan] * table.height
            check(model, table, expected=expected)


def test_a_run_of_dates_shows_its_age_despite_strays_in_training(check):
    model = cl.study(with_some(export(seed=0), 50, joined=200), "churn", formula="joined").model
    check(model, export(60, 250))


def test_a_few_later_rows_get_no_score_until_their_age_is_given(check):
    model, few = model_of("flexible"), customers(5).sort("joined")
    check(model, few)
    check(model, later(few, joined=1500), expected=[np.nan] * 5)
    check(model, later(few, joined=1500), expected=model.predict(few), days_later=1500)


def test_the_scores_take_no_name_that_the_table_has(check):
    table = customers(50).rename({"calls": "Probability"})
    model = cl.logistic(table, "churn ~ Probability")
    check(model, table, named="predicted_probability")
    check(cl.logistic(table, "churn ~ tenure"), table, named='the "risk"', column='the "risk"')
    with pytest.raises(OptionError, match="column="):
        model.to_sql("customers", column="probability")


def test_duckdb_replaces_last_months_probability():
    model, scored = model_of("linear"), customers(30).with_columns(Probability=2.0)
    answer = duckdb.sql(model.to_sql("scored", "duckdb")).pl()
    assert answer.columns == [*scored.columns[:-1], "probability"]
    assert_allclose(answer["probability"], model.predict(scored), rtol=0, atol=1e-9)


def test_a_model_without_columns(check):
    check(cl.logistic(customers(), "churn ~ 1"), customers(3))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("kind", ["linear", "flexible"])
def test_every_dialect_gets_one_select_from_the_named_table(dialect, kind):
    (query,) = sqlglot.parse(model_of(kind).to_sql('crm."all customers"', dialect), dialect)
    assert {(table.db, table.name) for table in query.find_all(sqlglot.exp.Table)} == {("crm", "all customers")}


def test_refusals_say_what_to_do():
    with pytest.raises(OptionError, match=r"boosted.*flexible"):
        model_of("boosted").to_sql("customers")
    with pytest.raises(OptionError, match="'duckdb'"):
        model_of("linear").to_sql("customers", "duck")
    with pytest.raises(OptionError, match="table="):
        model_of("linear").to_sql("crm..customers")
    nested = Column("a")
    for _ in range(30):
        nested = Apply("sqrt", (nested,))
    with pytest.raises(LimitError, match="Simplify"):
        by_hand([nested]).to_sql("customers")
