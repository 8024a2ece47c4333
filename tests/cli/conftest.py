import io
import json
import shlex
from typing import NamedTuple

import pandas as pd
import pytest

from imbtree.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def frame(self):
        return pd.read_csv(io.StringIO(self.out))

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in a temporary folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        outcome = Outcome(main(shlex.split(line)), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture
def fails(run):
    """Run a command line that must give one line of error and no result; return that line."""

    def fails(line, status=1):
        outcome = run(line, status)
        assert outcome.out == ""
        (message,) = outcome.err.splitlines()
        assert message.startswith("imbtree: error: ")
        return message

    return fails


@pytest.fixture
def table(loans, tmp_path):
    """The loans as a frame with its target last, also saved as loans.csv."""
    frame = loans[0].assign(status=loans[1])
    frame.to_csv(tmp_path / "loans.csv", index=False)
    return frame
