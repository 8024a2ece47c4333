"""Standard error and the encoding of standard output: notes, progress and one-line errors."""

import io
import sys
from collections.abc import Iterable
from typing import Any

import click

# The library's advice names its parameters. Here the same advice names the flags.
_ADVICE = {
    "set encoding": "set --encoding",
    "set decimal to": "set --decimal to",
    "set dayfirst to say which": "say which with --day-first or --month-first",
    "set header_line": "set --header-line",
    "set delimiter": "set --delimiter",
    "ignore the column": "--ignore the column",
    "set its type to nominal": "pass --type COLUMN=nominal",
    "choose one as the target": "choose one with --target",
}


def prepare_streams() -> None:
    """Write UTF-8 to files and pipes, and escape what a terminal's own encoding lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def note(message: str) -> None:
    """Write one line to standard error."""
    click.echo(f"imbtree: {' '.join(map(str.strip, message.splitlines()))}", err=True)


def progress(steps: Iterable[Any] | None = None, unit: str = "fit") -> Any:
    """Return a progress bar that shows only on a terminal, and only if the work takes a while."""
    from tqdm import tqdm

    return tqdm(steps, unit=unit, disable=None, leave=False, delay=0.5)


def describe_error(error: Exception) -> str:
    """Say what went wrong, in the command line's own terms."""
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if not isinstance(error, ValueError | OSError | ImportError):
        return f"{type(error).__name__}: {error}"
    message = str(error)
    for parameter, flag in _ADVICE.items():
        message = message.replace(parameter, flag)
    return message
