"""Matching values to levels, leaving one-off levels out, and the warnings about input."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import imbtree
from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree._data.columns import encode_columns, learn_columns

pytestmark = pytest.mark.filterwarnings("error")
DAY = dt.date(2020, 1, 2)


def column(values):
    return np.fromiter(values, object).reshape(-1, 1)


def match(levels, value):
    """Return the level that a value stands for, "unlisted" or "missing"."""
    schema, _ = learn_columns(column(levels), [0])
    code = int(encode_columns(column([value]), schema)[0][0])
    return [*schema[0].levels, "unlisted", "missing"][code]


@pytest.mark.parametrize(
    ("levels", "value", "expected"),
    [
        (["3", "a"], 3, "3"),
        (["3", "a"], 3.0, "3"),
        (["3.0"], 3, "3.0"),
        (["01234"], 1234, "01234"),
        (["3", "a"], 4, "unlisted"),
        (["1.1"], "1.10", "unlisted"),
        ([3, 4], "3", 3),
        ([3, 4], "3.0", 3),
        ([3, 4], "5", "unlisted"),
        ([3, 4], "nan", "missing"),
        ([3, "3"], "3", "3"),
        ([2**60 + 1, 2**60], str(2**60 + 1), 2**60 + 1),
        ([True, False], "True", True),
        (["True", "False"], False, "False"),
        ([0.1, 0.2], np.float32(0.1), 0.1),
        (["0.1"], np.float32(0.1), "0.1"),
        ([np.float32(1 / 3)], 1 / 3, float(np.float32(1 / 3))),
        ([0.1], 0.1 + 1e-12, "unlisted"),
        ([2.0**24], 2.0**24 + 1, "unlisted"),
        ([pd.Interval(0, 30)], pd.Interval(0.0, 30.0), "(0, 30]"),
        ([pd.Interval(0, 30)], pd.Interval(0, 30, "left"), "unlisted"),
    ],
)
def test_a_level_matches_by_value(levels, value, expected):
    assert match(levels, value) == expected


@pytest.mark.parametrize(
    ("levels", "value", "message"),
    [
        ([str(DAY)], DAY, "datetime value .* levels are text"),
        ([DAY], str(DAY), "text value .* levels are datetime"),
        ([DAY], 18263, "numeric value .* levels are datetime"),
        ([1], dt.timedelta(1), "duration value .* levels are numeric"),
        ([12], "1_2", "text value"),
        ([0.1, 0.1 + 1e-12], np.float32(0.1), "could be the level"),
    ],
)
def test_a_value_of_another_kind_or_of_two_levels_is_refused(levels, value, message):
    with pytest.raises(ValueError, match=f"'x0'.*{message}"):
        match(levels, value)


def long_tail(n_one_offs, first=0):
    shop = ["risky", "safe", "safe", None] * 50 + [f"s{first + i}" for i in range(n_one_offs)]
    return pd.DataFrame({"shop": shop}), np.array([name == "risky" for name in shop])


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_many_one_off_levels_are_left_out_except_by_c45(dtype):
    def levels(model, n_one_offs):
        X, y = long_tail(n_one_offs)
        # Before pandas 3, `astype("str")` spells a gap out.
        return model.fit(X.astype(dtype).where(X.notna()), y).schema_[0].levels

    for model in ImbTreeClassifier(), FoldVotingClassifier(n_rounds=1):
        assert levels(model, 10) == ("risky", "safe")
        assert len(levels(model, 9)) == 11
    for model in C45Classifier(), FoldVotingClassifier(C45Classifier(), n_rounds=1):
        assert len(levels(model, 10)) == 12


@pytest.mark.parametrize("learner", [ImbTreeClassifier, FoldVotingClassifier])
@pytest.mark.parametrize(("kind", "kept"), [("frequency", ("s19",)), ("relative", ())])
def test_a_heavy_row_is_no_one_off_if_weights_count_rows(learner, kind, kept):
    X, y = long_tail(20)
    model = learner(weight_kind=kind).fit(X, y, np.append(np.ones(219), 30))
    assert model.schema_[0].levels == ("risky", *kept, "safe")


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, np.column_stack])
@pytest.mark.parametrize("learner", [C45Classifier, ImbTreeClassifier, FoldVotingClassifier])
def test_a_tested_column_of_unseen_levels_warns(learner, container):
    def table(state, note):
        columns = {"x0": state, "x1": np.full(len(state), note)}
        return container(list(columns.values()) if container is np.column_stack else columns)

    state = np.arange(3000) % 3
    if learner is FoldVotingClassifier:
        model = learner(ImbTreeClassifier(categorical_features=[0, 1]), n_rounds=1)
    else:
        model = learner(categorical_features=[0, 1])
    model.fit(table(state, 1), state == 1)
    model.predict(table(state, 2))  # it is not tested
    model.predict(table(state + 1, 1))
    alone = model.predict_proba(table(np.array([7]), 1))
    with pytest.warns(UserWarning, match="column 'x0'.*such as 7"):
        batch = model.predict_proba(table(np.where(np.arange(3000) < 99, 0, 7), 1))
    assert_array_equal(batch[-1:], alone)


def test_a_long_tail_warns_only_if_its_frequent_levels_are_gone_too():
    model = ImbTreeClassifier().fit(*long_tail(3000))
    fresh, _ = long_tail(3000, first=3000)
    model.predict(fresh)
    model.predict(fresh[200:])
    with pytest.warns(UserWarning, match="'shop'.*'SAFE'"):
        model.predict(fresh.assign(shop=fresh["shop"].str.upper()))


@pytest.mark.parametrize(
    "model",
    [
        C45Classifier(),
        ImbTreeClassifier(),
        FoldVotingClassifier(n_rounds=1),
        imbtree.IASelector(C45Classifier()),
        imbtree.PerClassClassifier(),
    ],
)
def test_labels_or_weights_in_another_order_warn(model):
    X = pd.DataFrame({"a": np.arange(60.0)})
    y, shuffled = X["a"] > 45, X.sample(frac=1, random_state=0)
    with pytest.warns(UserWarning, match="y has the index of X in another order") as caught:
        model.fit(shuffled, y)
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="sample_weight has the index of X"):
        model.fit(X, y, sample_weight=shuffled["a"] + 1)
    model.fit(shuffled, y[shuffled.index])
    model.fit(X, y.set_axis(y.index + 1))
