import numpy as np
import pytest

from imbtree import DistilledTreeClassifier, FoldBoostingClassifier, evaluate
from imbtree.model_selection._teachers import find_teachers


def test_a_tree_is_the_same_with_the_booster_beside_it_as_teacher(loans):
    X, y = loans[0].drop(columns="opened"), loans[1]
    options = {"sample_weight": 1 + np.arange(1200) % 3, "groups": np.arange(1200) // 2}
    options |= {"n_folds": 2, "keep_models": True}
    tree = DistilledTreeClassifier(objective="f1")
    both = {"booster": FoldBoostingClassifier(objective="top=0.1"), "tree": tree}
    shared, alone = (evaluate(models, X, y, **options).results for models in (both, {"tree": tree}))
    assert shared["tree"].models[1].teacher_.estimator is shared["booster"].models[1]
    np.testing.assert_array_equal(shared["tree"].probabilities, alone["tree"].probabilities)
    np.testing.assert_array_equal(shared["tree"].decisions, alone["tree"].decisions)


@pytest.mark.parametrize("change", [{"max_depth": 2}, {"random_state": 1}, {"pos_label": "good"}])
def test_another_booster_is_no_teacher(change):
    learners = {"booster": FoldBoostingClassifier(**change), "tree": DistilledTreeClassifier()}
    assert find_teachers(learners) == {}
