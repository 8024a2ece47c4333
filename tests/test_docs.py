"""The samples in the manual and the docstrings run, and the manual's links lead somewhere."""

import doctest
import inspect
import re
import runpy
import shlex
import sys
from itertools import takewhile
from pathlib import Path
from textwrap import dedent

import arff
import matplotlib.pyplot as plt
import numpy as np
import pytest

import imbtree
from imbtree.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
SUBMODULES = "dask", "export", "io", "metrics", "report", "study"
MODULES = imbtree, *(getattr(imbtree, name) for name in SUBMODULES)
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def python_blocks(page):
    """Each block, padded so that a traceback gives its lines in the page."""
    text = read(page)
    return [
        "\n" * text.count("\n", 0, block.start(2)) + dedent(block[2])
        for block in FENCE.finditer(text)
        if block[1] == "python"
    ]


def shown_outputs(page):
    return [text for language, text in FENCE.findall(read(page)) if language == "text"]


def commands(page):
    """The arguments of each `imbtree` line, up to any redirection."""
    shell = "".join(code for language, code in FENCE.findall(read(page)) if language == "sh")
    return [
        list(takewhile(lambda word: word not in (">", "|"), shlex.split(line, comments=True)))
        for line in re.findall(r"^ *imbtree (.*)", shell, re.MULTILINE)
    ]


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", FENCE.sub("", read(page)))
    return [target for target in targets if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def skip_if_not_importable(code):
    # These two lag behind scikit-learn's releases, and cannot be imported beside the newest.
    for library in re.findall(r"^(?:from|import) (imblearn|skl2onnx)", code, re.MULTILINE):
        pytest.importorskip(library, exc_type=ImportError)


def each_page_with(find):
    pages = [page for page in PAGES if find(page)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(autouse=True)
def _empty_folder_and_no_windows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def sample_files(loans):
    """The files that the command samples name."""
    table = loans[0].assign(status=loans[1])[:200]
    table.to_csv("loans.csv", index_label="id")
    table.drop(columns="status").to_csv("applicants.csv", index_label="id")
    attributes = [("income", "REAL"), ("status", ["good", "bad"])]
    rows = table[["income", "status"]].to_numpy().tolist()
    credit = arff.dumps({"relation": "credit", "attributes": attributes, "data": rows})
    Path("credit-g.arff").write_text(credit)


@each_page_with(python_blocks)
def test_python_samples_run_and_print_what_is_shown(page, capsys):
    namespace = {"__name__": "__main__"}
    for block in python_blocks(page):
        skip_if_not_importable(block)
        exec(compile(block, page, "exec"), namespace)
    printed = " ".join(capsys.readouterr().out.split())
    for shown in shown_outputs(page):
        assert " ".join(shown.split()) in printed


@each_page_with(commands)
@pytest.mark.usefixtures("sample_files")
def test_command_samples_run(page, monkeypatch, capsys):
    for script, folder in re.findall(r"^python (examples/\S+) (\S+)$", read(page), re.MULTILINE):
        monkeypatch.setattr(sys, "argv", [script, folder])
        runpy.run_path(str(ROOT / script), run_name="__main__")
    for arguments in commands(page):
        assert main(arguments) == 0, arguments
    printed = " ".join(capsys.readouterr().out.split())
    for language, shown in FENCE.findall(read(page)):
        assert language != "console" or " ".join(shown.split()) in printed


@each_page_with(links)
def test_links_and_images_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_writes_the_files_listed_for_it(script, monkeypatch):
    monkeypatch.setattr(sys, "argv", [script.name, "out"])
    runpy.run_path(str(script), run_name="__main__")
    row = re.search(rf"^\| \[{script.name}.*", read(script.with_name("README.md")), re.MULTILINE)
    listed = re.findall(r"`(\w+\.\w+)`", row[0])
    assert {path.name for path in Path("out").iterdir()} == set(listed)


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: (.*)", read(ROOT / "docs/api.md"), re.MULTILINE)
    assert set(listed) == set(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_that_runs(name):
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    assert test.examples
    skip_if_not_importable("".join(example.source for example in test.examples))
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test).failed == 0


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_describes_each_parameter_with_its_true_default(name):
    section = re.search(
        r"^Parameters\n-+\n(.*?)\n\n", inspect.getdoc(PUBLIC[name]), re.MULTILINE | re.DOTALL
    )
    described = dict(re.findall(r"^\**(\w+)(.*)", section[1] if section else "", re.MULTILINE))
    parameters = inspect.signature(PUBLIC[name]).parameters
    assert set(described) == set(parameters)
    for key, line in described.items():
        if stated := re.search(r"default=(.*)", line):
            assert eval(stated[1], {"float64": np.float64}) == parameters[key].default, key
