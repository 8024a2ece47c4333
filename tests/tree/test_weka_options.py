import pytest
from sklearn.datasets import load_iris

from imbtree.tree._weka_options import parse_weka_options
from tests import weka_driver as weka

ACCEPTED = [
    ("", {}),
    ("-C 0.1 -M 5", {"confidence": 0.1, "min_samples_leaf": 5}),
    ('  -M\t"5"\n', {"min_samples_leaf": 5}),
    ("-U -O", {"pruning": None, "collapse": False}),
    ("-S -J", {"subtree_raising": False, "mdl": False}),
    ("-B -A", {"binary_splits": True, "laplace": True}),
    ("-doNotMakeSplitPointActualValue", {"snap_thresholds": False}),
    ("-R -N 5 -Q 9", {"pruning": "reduced_error", "n_folds": 5, "random_state": 9}),
    ("-R -Q -1", {"pruning": "reduced_error", "random_state": 2**32 - 1}),
    (
        "-U -C 0.25 -N 3 -Q 1",
        {"pruning": None, "confidence": 0.25, "n_folds": 3, "random_state": 1},
    ),
    ("-L -output-debug-info -do-not-check-capabilities -batch-size 9 -num-decimal-places 4", {}),
]
REFUSED = [
    ("-X", "Unknown J48 option '-X'"),
    ("-M2", "Unknown J48 option '-M2'"),
    ("-U 1", "Unknown J48 option '1'"),
    ("-M 2 -M 3", "-M is given twice"),
    ("-M", "-M needs a whole number"),
    ("-M -U", "-M needs a whole number"),
    ("-M 2.5", "-M needs a whole number"),
    ("-R -N 1", "-N needs a whole number from 2"),
    ("-R -Q 3000000000", "-Q needs a whole number"),
    ("-C", "-C needs a number"),
    ("-C 0", "-C needs a number"),
    ("-C 1", "-C needs a number"),
    ("-C 1e-9", "-C needs a number"),
    ("-C 0.99999999999", "-C needs a number"),
    ("-C 1e300", "-C needs a number"),
    ("-C nan", "-C needs a number"),
    ("-C 0,1", "-C needs a number"),
    ("-S -U", "-U and -S cannot be combined"),
    ("-U -R", "-U and -R cannot be combined"),
    ("-U -C 0.1", "-U and -C cannot be combined"),
    ("-R -C 0.1", "-R and -C cannot be combined"),
    ("-N 4", "-N needs -R"),
    ("-Q 2", "-Q needs -R"),
]


@pytest.mark.parametrize(("options", "parameters"), ACCEPTED)
def test_options_become_parameters(options, parameters):
    assert parse_weka_options(options) == {"min_gap": 1e-5, **parameters}


@pytest.mark.parametrize(
    "options",
    ["weka.classifiers.trees.J48 -M 5", "J48 -M 5", ["-M", "5"], ("-M", "5", "", "")],
)
def test_takes_the_forms_that_weka_writes(options):
    assert parse_weka_options(options) == {"min_gap": 1e-5, "min_samples_leaf": 5}


@pytest.mark.parametrize(("options", "message"), [*REFUSED, ("-M 0", "whole number from 1")])
def test_refusal_names_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        parse_weka_options(options)


@pytest.mark.parametrize("options", [None, ["-M", 5], {"-M": "5"}, b"-U"])
def test_refuses_what_is_not_text(options):
    with pytest.raises(TypeError, match="a string or a list of strings"):
        parse_weka_options(options)


@pytest.mark.weka
@pytest.mark.parametrize("options", [options for options, _ in ACCEPTED])
def test_weka_accepts_the_same(options):
    assert weka.run("J48", options, *load_iris(return_X_y=True)).text.startswith("J48")


@pytest.mark.weka
@pytest.mark.parametrize("options", [options for options, _ in REFUSED])
def test_weka_refuses_the_same(options):
    with pytest.raises(weka.WekaError, match="Exception"):
        weka.run("J48", options, *load_iris(return_X_y=True))
