"""The bridge to Weka, which the parity tests and the benchmarks trust."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from tests import weka_driver as weka

pytestmark = pytest.mark.weka


@pytest.mark.parametrize(
    "classifier", ["J48", "IBk", "SMO", "MultilayerPerceptron", "NaiveBayes", "AdaBoostM1"]
)
def test_probabilities_are_in_sorted_class_order(classifier):
    X, y = load_iris(return_X_y=True)
    result = weka.run(classifier, "", X, pd.Categorical(y, [2, 0, 1]), X, repeats=2)
    assert result.classes.tolist() == [0, 1, 2]
    assert np.mean(result.labels == y) > 0.9
    np.testing.assert_array_equal(result.probabilities.argmax(axis=1), result.labels)


def test_levels_names_and_weights_arrive_intact():
    X = pd.DataFrame({"größe": pd.Categorical(["é", "é", "a b", "a b"], ["é", "?", "a b"])})
    unseen = pd.DataFrame({"größe": ["new"]})
    result = weka.run("J48", "", X, list("ppqq"), unseen, sample_weight=[1, 2, 4, 5])
    assert "größe = é: p (3.0)\ngröße = ?: q (0.0)\ngröße = a b: q (9.0)\n" in result.text
    np.testing.assert_allclose(result.probabilities, [[0.25, 0.75]])


def test_reads_arff_and_survives_an_exception(tmp_path):
    path = tmp_path / "table.arff"
    with pytest.raises(weka.WekaError, match="FileNotFoundException"):
        weka.read_arff(path)
    path.write_text("@relation r\n@attribute a real\n@attribute b {z,y}\n@data\n0.1,y,{3}\n?,?\n")
    arff = weka.read_arff(path)
    expected = pd.DataFrame({"a": [0.1, np.nan], "b": pd.Categorical(["y", None], ["z", "y"])})
    pd.testing.assert_frame_equal(arff.frame, expected, check_exact=True)
    assert (arff.relation, arff.types) == ("r", {"a": "numeric", "b": "nominal"})
    assert arff.weights.tolist() == [3, 1]
