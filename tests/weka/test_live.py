"""C45Classifier and the reference against the running Weka jar."""

from functools import lru_cache

import pytest

from imbtree.io import read_table, split_table
from tests import datasets
from tests import weka_driver as weka
from tests.tables import blank_cells, random_table
from tests.weka.parity import (
    OPTION_SETS,
    assert_same_as_j48,
    fit_estimator,
    fit_reference,
    query_rows,
)

pytestmark = pytest.mark.weka

# Files that declare their levels and classes, in an order that settles ties.
DECLARED = """
    abalone19 abalone9-18 appendicitis australian automobile balance bupa car cleveland
    cleveland-0_vs_4 cm1 contraceptive crx dermatology flare haberman hayes-roth ionosphere kc1
    kddcup-guess_passwd_vs_satan kr-vs-k-zero-one_vs_draw led7digit lymphography mammographic monk-2
    movement_libras newthyroid nursery page-blocks pc1 pima poker-8-9_vs_5 post-operative saheart
    segment shuttle-c0-vs-c4 spectfheart splice tae vehicle1 vowel wdbc winequality-red-4 wisconsin
    zoo
""".split()  # noqa: SIM905
# Tables as the benchmarks prepare them. The first four have missing values.
PREPARED = """
    hepatitis hypothyroid skillcraft flights-20th casp-5th ecoli fars-8th german glass satimage
    stroke winequality-white yeast
""".split()  # noqa: SIM905
# Most public tables are complete, so these are fitted again with a tenth of their cells blanked.
BLANKED = ["automobile", "car", "contraceptive", "crx", "flare", "pima", "segment", "vowel"]
PUBLIC = [(name, 0) for name in DECLARED + PREPARED] + [(name, 0.1) for name in BLANKED]


@lru_cache(maxsize=1)
def public_table(name, blank_share):
    X, y = (
        datasets.load(name)
        if name in PREPARED
        else split_table(read_table(datasets.path(name)))[:2]
    )
    X = blank_cells(X, seed=1, share=blank_share)
    return X, y, query_rows(X, len(X))


@pytest.mark.parametrize("options", OPTION_SETS)
@pytest.mark.parametrize(("name", "blank_share"), PUBLIC)
def test_public_tables(name, blank_share, options):
    X, y, queries = public_table(name, blank_share)
    j48 = weka.run("J48", options, X, y, queries)
    assert_same_as_j48(fit_estimator(options, X, y), queries, j48)


@pytest.mark.parametrize("fit", [fit_reference, fit_estimator])
@pytest.mark.parametrize("seed", range(450))
def test_random_tables(seed, fit):
    # Only the large tables reach the cap of 25 on a cut's side minimum.
    X, y, _ = random_table(seed, n_rows=1500 if seed % 25 == 0 else None)
    options, queries = OPTION_SETS[seed % len(OPTION_SETS)], query_rows(X, 100)
    assert_same_as_j48(fit(options, X, y), queries, weka.run("J48", options, X, y, queries))


@pytest.mark.parametrize("fit", [fit_reference, fit_estimator])
@pytest.mark.parametrize("seed", range(1000, 1105))
def test_weights_act_as_copies_do_in_j48(seed, fit):
    X, y, weights = random_table(seed, weights="integer")
    copies = X.index.repeat(weights.astype(int))
    # -R holds rows out by position, so it parts copies that a weight keeps together.
    choices = [options for options in OPTION_SETS if "-R" not in options]
    options, queries = choices[seed % len(choices)], query_rows(X, 100)
    j48 = weka.run("J48", options, X.loc[copies], y.loc[copies], queries)
    assert_same_as_j48(fit(options, X, y, weights), queries, j48)
