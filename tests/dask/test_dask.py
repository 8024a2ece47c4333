import contextlib
import datetime as dt
import os
import pickle
import threading
import time
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import imbtree.dask
from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.dask import _summary, fit_folds, predict_partitions
from imbtree.ensemble._distribution import search_shares
from tests.monotone import CONSTRAINTS, applicants, worst_step


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="1GB",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path_factory.mktemp("dask"),
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture
def frame(loans):
    X, y = loans
    return X.assign(y=y)


def ensemble(member=None, **settings):
    defaults = {"minority_share": 0.5, "n_rounds": 1, "random_state": 0}
    return FoldVotingClassifier(member, **defaults | settings)


def partitioned(*parts):
    """A Dask frame of exactly these partitions, whatever their dtypes."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([dask.delayed(p) for p in parts], parts[0][:0], verify_meta=False)


def cut(frame, n=4):
    return partitioned(*(frame.iloc[rows] for rows in np.array_split(range(len(frame)), n)))


def numbers(n_rows, weights):
    X, y = make_classification(
        n_rows, 8, n_informative=5, n_classes=len(weights), weights=weights, random_state=0
    )
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def assert_rounds(model, y, n_rounds):
    """Every member has all the rare rows, and a round has each other labelled row once."""
    rare = np.asarray(y == model.pos_label_)
    common = np.flatnonzero(~rare & pd.notna(np.asarray(y)))
    n_folds, rest = divmod(len(model.estimators_), n_rounds)
    assert rest == 0
    for first in range(0, len(model.estimators_), n_folds):
        samples = model.estimators_samples_[first : first + n_folds]
        assert all(np.array_equal(rows[rare[rows]], np.flatnonzero(rare)) for rows in samples)
        dealt = np.concatenate([rows[~rare[rows]] for rows in samples])
        np.testing.assert_array_equal(np.sort(dealt), common)
        assert np.ptp([len(rows) for rows in samples]) <= 1


def assert_same(model, other, X):
    for rows, others in zip(model.estimators_samples_, other.estimators_samples_, strict=True):
        np.testing.assert_array_equal(rows, others)
    np.testing.assert_array_equal(model.predict_proba(X), other.predict_proba(X))


def test_a_cluster_matches_a_local_fit_on_rows_sorted_by_class(client, tmp_path):
    table = numbers(24_000, [0.95, 0.05])
    train, test = table[:12_000].sort_values(["y", "x0"]), table[12_000:]
    cut(train, 6).to_parquet(tmp_path, write_index=False)
    estimator = FoldVotingClassifier(random_state=0)
    model = fit_folds(estimator, dd.read_parquet(tmp_path), target="y")
    local = clone(estimator).fit(train.drop(columns="y"), train["y"])

    scores = predict_partitions(model, cut(test)).compute()
    local_auc = roc_auc_score(test["y"], local.predict_proba(test)[:, 1])
    assert roc_auc_score(test["y"], scores["p_1"]) == pytest.approx(local_auc, abs=0.01)
    assert scores["p_1"].mean() == pytest.approx(local.predict_proba(test)[:, 1].mean(), rel=0.2)
    assert model.minority_share_ in model.search_results_["minority_share"]
    assert vars(model).keys() == vars(local).keys()
    assert not hasattr(estimator, "estimators_")


def test_killing_a_worker_part_way_changes_nothing(client, tmp_path):
    class Stalling(ImbTreeClassifier):
        """While the trap is set, the fifth member to be fitted names its process and waits."""

        def fit(self, X, y):
            if trap.exists():
                (trap / f"seed-{self.random_state}").touch()
                if len(list(trap.iterdir())) >= 5:
                    with contextlib.suppress(FileExistsError):
                        victim.symlink_to(str(os.getpid()))
                        time.sleep(60)
            return super().fit(X, y)

    def kill():
        while not (victim.is_symlink() or finished.wait(0.01)):
            pass
        if victim.is_symlink() and (pid := int(victim.readlink().name)) in pids:
            psutil.Process(pid).kill()

    trap, victim, finished = tmp_path / "trap", tmp_path / "victim", threading.Event()
    table, estimator = numbers(4000, [0.9, 0.1]), ensemble(Stalling(), n_rounds=2)
    undisturbed = fit_folds(estimator, cut(table), target="y")
    pids, killer = set(client.run(os.getpid).values()), threading.Thread(target=kill)
    trap.mkdir()
    killer.start()
    try:
        model = fit_folds(estimator, cut(table), target="y")
    finally:
        finished.set()
        killer.join()

    client.wait_for_workers(2)
    assert pids - set(client.run(os.getpid).values()) == {int(victim.readlink().name)}
    assert_rounds(model, table["y"], 2)
    assert_same(model, undisturbed, table)


def test_mixed_partitions_give_one_model_on_a_cluster_and_off_it(client, frame):
    frame = frame.sort_values("grade").assign(flag=lambda f: f["owner"].astype(object))
    parts = [frame.iloc[a:b] for a, b in [(0, 0), (0, 300), (300, 1190), (0, 0), (1190, 1200)]]
    source = partitioned(*(part.assign(kind=part["grade"].astype("category")) for part in parts))
    whole = frame.assign(kind=frame["grade"].astype("category"))
    model = fit_folds(ensemble(n_rounds=2), source, target="y")
    with dask.config.set(scheduler="synchronous", **{"dataframe.shuffle.method": "tasks"}):
        assert_same(model, fit_folds(ensemble(n_rounds=2), source, target="y"), whole)
    assert model.schema_ == ensemble().fit(whole.drop(columns="y"), whole["y"]).schema_
    assert_rounds(model, frame["y"], 2)


def test_a_members_error_arrives_from_the_cluster(client, frame):
    with pytest.raises(ValueError, match=r"(?i)inf"):
        fit_folds(
            ensemble(), cut(frame.assign(x=np.where(frame.index == 777, np.inf, 0))), target="y"
        )


def test_the_limit_follows_the_workers_memory(client):
    assert imbtree.dask._job._thread_memory() == 10**9


@pytest.mark.parametrize(
    "member", [C45Classifier(), ImbTreeClassifier(categorical_features=["zone"])]
)
def test_each_member_is_the_tree_of_its_rows_in_the_frame(frame, member, tmp_path):
    frame = frame.assign(zone=np.arange(1200) // 200, member=1.0, position=2.0)
    frame = frame.sort_values("opened").set_axis(np.zeros(1200, int))
    model = fit_folds(ensemble(member), cut(frame, 11), target="y")
    X, y = frame.drop(columns="y"), frame["y"]
    assert model.schema_ == clone(member).fit(X, y).schema_
    for tree, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        expected = clone(member).fit(X.iloc[rows], y.iloc[rows])
        np.testing.assert_array_equal(tree.predict_proba(X), expected.predict_proba(X))
    assert_same(model, pickle.loads(pickle.dumps(model)), X)
    imbtree.save(model, tmp_path / "model")
    np.testing.assert_array_equal(imbtree.load(tmp_path / "model").predict(X), model.predict(X))


def test_folds_are_random_across_sorted_partitions_and_rounds():
    table = numbers(4000, [0.8, 0.2]).sort_values("x0")
    first, second = (
        fit_folds(
            ensemble(n_rounds=2, random_state=seed), cut(table), target="y"
        ).estimators_samples_
        for seed in (0, 1)
    )
    parts = [rows[table["y"].to_numpy()[rows] == 0] for rows in (*first, second[0])]
    assert np.ptp([rows.mean() for rows in parts]) < 100
    for other in (parts[4], parts[-1]):
        assert np.isin(parts[0], other).mean() == pytest.approx(1 / 4, abs=0.06)


@pytest.mark.parametrize("weights", [[0.7, 0.2, 0.05, 0.05], [0.5, 0.5], [1.0]])
def test_any_number_of_classes_is_dealt_as_in_a_local_fit(weights, monkeypatch):
    monkeypatch.setattr(imbtree.dask._voting, "_MIN_TASK_ROWS", 1)
    table = numbers(2000, weights).sort_values("y")
    X, y = table.drop(columns="y"), table["y"].to_numpy()
    estimator = ensemble(C45Classifier())
    model, local = fit_folds(estimator, cut(table), target="y"), estimator.fit(X, y)
    for rows, others in zip(model.estimators_samples_, local.estimators_samples_, strict=True):
        np.testing.assert_array_equal(np.bincount(y[rows]), np.bincount(y[others]))
        assert len(set(rows)) == len(rows)
    assert set(np.concatenate(model.estimators_samples_)) == set(range(2000))
    np.testing.assert_array_equal(model.class_costs_, local.class_costs_)


def test_other_members_get_the_frames_own_columns(frame):
    text = make_column_selector(dtype_include=["string", "object"])
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), text))
    member = make_pipeline(encoder, LogisticRegression())
    model = fit_folds(ensemble(member, voting="hard"), cut(frame), target="y")
    X, rows = frame.drop(columns="y"), model.estimators_samples_[1]
    expected = clone(member).fit(X.iloc[rows], frame["y"].iloc[rows])
    np.testing.assert_allclose(model.estimators_[1].predict_proba(X), expected.predict_proba(X))


def test_rows_without_a_class_are_left_out_but_keep_their_positions(frame):
    frame.loc[(frame.index < 300) | (frame.index % 50 == 0), "y"] = None
    with pytest.warns(UserWarning, match="318 row"):
        model = fit_folds(ensemble(), cut(frame), target="y")
    assert_rounds(model, frame["y"], 1)


def test_declared_orders_are_kept(frame):
    orders = {"grade": list("EDCBAZ"), "y": ["good", "unused", "bad"]}
    frame = frame.astype({name: pd.CategoricalDtype(order) for name, order in orders.items()})
    model = fit_folds(ensemble(), cut(frame), target="y")
    assert model.schema_[1].levels == tuple("EDCBAZ")
    assert model.classes_[model.tie_order_].tolist() == ["good", "bad"]


@pytest.mark.parametrize("gap", [np.nan, None])
def test_a_column_that_is_blank_in_one_partition_takes_its_type_from_the_others(frame, gap):
    frame = frame.assign(utc=frame["opened"].dt.tz_localize("UTC"), count=np.arange(1200))
    blank = frame[:400].assign(**dict.fromkeys(frame.columns.drop("y"), gap))
    model = fit_folds(ensemble(), partitioned(blank, frame[400:]), target="y")
    assert model.schema_ == ensemble().fit(frame.drop(columns="y"), frame["y"]).schema_


def test_prediction_by_partition_equals_prediction_in_memory(frame):
    model = ImbTreeClassifier().fit(frame.drop(columns="y"), frame["y"])
    frame = frame[::-1]
    lazy = predict_partitions(model, partitioned(frame[:0], frame[:7], frame[:0], frame[7:]))
    scores = lazy.compute()
    assert scores.dtypes.equals(lazy.dtypes)
    assert scores.index.equals(frame.index)
    np.testing.assert_array_equal(scores["prediction"], model.predict(frame))
    np.testing.assert_array_equal(scores[["p_bad", "p_good"]], model.predict_proba(frame))
    with pytest.raises(NotFittedError):
        predict_partitions(ImbTreeClassifier(), cut(frame))


class TestLimits:
    @pytest.fixture
    def fit_within(self, monkeypatch):
        """Fit about 200 rare rows in 4,000, on workers that can fit so many rows."""

        def fit(n_rows, share):
            memory = (
                n_rows * (9 * 8 + imbtree.dask._job._ROW_OVERHEAD) * imbtree.dask._job._FOLD_COPIES
            )
            monkeypatch.setattr(imbtree.dask._job, "_thread_memory", lambda: memory)
            table = numbers(4000, [0.95, 0.05])
            return fit_folds(ensemble(minority_share=share), cut(table), target="y")

        return fit

    def test_too_many_rare_rows(self, fit_within):
        with pytest.raises(MemoryError, match=r"memory to fit 150\..*sample the frame"):
            fit_within(150, "auto")

    def test_too_low_a_share(self, fit_within):
        with pytest.raises(MemoryError, match="raise minority_share"):
            fit_within(1000, 0.1)

    def test_the_search_keeps_to_folds_that_fit(self, fit_within):
        assert max(map(len, fit_within(400, "auto").estimators_samples_)) <= 400

    def test_a_search_on_a_sample_keeps_the_base_rate(self, monkeypatch):
        def record(trainer, class_rows, *settings):
            sizes.append([len(rows) for rows in class_rows])
            return search_shares(trainer, class_rows, *settings)

        sizes, table = [], pd.DataFrame({"x": range(20_000), "y": np.arange(20_000) < 2000})
        monkeypatch.setattr(imbtree.dask._voting, "SAMPLE_ROWS", 5000)
        monkeypatch.setattr(imbtree.ensemble._voting, "search_shares", record)
        fit_folds(ensemble(minority_share="auto"), cut(table, 7), target="y")
        assert sizes == [[4500, 500]]

    def test_an_identifier_column(self, frame, monkeypatch):
        monkeypatch.setattr(_summary, "MAX_LEVELS", 500)
        with pytest.raises(ValueError, match="'id' has over 500 levels"):
            fit_folds(ensemble(), cut(frame.assign(id=frame.index.astype(str))), target="y")


def test_bad_input_is_named(frame):
    with pytest.raises(TypeError, match="must be a FoldVotingClassifier"):
        fit_folds(ImbTreeClassifier(), cut(frame), target="y")
    with pytest.raises(TypeError, match="must be a Dask DataFrame"):
        fit_folds(ensemble(), frame, target="y")
    for source, settings, target, message in [
        (cut(frame), {}, "z", "target='z' must name one of"),
        (cut(frame), {}, "income", "continuous"),
        (cut(frame), {"n_rounds": 0}, "y", "'n_rounds' parameter"),
        (cut(frame[:0]), {}, "y", "no row with a class"),
        (partitioned(frame, frame.assign(grade=1)), {}, "y", "'grade' of X: it mixes"),
        (cut(frame.assign(income=np.inf)), {}, "y", "(?i)inf"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit_folds(ensemble(**settings), source, target=target)


def test_a_frame_that_changes_between_readings_is_refused(frame):
    lengths = iter(range(1200, 0, -1))
    source = dd.from_delayed([dask.delayed(lambda: frame[: next(lengths)])()], frame[:0])
    with pytest.raises(ValueError, match="changed between two readings"):
        fit_folds(ensemble(), source, target="y")


@pytest.fixture
def objects():
    """Columns of objects that Dask turns into text, the class among them."""
    rows = np.arange(400)
    columns = {
        "flag": [[True, False, False, None][i % 4] for i in rows],
        "day": [dt.date(2020, 1, 1 + i % 28) for i in rows],
        "price": [Decimal(int(i) % 7) / 4 for i in rows],
        "text": [str(i % 3) for i in rows],
        "y": [bool(i % 4 == 0) for i in rows],
    }
    return pd.DataFrame(columns, dtype=object)


@pytest.mark.parametrize("source", ["pandas", "delayed", "parquet"])
def test_columns_of_objects_keep_their_types(objects, source, tmp_path):
    objects.to_parquet(tmp_path / "table")
    frame = {
        "pandas": lambda: (
            dd.from_pandas(objects.assign(z=0), 3).drop(columns="z").repartition(npartitions=2)
        ),
        "delayed": lambda: dd.from_delayed([dask.delayed(objects)], objects[:0]),
        "parquet": lambda: dd.read_parquet(tmp_path / "table"),
    }[source]()
    model = fit_folds(ensemble(), frame, target="y")
    assert model.schema_ == ensemble().fit(objects.drop(columns="y"), objects["y"]).schema_
    assert model.predict(objects).tolist() == objects["y"].tolist()
    assert predict_partitions(model, frame)["prediction"].compute().tolist() == list(objects["y"])


def test_objects_that_were_worked_on_as_text_are_refused(objects):
    frame = dd.from_pandas(objects.astype({"y": int}), 2)
    frame = frame[frame["flag"].notnull()]
    with pytest.raises(ValueError, match=r"'flag' into text.*convert-string"):
        fit_folds(ensemble(), frame, target="y")
    assert fit_folds(ensemble(), frame[["text", "y"]], target="y").schema_.names == ["text"]


@pytest.mark.parametrize("pos_label", [None, "good"])
@pytest.mark.parametrize("kind", ["relative", "frequency"])
def test_weights_mean_what_they_do_in_a_local_fit(frame, kind, pos_label):
    weights = np.arange(1200) % 4 * np.where(frame["y"] == "bad", 2, 1)
    member, X, y = ImbTreeClassifier(), frame.drop(columns="y"), frame["y"]
    estimator = ensemble(member, weight_kind=kind, pos_label=pos_label)
    model = fit_folds(estimator, cut(frame.assign(w=weights)), target="y", sample_weight="w")
    local = clone(estimator).fit(X, y, weights)
    assert model.schema_ == local.schema_
    assert (model.pos_label_, model.imbalance_ratio_) == (local.pos_label_, local.imbalance_ratio_)
    np.testing.assert_allclose(model.class_costs_, local.class_costs_)
    np.testing.assert_allclose(model.vote_factors_, local.vote_factors_)
    assert set(np.concatenate(model.estimators_samples_)) == set(np.flatnonzero(weights))
    ours, theirs = (sum(m.tree_.counts[0] for m in fit.estimators_) for fit in (model, local))
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize(
    ("weight", "message"),
    [(-1, "must be 0, or at least 1"), (np.nan, "got nan"), (0.5, "got 0.5"), (99, "Split the")],
)
def test_bad_weights_are_named(frame, weight, message):
    source = cut(frame.assign(w=np.where(frame.index == 7, weight, 1)))
    with pytest.raises(ValueError, match=message):
        fit_folds(ensemble(weight_kind="frequency"), source, target="y", sample_weight="w")
    with pytest.raises(ValueError, match="sample_weight='y' must name one of"):
        fit_folds(ensemble(), source, target="y", sample_weight="y")


def test_one_off_levels_are_those_of_the_whole_frame(frame):
    rows = np.arange(1200)
    frame = frame.assign(shop=[f"s{i}" for i in np.where(rows % 600 < 40, rows % 600, rows)])
    model = fit_folds(ensemble(ImbTreeClassifier()), cut(frame, 11), target="y")
    assert model.schema_ == ensemble().fit(frame.drop(columns="y"), frame["y"]).schema_
    assert {member.tree_.n_levels[-1] for member in model.estimators_} == {40}


def test_constraints_hold_and_partitions_unite_their_ordered_levels():
    X, y, _ = applicants(2)
    frame = X.assign(y=y).sort_values("grade", key=lambda grade: grade.cat.codes % 2)
    parts = [frame[:100], frame[100:]]
    parts[0] = parts[0].assign(grade=parts[0]["grade"].cat.remove_unused_categories())
    model = FoldVotingClassifier(n_rounds=1, monotonic_cst=CONSTRAINTS, random_state=0)
    with dask.config.set(scheduler="synchronous"):
        frame = dd.from_delayed(list(map(dask.delayed, parts)), verify_meta=False)
        model = fit_folds(model, frame, target="y")
    assert model.schema_[4].levels == tuple(X["grade"].cat.categories)
    assert worst_step(model, X, 0) > -1e-14
