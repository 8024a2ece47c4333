import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity, KNeighborsClassifier, LocalOutlierFactor
from sklearn.svm import LinearSVC, OneClassSVM
from sklearn.tree import DecisionTreeClassifier

from imbtree import C45Classifier, FoldVotingClassifier, PerClassClassifier
from imbtree.metrics import auc_score, gmean_score

CLASSES, RATES = np.array(["common", "odd", "rare"]), np.array([0.8, 0.15, 0.05])
CENTRES = np.array([[0, 0], [3, 0], [0, 3]])


def blobs(n_rows, seed):
    """Return rows, their classes and their true probabilities."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, n_rows, p=RATES)
    X = rng.normal(CENTRES[codes])
    distances = ((X[:, None] - CENTRES) ** 2).sum(axis=2)
    return X, CLASSES[codes], softmax(np.log(RATES) - distances / 2, axis=1)


@pytest.mark.parametrize(
    "inducers",
    [
        None,
        GaussianMixture(),
        KernelDensity(kernel="tophat", bandwidth=1.5),
        LogisticRegression(class_weight="balanced"),
        {"common": IsolationForest(n_estimators=10), "odd": LinearSVC(), "rare": OneClassSVM()},
        {"rare": LocalOutlierFactor(novelty=True), "odd": C45Classifier()},
    ],
    ids=str,
)
def test_any_mix_of_inducers_gives_probabilities_at_the_base_rate(inducers):
    model = PerClassClassifier(inducers, random_state=0).fit(*blobs(1500, 0)[:2])
    X, y, truth = blobs(2000, 1)
    np.testing.assert_allclose(model.predict_proba(X).mean(axis=0), RATES, rtol=0.25)
    assert abs(model.predict_proba(X) - truth).mean() < 0.05
    assert gmean_score(y, model.predict(X)) > 0.85


def test_each_class_gets_its_inducer_and_a_one_class_learner_only_its_rows():
    X, y, _ = blobs(600, 0)
    inducers = {"rare": GaussianMixture(), "odd": C45Classifier()}
    common, odd, rare = PerClassClassifier(inducers, random_state=0).fit(X, y).estimators_
    assert isinstance(common, FoldVotingClassifier)
    np.testing.assert_array_equal(odd.predict(X), C45Classifier().fit(X, y == "odd").predict(X))
    np.testing.assert_allclose(rare.means_[0], X[y == "rare"].mean(axis=0))


def test_scores_are_compared_on_held_out_rows():
    X, y = np.random.default_rng(0).normal(size=(1000, 3)), np.arange(1000) < 100
    model = PerClassClassifier(DecisionTreeClassifier(), random_state=0).fit(X, y)
    assert model.predict_proba(X)[:, 1].max() < 0.3  # the trees know every row, and nothing else


def test_the_default_takes_a_raw_frame(loans):
    X, y = loans
    model = PerClassClassifier(random_state=0).fit(X[:800], y[:800])
    assert model.pos_label_ == "bad"
    assert auc_score(y[800:], model.predict_proba(X[800:])) > 0.85


def test_the_objective_moves_decisions_only():
    X, y, _ = blobs(1000, 0)
    wide, narrow = (
        PerClassClassifier(GaussianMixture(), objective=objective, random_state=0).fit(X, y)
        for objective in ("gmean", "f1")
    )
    np.testing.assert_array_equal(wide.predict_proba(X), narrow.predict_proba(X))
    assert (wide.predict(X) == "rare").sum() > (narrow.predict(X) == "rare").sum()


def test_an_inducer_without_weights_gets_copies():
    X, y, _ = blobs(300, 0)
    weights = 1 + np.arange(len(y)) % 4
    model = PerClassClassifier(
        {"rare": GaussianMixture(), "odd": KNeighborsClassifier()}, random_state=0
    )
    _, odd, rare = model.fit(X, y, weights).estimators_
    assert 2 * len(y) < odd.n_samples_fit_ <= 4 * len(y)
    np.testing.assert_allclose(rare.means_[0], np.average(X, 0, weights * (y == "rare")))


def test_a_failure_names_its_class():
    with pytest.raises(ValueError, match="GaussianMixture of the class 'rare'"):
        PerClassClassifier({"rare": GaussianMixture(50)}).fit(*blobs(300, 0)[:2])


def test_one_class_scores_need_rows_to_hold_out():
    with pytest.raises(ValueError, match="two classes of at least 2 rows"):
        PerClassClassifier(KernelDensity()).fit([[0], [1], [9]], [0, 0, 1])
