import numpy as np
import pandas as pd
import pytest
from made_tables import pets, rare_class, reviews
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from labelproof import InputError, RobustClassifier

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::labelproof.InputWarning")]


@pytest.mark.usefixtures("small_forest")
def test_scikit_learns_contract():
    # Like scikit-learn's own randomised models, it cannot equal a fit on repeated rows exactly.
    unequal = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    results = estimator_checks.check_estimator(
        RobustClassifier(epochs=2),
        on_skip=None,
        on_fail=None,
        expected_failed_checks=dict.fromkeys(unequal, "random"),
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
@pytest.mark.usefixtures("small_forest")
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


@pytest.mark.parametrize("own", [None, make_pipeline(CountVectorizer(), LogisticRegression())])
def test_a_list_of_strings_with_some_labels_missing(own):
    texts, y, true = reviews()
    given = [None] * 20 + y[20:].tolist()
    model = RobustClassifier(own, epochs=10).fit(texts, given)
    assert model.classes_.tolist() == ["bad", "good"]
    assert np.isnan(model.p_wrong_[:20]).all() and not model.suspect_[:20].any()
    assert np.mean(model.suggested_ == true) > 0.97
    assert model.score(*reviews(seed=1)[::2]) > 0.95


def test_a_dataframe_with_text_and_categories():
    texts, y, true = reviews()
    table = pd.DataFrame({"text": texts, "shop": pd.Categorical(["a", "b", "c"] * 160)})
    assert RobustClassifier(epochs=10, text="text").fit(table, y).score(table, true) > 0.95


def test_groups_keep_their_rows_from_vouching_for_each_other():
    random = np.random.default_rng(0)
    true = np.arange(100) % 2
    y, groups = true ^ (np.arange(100) < 20), np.repeat(np.arange(100), 5)
    centres = np.column_stack([6 * true, 3 * random.normal(size=(100, 6))])
    x = centres[groups] + 0.8 * random.normal(size=(500, 7))
    models = [RobustClassifier(epochs=1, random_state=seed) for seed in range(3)]
    suspects = [model.fit(x, y[groups], groups=groups).suspect_ for model in models]
    assert np.mean([f1_score((y != true)[groups], one) for one in suspects]) > 0.9


@pytest.mark.parametrize("own", [None, LogisticRegression()])
def test_balance_and_weights_both_find_a_rare_class(own):
    (x, y), (test, true) = rare_class(), rare_class(20_000, seed=1)

    def balanced(weights=None, **settings):
        model = RobustClassifier(own, epochs=3, **settings).fit(x, y, sample_weight=weights)
        return balanced_accuracy_score(true, model.predict(test))

    assert min(balanced(balance=True), balanced(1 + 23 * y)) > max(0.8, balanced() + 0.08)


def test_rows_of_no_weight_teach_nothing():
    x, y = rare_class(400, share=0.5, gap=6)
    lying = np.arange(400) < 280
    model = RobustClassifier(epochs=10).fit(x, y ^ lying, sample_weight=~lying)
    assert model.score(x, y) > 0.95


@pytest.mark.usefixtures("small_forest")
def test_a_rows_probabilities_do_not_depend_on_its_place_in_the_batch():
    rng = np.random.default_rng(0)
    x = 3 * rng.uniform(size=(37, 10))
    model = RobustClassifier(epochs=2).fit(x, x[:, 0].astype(int))
    whole = model.predict_proba(x)
    for rows in (rng.permutation(37)[:size] for size in (1, 2, 13, 20, 37, 37, 37)):
        np.testing.assert_allclose(model.predict_proba(x[rows]), whole[rows], rtol=1e-12)


@pytest.mark.parametrize("weights", [[2], [1, 1], "heavy", [1, 1, 1, -1], 0])
def test_unusable_weights_are_refused(weights):
    with pytest.raises(InputError, match="sample_weight"):
        RobustClassifier().fit(np.eye(4), [0, 0, 1, 1], sample_weight=weights)
