"""Files that were damaged by accident, and files crafted to have a valid checksum."""

import copy
import hashlib
import json
import os
import pickle
import struct
import tracemalloc
import warnings
import zlib

import numpy as np
import pandas as pd
import pytest

from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.export import export_text, rules
from imbtree.persistence._model import load, save

N_TRIALS = int(os.environ.get("IMBTREE_FUZZ_TRIALS", 100))
ROWS = np.arange(60)
X = pd.DataFrame({"size": ROWS % 7 * 1.5, "kind": np.array([*"abc", None])[ROWS % 4]})
Y = np.where((ROWS % 7 > 3) & (ROWS % 4 < 2), "rare", "usual")
MODELS = {
    "tree": ImbTreeClassifier(class_weight={"rare": 3}, random_state=np.random.RandomState(0)),
    "c45": C45Classifier(laplace=True, categorical_features=np.array([False, True])),
    "ensemble": FoldVotingClassifier(C45Classifier(binary_splits=True), n_rounds=1, random_state=0),
}
ODD_VALUES = [None, True, -1, 0, 1, 2, 2**31, 10**400, -1.0, 0.0, 1e-320, 1e308, np.nan, np.inf]
ODD_VALUES += ["", "a", "nominal", "C45Classifier", [], [0], [[]], {}, {"float": "nan"}]


def split(content):
    """Take a file apart as the documentation describes it, without the product's code."""
    (size,) = struct.unpack_from("<I", content, 12)
    header, body = map(zlib.decompress, [content[24 : 24 + size], content[24 + size : -32]])
    return json.loads(header), bytearray(body)


def craft(header, body, version=2, body_size=None):
    text = zlib.compress(header if isinstance(header, bytes) else json.dumps(header).encode())
    sizes = len(text), len(body) if body_size is None else body_size
    return signed(
        b"\x89IMBTREE" + struct.pack("<IIQ", version, *sizes) + text + zlib.compress(body)
    )


def signed(content):
    return bytes(content) + hashlib.sha256(content).digest()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model"
    return {name: save(m.fit(X, Y), path) or path.read_bytes() for name, m in MODELS.items()}


@pytest.fixture
def load_bytes(tmp_path):
    def load_them(content):
        (tmp_path / "model").unlink(missing_ok=True)  # overwriting waits for the disk
        (tmp_path / "model").write_bytes(content)
        return load(tmp_path / "model")

    return load_them


def test_every_altered_byte_and_every_truncation_is_refused(files, load_bytes):
    content = files["c45"]
    for i in range(len(content)):
        altered = content[:i] + bytes([content[i] ^ 1 << i % 8]) + content[i + 1 :]
        for damaged in (altered, content[:i]):
            with pytest.raises(ValueError, match=r"checksum|not an imbtree model"):
                load_bytes(damaged)
    with pytest.raises(ValueError, match="checksum"):
        load_bytes(content + b"\n")


def test_other_files_are_refused(load_bytes, tmp_path):
    with pytest.raises(ValueError, match="not an imbtree model"):
        load_bytes(pickle.dumps(C45Classifier()))
    with pytest.raises(ValueError, match="directory"):
        load(tmp_path)


def test_a_newer_version_asks_for_an_upgrade(files, load_bytes):
    with pytest.raises(ValueError, match="version 3; upgrade imbtree"):
        load_bytes(craft(*split(files["tree"]), version=3))


def test_a_lacking_parameter_takes_its_default_and_an_unknown_one_is_dropped(files, load_bytes):
    header, body = split(files["c45"])
    header["model"]["params"] = {"max_depth": 9, "fit": 1}
    with pytest.warns(UserWarning, match="no parameter 'fit'"):
        model = load_bytes(craft(header, body))
    assert vars(C45Classifier(max_depth=9)).items() <= vars(model).items()
    assert "fit" not in vars(model)
    np.testing.assert_array_equal(model.predict_proba(X), MODELS["c45"].predict_proba(X))


def put(header, place, value):
    for key in place[:-1]:
        header = header[key]
    header[place[-1]] = value


WIDE = {"n_features": 2**31 - 1, "names": None, "named": False, "types": []}


@pytest.mark.parametrize(
    ("name", "place", "value", "cause"),
    [
        ("c45", ["schema"], WIDE, "columns"),
        ("c45", ["schema", "types", 0, "levels"], ["a", "b"], "does not suit its column"),
        ("c45", ["schema", "types"], [], "does not suit its column"),
        ("c45", ["classes"], {"array": ["str", ["b", "a"]]}, "sorted"),
        ("c45", ["classes"], {"array": ["str", ["a", "b", "c"]]}, "each class"),
        ("c45", ["classes"], {"array": ["U999999999", ["a", "b"]]}, "no known type"),
        ("c45", ["classes"], {"array": ["str", ["a" * 10**4, *"b" * 10**4]]}, "too much text"),
        ("c45", ["model", "n_nodes"], 10**12, "past the end"),
        ("c45", ["model", "laplace"], False, "no tree uses"),
        ("c45", ["model", "class"], "os.system", "holds no 'os.system'"),
        ("c45", ["model", "params", "n_jobs"], 10**9, "n_jobs"),
        ("tree", ["model", "params", "random_state", "random_state", 1], 10**6, "RandomState"),
        ("ensemble", ["model", "members"], [], "members"),
        ("ensemble", ["model", "members", 0, "class"], "FoldVotingClassifier", "holds no"),
        ("ensemble", ["model", "params", "voting"], "loud", "voting"),
    ],
)
def test_a_crafted_header_is_refused_before_allocating(
    files, load_bytes, name, place, value, cause
):
    header, body = split(files[name])
    put(header, place, value)
    assert_refused_cheaply(load_bytes, craft(header, body), cause)


def test_crafted_sizes_are_refused_before_allocating(files, load_bytes):
    header, body = split(files["c45"])
    zeros = bytes(2**23 + 1)
    assert_refused_cheaply(load_bytes, craft(header, zeros), "expands over")
    assert_refused_cheaply(load_bytes, craft(header, zeros, body_size=len(body)), "size that it")
    assert_refused_cheaply(load_bytes, craft(header, body, body_size=2**23), "size that it states")
    assert_refused_cheaply(load_bytes, craft(header, body, body_size=2**60), "arrays are over")
    assert_refused_cheaply(load_bytes, craft(b"[" * 10**5, body), "malformed")


def test_an_oversized_file_is_not_read(tmp_path):
    with (tmp_path / "model").open("wb") as file:
        file.write(b"\x89IMBTREE")
        file.truncate(2**33)
    with pytest.raises(ValueError, match="larger than the limit"):
        load(tmp_path / "model")


def assert_refused_cheaply(load_bytes, content, cause):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=cause):
            load_bytes(content)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def places_in(data, place=()):
    """Every position in some JSON, but only the first few of a long list."""
    keys = (
        data if isinstance(data, dict) else range(len(data[:4])) if isinstance(data, list) else ()
    )
    for key in keys:
        yield (*place, key)
        yield from places_in(data[key], (*place, key))


def with_odd_field(content, rng):
    header, body = split(content)
    places = list(places_in(header))
    value = copy.deepcopy(ODD_VALUES[rng.integers(len(ODD_VALUES))])
    put(header, places[rng.integers(len(places))], value)
    return craft(header, body)


def with_odd_numbers(content, rng):
    header, body = split(content)
    for _ in range(rng.integers(1, 3)):
        body[rng.integers(len(body))] = rng.choice([0, 1, 2, 3, 4, 8, 127, 254, 255])
    return craft(header, body)


def with_odd_byte(content, rng):
    if rng.random() < 0.7:
        header, body = split(content)
        text = bytearray(json.dumps(header).encode())
        text[rng.integers(len(text))] = rng.integers(32, 64)
        return craft(bytes(text), body)
    content = bytearray(content[:-32])
    content[rng.integers(8, 24 if rng.random() < 0.6 else len(content))] = rng.integers(256)
    return signed(content)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("mutate", [with_odd_field, with_odd_numbers, with_odd_byte])
def test_a_crafted_file_is_refused_or_gives_a_working_model(files, load_bytes, name, mutate):
    rng, n_loaded = np.random.default_rng(0), 0
    for _ in range(N_TRIALS):
        content = mutate(files[name], rng)
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                model = load_bytes(content)
        except ValueError:
            continue
        n_loaded += 1
        assert_works(model)
    assert 0 < n_loaded < N_TRIALS


def assert_works(model):
    """Try rows made from the model's own schema, since a name or a level may have changed."""
    rows = pd.DataFrame(
        {c.name: np.resize([*(c.levels or [0, 9]), None], 8) for c in model.schema_}
    )
    with warnings.catch_warnings(action="ignore"):
        probabilities = model.predict_proba(rows)
        assert ((probabilities >= 0) & (probabilities < 1.01)).all()
        assert set(model.predict(rows)) <= set(model.classes_)
        assert len(model.feature_importances_) == len(model.schema_)
        tree = getattr(model, "estimators_", [model])[0]
        assert export_text(tree).count("->") == len(rules(tree)) == tree.get_n_leaves()
