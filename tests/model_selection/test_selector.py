import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from imbtree import C45Classifier, IASelector, ImbTreeClassifier


def with_noise(X, n_columns):
    noise = np.random.default_rng(1).normal(size=(len(X), n_columns))
    return pd.concat([X, pd.DataFrame(noise).add_prefix("noise")], axis=1)


def test_it_drops_noise_and_keeps_text_and_gaps(loans):
    X, y = with_noise(loans[0], 60), loans[1]
    selector = IASelector(random_state=0).fit(X, y)
    kept = selector.get_feature_names_out().tolist()
    assert kept[:3] == ["income", "grade", "owner"]
    assert len(kept) <= 9
    assert selector.ia_ == len(X) / len(kept)
    pd.testing.assert_frame_equal(selector.transform(X[X.columns[::-1]]), X[kept])


@pytest.mark.parametrize(
    ("ia", "weight", "n_kept"), [(400, 1, 3), (400, 2, 3), (1, 1, 8), (1e9, 1, 1)]
)
def test_a_target_keeps_rows_over_ia_columns(ia, weight, n_kept, loans):
    X, y = with_noise(loans[0], 4), loans[1]
    selector = IASelector(target_ia=ia, random_state=0).fit(X, y, np.full(len(y), weight))
    assert selector.transform(X).shape == (len(y), n_kept)
    with pytest.raises(ValueError, match="no curve"):
        selector.plot_curve()


def test_a_column_that_only_finds_the_rarest_class_ranks_first():
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], [1500, 1500, 30])
    X = rng.normal(size=(len(y), 6))
    X[:, 0] += y == 1
    X[:, 4] += 3 * (y == 2)
    assert IASelector(target_ia=len(y), random_state=0).fit(X, y).get_support(True).tolist() == [4]


def test_columns_that_matter_only_together_are_kept():
    X = np.random.default_rng(0).uniform(-1, 1, size=(2000, 12))
    y = X[:, 3] * X[:, 7] > 0.5
    selector = IASelector(target_ia=1000, random_state=0).fit(X, y)
    assert selector.get_support(True).tolist() == [3, 7]


def test_an_identifier_does_not_outrank_real_columns(loans):
    X, y = loans
    X = X.assign(id=[f"loan {i}" for i in range(len(y))], branch=np.arange(len(y)) % 150)
    selector = IASelector(target_ia=400, random_state=0).fit(X.astype({"branch": str}), y)
    assert selector.get_feature_names_out().tolist() == ["income", "grade", "owner"]


def test_all_columns_can_be_best():
    rng, y = np.random.default_rng(0), np.arange(900) < 200
    X = rng.normal(0.8 * y[:, None], size=(len(y), 6))
    assert IASelector(KNeighborsClassifier(15), random_state=0).fit(X, y).n_features_ == 6


def test_with_nothing_to_hold_out_all_columns_stay():
    selector = IASelector().fit(np.eye(5), [0, 0, 0, 0, 1])
    assert selector.support_.all()


def test_a_class_that_is_never_found_does_not_cost_the_others_their_columns():
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2, 3], [200, 200, 200, 4])
    X = rng.normal(size=(len(y), 4))
    X[:, :2] += 6 * (y[:, None] == [1, 2])
    selector = IASelector(C45Classifier(), random_state=0).fit(X, y)
    assert not selector.curve_["score"].any()
    assert selector.support_[:2].all()


def test_the_curve_is_that_of_a_pipeline_ranked_within_each_fold():
    X, y = np.random.default_rng(0).normal(size=(200, 30)), np.arange(200) < 40
    cv = StratifiedKFold(2)
    curve = pd.DataFrame(IASelector(cv=cv, random_state=0).fit(X, y).curve_).set_index("n_features")
    for size in (1, 4, 30):
        model = make_pipeline(IASelector(target_ia=100 / size, random_state=0), ImbTreeClassifier())
        recalls = recall_score(y, cross_val_predict(model, X, y, cv=cv), average=None)
        assert curve.loc[size, "score"] == pytest.approx(np.sqrt(recalls.prod()))


@pytest.mark.parametrize("scoring", ["ap", "matthews_corrcoef"])
def test_other_scorers(scoring, loans):
    selector = IASelector(scoring=scoring, cv=2, random_state=0).fit(*loans)
    assert selector.curve_["score"][2] > selector.curve_["score"][0] + 0.1


def test_a_polars_frame_keeps_its_types(loans):
    X = pl.from_pandas(loans[0])
    selector = IASelector(target_ia=400, random_state=0).set_output(transform="polars")
    assert selector.fit_transform(X, loans[1]).equals(X.drop("opened"))


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_output_containers(check):
    check("IASelector", IASelector(target_ia=10))


def test_the_plot_shows_the_curve_and_the_choice(loans):
    selector = IASelector(cv=2, random_state=0).fit(*loans)
    points, choice = selector.plot_curve(Figure().subplots()).lines
    np.testing.assert_array_equal(points.get_data(), [selector.curve_[k] for k in ("ia", "score")])
    assert choice.get_xdata()[0] == selector.ia_


def test_the_classifier_may_have_categorical_features():
    X = np.random.default_rng(0).integers(5, size=(300, 4))
    tree = ImbTreeClassifier(categorical_features=[3])
    selector = IASelector(tree, cv=2, random_state=0).fit(X, X[:, 3] == 2)
    assert selector.get_support(True).tolist() == [3]
