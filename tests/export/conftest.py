from contextlib import closing

import pytest

from tests.export.engines import connect


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql"])
def engine(request):
    engine = connect(request.param)
    with closing(engine.connection):
        yield engine
