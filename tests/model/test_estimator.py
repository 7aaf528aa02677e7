import numpy as np
import pytest
from made_tables import pets
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from labelproof import RobustClassifier

pytestmark = pytest.mark.filterwarnings("ignore::labelproof.InputWarning")


def test_scikit_learns_contract():
    results = estimator_checks.check_estimator(
        RobustClassifier(epochs=2), on_skip=None, on_fail=None
    )
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize(
    "check",
    [
        "check_estimators_overwrite_params",
        "check_estimators_nan_inf",
        "check_classifiers_one_label",
    ],
)
def test_the_contract_holds_around_the_users_estimator(check):
    getattr(estimator_checks, check)("RobustClassifier", RobustClassifier(LogisticRegression()))


@pytest.mark.filterwarnings("error:X does not have valid feature names")
def test_a_dataframe_with_categories_and_blanks_in_a_grid_search():
    table, true = pets()
    x, y = table.drop(columns=["id", "species"]), table["species"]
    pipeline = make_pipeline(RobustClassifier(epochs=5))
    search = GridSearchCV(pipeline, {"robustclassifier__vmr": [0, 0.1]}, cv=2).fit(x, y)
    assert search.score(x, true) > 0.95
    assert f1_score(y != true, search.best_estimator_[-1].suspect_) > 0.95


@pytest.mark.parametrize("model", [DecisionTreeClassifier(random_state=0), LinearSVC()], ids=str)
def test_the_users_estimator_learns_from_corrected_labels(model):
    (table, _), (test, true) = pets(flipped=0.3), pets(seed=1)
    own = make_pipeline(make_column_transformer(("passthrough", ["weight"])), model)
    x = table.drop(columns=["id", "species"])
    wrapped = RobustClassifier(own).fit(x, table["species"])
    plain = own.fit(x, table["species"]).score(test[x.columns], true)
    assert wrapped.score(test[x.columns], true) > plain + 0.05
    assert np.allclose(wrapped.predict_proba(x).sum(axis=1), 1)
