"""Boosted trees as a scorer."""

import hashlib
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from churnlens.arrays import Columns, Floats
from churnlens.errors import OptionError
from churnlens.regression.expressions import compute
from churnlens.regression.factors import Factor, Levels
from churnlens.threads import cores
from churnlens.wording import option


def load_lightgbm() -> ModuleType:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise OptionError(
            f"A boosted model needs LightGBM, which did not load ({cause}). It needs "
            f"OpenMP (libomp on macOS, libgomp1 on Debian): install that, or set {option('model')} to flexible."
        ) from None
    return lightgbm


def feature_matrix(features: tuple[Factor, ...], columns: Columns, rows: int) -> Floats:
    """What the trees read: numbers with their blanks, and group numbers, with NaN for a level in no group."""
    matrix = np.empty((rows, len(features)), order="F")
    for place, feature in enumerate(features):
        if isinstance(feature, Levels):
            groups = feature.values(columns)
            matrix[:, place] = np.where(groups < len(feature.labels), groups, np.nan)
        else:
            # A number has bounds only if training saw no blank in it. LightGBM would read such a blank as 0.
            matrix[:, place] = feature.values(columns) if feature.bounds else compute(feature.expression, columns)
    return matrix


def checksum(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class Trees(Struct, frozen=True, tag="trees", dict=True):
    features: tuple[Factor, ...]
    lightgbm: str  # LightGBM's own text format
    sha256: str  # of that text, since LightGBM's parser may crash on a damaged one
    shift: float = 0.0
    slope: float = 1.0

    def __post_init__(self) -> None:
        if checksum(self.lightgbm) != self.sha256:
            raise ValueError("the trees do not match their checksum")
        columns = [name for feature in self.features for name in feature.columns]
        one_each = len(set(columns)) == len(columns) == len(self.features)
        if not one_each or f"\nmax_feature_idx={len(self.features) - 1}\n" not in self.lightgbm:
            raise ValueError("the trees do not match their features")

    @cached_property
    def _booster(self) -> Any:
        return load_lightgbm().Booster(model_str=self.lightgbm)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(feature.columns[0] for feature in self.features)

    @property
    def factors(self) -> tuple[Factor, ...]:
        return self.features

    def logits(self, columns: Columns, rows: int) -> Floats:
        matrix = feature_matrix(self.features, columns, rows)
        return self.shift + self.slope * self._booster.predict(matrix, raw_score=True, num_threads=cores())

    def contributions(self, columns: Columns, rows: int) -> tuple[float, Floats]:
        """The training rows' mean log-odds, and each column's Shapley share of each row's distance from it."""
        matrix = feature_matrix(self.features, columns, rows)
        shares = self.slope * self._booster.predict(matrix, pred_contrib=True, num_threads=cores())
        return float(self.shift + shares[0, -1]), shares[:, :-1]

    def recalibrated(self, shift: float, slope: float = 1.0) -> "Trees":
        """The trees whose log-odds are shift + slope × these."""
        return replace(self, shift=shift + slope * self.shift, slope=slope * self.slope)
