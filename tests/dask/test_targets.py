"""Targets as `objective`, in fits on a Dask frame."""

import dask
import pytest

from imbtree import FoldBoostingClassifier, FoldVotingClassifier
from imbtree.dask import fit_folds
from tests.dask.test_boosting import samples, table  # noqa: F401
from tests.dask.test_dask import cut


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize(
    "model", [FoldBoostingClassifier(), FoldVotingClassifier(n_rounds=2, minority_share=0.5)]
)
def test_a_share_is_of_the_frame_and_not_of_the_sample(model):
    model.set_params(objective="top=0.1", random_state=0)
    fitted = fit_folds(model, cut(table(12_000, 0, -4)[0]), target="y")
    new = table(20_000, 1, -4)[0]
    flagged = fitted.predict(new.drop(columns="y"))
    assert flagged.mean() == pytest.approx(0.1, rel=0.15)
    assert flagged[new["y"] == 1].mean() == pytest.approx(fitted.operating_point_.recall, abs=0.06)


def test_a_target_refuses_class_weight():
    model = FoldVotingClassifier(objective="top=0.1", class_weight="balanced")
    with pytest.raises(ValueError, match="both set the threshold"):
        fit_folds(model, cut(table(100, 0, -1)[0]), target="y")
