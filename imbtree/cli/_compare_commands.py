"""The commands that compare learners on held-out rows."""

import warnings
from typing import TYPE_CHECKING, Any

import click

from imbtree.cli import _options as options
from imbtree.cli import _show
from imbtree.cli._options import FILE, LEARNERS, PEER_LEARNERS, SAVED_LEARNERS
from imbtree.cli._terminal import check_outputs, note, open_output, print_sections, progress

if TYPE_CHECKING:
    from imbtree.model_selection import Dataset

_REPORTED = ("boosting", "distilled", "imbtree")
_DEMO_STORY = """\
The diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004), bundled with scikit-learn.
It scores how far each patient's disease progressed in a year. Here the worst tenth of the scores
is called "severe", which makes the rare class. No row is dropped, copied or invented."""


@click.command()
def demo() -> None:
    """Compare three trees on bundled medical data."""
    from sklearn.tree import DecisionTreeClassifier

    from imbtree import C45Classifier, ImbTreeClassifier, model_selection
    from imbtree.cli._dataset import load_demo
    from imbtree.cli._results import rows_text, scores_text
    from imbtree.export import export_text

    data = load_demo()
    models = {
        "ImbTreeClassifier": ImbTreeClassifier(),
        "C4.5": C45Classifier(),
        "scikit-learn's tree": DecisionTreeClassifier(random_state=0),
    }
    print_sections(
        _DEMO_STORY,
        rows_text(model_selection.summarize(data)),
        "ImbTreeClassifier, fitted to all the rows",
        export_text(model_selection.fit_dataset(models["ImbTreeClassifier"], data)),
        scores_text(model_selection.evaluate(models, data.X, data.y, progress=progress)),
    )


@click.command()
@options.learners(LEARNERS, ",".join(SAVED_LEARNERS))
@click.option("--test", type=options.TABLE, help="Fit to all of FILE, and score on this file.")
@click.option(
    "--folds",
    metavar="N",
    type=click.IntRange(2),
    help="For cross-validation.  [default: 10, or the size of a smaller class]",
)
@click.option(
    "--repeats",
    metavar="N",
    type=click.IntRange(1),
    default=1,
    help="Draw the folds so many times.  [default: 1]",
)
@options.group
@options.time
@options.split_identical
@options.budget
@options.as_json
@options.data
def evaluate(test: str | None, folds: int | None, as_json: bool, **given: Any) -> None:
    """Score learners side by side on FILE.

    The metrics are those of the pooled predictions of cross-validation, with 95% intervals.
    """
    for name, value in {"folds": folds, "time": given["time"]}.items():
        if test and value:
            raise click.UsageError(f"--{name} is for cross-validation, which --test replaces")
    if given["repeats"] > 1 and (test or given["time"]):
        raise click.UsageError("--repeats draws random folds, which --test and --time do not have")
    from imbtree import model_selection
    from imbtree.cli import _results
    from imbtree.cli._dataset import read_test_set
    from imbtree.cli._learners import prepare
    from imbtree.export import export_text

    data, learners, positive = prepare(given, SAVED_LEARNERS)
    held_out = read_test_set(test, data, **options.reading(given)) if test else None
    # They are printed with the scores, in the command line's own terms.
    warnings.simplefilter("ignore", model_selection.ValidationWarning)
    scores = model_selection.evaluate(
        learners,
        data.X,
        data.y,
        sample_weight=data.weights,
        groups=data.groups,
        times=data.times,
        n_folds=folds,
        n_repeats=given["repeats"],
        test=held_out and (held_out.X, held_out.y, held_out.weights, held_out.groups),
        pos_label=positive,
        budget=given["budget"],
        keep_identical=not given["split_identical"],
        random_state=given["seed"],
        progress=progress,
    )
    tree = (
        export_text(model_selection.fit_dataset(learners["j48"], data), "weka")
        if "j48" in learners
        else None
    )
    summary, tested = (
        model_selection.summarize(data),
        held_out and model_selection.summarize(held_out),
    )
    if as_json:
        click.echo(_results.evaluation_json(summary, tested, scores, tree))
        return
    print_sections(
        _results.summary_text(summary),
        tree,
        tested and f"Tested on {_results.rows_text(tested)}",
        _results.scores_text(scores),
        _results.differences_text(scores),
        _results.confusion_text(scores.classes, scores.results),
        _results.findings_text(scores.findings),
    )


@click.command()
@click.option("-o", "--output", type=FILE, required=True, help="The HTML page to write.")
@options.learners(LEARNERS, ",".join(_REPORTED))
@click.option("--folds", metavar="N", type=click.IntRange(2), default=5, help="[default: 5]")
@options.group
@options.time
@options.split_identical
@options.budget
@click.option("--title", type=options.text, help="The page's heading.")
@click.option(
    "--min-rows",
    metavar="N",
    type=click.IntRange(1),
    default=10,
    help="Show no level, rule or threshold that rests on fewer rows.  [default: 10]",
)
@options.data
def report(output: str, folds: int, **given: Any) -> None:
    """Write a page about FILE that can be mailed to a manager.

    It compares the learners, and has curves, a readable tree and a slider for the threshold.
    It loads nothing from the network, and holds no row of FILE.
    """
    check_outputs([output], given["file"])
    from imbtree.cli._learners import prepare
    from imbtree.cli._results import findings_text, rows_text
    from imbtree.model_selection import ValidationWarning, summarize
    from imbtree.report import make_report

    _show.start_drawing("report")
    data, learners, positive = prepare(given, _REPORTED)
    warnings.simplefilter("ignore", ValidationWarning)
    source = click.get_current_context().get_parameter_source("budget")
    made = make_report(
        data.X,
        data.y,
        models=learners,
        sample_weight=data.weights,
        groups=data.groups,
        times=data.times,
        n_folds=folds,
        pos_label=positive,
        budget=None if source is click.core.ParameterSource.DEFAULT else given["budget"],
        keep_identical=not given["split_identical"],
        random_state=given["seed"],
        progress=progress,
        **{name: given[name] for name in ("objective", "title", "min_rows")},
    )
    with open_output(output) as out:
        out.write(made.html.encode())
    note(rows_text(summarize(data)))
    for line in findings_text(made.evaluation.findings).splitlines():
        note(line)
    note(f"wrote the report to {output}")


@click.command()
@options.learners(LEARNERS, "all but auto")
@click.option(
    "--ratios",
    metavar="IR,...",
    multiple=True,
    callback=options.comma_lists(click.FLOAT),
    help="The imbalance ratios.  [default: the file's own, up to 100]",
)
@click.option("--folds", metavar="N", type=click.IntRange(2), default=10, help="[default: 10]")
@click.option("--jobs", metavar="N", type=int, help="Processes, or -1 for one on each core.")
@options.output("Write every fold's metrics here, as CSV.")
@click.option("--plot", type=FILE, help="Draw the curves here, as .png, .svg or .pdf.")
@click.option(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    default=["tpr,precision,gmean"],
    callback=options.comma_lists(click.Choice(list(options.METRICS), case_sensitive=False)),
    help="The panels of --plot.  [default: tpr,precision,gmean]",
)
@options.data
def study(output: str | None, plot: str | None, **given: Any) -> None:
    """Show how learners fare as the positive class gets rarer.

    Rows of FILE are dropped to reach each imbalance ratio (IR), and the rest are cross-validated.
    """
    check_outputs([output, plot], given["file"])
    if plot and _show.format_of(plot) not in _show.PICTURES:
        raise click.UsageError("--plot must end in .png, .svg or .pdf")
    if plot:
        _show.start_drawing()
    from imbtree.cli._learners import prepare
    from imbtree.cli._predictions import csv_text
    from imbtree.cli._results import rows_text, sweep_text
    from imbtree.model_selection import plot_sweep, pool_folds, summarize

    data, learners, positive = prepare(given, [*PEER_LEARNERS, *SAVED_LEARNERS])
    results = _sweep(learners, data, positive, given)
    note(rows_text(summarize(data)))
    pooled = pool_folds(results)
    if output:
        with open_output(output) as out:
            out.write(csv_text(results).encode())
    if plot:
        with open_output(plot) as out:
            out.write(_show.picture(plot_sweep(pooled, given["metrics"]), _show.format_of(plot)))
    if output != "-":
        click.echo(sweep_text(pooled))


def _sweep(learners: dict[str, Any], data: "Dataset", positive: Any, given: dict[str, Any]) -> Any:
    from imbtree.model_selection import ir_sweep

    if data.weights is not None:
        raise ValueError("a study counts rows and cannot use their weights; pass --no-weights")
    with progress() as bar:

        def advance(n_done: int, n_fits: int) -> None:
            bar.total = n_fits
            bar.update(n_done - bar.n)

        return ir_sweep(
            learners,
            data.X,
            data.y,
            ratios=given["ratios"] or None,
            n_folds=given["folds"],
            pos_label=positive,
            n_jobs=given["jobs"],
            random_state=given["seed"],
            progress=advance,
        )
