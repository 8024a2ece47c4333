"""The interface through which exports and files reach a model's trees."""

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB

from imbtree import C45Classifier, FoldVotingClassifier

X = np.random.default_rng(0).normal(size=(120, 3))
Y = X[:, 0] > 1


def test_a_tree_is_one_tree_and_no_vote():
    model = C45Classifier().fit(X, Y)
    assert model.get_trees() == [model.tree_]
    assert model.get_vote() is None


def test_the_trees_and_the_vote_give_the_ensembles_probabilities():
    model = FoldVotingClassifier(n_rounds=1, random_state=0).fit(X, Y)
    leaves = (member.apply(X) for member in model.estimators_)
    answers = [tree.probabilities[at] for tree, at in zip(model.get_trees(), leaves, strict=True)]
    vote = model.get_vote()
    odds = np.mean(answers, axis=0) ** vote.exponent * vote.factors
    np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), model.predict_proba(X))


def test_an_ensemble_of_other_classifiers_has_no_trees():
    assert FoldVotingClassifier(GaussianNB(), minority_share=0.5).fit(X, Y).get_trees() == []


@pytest.mark.parametrize("kind", [C45Classifier, FoldVotingClassifier])
def test_an_unfitted_model_says_so(kind):
    with pytest.raises(NotFittedError):
        kind().get_trees()
