"""Compare an ensemble's ONNX graph, file and SHAP values with its own `predict` and with LightGBM.

Run with `python -m benchmarks.ensemble_outputs [TABLE ...]`. Everything has its default parameters
and one thread. onnxruntime predicts up to 20,000 rows from ready inputs, and `predict` reads the
same rows from the frame. SHAP values are of 2,000 rows drawn with replacement. Times are CPU times.
"""

import pickle
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.report import Target, markdown, targets_table, versions
from imbtree import FoldBoostingClassifier, FoldVotingClassifier, save
from imbtree.export import onnx_inputs, shap_values, to_onnx
from tests.datasets import load

TABLES = ["yeast4", "visits", "credit", "telco", "hotel", "casp", "dense"]
MODELS = {"vote": FoldVotingClassifier, "booster": FoldBoostingClassifier}
N_PREDICTED, N_EXPLAINED = 20_000, 2000
ONNX, FILE, SHAP = "onnxruntime / predict", "Format 1 / file", "pred_contrib / SHAP"
FORMAT_1 = """kind feature n_children n_listed threshold weighted_n_node_samples impurity share
    listed_levels listed_branches counts scores""".split()  # noqa: SIM905


def cpu_time(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def onnx_slowdown(model: Any, X: pd.DataFrame) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString(), options)
    run = partial(session.run, None, onnx_inputs(model, X))
    np.testing.assert_allclose(run()[1], model.predict_proba(X), rtol=0, atol=1e-12)
    return cpu_time(run, 3) / cpu_time(partial(model.predict, X), 3)


def file_size(model: Any) -> int:
    with tempfile.TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model"))
        return path.stat().st_size


def format_1_size(model: FoldVotingClassifier) -> int:
    """Return the size that format 1 gave a vote's trees, without its header and training rows."""
    arrays = (getattr(tree, name) for tree in model.get_trees() for name in FORMAT_1)
    return len(zlib.compress(b"".join(array.tobytes() for array in arrays), 1))


def measure(name: str) -> Iterator[dict[str, Any]]:
    X, y = load(name)
    rows = X.sample(N_EXPLAINED, replace=True, random_state=0)
    peer = LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y)
    peer_time = cpu_time(partial(peer.predict, rows, pred_contrib=True), 1)
    for label, kind in MODELS.items():
        model = kind(random_state=0).fit(X, y)
        size = file_size(model)
        yield {
            "Table": name,
            "Model": label,
            "Nodes": sum(tree.node_count for tree in model.get_trees()),
            ONNX: onnx_slowdown(model, X[:N_PREDICTED]),
            "File (kB)": size / 1000,
            "File / LightGBM's pickle": size / len(pickle.dumps(peer)),
            FILE: format_1_size(model) / size if label == "vote" else np.nan,
            SHAP: peer_time / cpu_time(partial(shap_values, model, rows), 1),
        }


def main() -> int:
    table = pd.DataFrame([row for name in sys.argv[1:] or TABLES for row in measure(name)])
    targets = [Target("A vote's file against format 1, least gain", table[FILE].min(), "≥", 3)]
    for label, own in table.groupby("Model"):
        targets.append(Target(f"The {label} in onnxruntime, most", own[ONNX].max(), "≤", 4))
        targets.append(Target(f"The {label}'s SHAP speed-up, least", own[SHAP].min(), "≥", 1))
    print(markdown(table), targets_table(targets), versions("onnxruntime", "lightgbm"), sep="\n\n")
    return 0 if all(target.met for target in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
