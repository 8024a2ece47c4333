"""SelfPacedEnsemble, in a process and an environment of its own: it pins scikit-learn 1.6."""

import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np

from tests.cache import CACHE, ROOT


def fit_predict(X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels and the probabilities for the test rows."""
    worker = _worker()
    assert worker.stdin
    assert worker.stdout
    pickle.dump((X, y, X_test), worker.stdin)
    worker.stdin.flush()
    return pickle.load(worker.stdout)


@cache
def _worker() -> subprocess.Popen:
    """Start this file in the other environment. It ends when its input closes."""
    return subprocess.Popen(
        [_environment(), "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT
    )


def _environment() -> Path:
    folder = CACHE / "imbalanced-ensemble"
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        # The same NumPy on both sides, since arrays cross as pickles.
        packages = ["imbalanced-ensemble==0.2.3", f"numpy=={np.__version__}"]
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        ready.touch()
    return python


def _serve() -> None:
    from imbens.ensemble import SelfPacedEnsembleClassifier

    while True:
        try:
            X, y, X_test = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        classes, codes = np.unique(y, return_inverse=True)
        model = SelfPacedEnsembleClassifier(random_state=0).fit(X, codes)
        reply = classes[model.predict(X_test)], model.predict_proba(X_test)
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    _serve()
