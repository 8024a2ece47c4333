"""Write the files that every later release must open: `python -m tests.io.store_models`.

It writes the folder of the current version. Once a release has that version, leave it alone.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from imbtree import (
    C45Classifier,
    DistilledTreeClassifier,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    ImbTreeClassifier,
)
from imbtree.persistence._file import VERSION
from imbtree.persistence._model import save

STORED = Path(__file__).with_name("stored")


def draw_rows(n, rng):
    X = pd.DataFrame(
        {
            "income": rng.integers(10, 99, n) * 1000.0,
            "town": rng.choice(["Köln", "Lyon", "Oslo", "Pisa"], n),
            "owner": rng.random(n) < 0.5,
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
        }
    )
    risky = X["town"].isin(["Köln", "Oslo"]) & (X["income"] < 50_000) & ~X["owner"]
    y = np.where(risky ^ (rng.random(n) < 0.03), "bad", "good")
    y[(X["opened"] > "2022-02-01") & X["owner"]] = "new"
    X = X.mask((rng.random(X.shape) < 0.1) & [True, True, False, True])
    X["income"] = X["income"].mask(risky & (rng.random(n) < 0.4))
    is_one_off = rng.random(n) < np.where(y == "bad", 0.7, 0.1)
    shop = np.where(is_one_off, [f"stall {i}" for i in rng.integers(1e9, size=n)], "mall")
    shop = np.where((y == "new") & (rng.random(n) < 0.9), None, shop)  # a gap that is a signal
    return X.assign(shop=shop), y


def read_rows(folder):
    return pd.read_csv(folder / "rows.csv", parse_dates=["opened"])


def main():
    folder, rng = STORED / f"v{VERSION}", np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    X, y = draw_rows(400, rng)
    rows, _ = draw_rows(40, rng)
    rows.replace({"town": {"Pisa": "unseen"}}).to_csv(folder / "rows.csv", index=False)
    member = C45Classifier(binary_splits=True)
    models = {
        "tree": ImbTreeClassifier(categorical_features=("town",)),
        "c45": C45Classifier(laplace=True, class_weight={"bad": 3.0}),
        "ensemble": FoldVotingClassifier(n_rounds=1, random_state=np.random.RandomState(0)),
        "hard_vote": FoldVotingClassifier(
            member, minority_share=0.3, n_rounds=1, voting="hard", random_state=0
        ),
        "distilled": DistilledTreeClassifier(max_leaf_nodes=6, random_state=0),
        "boosting": FoldBoostingClassifier(n_estimators=4, random_state=0),
    }
    for name, model in models.items():
        save(model.fit(X, y), folder / f"{name}.imbtree")
        expected = {
            "class": type(model).__name__,
            "predictions": model.predict(read_rows(folder)).tolist(),
            "probabilities": model.predict_proba(read_rows(folder)).tolist(),
            "importances": model.feature_importances_.tolist(),
        }
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
