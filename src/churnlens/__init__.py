"""From a customer table or an order log to a cross-examined churn model and the list of whom to contact."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from churnlens.errors import ChurnlensError
from churnlens.version import __version__

if TYPE_CHECKING:
    from churnlens.api.campaign import campaign
    from churnlens.api.evaluation import compare, evaluate
    from churnlens.api.logistic import logistic
    from churnlens.api.model import load
    from churnlens.api.order_log import OrderLog
    from churnlens.api.survival import survival
    from churnlens.api.table_study import study
    from churnlens.evaluation import Payoff
    from churnlens.findings import Finding

# Loaded on first use, so that `churnlens --help` does not wait for NumPy and Polars.
_HOMES = {
    "study": "churnlens.api.table_study",
    "logistic": "churnlens.api.logistic",
    "load": "churnlens.api.model",
    "evaluate": "churnlens.api.evaluation",
    "compare": "churnlens.api.evaluation",
    "Payoff": "churnlens.evaluation",
    "campaign": "churnlens.api.campaign",
    "OrderLog": "churnlens.api.order_log",
    "survival": "churnlens.api.survival",
    "Finding": "churnlens.findings",
}

__all__ = [
    "ChurnlensError",
    "Finding",
    "OrderLog",
    "Payoff",
    "__version__",
    "campaign",
    "compare",
    "evaluate",
    "load",
    "logistic",
    "study",
    "survival",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'churnlens' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
