"""How a regression is to be fitted."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from churnlens.errors import OptionError
from churnlens.evaluation.payoff import fraction
from churnlens.wording import listing, option

ClassWeight = Literal["balanced"]
Penalty = Literal["ridge", "lasso", "elastic-net"]
Criterion = Literal["aic", "bic"]
Errors = Literal["model", "robust"]


@dataclass(frozen=True, slots=True)
class FitOptions:
    class_weight: ClassWeight | None = None
    base_rate: float | None = None  # the true share of events, if the table's own is the result of sampling
    penalty: Penalty | None = None
    strength: float | None = None  # glmnet's lambda; unstated, it is chosen by cross-validation
    select: Criterion | None = None
    errors: Errors = "model"  # clusters and weights that are not counts get robust errors in any case
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind in (("class_weight", ClassWeight), ("penalty", Penalty), ("select", Criterion)):
            if getattr(self, name) is not None:
                self._settle(name, get_args(kind))
        self._settle("errors", get_args(Errors))
        if isinstance(self.base_rate, str):
            object.__setattr__(self, "base_rate", fraction(self.base_rate, "base_rate"))
        _require_between("base_rate", self.base_rate, 1, "a share between 0 and 1, such as 0.05")
        _require_between("strength", self.strength, math.inf, "a number above 0, such as 0.01")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise OptionError(f"{option('seed')} must be a whole number, 0 or more, not {self.seed!r}.")
        if self.strength is not None and not self.penalty:
            raise OptionError(f"{option('strength')} needs {option('penalty')}: ridge, lasso or elastic-net.")
        if self.penalty and self.select:
            raise OptionError(f"Give {option('penalty')} or {option('select')}, not both. The lasso itself selects.")
        if self.penalty and self.errors == "robust":
            raise OptionError(f"A fit with {option('penalty')} has no standard errors. Leave out {option('errors')}.")

    def _settle(self, name: str, choices: tuple[str, ...]) -> None:
        given = getattr(self, name)
        spelled = str(given).strip().lower().replace("_", "-").replace(" ", "-")
        if spelled not in choices:
            raise OptionError(f"{option(name)} must be {listing(choices, last='or')}, not {given!r}.")
        object.__setattr__(self, name, spelled)


def _require_between(name: str, value: object, top: float, wanted: str) -> None:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < top):
        raise OptionError(f"{option(name)} must be {wanted}, not {value!r}.")
