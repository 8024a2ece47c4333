import pytest

from tests.weka.parity import OPTION_SETS, assert_same_as_j48, fit_estimator, fit_reference
from tests.weka.recordings import TABLES, recorded, table


@pytest.mark.parametrize("fit", [fit_reference, fit_estimator])
@pytest.mark.parametrize("options", OPTION_SETS)
@pytest.mark.parametrize("name", TABLES)
def test_matches_recorded_j48(name, options, fit):
    X, y, queries = table(name)
    assert_same_as_j48(fit(options, X, y), queries, recorded(name, options))
