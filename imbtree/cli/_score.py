"""The command that checks a saved model on later rows."""

from typing import Any

import click

from imbtree.cli import _options as options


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
        click.echo("\n\n".join(_monitoring.scores_sections(scores, given["budget"])))
