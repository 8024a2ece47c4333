"""The command line. It parses and prints, and imports the library only once a command runs."""

import signal
import warnings
from collections.abc import Sequence
from functools import cache

import click

from imbtree.cli._commands import commands
from imbtree.cli._terminal import describe_error, note, prepare_streams


def main(args: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    prepare_streams()
    warn_once = cache(note)  # every fold would repeat a learner's warning
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: warn_once(f"warning: {message}")
            return commands.main(args, "imbtree", standalone_mode=False) or 0
    except (click.Abort, KeyboardInterrupt):
        return 128 + signal.SIGINT
    except Exception as error:
        if isinstance(error.__context__, KeyboardInterrupt):  # a library took it for bad input
            return 128 + signal.SIGINT
        note(f"error: {describe_error(error)}")
        return 2 if isinstance(error, click.UsageError) else 1
