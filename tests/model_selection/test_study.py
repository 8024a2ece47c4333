import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeClassifier

from imbtree import C45Classifier
from imbtree.study import ir_sweep, paper_learners, plot_sweep, pool_folds

TREE = {"tree": C45Classifier()}
NEVER = {"never": DummyClassifier()}


@pytest.fixture(scope="module")
def table():
    """600 negative rows and 200 positive."""
    return make_classification(800, 5, weights=[0.75], flip_y=0, class_sep=0.7, random_state=0)


@pytest.fixture
def spy():
    """A classifier of rows that are their own numbers. It logs what it is given."""

    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.train_, self.classes_ = X[:, 0], np.unique(y)
            return self

        def predict(self, X):
            log.append((self.train_, X[:, 0]))
            return self.classes_[X[:, 0] % len(self.classes_)]

    log = []
    return Spy(), log


def sizes(results):
    """The numbers of positive rows, negative rows and folds at each IR."""
    groups = results.groupby("ir")
    return {ir: ((f.tp + f.fn).sum(), (f.fp + f.tn).sum(), len(f)) for ir, f in groups}


def numbered(*counts):
    y = np.random.default_rng(0).permutation(np.repeat(range(len(counts)), counts))
    return np.arange(len(y))[:, None], y


def test_positives_are_dropped_to_raise_the_ratio_and_negatives_to_lower_it(table):
    results = ir_sweep(NEVER, *table, ratios=[100, 1, 10, 3], random_state=0)
    assert sizes(results) == {
        1: (200, 200, 10),
        3: (200, 600, 10),
        10: (60, 600, 10),
        100: (6, 600, 6),
    }
    assert results.drop(columns="precision").notna().all(axis=None)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((600, 200), [3, 5, 10, 20, 50, 100]),
        ((100, 50), [2, 5, 10, 20, 50]),
        ((501, 100), [5.01, 10, 20, 50, 100]),
        ((1200, 10), [1, 2, 5, 10, 20, 50, 100, 120]),
    ],
)
def test_default_ratios(counts, expected):
    assert ir_sweep(NEVER, *numbered(*counts), n_folds=2)["ir"].unique().tolist() == expected


def test_models_share_folds_that_test_each_kept_row_once(spy):
    (model, log), (X, y) = spy, numbered(300, 100)
    ir_sweep({"a": model, "b": model}, X, y, ratios=[5, 20], n_folds=3, random_state=0)
    for one, other in zip(log[:6], log[6:], strict=True):
        assert all(map(np.array_equal, one, other))
    kept = [np.sort(np.concatenate([test for _, test in folds])) for folds in (log[:3], log[3:6])]
    for i, (train, test) in enumerate(log[:6]):
        np.testing.assert_array_equal(np.sort([*train, *test]), kept[i // 3])
    assert set(kept[1]) < set(kept[0])


def test_fold_and_pooled_scores_equal_scikit_learns(spy):
    (model, log), (X, y) = spy, numbered(300, 100)
    results = ir_sweep({"a": model}, X, y, ratios=[10], n_folds=5, random_state=0)
    tests = [test for _, test in log]

    def score(metric, folds):
        rows = np.concatenate(folds)
        return metric(y[rows], rows % 2)

    pooled = pool_folds(results).set_index("metric")
    truth = {"tpr": metrics.recall_score, "precision": metrics.precision_score}
    for name, metric in (truth | {"f1": metrics.f1_score}).items():
        np.testing.assert_allclose(results[name], [score(metric, [test]) for test in tests])
        assert pooled.loc[name, "value"] == pytest.approx(score(metric, tests))
    # With folds of one size, the jackknife of a rate is the standard error of its mean.
    assert pooled.loc["tpr", "error"] == pytest.approx(results["tpr"].sem())
    assert pooled.loc[["auc", "ap"], "value"].isna().all()


def test_precision_is_undefined_without_a_positive_prediction(table):
    results = ir_sweep(NEVER, *table, ratios=[50], random_state=0)
    assert results["precision"].isna().all()
    values = pool_folds(results).set_index("metric")["value"]
    assert np.isnan(values["precision"])
    assert values[["tpr", "tnr", "gmean", "f1", "auc"]].tolist() == [0, 1, 0, 0, 0.5]


@pytest.mark.parametrize("model", [C45Classifier(), RidgeClassifier()])
def test_the_positive_class_is_the_rare_one_whatever_its_label(table, model):
    X, y = table
    first, last = (
        ir_sweep({"m": model}, X, labels, ratios=[3], n_folds=3, random_state=0)
        for labels in (np.where(y, "a", "b"), pd.Series(np.where(y, "b", "a"), index=y))
    )
    assert sizes(first) == sizes(last) == {3: (200, 600, 3)}
    assert min(first["auc"].mean(), last["auc"].mean()) > 0.7


def test_one_of_many_classes_is_set_against_the_rest(spy):
    (model, log), (X, y) = spy, numbered(300, 50, 150, 100)
    results = ir_sweep({"a": model}, X, y, ratios=[1], n_folds=2, pos_label=3, random_state=0)
    assert sizes(results) == {1: (100, 100, 2)}
    assert [np.bincount(y[test]).tolist() for _, test in log] == [[30, 5, 15, 50]] * 2


def test_a_seed_fixes_the_result_for_any_n_jobs_and_container(table):
    (X, y), model = table, make_pipeline(ExtraTreeClassifier())

    def sweep(X, random_state=0, **options):
        return ir_sweep(
            {"m": model}, X, y, ratios=[5], n_folds=3, random_state=random_state, **options
        )

    expected = sweep(X)
    for other in (sweep(X, n_jobs=2), sweep(pl.DataFrame(X)), sweep(X.tolist())):
        pd.testing.assert_frame_equal(other, expected)
    assert not sweep(X, random_state=1).equals(expected)
    assert model[0].random_state is None


def test_progress_counts_every_fit(table):
    calls = []
    ir_sweep(TREE | NEVER, *table, ratios=[5], n_folds=2, progress=lambda *call: calls.append(call))
    assert calls == [(1, 4), (2, 4), (3, 4), (4, 4)]


@pytest.mark.filterwarnings("error")
def test_the_papers_learners_learn_from_a_raw_frame(loans):
    X, y = loans
    X = X.assign(blank=np.nan, branch=[f"b{i % 7}" for i in range(len(X))])
    results = ir_sweep(paper_learners(), X, y, ratios=[3], n_folds=2, random_state=0)
    auc = results.groupby("model")["auc"].mean()
    assert len(auc) == 9
    assert auc.min() > 0.65


def test_the_papers_learners_take_a_sparse_matrix_and_two_positives(table):
    X, y = table
    dense, packed = (
        ir_sweep(paper_learners(), form, y, ratios=[300], random_state=0)
        for form in (X, sparse.csr_array(X))
    )
    pd.testing.assert_frame_equal(dense[:12], packed[:12])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ratios": [1000]}, "An IR of 1000 leaves 1 row"),
        ({"ratios": [0]}, "positive and finite"),
        ({"ratios": [np.nan]}, "positive and finite"),
        ({"ratios": []}, "ratios is empty"),
        ({"n_folds": 1}, "n_folds must be"),
        ({"pos_label": "x"}, "not one of the classes"),
        ({"models": C45Classifier()}, "must be a dict"),
        ({"models": {"a": C45Classifier}}, "The model 'a' must be"),
        ({"y": np.zeros(800)}, "only the class"),
        ({"y": np.arange(800) == 0}, "class True has only one row"),
        ({"y": [0, 1]}, "inconsistent numbers"),
    ],
)
def test_bad_input_is_named(table, changes, message):
    with pytest.raises(ValueError, match=message):
        ir_sweep(**{"models": TREE, "X": table[0], "y": table[1]} | changes)


def test_a_models_error_says_where_it_arose(table):
    with pytest.raises(ValueError, match="confidence") as error:
        ir_sweep({"odd": C45Classifier(confidence=2)}, *table, ratios=[5])
    assert "'odd' at an IR of 5" in error.value.__notes__[0]


def test_the_plot_shows_the_pooled_values_and_keeps_names_as_text(table):
    name = r"_$\nonsense$"
    results = ir_sweep(
        {name: C45Classifier()} | NEVER, *table, ratios=[3, 30], n_folds=3, random_state=0
    )
    pooled = pool_folds(results).set_index(["model", "metric"]).sort_index()
    figure = plot_sweep(results, ["gmean", "tnr"])
    figure.canvas.draw()
    plt.close(figure)
    for ax, metric in zip(figure.axes, ["gmean", "tnr"], strict=True):
        assert (ax.get_xscale(), len(ax.collections)) == ("log", 2)
        np.testing.assert_allclose(
            ax.lines[0].get_xydata(), pooled.loc[(name, metric), ["ir", "value"]]
        )
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [name, "never"]
    with pytest.raises(ValueError, match="must be among accuracy, tpr"):
        plot_sweep(results, "speed")


def test_a_metric_that_is_never_defined_gets_an_empty_panel(table):
    figure = plot_sweep(ir_sweep(NEVER, *table, ratios=[3, 30], n_folds=3), "precision")
    figure.canvas.draw()
    plt.close(figure)
    low, high = figure.axes[0].get_xlim()
    assert 1 < low < 3 < 30 < high < 100
