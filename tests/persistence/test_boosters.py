"""A booster comes back whole from a file or a pickle, and damage is refused."""

import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from imbtree import FoldBoostingClassifier, load, save
from imbtree.ensemble import TreeSum
from imbtree.persistence._file import pack, unpack
from imbtree.tree._tested_levels import drop_untested_levels
from tests.export.models import BOOSTERS, case


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.imbtree"


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_booster_comes_back_whole(name, path):
    model, X = case(name)
    save(model, path)
    for twin in load(path), pickle.loads(pickle.dumps(model)):
        assert vars(twin).keys() == vars(model).keys()
        assert (twin.get_params(), twin.blend_) == (model.get_params(), model.blend_)
        for attribute in "class_costs_", "tie_order_", "feature_importances_", "pos_label_":
            np.testing.assert_array_equal(getattr(twin, attribute), getattr(model, attribute))
        np.testing.assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
        np.testing.assert_array_equal(twin.predict(X), model.predict(X))


def test_a_stray_class_is_stored_with_no_trees(path):
    model, X = case("boosted stray")
    save(model, path)
    assert len(unpack(path)[0]["model"]["sums"]) == 1
    assert load(path).predict_proba(X)[:, 0].max() < 1e-30


def test_joined_trees_keep_the_levels_that_the_trees_apart_would():
    rng = np.random.default_rng(0)
    codes = rng.zipf(1.3, (600, 3)) % 200
    X, y = pd.DataFrame(codes.astype(str), columns=list("abc")), codes[:, 0] % 3 == 0
    model = FoldBoostingClassifier(n_estimators=2, max_depth=2, random_state=0).fit(X, y)
    schema, trees = drop_untested_levels(model.schema_, model.get_trees())
    stored = model.with_tested_levels()
    assert schema.n_levels.sum() < model.schema_.n_levels.sum()
    assert stored.schema_.types == schema.types
    for j in range(3):
        expected = schema.origin_of(j).listed_share
        assert stored.schema_.origin_of(j).listed_share == pytest.approx(expected)
    for actual, wanted in zip(stored.get_trees(), trees, strict=True):
        np.testing.assert_array_equal(actual.listed_levels, wanted.listed_levels)
    np.testing.assert_array_equal(stored.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"intercepts": [0.0]}, "intercepts"),
        ({"intercepts": [0.0, 1e300, 0.0]}, "intercepts"),
        ({"sums": []}, "sums of trees"),
        ({"sums": [{"class": 3, "n_nodes": 1}]}, "class cannot be 3"),
        ({"sums": [{"class": 0, "n_nodes": 10**12}]}, "past the end"),
        ({"blend": [1]}, "blend"),
        ({"tie_order": [0, 0, 1]}, "tie_order"),
    ],
)
def test_a_wrong_header_is_refused(change, message, path):
    save(case("boosted classes")[0], path)
    header, body = unpack(path)
    header["model"] |= change
    path.write_bytes(pack(header, body.take("u1", len(body)).tobytes()))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_damaged_body_is_refused_or_still_gives_probabilities(path):
    (model, X), rng, n_opened = case("boosted classes"), np.random.default_rng(0), 0
    save(model, path)
    header, body = unpack(path)
    words = body.take("u1", len(body))
    for _ in range(100):
        damaged = words.copy()
        damaged[rng.integers(len(words))] = rng.choice([0, 1, 2, 4, 255])
        path.write_bytes(pack(header, damaged.tobytes()))
        twin = None
        with suppress(ValueError):
            twin = load(path)
        if twin is not None:
            n_opened += 1
            np.testing.assert_allclose(twin.predict_proba(X).sum(axis=1), 1)
    assert 0 < n_opened < 100


def unpickled(intercept, nodes, n_levels):
    state = {"intercept": intercept, "nodes": nodes, "n_levels": n_levels}
    TreeSum.__new__(TreeSum).__setstate__(state)


def test_a_pickle_with_a_malformed_array_is_refused():
    (own,) = case("boosted gaps")[0].get_tree_sums()[0].values()
    for name, array in own.nodes.items():
        wrongs = [None, array[:-1], array[None], array.astype(np.float32)]
        if name != "threshold":  # prediction reads the cutoff
            wrongs.append(np.full_like(array, np.nan if array.dtype == float else -7))
        for wrong in wrongs:
            with pytest.raises(ValueError, match="corrupt"):
                unpickled(own.intercept, own.nodes | {name: wrong}, own.n_levels)


def test_a_pickle_with_a_wrong_structure_is_refused():
    (own,) = case("boosted gaps")[0].get_tree_sums()[0].values()
    cut = {k: v if k.startswith("listed") else v[:-1] for k, v in own.nodes.items()}
    halves = own.nodes | {"share": np.full(len(own.nodes["share"]), 0.5)}
    for nodes in None, {}, cut, halves, {k: v[:0] for k, v in own.nodes.items()}:
        with pytest.raises(ValueError, match="corrupt"):
            unpickled(own.intercept, nodes, own.n_levels)
    for intercept, n_levels in (np.nan, own.n_levels), (0.0, own.n_levels[:1]), (0.0, None):
        with pytest.raises(ValueError, match="corrupt"):
            unpickled(intercept, own.nodes, n_levels)
