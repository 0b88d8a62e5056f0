"""A logistic model as one SELECT that adds `probability` to a table's columns."""

import csv
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from churnlens.arrays import Floats
from churnlens.errors import OptionError
from churnlens.models.model import TrainedModel
from churnlens.models.scorer import MOST_LOG_ODDS
from churnlens.models.sql_ageing import DAYS_LATER, ageing_join
from churnlens.models.sql_columns import ALIAS, days_since_1970, level_key, number, spellings
from churnlens.models.sql_values import (
    Sql,
    Value,
    as_double,
    binary,
    call,
    case,
    clamped,
    sql,
    total,
    translated,
    written,
)
from churnlens.regression.equation import Effect, Equation
from churnlens.regression.factors import Levels, Number
from churnlens.regression.terms import products
from churnlens.wording import listing, option

DIALECTS = ("postgres", "duckdb", "sqlite", "bigquery", "databricks", "mysql", "snowflake", "spark")
_PROBABILITY = "probability"
_NOT_THE_LOG = "/* Reads a row of features for each customer, as from OrderLog.snapshots, and not the order log. */\n"


def to_sql(model: TrainedModel, table: str, dialect: str, column: str | None) -> str:
    equation = model.scorer
    if not isinstance(equation, Equation):
        raise OptionError(
            f"A boosted model cannot be written as SQL. Fit again with {option('model')} set to flexible, which also "
            "learns curves and interactions, or to linear; or score a table with `churnlens score`."
        )
    dialect = _known_dialect(dialect)
    source = written(_table(table), dialect)
    writer = _Writer(model, dialect)
    # Each term is written out first, so that it gets a line of its own.
    lines = [Sql(exp.Var(this=f"\n  {written(writer.effect(effect).node, dialect)}")) for effect in equation.effects]
    log_odds = clamped(total([as_double(equation.intercept), *lines]), -MOST_LOG_ODDS, MOST_LOG_ODDS)
    probability = binary(exp.Div, 1, sql(1) + call(exp.Exp, Sql(exp.Neg(this=log_odds.node))))
    if model.recent_dates:
        probability = case([(binary(exp.Is, DAYS_LATER, Sql(exp.Null())), math.nan)], probability)
        source += ageing_join(model.recent_dates, source, dialect)
    name = _free_name(model, column)
    everything = written(exp.Column(this=exp.Star(), table=exp.to_identifier(ALIAS, quoted=True)), dialect)
    if dialect == "duckdb" and name == _PROBABILITY:
        # No other dialect can leave out a column that may not be there.
        everything += f" NOT ILIKE '{_PROBABILITY}'"
    scores = written(exp.alias_(probability.node, name, quoted=name != _PROBABILITY), dialect)
    return f"{_NOT_THE_LOG if model.log else ''}SELECT {everything}, {scores} FROM {source}"


def cautions(model: TrainedModel) -> Iterator[str]:
    """What whoever runs the query must know."""
    yield from model.doubts
    if model.log:
        window = f"{model.log.recipe.population.window_days}d"
        yield (
            f"The query does not read the order log. Its table needs a row for each active customer, with the "
            f"features {listing(model.types, len(model.types))}. In Python, cl.OrderLog(...) makes them: "
            f"log.snapshots(log.plan({window!r}).today, window={window!r}). `churnlens score` takes the log itself."
        )
    if model.recent_dates:
        yield (
            f"The query tells the table's age from {listing(model.recent_dates)}, and its scores are null where that "
            f"is unclear. For a part of an export, give {option('days_later')}."
        )


def _free_name(model: TrainedModel, wanted: str | None) -> str:
    """For the scores' column. Of the table's own columns, only those that the model names are known."""
    named = [*model.types, model.target, model.id, *(finding.column for finding in model.findings)]
    taken = {name.lower() for name in named if name}
    if wanted is None:
        wanted = f"predicted_{_PROBABILITY}" if _PROBABILITY in taken else _PROBABILITY
    if not wanted.strip() or wanted.lower() in taken:
        raise OptionError(f"The scores' column cannot be named {wanted!r}. Give {option('column')} a name of its own.")
    return wanted


def _known_dialect(given: str) -> str:
    name = str(given).strip().lower().replace("postgresql", "postgres")
    if name not in DIALECTS:
        raise OptionError(f"{option('dialect')} must be {listing(DIALECTS, len(DIALECTS), 'or')}, not {given!r}.")
    return name


def _table(name: str) -> exp.Table:
    """Dots part a catalogue, a schema and a table, except within double quotes. Every part is quoted as it is."""
    try:
        (parts,) = csv.reader([name], delimiter=".", strict=True)
    except (csv.Error, ValueError):
        parts = []
    if not 1 <= len(parts) <= 3 or not all(part.strip() for part in parts):
        raise OptionError(f"{option('table')} must be a name such as customers or crm.customers, not {name!r}.")
    names = (exp.to_identifier(part, quoted=True) for part in reversed(parts))
    alias = exp.TableAlias(this=exp.to_identifier(ALIAS, quoted=True))
    return exp.Table(**dict(zip(("this", "db", "catalog"), names, strict=False)), alias=alias)


@dataclass(frozen=True)
class _Writer:
    model: TrainedModel
    dialect: str

    def effect(self, effect: Effect) -> Sql:
        term = effect.term
        coefficients = [self._looked_up(table, term.categories) for table in effect.table]
        if not term.numbers:
            return sql(coefficients[0])
        bases = [factor.basis(self._values(factor), _positive_cube) for factor in term.numbers]
        return total([values * coefficient for values, coefficient in zip(products(bases), coefficients, strict=True)])

    def _column(self, name: str) -> Sql:
        column = self.model.types[name]
        if column.kind != "date":
            return number(name, column, self.dialect)
        return days_since_1970(name, self.dialect) - (DAYS_LATER if self.model.recent_dates else column.days_back)

    def _values(self, factor: Number) -> Sql:
        known = translated(factor.expression, self._column)
        filled = call(exp.Coalesce, known, factor.fill)
        return filled if factor.bounds is None else clamped(filled, *factor.bounds)

    def _looked_up(self, table: Floats, categories: Sequence[Levels]) -> Value:
        """The entry of `table` for a row's groups. The last entry along each axis is the average."""
        if not categories:
            return float(table)
        factor, *others = categories
        column, average = self.model.types[factor.column], len(factor.labels)
        key = level_key(factor.column, column)
        groups = [(text, group) for text, code in spellings(column) if (group := int(factor.lookup[code])) < average]
        *entries, otherwise = (self._looked_up(part, others) for part in table)
        if not groups:
            return otherwise
        if not others:
            return case([(text, entries[group]) for text, group in groups], otherwise, of=key)
        # By way of the group's number, so that an inner lookup is not repeated for each spelling.
        return case(list(enumerate(entries)), otherwise, of=case(groups, of=key))


def _positive_cube(value: Sql) -> Sql:
    return call(exp.Pow, call(exp.Greatest, value, 0), 3)
