"""Files, SQL and ONNX decide as `predict` does, wherever the operating point is."""

from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from imbtree import (
    FoldBoostingClassifier,
    FoldVotingClassifier,
    ImbTreeClassifier,
    load,
    retarget,
    save,
)
from imbtree.export import onnx_inputs, to_onnx
from tests.export.engines import connect
from tests.export.runtime import run_onnx

pytestmark = pytest.mark.filterwarnings("ignore:Tied scores", "ignore:.*cannot be reached")

MODELS = {
    "tree": ImbTreeClassifier(),
    "voting": FoldVotingClassifier(n_rounds=1, minority_share=0.5, random_state=0),
    "boosting": FoldBoostingClassifier(n_estimators=2, max_depth=2, random_state=0),
}
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
y = np.where(X["a"] + X["b"] + rng.normal(size=400) > 1.5, "bad", "good")
X = X.mask(rng.random(X.shape) < 0.05)


@cache
def moved_models(name):
    """Fitted for each target, and then moved: by the kept scores, by rows, and onto a score."""
    targets = ["recall>=0.9", "precision>=0.5", "top=0.05", "p>=0.2"]
    models = [clone(MODELS[name]).set_params(objective=target).fit(X, y) for target in targets]
    last, risk = models[-1], float(np.sort(models[-1].predict_proba(X)[:, 0])[300])
    moves = [("f1",), ("recall>=0.6", X, y), ("top=0.3", X), (f"p>={risk!r}",)]
    return models + [retarget(last, *move) for move in moves]


@pytest.mark.parametrize("name", MODELS)
def test_a_file_keeps_the_point(name, tmp_path):
    for model in moved_models(name):
        save(model, tmp_path / "model")
        loaded = load(tmp_path / "model")
        assert loaded.operating_point_ == model.operating_point_
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("name", MODELS)
def test_a_graph_keeps_the_point(name):
    for model in moved_models(name):
        labels, _ = run_onnx(to_onnx(model), onnx_inputs(model, X))
        assert list(labels) == model.predict(X).tolist()


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgresql"])
@pytest.mark.parametrize("name", MODELS)
def test_a_query_keeps_the_point(name, dialect):
    engine = connect(dialect)
    with closing(engine.connection):
        engine.store(X)
        for model in moved_models(name):
            engine.check(model, X)
