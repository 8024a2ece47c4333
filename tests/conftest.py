import signal
from functools import partial

import numpy as np
import pandas as pd
import pytest

from imbtree import (
    C45Classifier,
    DistilledTreeClassifier,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    ImbTreeClassifier,
)
from tests import weka_driver as weka


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_is_heard():
    """A shell starts a background job with SIGINT ignored, and child processes inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _seeded():
    """Some of scikit-learn's checks, and any estimator with no seed, use the global generator."""
    np.random.seed(0)  # noqa: NPY002


def pytest_collection_finish(session):
    """Fetch the jar first, so that a failure ends the run and is not repeated by every test."""
    if any(item.get_closest_marker("weka") for item in session.items):
        weka.jar()


@pytest.fixture(params=[C45Classifier, ImbTreeClassifier])
def tree_class(request):
    return request.param


@pytest.fixture(
    params=[
        ImbTreeClassifier,
        partial(FoldVotingClassifier, n_rounds=2, random_state=0),
        partial(FoldBoostingClassifier, random_state=0),
        partial(DistilledTreeClassifier, random_state=0),
    ],
    ids=["tree", "ensemble", "boosting", "distilled"],
)
def learner(request):
    """Makes one of the estimators that aim at the rare class."""
    return request.param


@pytest.fixture
def loans():
    """A raw frame with text, dates, booleans and gaps, and a rare class that depends on them."""
    rng, n = np.random.default_rng(0), 1200
    X = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.5, n),
            "grade": rng.choice(list("ABCDE"), n),
            "owner": rng.random(n) < 0.6,
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
        }
    )
    risky = (X["grade"] >= "D") & (X["income"] < 20_000) & ~X["owner"]
    y = np.where(rng.random(n) < np.where(risky, 0.9, 0.01), "bad", "good")
    X.loc[rng.random(n) < 0.05, "income"] = np.nan
    X.loc[rng.random(n) < 0.05, "grade"] = None
    return X, y
