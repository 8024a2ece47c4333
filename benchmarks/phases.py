"""pytest-benchmark cases for each phase of the work: `pytest benchmarks/phases.py`.

Each fit includes the phases before it, so a phase's own cost is the step from the case above.
"""

import pytest

from benchmarks.data import WORKLOADS
from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree._data.columns import learn_columns
from tests.datasets import load

UNPRUNED = {"pruning": None, "collapse": False, "snap_thresholds": False}
FITS = {
    "2 rank": C45Classifier(min_samples_split=2**31, **UNPRUNED),
    "3 grow": C45Classifier(**UNPRUNED),
    "4 prune": C45Classifier(subtree_raising=False, snap_thresholds=False),
    "5 raise": C45Classifier(snap_thresholds=False),
    "6 snap": C45Classifier(),
    "imbalanced tree": ImbTreeClassifier(),
    "ensemble at a given share": FoldVotingClassifier(minority_share=0.25, random_state=0),
    "ensemble with search": FoldVotingClassifier(random_state=0),
}


@pytest.fixture(params=WORKLOADS)
def table(request, benchmark):
    benchmark.group = request.param
    return load(request.param)


def test_1_encode(benchmark, table):
    schema, _ = benchmark(learn_columns, table[0])
    assert schema.n_features == table[0].shape[1]


@pytest.mark.parametrize("phase", FITS)
def test_fit(benchmark, table, phase):
    assert benchmark(FITS[phase].fit, *table).n_classes_ == 2


@pytest.mark.parametrize("n_rows", [1, 10_000])
@pytest.mark.parametrize("model", ["6 snap", "imbalanced tree", "ensemble with search"])
def test_predict(benchmark, table, model, n_rows):
    rows = table[0][:n_rows]
    assert len(benchmark(FITS[model].fit(*table).predict_proba, rows)) == len(rows)
