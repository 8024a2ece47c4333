"""The commands. Each imports what it needs, so that help comes at once."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from imbtree import __version__
from imbtree.cli import _options as options
from imbtree.cli import _show
from imbtree.cli._options import FILE, LEARNERS, PEER_LEARNERS, SAVED_LEARNERS
from imbtree.cli._score import score
from imbtree.cli._terminal import check_outputs, note, open_output, progress

if TYPE_CHECKING:
    from imbtree.model_selection import Dataset

_REPORTED = ("boosting", "distilled", "imbtree")
_DEMO_STORY = """\
The diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004), bundled with scikit-learn.
It scores how far each patient's disease progressed in a year. Here the worst tenth of the scores
is called "severe", which makes the rare class. No row is dropped, copied or invented."""


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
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


commands.add_command(score)


@commands.command()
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
    _print_sections(
        _DEMO_STORY,
        rows_text(model_selection.summarize(data)),
        "ImbTreeClassifier, fitted to all the rows",
        export_text(model_selection.fit_dataset(models["ImbTreeClassifier"], data)),
        scores_text(model_selection.evaluate(models, data.X, data.y, progress=progress)),
    )


@commands.command()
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
    from imbtree.export import export_text

    data, learners, positive = _prepare(given, SAVED_LEARNERS)
    held_out = read_test_set(test, data, **_reading(given)) if test else None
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
    _print_sections(
        _results.summary_text(summary),
        tree,
        tested and f"Tested on {_results.rows_text(tested)}",
        _results.scores_text(scores),
        _results.differences_text(scores),
        _results.confusion_text(scores.classes, scores.results),
        _results.findings_text(scores.findings),
    )


@commands.command()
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
    from imbtree.cli._results import findings_text, rows_text
    from imbtree.model_selection import ValidationWarning, summarize
    from imbtree.report import make_report

    _show.start_drawing("report")
    data, learners, positive = _prepare(given, _REPORTED)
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


@commands.command()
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
    from imbtree.cli._results import rows_text
    from imbtree.persistence import save

    data, learners, positive = _prepare(given, ["imbtree"])
    (learner,) = learners.values()
    model = model_selection.fit_dataset(learner, data)
    if positive is not None:
        model.pos_label_ = model_selection.final_step(model).pos_label_ = positive
    save(model, path)
    note(rows_text(model_selection.summarize(data)))
    if (point := getattr(model, "operating_point_", None)) and point.flagged_share is not None:
        note(str(point))
    note(f"saved {_show.title(model)} to {path}")


@commands.command()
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
        model = retarget_on_file(load(path), objective, file, target, **_reading(given))
    else:
        model = load_aimed(path, objective)
    save(model, output)
    note(f"saved {_show.title(model)} to {output}")


@commands.command()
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
    from imbtree.cli._points import load_aimed
    from imbtree.cli._predictions import Stake, split_names, write_predictions

    model, keep = load_aimed(path, objective), split_names(keep, file, **layout)
    stake = None if value is None or cost is None else Stake(value, cost)
    with open_output(output) as out, progress(unit=" rows", hidden=out.isatty()) as bar:
        for n_rows in write_predictions(model, file, out, keep, reasons or 0, stake, **layout):
            bar.update(n_rows)


@commands.command()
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


@commands.command()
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
    from imbtree.cli._predictions import csv_text
    from imbtree.cli._results import rows_text, sweep_text
    from imbtree.model_selection import plot_sweep, pool_folds, summarize

    data, learners, positive = _prepare(given, [*PEER_LEARNERS, *SAVED_LEARNERS])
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


def _prepare(
    given: dict[str, Any], default: Sequence[str]
) -> tuple["Dataset", dict[str, Any], Any]:
    """Return the data, the learners and the positive class that the shared options describe."""
    from imbtree.cli._dataset import find_label, read_training_set
    from imbtree.cli._learners import make_learners, set_objective
    from imbtree.cli._predictions import split_names

    file, layout = given["file"], {name: given[name] for name in options.LAYOUT}
    columns = {"ignore": split_names(given["ignore"], file, **layout), "types": given["types"]}
    columns |= {"group": given.get("group"), "time": given.get("time")}
    data = read_training_set(file, given["target"], **columns, **_reading(given))
    classes = list(data.class_sizes())
    names = given["names"] or (default if given["j48"] is None else [])
    learners = make_learners(names, given["j48"], given["params"], given["seed"], classes)
    positive = None if given["positive"] is None else find_label(given["positive"], classes)
    if given["objective"]:
        set_objective(learners, given["objective"], positive)
    return data, learners, positive


def _reading(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in options.LAYOUT} | {"weighted": not given["no_weights"]}


def _print_sections(*sections: str | None) -> None:
    click.echo("\n\n".join(section.rstrip("\n") for section in sections if section))
