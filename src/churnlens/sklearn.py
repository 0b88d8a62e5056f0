"""churnlens's models as a scikit-learn classifier. Needs the `sklearn` extra."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from churnlens.analysis.ladder import chosen_kind
from churnlens.analysis.training import Method, model_kind, train
from churnlens.analysis.validation import FEWEST_OF_A_CLASS, k_fold
from churnlens.api.model import Model
from churnlens.arrays import Floats
from churnlens.errors import LabelError
from churnlens.models.model import trained_model
from churnlens.regression.formula_factors import FactorSpec
from churnlens.regression.options import FitOptions
from churnlens.regression.sample import Sample
from churnlens.tables import Outcome, open_table, read_outcome


class ChurnClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The ladder's chosen model, or the one named by `model`, on every column of X. Blanks and text are welcome.

    There is no audit: choosing columns is the pipeline's job. `predict_proba` follows scikit-learn's order of
    `classes_`; `churned_` is the class that `threshold` and the churnlens model `model_` refer to.
    """

    def __init__(self, model: str = "auto", *, churned: object = None, threshold: float = 0.5, seed: int = 0) -> None:
        self.model = model
        self.churned = churned
        self.threshold = threshold
        self.seed = seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        table = open_table(self._columns(X, reset=True)).typed()
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        if (kind_of_target := type_of_target(y, input_name="y")) != "binary":
            raise ValueError(f"Only binary classification is supported. The type of the target is {kind_of_target}.")
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("y has one class only. A model needs customers who left and customers who stayed.")
        self._place = self._place_of_churn()
        self.churned_ = self.classes_[self._place]

        columns = table.arrays()
        sample = Sample(columns, {name: table.types[name] for name in columns}, y == self.churned_)
        options = FitOptions(seed=self.seed)
        method = Method(model_kind(self.model, None, options), tuple((FactorSpec.of(c),) for c in columns), options)
        enough = min(sample.event_size, sample.size - sample.event_size) >= FEWEST_OF_A_CLASS
        kind = method.model or (
            chosen_kind(k_fold(sample, 5, 1, self.seed).choosing()[0], method) if enough else "flexible"
        )
        labels = str(self.churned_), str(self.classes_[1 - self._place])
        outcome = Outcome("y", *labels, sample.events, np.ones(len(y), bool), ())
        self.model_ = Model(trained_model(kind, train(kind, sample, method).scorer, sample, outcome, churn_job=True))
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        risks = self.model_.predict(self._columns(X, reset=False))
        return np.column_stack([1 - risks, risks] if self._place else [risks, 1 - risks])

    def predict(self, X: Any) -> NDArray[Any]:
        flagged = self.predict_proba(X)[:, self._place] >= self.threshold
        return self.classes_[np.where(flagged, self._place, 1 - self._place)]

    def _place_of_churn(self) -> int:
        try:
            return int(read_outcome(self.classes_.tolist(), "y", self.churned, churn_job=True).events[1])
        except LabelError:
            if self.churned is not None:
                raise
            return 1  # scikit-learn's own rule, which its checks require for labels that have no meaning

    def _columns(self, X: Any, reset: bool) -> Any:
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X
        X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(X.shape[1])])
        return dict(zip(names, np.ascontiguousarray(X.T), strict=True))
