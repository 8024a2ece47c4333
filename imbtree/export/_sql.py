"""A model as one SQL query."""

from collections.abc import Hashable, Sequence

from sklearn.base import BaseEstimator

from imbtree._utils import params
from imbtree.export._credits import LEAST_CREDIT
from imbtree.export._decision import wrap_answers
from imbtree.export._dialects import DIALECTS
from imbtree.export._query import Query, Value
from imbtree.export._sql_learner import Learner
from imbtree.export._view import FeatureNames, ModelView
from imbtree.export._words import name_text


def to_sql(
    model: BaseEstimator,
    table: str | Sequence[str] = "data",
    dialect: str = "sqlite",
    *,
    keep: str | Sequence[str] = (),
    reasons: int = 0,
    pos_label: Hashable = None,
    feature_names: FeatureNames = None,
) -> str:
    """Return a query that selects `prediction` and each `p_<class>` for every row of a table.

    They equal `predict` and `predict_proba`, also for NULL, NaN and unseen levels.

    Parameters
    ----------
    model : estimator
        A fitted tree, `FoldVotingClassifier`, `FoldBoostingClassifier` or
        `AutoImbalanceClassifier`. It may be in a threshold classifier, a search, or a pipeline
        without transformers.
    table : str or sequence of str, default="data"
        The name of a table or view, or its parts, such as `("sales", "loans")`.
    dialect : {"sqlite", "duckdb", "postgresql"}, default="sqlite"
        The engine.
    keep : str or sequence of str, optional
        Columns to select too, such as a key. SQL does not promise the order of rows.
    reasons : int, default=0
        How many of `export.reasons` to select too, as `reason_1` and so on.
    pos_label : object, optional
        The class that the reasons are about. By default the model's `pos_label_`.
    feature_names : sequence of str, optional
        The table's column names, if they are not those of the training table.

    Returns
    -------
    str
        The query.

    See Also
    --------
    to_onnx : An export for other languages, which takes larger models.

    Examples
    --------
    >>> import sqlite3
    >>> import pandas as pd
    >>> from imbtree import ImbTreeClassifier, export
    >>> X = pd.DataFrame({"income": [20] * 10 + [50] * 90})
    >>> model = ImbTreeClassifier().fit(X, ["bad"] * 10 + ["good"] * 90)
    >>> database = sqlite3.connect(":memory:")
    >>> _ = X[:1].to_sql("loans", database)
    >>> scored = pd.read_sql(export.to_sql(model, "loans", reasons=1), database)
    >>> scored.loc[0, ["prediction", "reason_1"]].tolist()
    ['bad', 'income = 20']
    >>> database.close()
    """
    view = ModelView(model, feature_names)
    view.refuse_transformers("SQL", "Fit the model on the table's own columns.")
    if (engine := DIALECTS.get(str(dialect).lower())) is None:
        raise ValueError(f"dialect must be 'sqlite', 'duckdb' or 'postgresql', got {dialect!r}.")
    if not params.integer(0).contains(reasons):
        raise ValueError(f"reasons must be an integer >= 0, got {reasons!r}.")
    q, positive = Query(engine), view.position(pos_label)
    # The qualifier makes SQLite refuse a column that is not there, and not take it for a string.
    kept = enumerate(map(engine.identifier, _listed(keep)))
    outputs = [(name, q.name(Value(f"t.{name}"), f"k{i}")) for i, name in kept]
    source = ".".join(map(engine.identifier, _listed(table) or [""]))

    learner = Learner(q, view)
    answers = wrap_answers(q, view, learner.answers(), lambda values: learner.add_up([values]))
    labels = [engine.literal(x if isinstance(x, int | float) else str(x)) for x in view.classes]
    outputs.append(("prediction", _pick(q, answers.chosen, list(map(Value, labels)))))
    names = (engine.identifier(f"p_{name}") for name in view.class_names)
    outputs += zip(names, answers.probabilities, strict=True)
    if reasons:
        found = _reasons(q, learner, positive, reasons)
        outputs += [(f"reason_{i + 1}", text) for i, text in enumerate(found)]
    return q.write(source, outputs)


def _pick(q: Query, index: Value, values: Sequence[Value]) -> Value:
    """Return the value at an index, or NULL."""
    template = "CASE {}" + "".join(f" WHEN {i} THEN {{}}" for i in range(len(values))) + " END"
    return q.combine(template.format, [index, *values])


def _reasons(q: Query, learner: Learner, positive: int, top: int) -> list[Value]:
    """Take the column with the greatest credit, set that credit to 0, and go on."""
    credits, found = q.keep(learner.credits(positive)), []
    facts = [_fact(q, learner, j) for j in learner.inputs]
    for _ in range(min(top, len(credits))):
        (best,) = q.keep([q.Max(*credits)])
        cases = [(q.Equal(credit, best), i) for i, credit in enumerate(credits)]
        (index,) = q.keep([q.first([(q.GreaterOrEqual(LEAST_CREDIT, best), -1), *cases], -1)])
        credits = q.keep(q.first([(q.Equal(index, i), 0.0)], x) for i, x in enumerate(credits))
        found.append(_pick(q, index, facts))
    return found + [Value("CAST(NULL AS TEXT)")] * (top - len(found))


def _fact(q: Query, learner: Learner, feature: int) -> Value:
    """Write a column's name and value. A whole number has no decimals, as in Python."""
    engine, column = q.engine, learner.view.column(feature)
    cell = q.name(Value(f"t.{engine.identifier(column.name)}"), f"c{feature}")
    name = name_text(column.name)

    def write(x: str, cell: str) -> str:
        text = f"CAST({cell} AS TEXT)"
        if column.kind == "numeric":
            whole = f"CAST(CAST({x} AS BIGINT) AS TEXT)"
            text = f"CASE WHEN {x} = ROUND({x}) AND ABS({x}) < 1e15 THEN {whole} ELSE {text} END"
        missing, start = engine.text(f"{name} is missing"), engine.text(f"{name} = ")
        return f"CASE WHEN {x} IS NULL THEN {missing} ELSE {start} || {text} END"

    return q.combine(write, [learner.inputs[feature], cell])


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
