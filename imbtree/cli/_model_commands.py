"""The commands that write or read a model file."""

import math
from collections.abc import Sequence
from typing import Any

import click

from imbtree.cli import _options as options
from imbtree.cli import _show
from imbtree.cli._options import FILE, SAVED_LEARNERS
from imbtree.cli._terminal import check_outputs, note, open_output, print_sections, progress


@click.command()
@click.option("-m", "--model", "path", type=FILE, required=True, help="The model file to write.")
@options.learners((*SAVED_LEARNERS, "auto"), "imbtree")
@options.group
@options.data
def fit(path: str, **given: Any) -> None:
    """Fit a learner to FILE and save the model."""
    if len(given["names"]) + (given["j48"] is not None) > 1:
        raise click.UsageError("fit takes one --learner, or --j48")
    check_outputs([path], given["file"])
    from imbtree import model_selection
    from imbtree.cli._learners import prepare
    from imbtree.cli._results import rows_text
    from imbtree.persistence import save

    data, learners, positive = prepare(given, ["imbtree"])
    (learner,) = learners.values()
    model = model_selection.fit_dataset(learner, data)
    if positive is not None:
        model.pos_label_ = model_selection.final_step(model).pos_label_ = positive
    save(model, path)
    note(rows_text(model_selection.summarize(data)))
    if (point := getattr(model, "operating_point_", None)) and point.flagged_share is not None:
        note(str(point))
    note(f"saved {_show.title(model)} to {path}")


@click.command()
@click.argument("path", metavar="MODEL", type=FILE)
@options.optional_table
@options.objective("What to aim at", required=True)
@click.option("-o", "--output", type=FILE, required=True, help="The model file to write.")
@click.option("-t", "--target", metavar="COLUMN", type=options.text, help="FILE's class column.")
@options.no_weights
@options.layout
def retarget(
    path: str, file: str | None, objective: str, output: str, target: str | None, **given: Any
) -> None:
    """Save a model with another threshold, without fitting it again.

    The threshold comes from FILE, which should hold rows that the model was not fitted to. For top=
    it needs no labels. Without FILE, it comes from the held-out scores that the model keeps.
    """
    if target and not file:
        raise click.UsageError("--target names a column of FILE, which was not given")
    check_outputs([output], path, *filter(None, [file]))
    from imbtree.cli._points import load_aimed, retarget_on_file
    from imbtree.persistence import load, save

    if file:
        model = retarget_on_file(load(path), objective, file, target, **options.reading(given))
    else:
        model = load_aimed(path, objective)
    save(model, output)
    note(f"saved {_show.title(model)} to {output}")


@click.command()
@click.argument("path", metavar="MODEL", type=FILE)
@options.table
@options.output("Write here, in place of standard output.")
@options.columns("--keep", "Copy to the output, as in id,name.")
@options.reasons("Add the N columns and values that raised each row's risk most.")
@options.objective("Move the model's threshold")
@options.value
@options.layout
def predict(
    path: str,
    file: str,
    output: str | None,
    keep: Sequence[str],
    reasons: int | None,
    objective: str | None,
    value: str | None,
    cost: float | None,
    **layout: Any,
) -> None:
    """Predict the rows of FILE, as CSV.

    The columns are prediction, and p_<class> for each class. The columns that the model
    tests are found in FILE by name, and any others are disregarded. FILE may be larger than memory.
    """
    if (value is None) != (cost is None) or (value and objective):
        raise click.UsageError("--value and --cost go together, and in place of --objective")
    check_outputs([output], path, file)
    if cost is not None and not 0 <= cost < math.inf:
        raise click.UsageError("--cost must be a number of 0 or more")
    from imbtree.cli._points import load_aimed
    from imbtree.cli._predictions import Stake, split_names, write_predictions

    model, keep = load_aimed(path, objective), split_names(keep, file, **layout)
    stake = None if value is None or cost is None else Stake(value, cost)
    with open_output(output) as out, progress(unit=" rows", hidden=out.isatty()) as bar:
        for n_rows in write_predictions(model, file, out, keep, reasons or 0, stake, **layout):
            bar.update(n_rows)


@click.command()
@click.argument("path", metavar="MODEL", type=options.FILE)
@options.table
@click.option(
    "-t",
    "--target",
    metavar="COLUMN",
    type=options.text,
    help="The class column.  [default: the one that holds the model's classes, if any]",
)
@click.option("--no-labels", is_flag=True, help="Only check for drift.")
@click.option(
    "--reference",
    type=options.TABLE,
    help="Earlier rows to compare with.  [default: what the model remembers]",
)
@click.option(
    "--group", metavar="COLUMN", type=options.text, help="A key whose rows count as one draw."
)
@options.positive
@options.budget
@options.as_json
@options.no_weights
@options.layout
def score(path: str, file: str, target: str | None, no_labels: bool, **given: Any) -> None:
    """Score a saved model on FILE, and check FILE for drift.

    With or without labels, it names shifts in the scores, in the rows that the rules cover, and in
    gaps and unknown levels.
    """
    if target and no_labels:
        raise click.UsageError("--no-labels leaves no use for --target")
    from imbtree.cli import _monitoring
    from imbtree.persistence import load

    model, layout = load(path), {name: given[name] for name in options.LAYOUT}
    if not (target or no_labels):
        target = _monitoring.find_target(model, file, given["group"], **layout)
    settings = {name: given[name] for name in ("group", "reference", "positive", "budget")}
    scores = _monitoring.score_file(
        model, file, target, **settings, weighted=not given["no_weights"], **layout
    )
    if given["as_json"]:
        click.echo(_monitoring.scores_json(scores, given["budget"]))
    else:
        print_sections(*_monitoring.scores_sections(scores, given["budget"]))


@click.command()
@click.argument("path", metavar="MODEL", type=FILE)
@click.option(
    "-f",
    "--format",
    "form",
    metavar="NAME",
    type=click.Choice(list(_show.FORMATS), case_sensitive=False),
    help=f"Among {', '.join(_show.FORMATS)}.  [default: the suffix of --output, else text]",
)
@options.output("Write here, in place of standard output.")
@click.option("--member", metavar="N", type=click.IntRange(1), help="One tree of an ensemble.")
@click.option("--max-depth", metavar="N", type=click.IntRange(0), help="Fold deeper subtrees.")
@click.option("--max-leaves", metavar="N", type=click.IntRange(1), help="For pictures.")
@options.positive
@click.option("--dialect", metavar="NAME", help="For SQL: sqlite (default), duckdb or postgresql.")
@click.option("--table", metavar="NAME", type=options.text, help="For SQL.  [default: data]")
@options.columns("--keep", "For SQL: select this too.")
@options.reasons("For SQL: select the N strongest reasons too.")
@options.objective("Move the model's threshold")
def show(path: str, form: str | None, output: str | None, member: int | None, **given: Any) -> None:
    """Print, draw or export a saved model."""
    check_outputs([output], path)
    form = form or _show.format_of(output)
    objective = given.pop("objective")
    if objective and member:
        raise click.UsageError("--objective moves the whole model's threshold, not a --member's")
    settings = _show.check_settings(form, given)
    from imbtree.cli._points import load_aimed

    model = _show.pick_member(load_aimed(path, objective), member)
    with open_output(output) as out:
        if form in _show.BINARY and out.isatty():
            raise click.UsageError(f"{form} is not for a terminal; pass --output")
        out.write(_show.render(model, form, settings))
