"""From a customer table or an order log to a cross-examined churn model and the list of whom to contact."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from churnlens.errors import ChurnlensError
from churnlens.version import __version__

if TYPE_CHECKING:
    from churnlens.api.logistic import logistic
    from churnlens.api.model import load
    from churnlens.findings import Finding

# Loaded on first use, so that `churnlens --help` does not wait for NumPy and Polars.
_HOMES = {
    "logistic": "churnlens.api.logistic",
    "load": "churnlens.api.model",
    "Finding": "churnlens.findings",
}

__all__ = ["ChurnlensError", "Finding", "__version__", "load", "logistic"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'churnlens' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
