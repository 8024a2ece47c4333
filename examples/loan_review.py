"""From a raw loan export to a report, a query for the riskiest 2% with reasons, and a later check.

    python examples/loan_review.py FOLDER

The loans are simulated by loan_export.py.
"""

import runpy
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import imbtree
from imbtree import export, io, report

if len(sys.argv) != 2:
    sys.exit(__doc__)
folder = Path(sys.argv[1])
runpy.run_path(str(Path(__file__).with_name("loan_export.py")))

# A quick tree is enough for a first look. It warns of the fee, the customers and the dates.
X, y, _ = io.split_table(io.read_table(folder / "export.csv", ignore=["loan_id"]), "status")
imbtree.evaluate(imbtree.ImbTreeClassifier(), X, y, n_folds=3)

X, customers = X.drop(columns="recovery_fee"), X["customer_id"]
made = report.make_report(X, y, groups="customer_id", times="issued", objective="top=0.02")
made.save(folder / "report.html")

X = X.drop(columns=["customer_id", "issued"])
model = imbtree.FoldBoostingClassifier(objective="top=0.02", random_state=0)
model.fit(X, y, groups=customers)
imbtree.save(model, folder / "loans.imbtree")
print(model.operating_point_, end="\n\n")

# From here on the database needs nothing but the query.
query = export.to_sql(model, "loans", keep="loan_id", reasons=2)
(folder / "review.sql").write_text(query, encoding="utf-8")
january = pd.read_csv(folder / "january.csv", index_col="loan_id")
with closing(sqlite3.connect(":memory:")) as database:
    january.to_sql("loans", database)
    scored = pd.read_sql(query, database, index_col="loan_id").loc[january.index]
np.testing.assert_array_equal(scored["prediction"], model.predict(january[X.columns]))
flagged = scored[scored["prediction"] == "default"].sort_values("p_default", ascending=False)
flagged.to_csv(folder / "flagged.csv")
print(flagged[["p_default", "reason_1", "reason_2"]].head(), end="\n\n")

# Drift shows at once. The metrics must wait until the outcomes are known.
print(imbtree.score(model, january[X.columns], january["status"]))
