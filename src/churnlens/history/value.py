"""What a customer can be expected to spend in the next window, if they stay."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from churnlens.arrays import Floats
from churnlens.errors import DataError, ModelFileError
from churnlens.records import Record

# Neither grows with the age of the log, as a lifetime count would: on CDNOW that doubled the next forecast.
_INPUTS = ("mean_order_value", "orders_recent")
_RIDGE = 1.0
_BANDS = 5


@dataclass(frozen=True, slots=True, repr=False)
class ValueModel(Record):
    """Expected net spend over `horizon_days`, given a purchase in them: exp(intercept + sum of slope × log(1 + x)).

    Each logged input is held to the range seen in training, so that a freak order cannot give a freak value.
    """

    horizon_days: int
    inputs: tuple[str, ...]
    intercept: float
    slopes: tuple[float, ...]
    highest: tuple[float, ...]

    def predict(self, snapshots: pl.DataFrame) -> Floats:
        return np.exp(self.intercept + np.minimum(_logged(snapshots, self.inputs), self.highest) @ self.slopes)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "ValueModel":
        try:
            inputs = tuple(map(str, data["inputs"]))
            slopes, highest = (tuple(map(float, data[name])) for name in ("slopes", "highest"))
            if len(inputs) == len(slopes) == len(highest) and np.isfinite([data["intercept"], *slopes, *highest]).all():
                return cls(int(data["horizon_days"]), inputs, float(data["intercept"]), slopes, highest)
        except (KeyError, TypeError, ValueError):
            pass
        raise ModelFileError("The model's formula for customer value is damaged. Fit the model again.")


@dataclass(frozen=True, slots=True, repr=False)
class ValueCheck(Record):
    """Expected against actual spend of customers who stayed. The rule to beat is "the same as in the last window"."""

    customers: int
    expected: float
    actual: float
    mean_error: float
    mean_error_of_rule: float
    bands: pl.DataFrame


@dataclass(frozen=True, slots=True, repr=False)
class CustomerValue(Record):
    """`customers` has the ID and expected_spend of those active today, and `value` if a margin was given."""

    horizon_days: int
    model: ValueModel
    check: ValueCheck
    customers: pl.DataFrame = field(repr=False)

    def to_frame(self) -> pl.DataFrame:
        return self.customers


def fit_value(snapshots: pl.DataFrame, horizon_days: int) -> ValueModel:
    """Quasi-Poisson regression on the customers who stayed, so that expected and actual totals agree.

    `snapshots` must have been made with `next_spend`.
    """
    if not set(_INPUTS) <= set(snapshots.columns):
        raise DataError("Customer value needs the orders' amounts. Name the amount column.")
    kept = snapshots.filter(~pl.col("churned"))
    spend = kept["next_spend"].to_numpy().clip(min=0)
    if not spend.sum():
        raise DataError("No customer went on spending after a cutoff, so there is nothing to learn their value from.")
    logged = _logged(kept, _INPUTS)
    centre = logged.mean(axis=0)
    design, relative = np.column_stack([np.ones(len(kept)), logged - centre]), spend / spend.mean()
    penalty, weights = np.diag([0, *[_RIDGE] * len(_INPUTS)]), np.zeros(design.shape[1])
    for _ in range(100):
        mean = np.exp(design @ weights)
        step = np.linalg.solve((design.T * mean) @ design + penalty, design.T @ (relative - mean) - penalty @ weights)
        # A whale can make a full Newton step overflow.
        weights += step / max(1.0, np.abs(design @ step).max() / 2)
        if np.abs(step).max() < 1e-10:
            break
    intercept = float(weights[0] + np.log(spend.mean()) - centre @ weights[1:])
    return ValueModel(horizon_days, _INPUTS, intercept, tuple(weights[1:].tolist()), tuple(logged.max(axis=0).tolist()))


def check_value(snapshots: pl.DataFrame, expected: Floats) -> ValueCheck:
    """`expected` must come from a model that has not seen these snapshots' windows."""
    kept = snapshots.select("churned", "spend_recent", actual="next_spend", expected=expected).filter(
        ~pl.col("churned")
    )
    band = (pl.col("expected").rank("min").cast(pl.Int64) - 1) * _BANDS // pl.len() + 1
    bands = kept.group_by(band=band).agg(pl.len().alias("customers"), pl.col("expected", "actual").mean()).sort("band")
    errors = kept.select((pl.col("expected", "spend_recent") - pl.col("actual")).abs().mean().fill_null(np.nan)).row(0)
    return ValueCheck(
        kept.height, float(kept["expected"].sum()), float(kept["actual"].sum()), errors[0], errors[1], bands
    )


def _logged(snapshots: pl.DataFrame, inputs: tuple[str, ...]) -> Floats:
    return np.log1p(snapshots.select(inputs).cast(pl.Float64).to_numpy().clip(min=0))
