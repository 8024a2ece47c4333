import inspect
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import metrics as reference
from sklearn.exceptions import UndefinedMetricWarning

from imbtree import metrics

pytestmark = pytest.mark.filterwarnings("error")

LABEL_METRICS = ["accuracy", "tpr", "tnr", "precision", "gmean", "f1", "f2", "bgm"]


def noisy_predictions(labels, shares, seed=0):
    """Return true labels, predictions, and a score column for each of the sorted labels."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(len(labels), 300, p=shares)
    scores = rng.random((300, len(labels))) + 0.4 * np.eye(len(labels))[codes]
    scores /= scores.sum(axis=1, keepdims=True)
    return np.array(labels)[codes], np.array(labels)[scores.argmax(axis=1)], scores


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize(
    ("labels", "shares"),
    [
        ([0, 1], [0.9, 0.1]),
        ([0, 1], [0.1, 0.9]),
        (["bad", "good"], [0.2, 0.8]),
        ([False, True], [0.8, 0.2]),
        (["a", "b", "c"], [0.6, 0.1, 0.3]),
    ],
)
def test_every_metric_equals_scikit_learn(labels, shares, explicit, weighted):
    y, predicted, scores = noisy_predictions(labels, shares)
    weights = np.random.default_rng(1).integers(0, 4, len(y)) / 7 if weighted else None
    column = np.argmax(shares) if explicit else np.argmin(shares)
    actual, flagged = y == labels[column], predicted == labels[column]
    w = {"sample_weight": weights}
    recalls = reference.recall_score(y, predicted, average=None, **w)
    expected = {
        "accuracy": reference.accuracy_score(y, predicted, **w),
        "tpr": reference.recall_score(actual, flagged, **w),
        "tnr": reference.recall_score(~actual, ~flagged, **w),
        "precision": reference.precision_score(actual, flagged, **w),
        "gmean": stats.gmean(recalls),
        "f1": reference.f1_score(actual, flagged, **w),
        "f2": reference.fbeta_score(actual, flagged, beta=2, **w),
        "bgm": stats.gmean(recalls) * (1 - (max(recalls) - min(recalls))),
        "auc": reference.roc_auc_score(
            y, scores if len(labels) > 2 else scores[:, 1], multi_class="ovr", **w
        ),
        "ap": reference.average_precision_score(actual, scores[:, column], **w),
    }
    options = w | {"pos_label": labels[column] if explicit else None}
    together = metrics.score_all(y, predicted, scores, **options)
    assert list(together) == list(expected)
    assert together == pytest.approx(expected)
    for name in LABEL_METRICS:
        assert getattr(metrics, f"{name}_score")(y, predicted, **options) == together[name]
    assert metrics.auc_score(y, scores, **options) == together["auc"]
    options["pos_label"] = labels[column]
    assert metrics.auc_score(y, scores[:, column], **options) == pytest.approx(
        reference.roc_auc_score(actual, scores[:, column], **w)
    )
    assert metrics.average_precision_score(y, scores[:, column], **options) == together["ap"]
    for beta in 0, 0.5, math.inf:
        assert metrics.fbeta_score(y, predicted, beta=beta, **options) == pytest.approx(
            reference.fbeta_score(actual, flagged, beta=beta, **w)
        )


def test_gmean_is_not_built_from_averaged_rates():
    y, predicted = [0, 0, 1, 0, 1, 1], [0, 0, 0, 0, 0, 1]
    assert metrics.gmean_score(y, predicted) == pytest.approx(0.57735)
    assert metrics.bgm_score(y, predicted) == pytest.approx(0.57735 / 3)


def test_gmean_of_many_classes_does_not_underflow():
    y = np.arange(400).repeat(10)
    predicted = np.where(np.arange(4000) % 10, (y + 1) % 400, y)
    assert metrics.gmean_score(y, predicted) == pytest.approx(0.1)


def test_a_tie_goes_to_the_last_class():
    assert metrics.tpr_score([0, 0, 1, 1], [1, 1, 1, 1], sample_weight=[1, 1, 5, 5]) == 1


@pytest.mark.parametrize("common_weight", [0, 1e-9, 50, 2000 * 6 / 94])
def test_weights_do_not_flip_the_positive_class(common_weight):
    y, predicted = np.repeat(["fraud", "ok"], [6, 94]), ["ok"] * 100
    options = {"sample_weight": np.where(y == "fraud", 2000, common_weight), "zero_division": 0}
    assert metrics.tpr_score(y, predicted, **options) == 0
    report = metrics.imbalance_report(y, predicted, output_dict=True, **options)
    assert report["pos_label"] == "fraud"


@pytest.mark.parametrize("labels", [["bad", "good"], [1, 2], ["0", "1"], ["a", "b", "c"]])
def test_a_single_column_of_a_doubtful_class_needs_pos_label(labels):
    y, predicted, scores = noisy_predictions(
        labels, [0.1, 0.9] if len(labels) == 2 else [0.1, 0.5, 0.4]
    )
    for metric in metrics.auc_score, metrics.average_precision_score:
        with pytest.raises(ValueError, match="pos_label"):
            metric(y, scores[:, 1])
    with pytest.raises(ValueError, match="pos_label"):
        metrics.imbalance_report(y, predicted, scores[:, 1])
    expected = reference.roc_auc_score(y == labels[1], scores[:, 1])
    assert metrics.auc_score(y, scores[:, 1], pos_label=labels[1]) == expected


@pytest.mark.parametrize(
    ("labels", "rate"),
    [(["no", "yes"], 0.1), ([0, 1], 0.1), ([0, 1], 0.9), ([False, True], 0.9), ([-1, 1], 0.9)],
)
def test_the_second_column_alone_scores_as_both_do(labels, rate):
    y, predicted, scores = noisy_predictions(labels, [1 - rate, rate])
    alone = metrics.score_all(y, predicted, scores[:, 1])
    assert alone == pytest.approx(metrics.score_all(y, predicted, scores))
    assert alone["auc"] == pytest.approx(reference.roc_auc_score(y, scores[:, 1]))


def test_the_score_of_a_rare_zero_is_not_inverted_in_silence():
    y, _, scores = noisy_predictions([0, 1], [0.1, 0.9])
    with pytest.warns(UserWarning, match="pass pos_label=0"):
        metrics.auc_score(y, scores[:, 0])


def test_a_class_that_is_only_predicted_is_not_the_positive_one():
    scores = metrics.score_all(list("aaabb"), list("aacbb"))
    assert (scores["tpr"], scores["gmean"]) == pytest.approx((1, math.sqrt(2 / 3)))
    assert np.isnan([scores["auc"], scores["ap"]]).all()


def test_labels_match_by_value_across_containers():
    y = pd.Series(pd.Categorical(["good", "bad", "good"], ["good", "unused", "bad"]))
    assert metrics.precision_score(y, pl.Series(["bad", "bad", "good"])) == 0.5
    assert metrics.precision_score([0.0, 1.0, 0.0], [True, True, False]) == 0.5


@pytest.mark.parametrize(
    ("name", "y", "predicted"),
    [("precision", [0, 1], [0, 0]), ("tpr", [0, 0], [0, 1]), ("tnr", [1], [1]), ("f1", [0], [0])],
)
def test_undefined_ratios_follow_zero_division(name, y, predicted):
    metric = getattr(metrics, f"{name}_score")
    with pytest.warns(UndefinedMetricWarning):
        assert metric(y, predicted, pos_label=1) == 0
    assert metric(y, predicted, pos_label=1, zero_division=1) == 1
    assert math.isnan(metric(y, predicted, pos_label=1, zero_division=np.nan))


def test_rows_of_one_class_have_no_positives():
    scores = metrics.score_all(["good"] * 2, ["good"] * 2, zero_division=np.nan)
    assert scores["accuracy"] == scores["tnr"] == 1
    assert np.isnan([scores["tpr"], scores["gmean"], scores["bgm"]]).all()
    with pytest.warns(UndefinedMetricWarning):
        assert math.isnan(metrics.auc_score([0, 0], [0.1, 0.2]))


def test_classes_names_the_score_columns():
    scores = [[0.1, 0.2, 0.7], [0.6, 0.3, 0.1], [0.8, 0.1, 0.1]]
    assert metrics.auc_score(list("acc"), scores, classes=list("cba")) == 1
    with pytest.raises(ValueError, match="3 columns"):
        metrics.auc_score(list("acc"), scores)


def test_the_report_agrees_with_the_metrics():
    y, predicted, scores = noisy_predictions(["a", "b", "c"], [0.6, 0.1, 0.3])
    report = metrics.imbalance_report(y, predicted, scores, output_dict=True)
    assert report.pop("pos_label") == "b"
    for label, row in report.pop("classes").items():
        assert row.pop("support") == (y == label).sum()
        for name, value in row.items():
            assert value == getattr(metrics, f"{name}_score")(y, predicted, pos_label=label)
    assert report.items() < metrics.score_all(y, predicted, scores).items()


def test_the_report_as_text():
    y, predicted = ["bad"] * 2 + ["good"] * 8, ["bad"] + ["good"] * 6 + ["bad"] * 3
    assert metrics.imbalance_report(y, predicted).splitlines() == [
        "                      tpr        tnr  precision         f1         f2    support",
        "bad (positive)      0.500      0.625      0.250      0.333      0.417          2",
        "good                0.625      0.500      0.833      0.714      0.658          8",
        "",
        "accuracy            0.600",
        "gmean               0.559",
        "bgm                 0.489",
    ]


def test_imbalance_ratio():
    assert metrics.imbalance_ratio(list("aaaaaabbbcc")) == 3
    assert metrics.imbalance_ratio([0, 1, 2], sample_weight=[2, 5, 0]) == 2.5


@pytest.mark.parametrize("container", [np.ndarray.tolist, pd.DataFrame, sparse.csr_array])
def test_instances_per_attribute(container):
    assert metrics.instances_per_attribute(container(np.ones((10, 4)))) == 2.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.tpr_score([0, 1], [0, 1], pos_label="1"), "pos_label='1' is not one"),
        (lambda: metrics.tpr_score([0, 1], [0]), "y_true has 2 rows and y_pred has 1"),
        (lambda: metrics.tpr_score([0, 1], [0.2, 0.9]), "y_pred must be class labels"),
        (lambda: metrics.tpr_score([0, 1], ["0", "1"]), "mix types"),
        (lambda: metrics.tpr_score([0, None], [0, 1]), "missing label"),
        (lambda: metrics.tpr_score([0, 1], [0, 1], sample_weight=[1, -1]), "sample_weight"),
        (lambda: metrics.tpr_score([0, 1], [0, 1], zero_division=2), "zero_division"),
        (lambda: metrics.fbeta_score([0, 1], [0, 1], beta=-1), "beta"),
        (lambda: metrics.auc_score([0, 1], [0.5]), "y_score has 1"),
        (lambda: metrics.auc_score([0, 1], 0.5), "1 or 2 dimensions"),
        (lambda: metrics.auc_score([0, 1], [0.5, np.nan]), "NaN"),
        (lambda: metrics.instances_per_attribute([1, 2]), "must be a table"),
        (lambda: metrics.get_scorer("g-mean"), "Unknown metric 'g-mean'.*gmean"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", metrics.__all__)
def test_every_parameter_is_documented(name):
    function = getattr(metrics, name)
    for parameter in inspect.signature(function).parameters:
        assert f"{parameter} : " in function.__doc__
