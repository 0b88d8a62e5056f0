"""A query's result as a table. The password stays out of every name and message."""

import re
from urllib.parse import unquote

import polars as pl

from churnlens.errors import FileError, OptionError
from churnlens.wording import option

_SCHEME = r"[A-Za-z][A-Za-z0-9+]+://"
_DATABASES = (
    "postgres",
    "postgresql",
    "redshift",
    "mysql",
    "mssql",
    "oracle",
    "sqlite",
    "bigquery",
    "trino",
    "clickhouse",
)
# Up to the last @, because people leave @, / and # in a password unescaped.
_AFTER_USER = re.compile(rf"({_SCHEME}[^:/]*:)(.*)(?=@)", re.DOTALL)
_PARAMETER = re.compile(r"([?&;]\w*(?:password|passwd|pwd|token|secret)=)([^&]*)", re.IGNORECASE)


def is_uri(source: object) -> bool:
    return isinstance(source, str) and re.match(_SCHEME, source) is not None


def redact(argument: str) -> str:
    """One argument of a command line, with the password of any URI in it hidden.

    >>> redact("postgresql://ana:p@ss/w@db:5432/crm?sslpassword=x")
    'postgresql://ana:***@db:5432/crm?sslpassword=***'
    """
    if "://" not in argument:
        return argument
    spans = sorted(match.span(2) for pattern in (_AFTER_USER, _PARAMETER) for match in pattern.finditer(argument))
    shown, position = "", 0
    for start, end in spans:
        if start >= position:
            shown += f"{argument[position:start]}***"
        position = max(position, end)
    return shown + argument[position:]


def run_query(uri: str, query: str | None) -> pl.DataFrame:
    scheme, _, rest = uri.partition("://")
    database = scheme.partition("+")[0].lower()  # SQLAlchemy's URIs name a driver too
    if database not in _DATABASES:
        raise FileError(f"Cannot read {scheme}:// addresses. Give a local file, or a database such as postgresql://.")
    if not query:
        raise OptionError(
            f"Say what to read from the database with {option('query')}, such as SELECT * FROM customers."
        )
    try:
        import connectorx
        import pyarrow  # noqa: F401
    except ImportError:
        raise FileError("Reading a database needs an extra: in the checkout, pip install '.[databases]'.") from None
    try:
        if database.startswith("postgres"):
            # Reading goes through a pool, which retries a refused login for 30 seconds. This call connects just once.
            connectorx.partition_sql(f"{database}://{rest}", "SELECT 1 AS n", "n", 1)
        rows = connectorx.read_sql(f"{database}://{rest}", query.strip().rstrip(";"), return_type="arrow")
        return pl.DataFrame([_without_padding(column) for column in pl.DataFrame(rows)])
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # the connector panics on a column type that it does not know
        cause = str(error)
    if cause.startswith("not implemented"):
        cause += ". Cast columns of that type to text or a number in the query."
    # Raised out here, so that the connector's own exception is not kept as its context.
    raise FileError(f"Cannot read from {redact(uri)}: {_without_secrets(cause, uri)}")


def _without_padding(column: pl.Series) -> pl.Series:
    """The connector gives every NUMERIC ten decimals, which would turn the ID 17 into 17.0000000000."""
    if column.dtype.is_decimal() and (whole := column.cast(pl.Int64, strict=False)).eq_missing(column).all():
        return whole
    return column


def _without_secrets(message: str, uri: str) -> str:
    secrets = {match[2] for pattern in (_AFTER_USER, _PARAMETER) for match in pattern.finditer(uri)}
    # A parser that stumbles over an unescaped password may quote a piece of it.
    pieces = {piece for secret in secrets for piece in re.split("[@/#?:]", secret) if len(piece) > 2}
    for secret in sorted(filter(None, {*secrets, *map(unquote, secrets), *pieces}), key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
