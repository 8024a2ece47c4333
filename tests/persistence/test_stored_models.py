"""Files from every version of the format still open, and answer as they did when written."""

import json

import numpy as np
import pytest

from imbtree.persistence._file import VERSION
from imbtree.persistence._model import load
from imbtree.tree import Kind
from tests.io.store_models import STORED, read_rows

NAMES = {1: ["tree", "c45", "ensemble", "hard_vote"]}
NAMES |= {version: [*NAMES[1], "boosting"] for version in range(2, VERSION + 1)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("version", "name"), [(v, n) for v, names in NAMES.items() for n in names])
def test_a_stored_model_gives_its_stored_answers(version, name):
    folder = STORED / f"v{version}"
    model, rows = load(folder / f"{name}.imbtree"), read_rows(folder)
    expected = json.loads((folder / f"{name}.json").read_text())
    assert type(model).__name__ == expected["class"]
    assert model.predict(rows).tolist() == expected["predictions"]
    np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-12)
    np.testing.assert_allclose(model.feature_importances_, expected["importances"], atol=1e-12)


def test_version_2_has_a_stored_tree_with_each_of_its_new_tests():
    tree = load(STORED / "v2" / "tree.imbtree").tree_
    parent_kind = tree.kind[tree.parent[1:]]
    assert Kind.MISSING in parent_kind
    assert 1 in tree.share[1:][parent_kind != Kind.MISSING]
    assert 1 in tree.unlisted_share[1:][parent_kind == Kind.SUBSET]
