import numpy as np
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from churnlens.sklearn import ChurnClassifier
from tests.analysis.tables import customers


@parametrize_with_checks([ChurnClassifier(), ChurnClassifier("linear")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_with_text_and_blanks():
    table = customers().drop("customer_id").to_pandas()
    table.loc[::20, "a"] = np.nan
    scaled = ColumnTransformer([("scaled", StandardScaler(), ["a", "b"])], remainder="passthrough")
    pipeline = make_pipeline(scaled.set_output(transform="pandas"), ChurnClassifier("flexible"))
    assert cross_val_score(pipeline, table.drop(columns="churn"), table["churn"], scoring="roc_auc").mean() > 0.77


def test_the_threshold_is_for_churn_however_the_labels_sort():
    table = customers()
    x, y = table["a", "b", "plan"], table["churn"].replace({"Yes": "churned", "No": "stayed"}).to_numpy()
    fitted = ChurnClassifier("linear", threshold=0.2).fit(x, y)
    assert (fitted.churned_, fitted.classes_.tolist()) == ("churned", ["churned", "stayed"])
    assert fitted.predict_proba(x)[:, 0].mean() == pytest.approx((y == "churned").mean())
    assert ((fitted.predict(x) == "churned") == (fitted.model_.predict(x) >= 0.2)).all()
