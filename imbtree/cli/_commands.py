"""The list of commands. Each imports what it needs when it runs, so that help comes at once."""

import click

from imbtree import __version__
from imbtree.cli._compare_commands import demo, evaluate, report, study
from imbtree.cli._model_commands import fit, predict, retarget, score, show


@click.group(
    commands=[demo, evaluate, report, study, fit, retarget, predict, score, show],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.pass_context
def commands(context: click.Context) -> None:
    """Decision trees that find the rare class, for CSV, Parquet, ARFF and KEEL files.

    \b
    imbtree evaluate loans.csv --target status
    imbtree report loans.csv --target status --output loans.html
    imbtree fit loans.csv --target status --model loans.imbtree
    imbtree predict loans.imbtree applicants.csv
    imbtree score loans.imbtree next_month.csv
    imbtree show loans.imbtree --output tree.png
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
