"""A file holds little, and gives back every bit."""

import pickle
import zlib
from dataclasses import fields

import numpy as np
import pytest

from imbtree import FoldBoostingClassifier, FoldVotingClassifier, load, save
from imbtree.persistence._file import Body, put_integers
from tests.export.models import BOOSTERS, CASES, ENSEMBLES, case, chain, routed_table


def assert_same_bits(model, twin):
    trees = zip(model.with_tested_levels().get_trees(), twin.get_trees(), strict=True)
    for tree, other in trees:
        for field in fields(tree):
            ours, theirs = getattr(tree, field.name), getattr(other, field.name)
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), field.name
            assert ours.tobytes() == theirs.tobytes(), field.name
    if total := model.get_sum():
        np.testing.assert_array_equal(np.hstack(total.values), np.hstack(twin.get_sum().values))


@pytest.mark.parametrize("name", [*list(CASES)[::3], *ENSEMBLES, *BOOSTERS])
def test_every_array_comes_back_from_a_file_and_from_a_pickle(name, tmp_path):
    model, _ = case(name)
    save(model, tmp_path / "model")
    assert_same_bits(model, load(tmp_path / "model"))
    assert_same_bits(model, pickle.loads(pickle.dumps(model)))


@pytest.mark.parametrize("depth", [255, 256, 257, 3000])
def test_nodes_too_deep_to_be_guessed(depth, tmp_path):
    model, _ = chain(depth)
    save(model, tmp_path / "model")
    assert_same_bits(model, load(tmp_path / "model"))


@pytest.mark.parametrize("bits", range(64))
def test_integers_of_every_width(bits):
    values, body = np.array([0, -(2**bits), 2**bits - 1]), bytearray()
    put_integers(body, values)
    assert len(body) == 1 + 3 * (bits // 8 + 1)
    np.testing.assert_array_equal(Body(body).take_integers(3), values, strict=True)


def test_the_documented_layout_of_integers():
    put_integers(body := bytearray(), [1, -1, 300])
    assert list(body) == [2, 2, 1, 600 % 256, 0, 0, 600 // 256]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("kind", "gain"), [(FoldVotingClassifier, 6), (FoldBoostingClassifier, 2)])
def test_the_guesses_suit_the_default_ensembles(kind, gain, n_classes, tmp_path):
    X, y = routed_table(0, 1000)
    model = kind(random_state=0).fit(X, (y + 2 * (X["a"] > 1.2)).clip(0, n_classes - 1))
    save(model, tmp_path / "model")
    plain = b"".join(getattr(t, f.name).tobytes() for t in model.get_trees() for f in fields(t))
    assert gain * (tmp_path / "model").stat().st_size < len(zlib.compress(plain, 1))
