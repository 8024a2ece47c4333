"""The options that several commands share."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

SAVED_LEARNERS = ("imbtree", "c45", "ensemble", "boosting", "distilled")
PEER_LEARNERS = ("knn", "cart", "svm", "mlp", "nb", "adaboost")
LEARNERS = (*SAVED_LEARNERS, "auto", *PEER_LEARNERS)
LAYOUT = ("encoding", "delimiter", "quotechar", "header_line", "decimal", "dayfirst", "first_year")
FILE = click.Path(dir_okay=False)
TABLE = click.Path()  # Parquet may be a folder

Decorator = Callable[[Any], Any]
# With their titles, in the order in which they are printed.
METRICS = {
    "tpr": "recall (TPR)",
    "tnr": "specificity (TNR)",
    "precision": "precision",
    "gmean": "G-mean",
    "bgm": "BGM",
    "f1": "F1",
    "f2": "F2",
    "auc": "ROC AUC",
    "ap": "average precision",
    "accuracy": "accuracy",
}


def text(value: str) -> str:
    """Recover a UTF-8 argument that an ASCII locale could not decode."""
    return value.encode(errors="surrogateescape").decode(errors="surrogateescape")


def _spool(context: click.Context, _: click.Parameter, name: str | None) -> str | None:
    """Copy standard input or a pipe to a temporary file, since the readers go back to its start."""
    if name is None or (name != "-" and not Path(name).is_fifo()):
        return name
    path = Path(context.with_resource(tempfile.TemporaryDirectory()), "input")
    with click.open_file(name, "rb") as pipe, path.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return str(path)


def together(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds the options in the order given."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def comma_lists(kind: click.ParamType) -> Callable[..., list[Any]]:
    """Return a callback for an option that may be repeated, or list its values between commas."""

    def split(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[Any]:
        words = [word.strip() for value in values for word in value.split(",")]
        return [kind.convert(word, option, context) for word in words]

    return split


def _pairs(cut: Callable[[str, str], tuple[str, str, str]]) -> Callable[..., dict[str, str]]:
    def parse(_: click.Context, option: click.Parameter, values: Sequence[str]) -> dict[str, str]:
        parts = [cut(text(value), "=") for value in values]
        if not all(name and equals for name, equals, _ in parts):
            raise click.BadParameter(f"write it as {option.metavar}")
        return {name.strip(): value.strip() for name, _, value in parts}

    return parse


def _delimiter(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    return "\t" if value in ("tab", r"\t") else value


def columns(flag: str, help: str) -> Decorator:
    return click.option(
        flag, metavar="COLUMN", type=text, multiple=True, help=f"{help} Repeatable."
    )


table = click.argument("file", type=TABLE, callback=_spool)
optional_table = click.argument("file", type=TABLE, callback=_spool, required=False)

layout = together(
    click.option("--encoding", metavar="NAME", help="For text that is not Unicode or cp1252."),
    click.option(
        "--delimiter",
        metavar="CHAR",
        callback=_delimiter,
        help="Between cells. Comma, semicolon, tab and bar are detected.",
    ),
    click.option("--quotechar", metavar="CHAR", default='"', help='Around cells.  [default: "]'),
    click.option(
        "--header-line",
        metavar="N",
        type=click.IntRange(0),
        help="The line of the column names, or 0 if there is none.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--day-first/--month-first", "dayfirst", default=None, help="How to read 01/02/2024."
    ),
    click.option(
        "--first-year",
        metavar="YEAR",
        type=click.IntRange(1000, 9900),
        help="The earliest year that two digits, as in 1/31/45, can mean.",
    ),
)

no_weights = click.option(
    "--no-weights", is_flag=True, help="Disregard an ARFF file's row weights."
)

data = together(
    table,
    click.option(
        "-t",
        "--target",
        metavar="COLUMN",
        type=text,
        help="The class column.  [default: the declared output, else the last]",
    ),
    columns("--ignore", "Leave out, as in id,name."),
    click.option(
        "--type",
        "types",
        metavar="COLUMN=KIND",
        multiple=True,
        callback=_pairs(str.rpartition),
        help="Read as numeric, nominal, datetime or duration. Repeatable.",
    ),
    no_weights,
    layout,
)

group = click.option(
    "--group",
    metavar="COLUMN",
    type=text,
    help="A key, such as a customer, whose rows are held out together. It is not learned from.",
)
time = click.option(
    "--time",
    metavar="COLUMN",
    type=text,
    help="Predict each period from the rows before it. It is not learned from.",
)
split_identical = click.option(
    "--split-identical", is_flag=True, help="Let identical rows fall in different folds."
)
budget = click.option(
    "--budget",
    metavar="SHARE",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    help="The share of rows to flag, for precision and recall at a budget.  [default: 0.05]",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")

positive = click.option(
    "--positive", metavar="CLASS", type=text, help="The class to report on.  [default: the rarest]"
)


def _objective(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    if value in ("recall", "precision", "p"):  # the shell took the rest for a file to write to
        raise click.BadParameter(f"give a target, and quote it, as in '{value}>=0.5'")
    from imbtree._holdout import read_objective

    try:
        return str(read_objective(value))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def objective(purpose: str, required: bool = False) -> Decorator:
    return click.option(
        "--objective",
        metavar="AIM",
        required=required,
        callback=_objective,
        help=f"{purpose}: gmean, f2, f1, 'recall>=0.95', 'precision>=0.5', top=0.02 or 'p>=0.2'.",
    )


value = together(
    click.option(
        "--value",
        metavar="COLUMN",
        type=text,
        help="The amount at stake. Flag a row if probability x amount is over --cost.",
    ),
    click.option("--cost", metavar="AMOUNT", type=click.FloatRange(0), help="Of flagging a row."),
)


def reasons(text: str) -> Decorator:
    return click.option("--reasons", metavar="N", type=click.IntRange(1, 100), help=text)


def output(help: str) -> Decorator:
    return click.option("-o", "--output", type=FILE, help=help)


def learners(choices: Sequence[str], default: str) -> Decorator:
    """Return the options that choose and set learners. `default` is only for the help."""
    return together(
        click.option(
            "-l",
            "--learner",
            "names",
            metavar="NAME",
            multiple=True,
            callback=comma_lists(click.Choice(choices, case_sensitive=False)),
            help=f"Among {', '.join(choices)}.  [default: {default}]",
        ),
        click.option("--j48", metavar="FLAGS", help='Weka\'s J48 tree, as in --j48 "-C 0.1 -M 5".'),
        click.option(
            "-p",
            "--param",
            "params",
            metavar="NAME=VALUE",
            multiple=True,
            callback=_pairs(str.partition),
            help="Set a parameter of each learner that has it, as in max_depth=4. Repeatable.",
        ),
        objective("What to aim at"),
        click.option(
            "--seed",
            metavar="N",
            type=click.IntRange(0, 2**32 - 1),
            default=0,
            help="Seeds everything random.  [default: 0]",
        ),
        positive,
    )


def reading(given: dict[str, Any]) -> dict[str, Any]:
    """Return those of a command's options that say how to read a labelled file."""
    return {name: given[name] for name in LAYOUT} | {"weighted": not given["no_weights"]}
