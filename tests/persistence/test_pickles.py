"""Pickles of release 0.1, whose classes had other modules and fewer parameters."""

import subprocess
import sys

import pytest

from imbtree import FoldVotingClassifier, ImbTreeClassifier

FORMER_NAMES = {
    "_input.schema\nSchema": "Schema",
    "_nodes\nTree": "Tree",
    "_voting.members\nCourtroom": "object",
    "_scoring.scorer\nScorer": "MetricScorer",
    "_baselines\nBaseline": "Baseline",
    "_baselines\nNumberEncoder": "NumberEncoder",
    "selection\nIASelector": "IASelector",
    "tree\nC45Classifier": "C45Classifier",
    "ensemble\nFoldVotingClassifier": "FoldVotingClassifier",
}


def test_a_new_process_finds_each_class_by_its_former_name():
    pickles = [f"cimbtree.{name}\n.".encode() for name in FORMER_NAMES]
    script = f"import pickle\nfor data in {pickles}: print(pickle.loads(data).__name__)"
    found = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert found.split() == list(FORMER_NAMES.values())


@pytest.mark.parametrize("kind", [ImbTreeClassifier, FoldVotingClassifier])
def test_parameters_that_a_pickle_lacks_get_their_former_values(kind):
    state, model = kind().__getstate__(), kind.__new__(kind)
    model.__setstate__({k: v for k, v in state.items() if k not in ("pos_label", "weight_kind")})
    assert model.get_params() == kind(weight_kind="frequency").get_params()
