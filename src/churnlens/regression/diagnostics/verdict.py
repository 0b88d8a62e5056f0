"""One plain verdict, which keeps how well a model predicts apart from whether its form is right."""

import math
from dataclasses import dataclass
from typing import Literal

from churnlens.records import Record
from churnlens.regression.diagnostics.advice import FormAdvice
from churnlens.regression.diagnostics.goodness_of_fit import GoodnessOfFit
from churnlens.regression.fit_statistics import FitStatistics, band
from churnlens.regression.fitted import Regression
from churnlens.wording import count, percent, printable

Form = Literal["no sign of misfit", "trivial misfit", "misfit", "untested"]

_LEVEL = 0.04  # shared among the tests; with the advice's own, about one correct model in twenty is doubted
# In log-odds: odds that are off by a tenth move a probability of 30% by two points.
_MATTERS = 0.1
_LITTLE_INFORMATION = 25


@dataclass(frozen=True, slots=True, repr=False)
class FitVerdict(Record):
    power: str  # the reading band of McFadden's R²
    form: Form
    odds_error: float  # the share by which a typical customer's odds are off, where a misfit was found
    failed: tuple[str, ...]  # the tests that reject, allowing for their number
    sentences: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.sentences))


def fit_verdict(
    regression: Regression, statistics: FitStatistics, goodness: GoodnessOfFit, advice: FormAdvice
) -> FitVerdict:
    tests = {name: test for name, test in goodness.tests.items() if not math.isnan(test.statistic)}
    failed = {name: test for name, test in tests.items() if test.p_value * len(tests) < _LEVEL}
    # A statistic's excess over its mean estimates the sum of p(1 - p) × (error in log-odds)², at any size of table.
    information = regression.fit.information[0, 0]
    sizes = {
        name: math.sqrt((test.chi2 - (test.df or 1)) / (information * test.share)) for name, test in failed.items()
    }
    sizes |= {"advice": advice.misfit} if advice.suggestions else {}
    # One surprising row can make Pearson's statistic any size, so it counts only when it stands alone.
    pearson = sizes.pop("osius_rojek", math.nan)
    size = max(sizes.values(), default=pearson)
    odds_error = math.expm1(min(size, 100)) if size == size else math.nan

    form: Form
    evidence = " and ".join(
        [f"{len(failed)} of {count(len(tests), 'test')}"] * bool(failed)
        + ["the search for curves and interactions"] * bool(advice.suggestions)
    )
    amount = f"about {percent(odds_error, 0)}" if odds_error < 1 else "a factor of two or more"
    if size >= _MATTERS:
        form = "misfit"
        said = f"The form is wrong enough to matter, by {evidence}: a typical customer's odds are off by {amount}. "
        said += (
            f"Try adding {', '.join(advice.suggestions)}."
            if advice.suggestions
            else "No single curve or interaction explains it: look at the influential rows, or try a flexible model."
        )
    elif size < _MATTERS:
        form = "trivial misfit"
        said = (
            f"With this many rows a misfit can be detected, by {evidence}, but it is too small to matter: "
            f"a typical customer's odds are off by {amount}."
        )
    elif tests or advice.tests.height:
        form = "no sign of misfit"
        said = "There is no sign that the form is wrong"
        said += ", though so small a table could hide it." if information < _LITTLE_INFORMATION else "."
    else:
        form = "untested"
        reason = str(goodness.tests["stukel"].note).replace("Does not", "the tests do not", 1)
        said = f"The form is untested, as {reason}"
    power = band(statistics.mcfadden)
    predicts = (
        f"Predictive power is {power} by the usual rule of thumb (McFadden's R² is {statistics.mcfadden:z.2f}, "
        "in-sample). That is a separate matter from whether the model has the right form."
    )
    return FitVerdict(power, form, odds_error, tuple(failed), (predicts, said))
