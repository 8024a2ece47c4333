"""A mistyped label does a Dask fit no harm."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from imbtree import FoldVotingClassifier
from imbtree.dask import fit_folds


def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 2)), columns=["a", "b"])
    return frame.assign(y=np.where(frame["a"] + rng.normal(size=900) > 2, "bad", "good"))


def fit(frame):
    model = FoldVotingClassifier(n_rounds=1, minority_share=0.5, random_state=0)
    return fit_folds(model, dd.from_pandas(frame, npartitions=3), target="y")


@pytest.mark.parametrize("rows", [[5], [5, 400, 800]])
def test_a_stray_label_counts_as_no_label(rows):
    frame = table()
    with pytest.warns(UserWarning, match=r"\['god'\] have too few rows"):
        model = fit(frame.assign(y=frame["y"].mask(frame.index.isin(rows), "god")))
    with pytest.warns(UserWarning, match="have no class"):
        clean = fit(frame.assign(y=frame["y"].mask(frame.index.isin(rows))))
    assert (model.classes_.tolist(), model.pos_label_) == (["bad", "god", "good"], "bad")
    expected = np.insert(clean.predict_proba(frame), 1, 0, axis=1)
    np.testing.assert_allclose(model.predict_proba(frame), expected)
    assert (model.predict(frame) == clean.predict(frame)).all()


def test_a_tiny_class_that_a_column_sets_apart_is_learned():
    frame = table()
    frame.loc[[5, 300, 400, 800], ["b", "y"]] = 50.0, "odd"
    assert fit(frame).pos_label_ == "odd"
