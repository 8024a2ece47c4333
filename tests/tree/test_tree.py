"""The two trees as users meet them: input, labels, weights, errors and scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from imbtree import C45Classifier, ImbTreeClassifier
from tests.checks import excused_checks
from tests.paths import assert_same_tree
from tests.tables import random_table


def counting_copies(tree_class):
    return tree_class() if tree_class is C45Classifier else tree_class(weight_kind="frequency")


@parametrize_with_checks(
    [C45Classifier(), ImbTreeClassifier(), ImbTreeClassifier(weight_kind="frequency")],
    expected_failed_checks=lambda tree: {} if type(tree) is C45Classifier else excused_checks(tree),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "wrap",
    [
        make_pipeline,
        lambda tree: GridSearchCV(tree, {"confidence": [0.1, 0.25]}, cv=3),
        lambda tree: CalibratedClassifierCV(tree, cv=3),
        lambda tree: TunedThresholdClassifierCV(tree, cv=3, thresholds=10),
        lambda tree: BaggingClassifier(tree, n_estimators=5, random_state=0),
    ],
)
def test_meta_estimators_take_raw_frames(tree_class, wrap, loans):
    X, y = loans[0].drop(columns="opened"), loans[1]  # older threshold tuners refuse dates
    model = wrap(tree_class()).fit(X[:800], y[:800])
    assert roc_auc_score(y[800:], model.predict_proba(X[800:])[:, 1]) > 0.8


def test_boosting_improves_on_one_small_tree(tree_class):
    X, y = make_classification(600, n_informative=8, random_state=0)
    tree = tree_class(max_depth=2, class_weight={0: 1, 1: 1})
    boosted = AdaBoostClassifier(tree, n_estimators=20, random_state=0).fit(X, y)
    assert boosted.score(X, y) > tree.fit(X, y).score(X, y) + 0.05


@pytest.mark.parametrize("class_weight", [None, {0: 1, 1: 1}])
def test_boosting_goes_on_past_a_round_that_is_pruned_to_one_leaf(class_weight):
    X, y = make_classification(2000, 8, n_informative=6, weights=[0.9], flip_y=0.1, random_state=0)
    tree = ImbTreeClassifier(max_depth=2, class_weight=class_weight)
    assert len(AdaBoostClassifier(tree, n_estimators=20).fit(X, y).estimators_) == 20


def test_every_container_gives_the_same_tree(tree_class, loans):
    X, y = loans
    expected = tree_class().fit(X, y)
    assert expected.is_categorical_.tolist() == [False, True, True, False]
    assert expected.get_n_leaves() > 2
    for table in pl.from_pandas(X), X.to_numpy(), X.astype({"grade": "category"}):
        model = tree_class().fit(table, y)
        assert_same_tree(model.tree_, expected.tree_)
        np.testing.assert_array_equal(model.predict_proba(table), expected.predict_proba(X))


@pytest.mark.parametrize("options", [{}, {"splitter": "random", "random_state": 0}])
@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda X: X.astype(np.float32),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        sparse.csr_array,
        sparse.csc_matrix,
    ],
)
def test_layout_and_sparsity_do_not_change_the_tree(tree_class, convert, options):
    X, y = make_classification(700, 12, n_informative=6, weights=[0.8], random_state=0)
    X = np.where(np.abs(X) < 0.8, 0, np.round(X * 64) / 64)
    X[::9, 3] = X[::7, 5] = np.nan
    expected, model = tree_class(**options).fit(X, y), tree_class(**options).fit(convert(X), y)
    assert_same_tree(model.tree_, expected.tree_, rtol=1e-12)
    np.testing.assert_allclose(model.predict_proba(convert(X)), expected.predict_proba(X))


def test_a_huge_sparse_matrix_is_not_made_dense(tree_class):
    rows = np.arange(20_000)
    X = sparse.csr_array((np.ones(20_000), (rows, np.where(rows < 500, 7, rows * 20))))
    assert X.shape[1] > 300_000
    assert tree_class().fit(X, rows < 500).score(X, rows < 500) == 1


@pytest.mark.parametrize("dtype", [str, "category", object])
def test_three_hundred_levels_and_three_classes(tree_class, dtype):
    levels = np.tile(np.arange(300), 10)
    X, y = pd.DataFrame({"level": levels.astype(str)}).astype(dtype), levels * 7 % 3
    assert tree_class().fit(X, y).score(X, y) == 1


def test_categoricals_and_listed_columns_are_nominal(tree_class):
    codes = np.tile(np.arange(6), 20)
    y = codes % 2
    frame = pl.DataFrame({"code": pl.Series(codes.astype(str), dtype=pl.Categorical)})
    assert tree_class().fit(frame, y).get_depth() == 1
    assert tree_class(categorical_features=[0]).fit(codes[:, None], y).get_depth() == 1


@pytest.mark.parametrize(
    "pair",
    [
        (0, 1e-7),
        (1700000000, 1700000030),
        (1, np.nextafter(1, 2)),
        (1e308, 1.5e308),
        (-1e308, 1e308),
    ],
)
def test_close_and_huge_values_are_separable(tree_class, pair):
    X, y = np.repeat(pair, 10)[:, None].astype(float), np.repeat([0, 1], 10)
    model = tree_class().fit(X, y)
    assert model.score(X, y) == 1
    assert model.predict([[model.tree_.threshold[0]]]) == 0


def test_ties_go_to_the_earlier_column_with_no_seed(tree_class):
    X, y = make_classification(300, 5, random_state=0)
    assert tree_class().fit(np.hstack([X, X]), y).tree_.feature.max() < 5


@pytest.mark.filterwarnings("ignore:The classes .* have too few rows")
@pytest.mark.parametrize("seed", range(20))
def test_frequency_weights_are_copies(tree_class, seed):
    X, y, weights = random_table(seed, weights="integer")
    copies = np.repeat(np.arange(len(X)), weights.astype(int))
    repeated = counting_copies(tree_class).fit(X.iloc[copies], y.iloc[copies])
    weighted = counting_copies(tree_class).fit(X, y, weights)
    assert_same_tree(weighted.tree_, repeated.tree_, rtol=1e-9)


def test_normalised_weights_grow_the_same_tree(tree_class):
    X, y = np.arange(40)[:, None], np.arange(40) >= 20
    assert tree_class().fit(X, y, np.full(40, 1 / 40)).get_n_leaves() == 2


def test_levels_and_columns_match_by_value_and_name(tree_class, loans):
    X, y = loans
    model = tree_class().fit(X, y)
    shuffled = X.astype({"grade": pd.CategoricalDtype(list("ZEDCBA"))}).iloc[:, ::-1]
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.predict_proba(X))


@pytest.mark.filterwarnings("ignore:Nearly all values")
def test_unseen_levels_empty_branches_and_blank_rows_get_probabilities(tree_class, loans):
    X, y = loans
    model = tree_class() if tree_class is C45Classifier else tree_class(missing="fractional")
    model.fit(X.astype({"grade": pd.CategoricalDtype(list("ABCDEF"))}), y)
    unseen = model.predict_proba(X.assign(grade="new"))
    np.testing.assert_array_equal(unseen, model.predict_proba(X.assign(grade=None)))
    np.testing.assert_allclose(model.predict_proba(X.assign(grade="F")).sum(axis=1), 1)
    blank = pd.DataFrame({name: [None] for name in X})
    np.testing.assert_allclose(
        model.predict_proba(blank), [[(y == "bad").mean(), (y == "good").mean()]], atol=0.01
    )


def test_the_rare_class_is_positive_whatever_its_label(tree_class):
    X, y = make_classification(600, weights=[0.1], class_sep=2, random_state=0)
    model = tree_class().fit(X, y)
    assert (model.classes_.tolist(), model.pos_label_) == ([0, 1], 0)
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.9
    mirrored = tree_class().fit(X, 1 - y)
    np.testing.assert_allclose(mirrored.predict_proba(X)[:, ::-1], model.predict_proba(X))


@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 30}])
def test_costs_move_decisions_and_not_probabilities(tree_class, class_weight):
    X, y = make_classification(3000, weights=[0.95], flip_y=0.05, random_state=0)
    model = tree_class(class_weight=class_weight, min_samples_leaf=20).fit(X, y)
    probabilities = model.predict_proba(X)
    assert probabilities[:, 1].mean() == pytest.approx(y.mean(), rel=0.05)
    np.testing.assert_array_equal(model.predict(X), (probabilities * model.class_costs_).argmax(1))
    assert model.predict(X).sum() > probabilities.argmax(axis=1).sum()


def test_one_class_gives_one_leaf(tree_class):
    model = tree_class().fit([[0], [1], [2]], ["a"] * 3)
    assert (model.get_n_leaves(), model.get_depth()) == (1, 0)
    assert model.predict_proba([[5]]).tolist() == [[1]]
    assert model.feature_importances_.tolist() == [0]


def test_pickle_and_clone(tree_class, loans):
    X, y = loans
    model = tree_class(confidence=0.1).fit(X, y)
    expected = model.predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    with pytest.raises(NotFittedError):
        clone(model).predict(X)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X.assign(income=np.inf), y), "infinity in column 'income'"),
        (lambda X, y: (X[:0], y[:0]), "0 sample"),
        (lambda X, y: (X, y[1:]), "1200 rows and y has 1199"),
        (lambda X, y: (X, np.where(y == "bad", None, y)), "missing label"),
        (lambda X, y: (X, np.arange(len(y)) / 7), "continuous"),
        (lambda X, y: (X, np.column_stack([y, y])), "Multi-output"),
        (lambda X, y: (X, y, np.full(len(y), -2)), "-2"),
        (lambda X, y: (X, y, np.full(len(y), 1e160)), "over the limit"),
    ],
)
def test_a_failed_fit_names_the_cause_and_keeps_the_model(tree_class, loans, spoil, message):
    model = counting_copies(tree_class).fit(*loans)
    before = dict(vars(model))
    with pytest.raises(ValueError, match=message):
        model.fit(*spoil(*loans))
    assert all(value is before[name] for name, value in vars(model).items())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: X.assign(income=-np.inf), "infinity in column 'income'"),
        (lambda X: X.drop(columns="grade"), "grade"),
        (lambda X: X.assign(income="high"), "'income'.*'high'"),
    ],
)
def test_bad_rows_to_predict_name_the_column(tree_class, loans, spoil, message):
    with pytest.raises(ValueError, match=message):
        tree_class().fit(*loans).predict(spoil(loans[0]))


@pytest.mark.parametrize("convert", [np.array, np.asfortranarray, sparse.csr_array])
def test_infinity_is_found_in_any_layout(convert):
    X = np.zeros((600, 4), np.float32)
    X[555, 2] = np.inf
    with pytest.raises(ValueError, match="infinity in column 'x2'"):
        C45Classifier().fit(convert(X), np.arange(600) % 2)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("confidence", 1),
        ("criterion", "bits"),
        ("max_depth", 0),
        ("min_samples_leaf", 1.0),
        ("min_samples_split", 1),
        ("max_features", "half"),
        ("ccp_alpha", np.nan),
        ("class_weight", {"bad": -1}),
        ("pruning", True),
        ("n_jobs", 0),
        ("categorical_features", ["absent"]),
    ],
)
def test_a_bad_parameter_is_named(tree_class, loans, name, value):
    with pytest.raises(ValueError, match=name):
        tree_class(**{name: value}).fit(*loans)


def test_the_boundary_stays_in_a_wide_gap():
    X = np.append(np.linspace(0, 1, 1000), [5, 6])[:, None]
    assert ImbTreeClassifier().fit(X, X[:, 0] > 2).tree_.threshold[0] == 3


def test_the_boundary_moves_past_common_rows_that_are_close():
    X = np.arange(1000.0)[:, None]
    plain, shifted = (ImbTreeClassifier(boundary_shift=s).fit(X, X[:, 0] >= 980) for s in (0, 1.5))
    assert plain.tree_.threshold[0] == 979
    assert shifted.tree_.threshold[0] == 979 - int(1.5 * (49**0.75 - 1))


def test_an_identifier_is_never_tested():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": [f"u{i}" for i in range(1000)], "x": rng.normal(size=1000)})
    model = ImbTreeClassifier().fit(X, X["x"] + rng.normal(size=1000) > 1)
    assert model.feature_importances_.tolist() == [0, 1]


def test_reduced_error_pruning_never_judges_a_row_by_its_own_copies():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)), rng.random(300) < 0.3
    model = C45Classifier(pruning="reduced_error").fit(X, y, np.full(300, 9))
    assert model.tree_.n_node_samples[0] == 9 * 200
    assert model.score(X, y) < 0.9


def test_a_test_with_more_branches_than_leaves_allowed_gives_way():
    levels = np.tile(np.arange(6), 50)
    X, y = pd.DataFrame({"level": levels.astype(str), "x": levels}), levels % 5 < 2
    assert C45Classifier(max_leaf_nodes=5).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numbered_levels_in_an_array_match_by_value(tree_class, dtype):
    levels = np.tile([2, 5, 9, 700], 30)
    model = tree_class(categorical_features=[0]).fit(levels[:, None].astype(dtype), levels % 2)
    rows = np.array([2, 5, 9, 700, 0, 3, 5.5, -1, 701, 1e30, np.nan], dtype)[:, None]
    expected = [0, 1, 1, 0] + [0.5] * 7
    np.testing.assert_allclose(model.predict_proba(rows)[:, 1], expected, atol=0.1)
    np.testing.assert_array_equal(model.predict_proba(rows), model.predict_proba(rows.tolist()))


def test_class_weight_finds_text_labels_that_look_like_numbers(tree_class):
    X, y = [[0], [1], [2]], ["0", "0", "1"]
    assert tree_class(class_weight={"1": 5}).fit(X, y).class_costs_.tolist() == [1, 5]
    with pytest.raises(ValueError, match=r"class_weight names \['2'\], but the classes are"):
        tree_class(class_weight={"2": 5}).fit(X, y)


def test_a_raw_midpoint_is_compared_exactly_as_j48_does():
    X, y = np.repeat([[0.46], [0.47]], 5, axis=0), np.repeat([0, 1], 5)
    model = C45Classifier(snap_thresholds=False).fit(X, y)
    assert model.tree_.threshold[0] < 0.465
    assert model.predict([[0.465]]) == 1
