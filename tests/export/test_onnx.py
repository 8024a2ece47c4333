"""The graph, run in onnxruntime, equals the model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from imbtree import C45Classifier, FoldBoostingClassifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.export import _graph, _onnx_traversal, onnx_inputs, register_skl2onnx, to_onnx
from tests.export.models import (
    BOOSTERS,
    CASES,
    ENSEMBLES,
    REROUTED,
    TREES,
    assert_same_answers,
    case,
    chain,
)
from tests.export.runtime import run_onnx as run
from tests.tables import blank_cells, risks


@pytest.fixture
def skl2onnx():
    """Its releases so far cannot be imported beside scikit-learn 1.10."""
    return pytest.importorskip("skl2onnx", exc_type=ImportError)


def check(model, X, **options):
    answers = run(to_onnx(model, **options), onnx_inputs(model, X, **options))
    assert_same_answers(model, X, *answers)


@pytest.mark.parametrize("name", CASES | ENSEMBLES | BOOSTERS)
def test_graph_equals_the_model_and_loads_without_warnings(name, capfd):
    check(*case(name))
    assert not capfd.readouterr().err


def test_a_frame_has_an_input_for_each_column(loans, tree_class):
    X, y = loans
    model = tree_class().fit(X, y)
    X = X.assign(grade=X["grade"].replace("A", "unseen"))
    inputs = {
        "income": X["income"].to_numpy(),
        "grade": X["grade"].fillna("").to_numpy(object),
        "owner": X["owner"].to_numpy(float),
        "opened": (X["opened"] - pd.Timestamp(0)).dt.total_seconds().to_numpy(),
    }
    answers = run(to_onnx(model), {name: values[:, None] for name, values in inputs.items()})
    assert_same_answers(model, X, *answers)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_array_is_one_input_and_meets_float64_thresholds(dtype):
    values = np.arange(1, 41) / 10
    model = TREES[0]().set_params(criterion="gini").fit(values[:, None], np.arange(40) % 2)
    X = np.append(values, np.nan).astype(dtype)[:, None]
    assert_same_answers(model, X, *run(to_onnx(model, dtype=dtype), {"X": X}))


def test_an_array_of_objects(loans, tree_class):
    X, y = loans
    check(tree_class().fit(X.to_numpy(), y), X.to_numpy())


@pytest.mark.parametrize(
    "levels", [[2**60, 2**60 + 1, 3], [2**24, 2**24 + 1, -0.0], [1, "one", 2.5], [0.5, 1.0, 2.0]]
)
def test_levels_stay_apart(levels):
    X = pd.DataFrame({"a": pd.Series([*levels * 5, None], dtype=object)})
    model = C45Classifier(categorical_features=["a"]).fit(X[:-1], [0, 1, 2] * 5)
    check(model, X, dtype=np.float32)


@pytest.mark.parametrize(("fitted", "given"), [("f4", "f8"), ("f8", "f4")])
@pytest.mark.parametrize("nominal", ["auto", [0]])
def test_float32_and_float64_copies_agree(fitted, given, nominal):
    y = np.arange(30).repeat(3)
    X = (y[:, None] + 1) / 30
    model = C45Classifier(categorical_features=nominal).fit(X.astype(fitted), y)
    labels, _ = run(to_onnx(model, dtype=given), {"X": X.astype(given)})
    np.testing.assert_array_equal(labels, y)


@pytest.mark.parametrize("gap", ["", "nan", np.nan, None, pd.NA])
@pytest.mark.parametrize("name", ["rerouted 2", "rerouted 6"])
def test_a_gap_in_text_is_told_from_an_unseen_level(name, gap):
    model, X = case(name)
    text = np.array([[gap if pd.isna(level) else level] for level in X["b"]], object)
    assert_same_answers(model, X, *run(to_onnx(model), {"a": X[["a"]].to_numpy(), "b": text}))


@pytest.mark.parametrize("name", [*REROUTED, "typed subsets", "default members"])
def test_a_stored_model_makes_and_feeds_the_same_graph(name):
    model, X = case(name)
    stored = pickle.loads(pickle.dumps(model))
    for maker, feeder in (model, stored), (stored, model):
        assert_same_answers(model, X, *run(to_onnx(maker), onnx_inputs(feeder, X)))


def test_levels_that_look_like_gaps():
    X = pd.DataFrame({"a": ["", "nan", "None", "<NA>", "<other>", None] * 20})
    model = ImbTreeClassifier(pruning=None).fit(X, np.arange(120) % 6)
    check(model, pd.concat([X, pd.DataFrame({"a": ["unseen"]})]))


def test_columns_may_have_the_names_of_the_outputs():
    X = pd.DataFrame(np.eye(5).repeat(3, axis=0))
    X.columns = ["label", "label_", "probabilities", "", "imbtree_1"]
    check(TREES[0]().fit(X, np.arange(15) // 3), X)


@pytest.mark.parametrize("n_rows", [0, 1, 20_001])
def test_any_number_of_rows(n_rows):
    model, X = chain(4)
    rows = np.arange(n_rows) % len(X)
    labels, probabilities = run(to_onnx(model), {"X": X[rows]})
    np.testing.assert_array_equal(labels, model.predict(X)[rows], strict=True)
    np.testing.assert_array_equal(probabilities, model.predict_proba(X)[rows], strict=True)


def test_the_smallest_blocks(monkeypatch, capfd):
    monkeypatch.setattr(_onnx_traversal, "_MAX_CELLS", 1)
    check(*case("hard votes"))
    assert not capfd.readouterr().err


def test_a_tree_thousands_of_levels_deep():
    model, X = chain(3000, 2)
    check(model, np.vstack([X[::500], [np.nan, 2000]]))


@pytest.mark.parametrize(
    "model", [TREES[0](), ImbTreeClassifier(), FoldVotingClassifier(n_rounds=1, random_state=0)]
)
def test_the_last_step_of_a_pipeline(loans, model, skl2onnx):
    X, y = loans
    X = X[["income", "grade"]].fillna({"grade": "none"})
    steps = (StandardScaler(), ["income"]), (OneHotEncoder(), ["grade"])
    pipeline = make_pipeline(make_column_transformer(*steps), model).fit(X, y)
    with pytest.raises(ValueError, match="register_skl2onnx"):
        to_onnx(pipeline)
    register_skl2onnx()
    X = blank_cells(X, 0, [0.2, 0]).assign(income=lambda X: X["income"].round())
    answers = run(skl2onnx.to_onnx(pipeline, X), {name: X[[name]].to_numpy() for name in X})
    assert_same_answers(pipeline, X, *answers)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"strategy": "median", "add_indicator": True},
        {"strategy": "most_frequent", "keep_empty_features": True},
        {"strategy": "constant", "fill_value": 0.1, "keep_empty_features": True},
        {"missing_values": -999},
    ],
)
@pytest.mark.filterwarnings("ignore:Skipping features without any observed values")
def test_a_pipeline_with_an_imputer(tree_class, options, dtype, skl2onnx):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)).astype(dtype)
    is_gap = rng.random(X.shape) < [0.2, 1, 0.3, 0]
    y = (X[:, 3] > 1) | is_gap[:, 2]
    X[is_gap] = options.get("missing_values", np.nan)
    pipeline = make_pipeline(SimpleImputer(**options), tree_class(pruning=None)).fit(X, y)
    register_skl2onnx()
    assert_same_answers(pipeline, X, *run(skl2onnx.to_onnx(pipeline, X[:1]), {"X": X}))


@pytest.mark.parametrize("alone", [False, True])
def test_imputers_for_the_columns_of_a_frame(loans, tree_class, alone, skl2onnx):
    X, y = loans
    X = X[["income", "grade"]].astype({"grade": object}).assign(n=X.index % 3)
    X["grade"] = X["grade"].where(X["grade"].notna(), np.nan)
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    first = make_column_transformer((numbers, ["income"]), (numbers, ["n"]), (text, ["grade"]))
    if alone:
        X, first = X[["income", "n"]], SimpleImputer()
    pipeline = make_pipeline(first, tree_class(pruning=None)).fit(X, y)
    register_skl2onnx()
    answers = run(skl2onnx.to_onnx(pipeline, X[:1]), {name: X[[name]].to_numpy() for name in X})
    assert_same_answers(pipeline, X, *answers)


def test_skl2onnx_takes_raw_columns_and_its_usual_option(loans, tree_class, skl2onnx):
    X, y = loans
    X = X[["grade", "income"]].assign(grade=X["grade"].fillna("none").astype(object), n=X.index % 3)
    model = make_pipeline(tree_class(pruning=None, categorical_features=["n"])).fit(X, y)
    register_skl2onnx()
    graph = skl2onnx.to_onnx(model, X, options={"zipmap": False})
    assert_same_answers(model, X, *run(graph, {name: X[[name]].to_numpy() for name in X}))


def test_the_size_limit_is_checked_before_the_graph_is_built(monkeypatch):
    model, _ = chain(3000)
    monkeypatch.setattr(_graph, "MAX_BYTES", int(0.9 * to_onnx(model).ByteSize()))
    with pytest.raises(ValueError, match="too large for ONNX"):
        to_onnx(model)


def test_what_a_tensor_cannot_hold_is_refused():
    X = pd.DataFrame({"a": pd.Series([1, "1"] * 4, dtype=object)})
    model = C45Classifier(categorical_features=["a"]).fit(X, [0, 1] * 4)
    with pytest.raises(ValueError, match="both as text and as a number"):
        to_onnx(model)
    with pytest.raises(ValueError, match="dtype must be"):
        to_onnx(model, dtype=int)


@pytest.mark.filterwarnings("ignore:The classes .* have too few rows")
def test_a_stray_label_and_assigned_costs_are_carried(learner):
    X, y = risks(1000, 0)
    model = learner().fit(X, np.append(2, y[1:]))
    model.class_costs_ = [1e-9, 3e-8, 1e-9]
    check(model, X)


@pytest.mark.parametrize("n_rows", [0, 1])
def test_a_booster_takes_a_batch_of_any_size(n_rows):
    model, X = case("boosted classes")
    inputs = {name: column[:n_rows] for name, column in onnx_inputs(model, X).items()}
    np.testing.assert_allclose(run(to_onnx(model), inputs)[1], model.predict_proba(X)[:n_rows])


def test_a_pipeline_may_end_in_a_booster(skl2onnx):
    X = np.random.default_rng(0).normal(size=(300, 3))
    booster = FoldBoostingClassifier(n_estimators=4, random_state=0)
    pipeline = make_pipeline(StandardScaler(), booster).fit(X, X[:, 0] + X[:, 1] > 1.5)
    register_skl2onnx()
    rows = X + 0.01
    assert_same_answers(pipeline, rows, *run(skl2onnx.to_onnx(pipeline, X[:1]), {"X": rows}))
