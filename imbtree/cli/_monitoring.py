"""Scores a saved model on a file, and lays out its metrics and drift."""

import json
import warnings
from collections import Counter
from dataclasses import replace
from typing import Any

import pandas as pd

from imbtree.cli._dataset import find_label, labelled, read_later_rows, set_aside
from imbtree.cli._predictions import as_in_training, tested_kinds
from imbtree.cli._results import confusion_text, metrics_data, metrics_text, number, table_text
from imbtree.cli._terminal import note
from imbtree.export import name_text
from imbtree.io import iter_selections, read_names
from imbtree.model_selection import Dataset, take_apart
from imbtree.monitoring import Scores, score

_MOST_SHIFTS = 8  # of a kind, in print


def find_target(model: Any, path: str, group: str | None, **reading: Any) -> str | None:
    """Return the only column that the model was not fitted to and that holds just its classes."""
    known = {*take_apart(model).learner.schema_.names, group, "prediction"}
    others = [n for n, count in Counter(read_names(path, **reading)).items() if count == 1]
    others = [name for name in others if name not in known]
    if not others:
        return None
    classes = model.classes_.tolist()
    (head,) = next(iter_selections(path, [dict.fromkeys(others, classes)], **reading))
    found = [
        str(name)
        for name, column in head.items()
        if column.notna().any() and column.dropna().isin(classes).all()
    ]
    if len(found) > 1:
        raise ValueError(
            f"{path}: the columns {found[:5]} all hold the classes; pass --target or --no-labels"
        )
    if found:
        note(f"the labels are in {found[0]!r}; if not, pass --target or --no-labels")
    else:
        note("no column holds just the model's classes; if there are labels, pass --target")
    return found[0] if found else None


def score_file(
    model: Any,
    path: str,
    target: str | None,
    group: str | None,
    reference: str | None,
    positive: str | None,
    budget: float,
    weighted: bool,
    **reading: Any,
) -> Scores:
    """Check all the rows of a file for drift, and score those that have a label."""
    schema, classes = take_apart(model).learner.schema_, model.classes_.tolist()
    if {target, group} & set(schema.names):
        raise ValueError("--target and --group must not name a column that the model was fitted to")
    tested, earlier = list(tested_kinds(model)), None
    if reference:
        earlier = as_in_training(read_later_rows(model, reference, {}, **reading)[tested], schema)
    more = ({target: classes} if target else {}) | ({group: "nominal"} if group else {})
    frame = read_later_rows(model, path, more, **reading)
    pos_label = None if positive is None else find_label(positive, classes)

    def run(data: Dataset) -> Scores:
        data = set_aside(path, data, group)
        return score(
            model,
            as_in_training(data.X[tested], schema),
            data.y,
            sample_weight=data.weights,
            groups=data.groups,
            reference=earlier,
            pos_label=pos_label,
            budget=budget,
        )

    if target is None:
        return run(Dataset(frame, None))
    data = labelled(path, frame, target, weighted)
    is_known = data.y.isin(classes)
    if is_known.any() and not is_known.all():
        message = f"{target!r} has labels such as {data.y[~is_known].tolist()[0]!r:.60}"
        warnings.warn(f"{message}, which the model lacks; they count as its errors", stacklevel=2)
    if not data.n_unlabelled:
        return run(data)
    note(f"{data.n_unlabelled:,} rows have no label, and count only toward drift")
    return replace(run(data), n_rows=len(frame), drift=run(Dataset(frame, None)).drift)


def scores_sections(scores: Scores, budget: float) -> list[str]:
    """Return the text for people: the metrics if there were labels, and then the drift."""
    size = f"{scores.n_rows:,} row{'s' * (scores.n_rows > 1)}"
    sections = [f"{size}, with {name_text(scores.pos_label)} as the positive class"]
    if scores.result:
        results = {"": scores.result}
        sections += [metrics_text(results, budget), confusion_text(scores.classes, results)]
    drift = scores.drift.assign(change=abs(scores.drift["observed"] - scores.drift["expected"]))
    is_main, is_rule = drift["kind"].isin(["label", "score"]), drift["kind"] == "rule"
    others = drift[~is_main & (drift["shifted"] | ~is_rule)]
    others = others.sort_values(["shifted", "change"], ascending=False, kind="stable")
    shown = pd.concat([drift[is_main], others.groupby("kind").head(_MOST_SHIFTS).sort_index()])
    rows = [["", "expected", "observed", "", ""]]
    for kind, name, expected, observed, is_shifted, _ in shown.itertuples(index=False):
        rows.append([kind, _percent(expected), _percent(observed), "SHIFTED" * is_shifted, name])

    n_judged, n_shifted = drift["expected"].notna().sum(), drift["shifted"].sum()
    verdict = f"{n_shifted or 'None'} of {n_judged} checks show{'s' * int(n_shifted < 2)} a shift."
    if len(shown) < len(drift):
        verdict += " --json lists them all."
    if n_judged < len(drift):
        verdict += f" The model has no figure for {len(drift) - n_judged} more; pass --reference."
    return [*sections, "Drift, in shares of the rows", table_text(rows, "<>><<"), verdict]


def scores_json(scores: Scores, budget: float) -> str:
    """Return all that `score` found. What is undefined or unknown is null."""
    report: dict[str, Any] = {"rows": scores.n_rows, "classes": scores.classes}
    report |= {"positive": scores.pos_label, "budget": budget}
    report |= dict.fromkeys(["metrics", "intervals", "confusion"])
    if scores.result:
        report |= metrics_data(scores.result) | {"confusion": scores.result.confusion.tolist()}
    checks = scores.drift.to_dict("records")
    report["drift"] = [check | {"expected": number(check["expected"])} for check in checks]
    report["shifted"] = not scores.shifts.empty
    return json.dumps(report, indent=2, allow_nan=False, default=str)


def _percent(share: float) -> str:
    return "-" if pd.isna(share) else f"{share:.2%}"
