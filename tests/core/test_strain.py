"""Interruption, exhausted memory, threads, fork, read-only maps, deep trees and corrupt ones."""

import _thread
import multiprocessing
import pickle
import subprocess
import sys
import sysconfig
import textwrap
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import fields, replace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification

import imbtree
from imbtree import (
    C45Classifier,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    ImbTreeClassifier,
    _tree,
)
from imbtree._utils.threads import map_threads
from imbtree.export import export_text
from tests.paths import assert_same_tree
from tests.tables import random_table

X, y = make_classification(3000, 12, weights=[0.9], flip_y=0.1, random_state=0)
MODELS = [
    C45Classifier(n_jobs=2),
    ImbTreeClassifier(n_jobs=2),
    FoldVotingClassifier(n_rounds=2, n_jobs=2, random_state=0),
]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, or RLIMIT_AS and /proc")


def chain(n_rows, **parameters):
    """A tree that splits off one row at a time, so that its work is quadratic."""
    rules = {"criterion": "gini", "pruning": None, "collapse": False, "min_samples_leaf": 1}
    rows = np.arange(n_rows, dtype=float)[:, None]
    return C45Classifier(**rules, **parameters), rows, np.arange(n_rows) % 2


def interrupt(work):
    """Run `work`, which would take many minutes, and press Ctrl-C soon after it starts."""
    timer = threading.Timer(0.3, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        timer.cancel()


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("in_ensemble", [False, True])
def test_ctrl_c_stops_a_fit_and_keeps_the_model(n_jobs, in_ensemble):
    model, rows, labels = chain(600_000, n_jobs=n_jobs)
    if in_ensemble:
        model = FoldVotingClassifier(model, minority_share=0.5, n_rounds=4, n_jobs=n_jobs)
    before = dict(vars(model.fit(X, y)))
    interrupt(lambda: model.fit(rows, labels))
    assert all(value is before[name] for name, value in vars(model).items())


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_prediction(n_jobs):
    model, rows, labels = chain(4000, n_jobs=n_jobs)
    model.fit(rows, labels)
    interrupt(lambda: model.predict(np.full((5_000_000, 1), np.nan)))
    assert model.score(rows, labels) == 1


def test_a_failure_in_one_thread_cancels_the_others_and_is_the_one_raised():
    cancelled = threading.Event()
    cancelled.cancel = cancelled.set

    def work(item):
        if item == "fails":
            raise MemoryError
        cancelled.wait(60)
        raise CancelledError

    with pytest.raises(MemoryError):
        map_threads(work, ["waits", "fails"], 2, cancelled)
    assert cancelled.is_set()


def test_each_item_goes_to_one_thread():
    items, seen = range(20_000), []
    map_threads(seen.append, items, 4, _tree.new_interrupt())
    assert sorted(seen) == list(items)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_a_fit_leaves_the_gil_off():
    code = """
        import sys, imbtree
        imbtree.ImbTreeClassifier().fit([[0], [1]], [0, 1])
        sys.exit(sys._is_gil_enabled())
    """
    assert subprocess.run([sys.executable, "-c", textwrap.dedent(code)]).returncode == 0


def run_capped(code, spare_megabytes):
    """Run code after `cap()` has limited the address space to a little more than is in use."""
    prelude = f"""
        import resource, numpy as np, pandas as pd
        from imbtree import *
        rng = np.random.default_rng(0)
        def cap(spare={spare_megabytes}):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + spare * 2**20, -1))
    """
    script = textwrap.dedent(prelude) + textwrap.dedent(code)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@on_linux
@pytest.mark.memory
def test_running_out_of_memory_at_any_stage_is_a_memory_error():
    code = """
        X, y = rng.normal(size=(150_000, 4)), rng.random(150_000) < 0.1
        X[::3, 0], X[:, 1] = np.nan, (X[:, 1] + y).round()
        ensemble = FoldVotingClassifier(n_rounds=1, minority_share=0.2, random_state=0)
        for model in C45Classifier(mdl=False), ensemble:
            model.fit(X[:999], y[:999])
            for spare in range(0, 99, 2):
                cap(spare)
                try:
                    model.fit(X, y)
                    print("fitted after", spare > 0)
                    break
                except MemoryError:
                    pass
    """
    assert run_capped(code, 0).splitlines() == ["fitted after True"] * 2


@on_linux
@pytest.mark.memory
def test_limits_are_refused_under_a_memory_cap():
    code = """
        n = 140_000
        ids = pd.DataFrame({"id": pd.Categorical.from_codes(np.arange(n) // 4, range(n // 4))})
        gappy = ids.mask(np.arange(n)[:, None] % 4 == 3)
        cases = [
            (np.broadcast_to(np.float32(0), (2, 2**31)), [0, 1]),
            (ids, np.arange(n) // 2),
            (ids, np.arange(n) // 7),
            (gappy, np.arange(n) // 4 % 2),
        ]
        cap()
        for X, y in cases:
            try:
                C45Classifier().fit(X, y)
            except ValueError as error:
                print(error)
    """
    columns, classes, levels, fragments = run_capped(code, 300).splitlines()
    assert "50,000,000 columns" in columns
    assert "70,000 classes" in classes
    assert "distinct values times 20,000 classes" in levels
    assert "200,000,000 fragments" in fragments


@pytest.mark.parametrize("model", [*MODELS, FoldBoostingClassifier(n_jobs=2, random_state=0)])
def test_concurrent_fits_and_predictions(model):
    expected = clone(model).fit(X, y).predict_proba(X)
    shared = clone(model).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        fits = [pool.submit(lambda: clone(model).fit(X, y).predict_proba(X)) for _ in range(4)]
        predictions = [pool.submit(shared.predict_proba, X) for _ in range(8)]
    for future in fits + predictions:
        np.testing.assert_array_equal(future.result(), expected)


def fit_and_predict(model):
    return model.fit(X, y).predict_proba(X)


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_work_in_a_forked_child():
    expected = [fit_and_predict(clone(model)) for model in MODELS]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.map_async(fit_and_predict, MODELS).get(60), expected)


@pytest.mark.parametrize("model", MODELS)
def test_read_only_maps(model, tmp_path):
    model = clone(model).fit(X, y, 1.0 + y)
    joblib.dump((model, X, y, 1.0 + y), tmp_path / "all")
    mapped, *data = joblib.load(tmp_path / "all", mmap_mode="r")
    np.testing.assert_array_equal(mapped.predict_proba(data[0]), model.predict_proba(X))
    np.testing.assert_array_equal(mapped.fit(*data).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("model", MODELS[:2])
def test_threads_grow_the_same_large_tree(model):
    rows, labels = make_classification(30_000, 10, weights=[0.9], flip_y=0.05, random_state=0)
    rows[::11, 2], rows[:, 3] = np.nan, rows[:, 3].round(1)
    alone = clone(model).set_params(n_jobs=1).fit(rows, labels)
    assert_same_tree(clone(model).set_params(n_jobs=4).fit(rows, labels).tree_, alone.tree_)


def test_a_tree_thousands_of_levels_deep(tmp_path):
    model, rows, labels = chain(5000)
    model.set_params(pruning="error_based", confidence=0.9, ccp_alpha=1e-9).fit(rows, labels)
    assert model.get_depth() > 4900
    imbtree.save(model, tmp_path / "deep")
    for copy in pickle.loads(pickle.dumps(model)), imbtree.load(tmp_path / "deep"):
        np.testing.assert_array_equal(copy.predict(rows), labels)
    assert export_text(model).count("\n") > model.tree_.node_count - 2
    assert model.decision_path(rows[-2:]).sum() > 4900


@pytest.mark.parametrize("seed", range(6))
def test_corrupt_arrays_are_refused_or_harmless(seed):
    table = random_table(seed, n_rows=250)
    models = [C45Classifier(), C45Classifier(binary_splits=True), ImbTreeClassifier()]
    model = models[seed % 3].set_params(pruning=None).fit(*table)
    tree, rng, n_refused = model.tree_, np.random.default_rng(seed), 0
    for field in fields(tree):
        for value in -1, 0, 1, 3, 2**31 - 1, None:
            array = getattr(tree, field.name).copy()
            if value is None or not array.size:
                array = array[:-1]
            else:
                array.flat[rng.integers(array.size)] = value
            try:
                model.tree_ = pickle.loads(pickle.dumps(replace(tree, **{field.name: array})))
                probabilities = model.predict_proba(table.X)
            except ValueError:
                n_refused += 1
            else:
                assert np.isfinite(probabilities).all()
    assert n_refused > 30


def test_codes_out_of_range_read_as_missing():
    frame = pd.DataFrame({"level": list("aabbcc") * 5})
    model = C45Classifier().fit(frame, frame["level"] == "a")
    table = _tree.open_table([np.array([-7, 3, 2**30], np.int32)], model.schema_)
    np.testing.assert_allclose(
        _tree.average(model.tree_.score_forest, table, 1), [[2 / 3, 1 / 3]] * 3
    )
