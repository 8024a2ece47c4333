"""Moves a saved model's operating point, on the rows of a file if there is one."""

from typing import Any

from imbtree.cli._predictions import as_in_training, columns_of, tested_kinds, warn_of_unseen
from imbtree.cli._terminal import note
from imbtree.persistence import load


def load_aimed(path: str, objective: str | None) -> Any:
    """Load a model, and aim it at `objective` if there is one."""
    return load(path) if objective is None else _retarget(load(path), objective)


def retarget_on_file(
    model: Any, objective: str, path: str, target: str | None, weighted: bool, **reading: Any
) -> Any:
    """Return the model aimed at the rows of a file. Without a `target` they need no labels."""
    from imbtree.cli._dataset import labelled, read_later_rows

    schema = columns_of(model)[0]
    if target is None:
        if not objective.startswith(("top=", "p>=")):
            raise ValueError(f"to aim at {objective} on {path}, name its classes with --target")
        X, y, weights = read_later_rows(model, path, {}, **reading), None, None
    else:
        frame = read_later_rows(model, path, {target: model.classes_.tolist()}, **reading)
        X, y, weights, *_ = labelled(path, frame, target, weighted)
    X = X[list(tested_kinds(model))]
    warn_of_unseen(X, schema, set())
    return _retarget(model, objective, as_in_training(X, schema), y, sample_weight=weights)


def _retarget(*arguments: Any, **weights: Any) -> Any:
    from imbtree.model_selection import final_step, retarget  # `predict` seldom needs them

    model = retarget(*arguments, **weights)
    note(str(final_step(model).operating_point_))
    return model
