"""What shows only in a real process: imports, pipes, signals and locales."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import imbtree

COMMAND = [sys.executable, "-m", "imbtree"]
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def start(*args, stdin=subprocess.PIPE, **variables):
    variables = os.environ | {"PYTHONPATH": str(Path(imbtree.__file__).parents[1])} | variables
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *args], env=variables, stdin=stdin, **pipes)


@pytest.fixture
def model(run):
    """A model m, and a file t whose predictions are far more than a pipe holds."""
    Path("t").write_text("größe,class\n" + "1,稀\n2,üblich\n" * 100_000, encoding="utf-8")
    run("fit t -m m")


def test_help_imports_no_scientific_library():
    out, imports = start("evaluate", "--help", PYTHONPROFILEIMPORTTIME="1").communicate()
    assert b"--j48" in out
    assert b"click" in imports
    assert b"numpy" not in imports


def test_no_command_gives_help_and_a_wrong_one_an_error(run, fails):
    assert "predict" in run("").out
    assert run("--version").out == f"imbtree {imbtree.__version__}\n"
    assert "No such command" in fails("train", 2)


def test_predict_imports_no_export_and_no_model_selection(model):
    out, imports = start("predict", "m", "t", PYTHONPROFILEIMPORTTIME="1").communicate()
    assert out.startswith(b"prediction,")
    assert b"imbtree.io" in imports
    assert b"imbtree.export" not in imports
    assert b"model_selection" not in imports


def test_a_closed_pipe_ends_quietly(model):
    with start("predict", "m", "t") as process:
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_ctrl_c_ends_quietly(model):
    with start("predict", "m", "t") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == b""
        assert process.returncode == 130


def test_the_file_on_standard_input_is_not_overwritten(model):
    before = Path("t").read_bytes()
    with Path("t").open() as file:
        process = start("predict", "m", "-", "-o", "t", stdin=file)
        assert b"uses that file" in process.communicate()[1]
    assert Path("t").read_bytes() == before


def test_text_survives_an_ascii_locale_and_standard_input(tmp_path):
    rows = ("größe,é\n" + "稀,1\nüblich,2\n" * 3).encode()
    args = "evaluate", "-", "-l", "c45", "--target", "größe".encode(), "--positive", "稀".encode()
    out, _ = start(*args, TMPDIR=str(tmp_path), **ASCII).communicate(rows)
    assert "with 稀 as the positive class" in out.decode()
    assert not list(tmp_path.iterdir())
