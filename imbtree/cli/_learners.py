"""Learners by their short names, with parameters given as text."""

import ast
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.pipeline import Pipeline

from imbtree._holdout import read_objective
from imbtree.cli import _options as options
from imbtree.cli._dataset import find_label, read_training_set
from imbtree.cli._predictions import split_names
from imbtree.ensemble import DistilledTreeClassifier, FoldBoostingClassifier, FoldVotingClassifier
from imbtree.model_selection import AutoImbalanceClassifier, Dataset, paper_learners
from imbtree.tree import C45Classifier, ImbTreeClassifier

_OWN = {
    "imbtree": ImbTreeClassifier,
    "c45": C45Classifier,
    "ensemble": FoldVotingClassifier,
    "boosting": FoldBoostingClassifier,
    "distilled": DistilledTreeClassifier,
}
_WORDS = {"true": True, "false": False, "none": None}


def prepare(given: dict[str, Any], default: Sequence[str]) -> tuple[Dataset, dict[str, Any], Any]:
    """Return the data, the learners and the positive class that the shared options describe."""
    file, layout = given["file"], {name: given[name] for name in options.LAYOUT}
    columns = {"ignore": split_names(given["ignore"], file, **layout), "types": given["types"]}
    columns |= {"group": given.get("group"), "time": given.get("time")}
    data = read_training_set(file, given["target"], **columns, **options.reading(given))
    classes = list(data.class_sizes())
    names = given["names"] or (default if given["j48"] is None else [])
    learners = make_learners(names, given["j48"], given["params"], given["seed"], classes)
    positive = None if given["positive"] is None else find_label(given["positive"], classes)
    if given["objective"]:
        set_objective(learners, given["objective"], positive)
    elif positive is not None:  # a target that came by --param is about this class too
        for learner in learners.values():
            if read_objective(getattr(learner, "objective", "gmean")).measure:
                learner.set_params(pos_label=positive)
    return data, learners, positive


def make_learners(
    names: Sequence[str],
    j48: str | None,
    params: Mapping[str, str],
    seed: int,
    classes: Sequence[Any],
) -> dict[str, Any]:
    """Return unfitted learners by name, and last "j48" if there are options for it.

    Each takes those of `params` that it has. A parameter that none has is an error.
    """
    learners = {name: _make(name) for name in names}
    if j48 is not None:
        learners["j48"] = C45Classifier.from_weka_options(j48)
    estimators = [m[-1] if isinstance(m, Pipeline) else m for m in learners.values()]
    for estimator in estimators:
        if estimator.get_params().get("random_state", seed) is None:
            estimator.set_params(random_state=seed)
    # Sorted, so that `estimator` is in place before `estimator__confidence`.
    for name, text in sorted(params.items()):
        takers = [estimator for estimator in estimators if name in estimator.get_params()]
        if not takers:
            known = sorted({key for estimator in estimators for key in estimator.get_params()})
            raise ValueError(
                f"no chosen learner has the parameter {name!r}; try {', '.join(known)}"
            )
        for estimator in takers:
            estimator.set_params(**{name: _parse(name, text, classes)})
    return learners


def _make(name: str) -> Any:
    if name in _OWN:
        return _OWN[name]()
    others = {key.lower(): model for key, model in paper_learners().items()}
    others["auto"] = AutoImbalanceClassifier()
    if name not in others:
        raise ValueError(f"there is no learner {name!r}")
    return others[name]


def _parse(name: str, text: str, classes: Sequence[Any]) -> Any:
    """Read a Python literal. Anything else is a string, so that words need no quotes."""
    if name in ("estimator", "teacher"):
        return _make(text)
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text.lower(), text)
    if name.endswith("class_weight") and isinstance(value, dict):
        return {find_label(label, classes): weight for label, weight in value.items()}
    return value


def set_objective(learners: Mapping[str, Any], objective: str, positive: Any) -> None:
    """Aim the learners at an objective, about the class `positive` unless that is None."""
    aimless = []
    for name, learner in learners.items():
        if isinstance(learner, AutoImbalanceClassifier):
            learner.set_params(scoring=objective)
            if positive is not None:
                learner.set_params(baseline=FoldVotingClassifier(pos_label=positive))
        elif "objective" in learner.get_params():
            learner.set_params(objective=objective)
            if positive is not None:
                learner.set_params(pos_label=positive)
        else:
            aimless.append(name)
    if len(aimless) == len(learners):
        raise ValueError(
            "no chosen learner takes --objective; choose another, or see imbtree retarget --help"
        )
    if aimless:
        warnings.warn(f"--objective does not apply to {', '.join(aimless)}", stacklevel=2)
