"""The commands."""

import click

from imbtree import __version__
from imbtree.cli._terminal import progress

_DEMO_STORY = """\
The diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004), bundled with scikit-learn.
It scores how far each patient's disease progressed in a year. Here the worst tenth of the scores
is called "severe", which makes the rare class. No row is dropped, copied or invented.
"""


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.pass_context
def commands(context: click.Context) -> None:
    """Decision trees that find the rare class."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


@commands.command()
def demo() -> None:
    """Compare three trees on bundled medical data."""
    from sklearn.tree import DecisionTreeClassifier

    from imbtree import C45Classifier, ImbTreeClassifier, evaluation
    from imbtree._dataset import load_demo
    from imbtree.cli import _report
    from imbtree.export import export_text

    data = load_demo()
    models = {
        "ImbTreeClassifier": ImbTreeClassifier(),
        "C4.5": C45Classifier(),
        "scikit-learn's tree": DecisionTreeClassifier(random_state=0),
    }
    tree = export_text(evaluation.fit(models["ImbTreeClassifier"], data))
    scores = _report.scores_text(evaluation.evaluate(models, data, progress=progress))
    click.echo(
        f"{_DEMO_STORY}\nImbTreeClassifier, fitted to all {len(data.y)} rows\n\n{tree}\n{scores}"
    )
