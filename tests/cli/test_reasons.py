"""Reasons and the tuner's files on the command line."""

import pandas as pd
import pytest

from imbtree import export, load
from tests.export.wrapped import loans


@pytest.mark.parametrize("learner", ["imbtree", "boosting"])
def test_reasons_are_the_librarys_and_stay_text(run, learner):
    X, y = loans()
    X = X.rename(columns={"debt": "=debt"}).replace({"grade": {"E": 'E,"x"'}})
    X.assign(status=y).to_csv("loans.csv", index=False)
    run(f"fit loans.csv --target status --learner {learner} --model m")
    found = run("predict m loans.csv --reasons 2 --keep age").frame
    assert list(found) == ["age", "prediction", "p_bad", "p_good", "reason_1", "reason_2"]
    expected = export.reasons(load("m"), pd.read_csv("loans.csv"), 2).fillna("")
    expected = expected.map(lambda text: f"'{text}" if text.startswith("=") else text)
    assert found.iloc[:, -2:].astype(object).fillna("").to_numpy().tolist() == expected.to_numpy().tolist()
    assert {"'=debt is missing", "grade = 'E,\"x\"'"} <= set(found["reason_1"])
