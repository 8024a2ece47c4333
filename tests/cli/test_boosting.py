"""The learner `boosting` in each command."""

import numpy as np
import pytest

import imbtree
from imbtree import FoldBoostingClassifier


def test_fit_saves_the_model_of_the_library(run, tmp_path):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=400).round(3), rng.integers(1, 5, 400)
    y = np.where(x + rng.normal(size=400) > 2, "bad", "good")
    rows = "".join(f"{a},{b},{{{w}}}\n" for a, b, w in zip(x, y, weights, strict=True))
    header = "@relation r\n@attribute x numeric\n@attribute y {bad,good}\n@data\n"
    (tmp_path / "w.arff").write_text(header + rows)
    for flag, given in ("", weights), ("--no-weights", None):
        run(f"fit w.arff -m m -l boosting -p max_depth=2 --seed 3 --positive good {flag}")
        expected = FoldBoostingClassifier(max_depth=2, random_state=3).fit(x[:, None], y, given)
        answers = run("predict m w.arff").frame
        np.testing.assert_array_equal(answers["prediction"], expected.predict(x[:, None]))
        assert answers["p_bad"].tolist() == pytest.approx(
            expected.predict_proba(x[:, None])[:, 0], abs=1e-4
        )
    assert imbtree.load(tmp_path / "m").pos_label_ == "good"
    assert run("show m").out.startswith("FoldBoostingClassifier (")


@pytest.mark.usefixtures("table")
def test_evaluate_and_study_score_it(run):
    report = run("evaluate loans.csv -l boosting --folds 3 --json").json
    assert report["learners"]["boosting"]["metrics"]["auc"] > 0.85
    results = run("study loans.csv -l boosting --ratios 5,20 --folds 2 -o -").frame
    assert set(results["model"]) == {"boosting"}
    assert results["auc"].mean() > 0.8
