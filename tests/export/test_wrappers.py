"""Files and exports give the decisions of the tuner and of scikit-learn's threshold classifiers."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, KFold, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from imbtree import AutoImbalanceClassifier, ImbTreeClassifier, export, load, retarget, save
from imbtree.model_selection import TunedModel, take_apart
from imbtree.persistence._file import pack, unpack
from tests.export.models import assert_same_answers, spoiled
from tests.export.wrapped import TUNED, WRAPPED, loans, rows, searched, tuned, wrapped


def run(graph, inputs):
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, inputs)


def test_sql(engine):
    engine.store(rows())
    for name in WRAPPED:
        print(name)  # shown if it fails
        engine.check(wrapped(name), rows())


@pytest.mark.parametrize("name", WRAPPED)
def test_onnx_and_files(name, tmp_path):
    model, X = wrapped(name), rows()
    assert_same_answers(model, X, *run(export.to_onnx(model), export.onnx_inputs(model, X)))
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X), rtol=0, atol=1e-14)
    # A stored regression adds its terms in another order, which may break an exact tie.
    is_tied = "linear " in name and (X.iloc[0] == X).all(axis=1).to_numpy()
    assert ((loaded.predict(X) == model.predict(X)) | is_tied).all()
    pd.testing.assert_frame_equal(export.reasons(loaded, X), export.reasons(model, X))


@pytest.mark.parametrize(
    "name", ["above predict_proba bad", "tuned narrow laplace", "3 classes, tree"]
)
def test_rules_show_the_wrappers_answers(name):
    model, X = wrapped(name), loans()[0].dropna()
    lines, table = export.explain(model, X), export.rules(model).set_index("leaf")
    assert table["prediction"][lines["leaf"]].tolist() == model.predict(X).tolist()
    assert lines["prediction"].tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(lines.filter(like="p_"), model.predict_proba(X))
    with pytest.raises(ValueError, match="cannot show a wrapper's decisions"):
        export.export_text(model, "weka")


def test_a_regression_with_dates_rare_levels_and_empty_columns(engine):
    rng, n = np.random.default_rng(0), 600
    X = pd.DataFrame(
        {"day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(999, size=n), "D")}
    )
    X["city"] = pd.Series(rng.zipf(1.2, n)).map("v{}".format).mask(rng.random(n) < 0.1)
    X["empty"], X["flag"] = np.nan, rng.random(n) < 0.5
    model = TunedModel(TUNED["linear"][0](), payoffs=np.diag([1.0, 4.0]))
    model.fit(X, rng.random(n) < 0.2)
    assert model.estimator_[0].encoder_.transformers_[0][1].infrequent_categories_[0] is not None
    X = spoiled(X[:100])
    engine.store(X, empty="REAL")
    engine.check(model, X)
    assert_same_answers(model, X, *run(export.to_onnx(model), export.onnx_inputs(model, X)))


def test_a_tuner_of_an_array_that_kept_some_columns():
    X, y = loans()
    X = X.drop(columns="grade").to_numpy()
    model = TunedModel(ImbTreeClassifier(), n_columns=1, payoffs=np.diag([5.0, 1.0])).fit(X, y)
    assert model.columns_.tolist() == [1]
    assert_same_answers(model, X, *run(export.to_onnx(model), {"X": X}))
    assert export.shap_values(model, X)[0].any(axis=(0, 2)).tolist() == [False, True, False]


@pytest.mark.parametrize("wrapper", [FixedThresholdClassifier, TunedThresholdClassifierCV])
def test_skl2onnx_applies_the_threshold_inside_or_outside_a_pipeline(wrapper):
    X, y = loans()
    X = X.drop(columns="grade").fillna(2).to_numpy()
    export.register_skl2onnx()
    options = {} if wrapper is FixedThresholdClassifier else {"cv": 2, "thresholds": 2}
    for model in (
        wrapper(make_pipeline(StandardScaler(), ImbTreeClassifier()), **options),
        make_pipeline(StandardScaler(), wrapper(ImbTreeClassifier(), **options)),
    ):
        model.fit(X, y)
        outer = model if isinstance(model, wrapper) else model[-1]
        outer.threshold = outer.best_threshold_ = 0.999
        assert set(model.predict(X)) == {"bad"}
        assert_same_answers(model, X, *run(skl2onnx.to_onnx(model, X[:1]), {"X": X}))
        with pytest.raises(ValueError, match="StandardScaler"):
            export.to_sql(model)
        with pytest.raises(ValueError, match=r"holds no (StandardScaler|Pipeline)"):
            save(model, "unwritten")
    other = TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=2).fit(X, y == "bad")
    assert skl2onnx.to_onnx(other, X[:1]).graph.node


def test_a_loaded_tuner_has_its_search_and_can_be_retargeted(tmp_path):
    model, X = searched(2)[0], rows()
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert repr(clone(loaded)) == repr(clone(model))
    assert (loaded.best_score_, loaded.operating_point_) == (
        model.best_score_,
        model.operating_point_,
    )
    pd.testing.assert_frame_equal(loaded.leaderboard_, model.leaderboard_)
    moved = [retarget(x, "recall>=0.99").predict(X) for x in (loaded, model)]
    assert moved[0].tolist() == moved[1].tolist() != model.predict(X).tolist()


def test_a_tuners_file_has_no_untested_level(tmp_path):
    X, y = loans()
    X["name"] = [f"customer {i % 300}" for i in range(len(X))]
    model = clone(tuned("tree")).set_params(cv=KFold(2)).fit(X, y)
    model.best_estimator_.set_params(estimator=TUNED["narrow vote"][0](), n_columns=4).fit(X, y)
    with pytest.warns(UserWarning, match="cannot hold this tuner's cv"):
        save(model, tmp_path / "model")
    learner = take_apart(model).learner
    assert load(tmp_path / "model").schema_ == learner.with_tested_levels().schema_ != model.schema_


def test_what_cannot_be_exported_is_refused(tmp_path):
    X, y = loans()
    X = X[["age", "noise"]]
    foreign = AutoImbalanceClassifier(baseline=GaussianNB(), estimators=[], cv=2).fit(X, y)
    with pytest.raises(TypeError, match="The tuner chose it"):
        export.to_sql(foreign)
    with pytest.raises(ValueError, match="the tuner chose a"):
        save(foreign, tmp_path / "model")
    with pytest.raises(TypeError, match="chose a logistic regression"):
        export.rules(tuned("linear"))
    tree = ImbTreeClassifier()
    for model in AutoImbalanceClassifier(), FixedThresholdClassifier(tree):
        with pytest.raises(NotFittedError):
            save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("part", "name", "value"),
    [
        ("threshold", "positive", 2),
        ("threshold", "on", "predict"),
        ("threshold", "value", "high"),
        ("tuner", "scaling", [[1.0], [1.0]]),
        ("tuner", "payoffs", None),
        ("tuner", "payoffs", [[-1.0, 0.0], [0.0, 1.0]]),
        ("tuner", "class_prior", [0.0, 1.0]),
        ("tuner", "tie_order", [0, 0]),
        ("tuner", "params", {"n_jobs": "many"}),
        ("tuner", "leaderboard", {"score": []}),
    ],
)
def test_a_malformed_wrapper_is_refused(part, name, value, tmp_path):
    save(wrapped("tuned linear predict_proba bad"), path := tmp_path / "model")
    header, body = unpack(path)
    header[part][name] = value
    path.write_bytes(pack(header, body.take("u1", len(body)).tobytes()))
    with pytest.raises(ValueError, match="Cannot load"):
        load(path)
