"""The library's advice, given with the command line's flags."""

from pathlib import Path

import pytest

from imbtree._utils.errors import InputError, Remedy
from imbtree.cli._terminal import describe_error


@pytest.mark.parametrize("remedy", Remedy)
def test_every_remedy_names_a_flag(remedy):
    problem, advice = describe_error(InputError("wrong", remedy)).split("; ")
    assert problem == "wrong"
    assert "--" in advice


def test_a_name_that_reads_like_advice_is_quoted_as_it_is(fails):
    Path("t.csv").write_text("set encoding,set encoding,y\n1,2,a\n3,4,b\n")
    message = fails("evaluate t.csv")
    assert "'set encoding' is repeated" in message
    assert message.endswith("rename one, or --ignore the column")
