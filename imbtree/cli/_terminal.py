"""Where output goes: results to a file or standard output, and all else to standard error."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import click

from imbtree._utils.errors import InputError, Remedy

_REMEDIES = {
    Remedy.ENCODING: "set --encoding",
    Remedy.ENCODING_IF_TEXT: "if it is text, set --encoding",
    Remedy.DECIMAL: "set --decimal to '.' or ','",
    Remedy.DAY_ORDER: "say which with --day-first or --month-first",
    Remedy.FIRST_YEAR: "set --first-year to the earliest year that the file can mean",
    Remedy.QUOTECHAR: "set --quotechar",
    Remedy.HEADER: "set --header-line to the line of the names, or to 0 if there is none",
    Remedy.ROW: "correct it, or set --header-line or --quotechar",
    Remedy.CELL: "correct it, --ignore the column, or pass --type COLUMN=nominal",
    Remedy.IGNORE: "--ignore the column",
    Remedy.RENAME: "rename one, or --ignore the column",
    Remedy.TARGET: "choose one with --target",
    Remedy.NO_WEIGHTS: "pass --no-weights",
    Remedy.ROWS: "fit it with --objective, or run imbtree retarget on a FILE of new rows",
    Remedy.LABELLED_ROWS: (
        "fit it with --objective, or run imbtree retarget on a FILE of new rows, with --target"
    ),
}


def prepare_streams() -> None:
    """Write UTF-8 to files and pipes, and escape what a terminal's own encoding lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


@contextmanager
def open_output(path: str | None) -> Iterator[IO[bytes]]:
    """Open a file to be written atomically, or standard output for None or "-"."""
    if path is None or path == "-":
        yield sys.stdout.buffer
        sys.stdout.flush()  # a closed pipe must be met here, not as the interpreter exits
        return
    from imbtree._utils.atomic import write_atomically

    with write_atomically(path) as file:
        yield file


def check_outputs(outputs: Iterable[str | None], *inputs: str) -> None:
    """Refuse, before any long work, an output that has no folder or would replace another file."""
    taken = [Path(name).expanduser().resolve() for name in inputs]
    for name in outputs:
        if name is None or name == "-":
            continue
        path = Path(name).expanduser().resolve()
        if not path.parent.is_dir():
            raise click.UsageError(f"cannot write {name}: there is no folder {path.parent}")
        if any(path.is_relative_to(other) for other in taken) or _is_in_use(path, taken):
            raise click.UsageError(f"cannot write {name}: the command uses that file already")
        taken.append(path)


def _is_in_use(path: Path, taken: Iterable[Path]) -> bool:
    """Tell whether a file is one of the others by another name, or is on standard input."""
    used = [other.stat() for other in taken if other.exists()]
    with suppress(OSError):  # standard input may be closed
        used.append(os.fstat(0))
    return path.is_file() and any(os.path.samestat(path.stat(), other) for other in used)


def note(message: str) -> None:
    """Write one line to standard error."""
    click.echo(f"imbtree: {' '.join(map(str.strip, message.splitlines()))}", err=True)


def progress(steps: Iterable[Any] | None = None, unit: str = "fit", hidden: bool = False) -> Any:
    """Return a progress bar that shows only on a terminal, and only if the work takes a while."""
    from tqdm import tqdm

    return tqdm(steps, unit=unit, disable=hidden or None, leave=False, delay=0.5)


def describe_error(error: Exception) -> str:
    """Say what went wrong, in the command line's own terms."""
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, InputError) and error.remedy:
        return f"{error.problem}; {_REMEDIES[error.remedy]}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if not isinstance(error, ValueError | OSError | ImportError):
        return f"{type(error).__name__}: {error}"
    return str(error)


def print_sections(*sections: str | None) -> None:
    click.echo("\n\n".join(section.rstrip("\n") for section in sections if section))
