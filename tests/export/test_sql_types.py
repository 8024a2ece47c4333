"""For each engine's column types, the query equals a model fitted on what the driver returns."""

import uuid
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from imbtree import C45Classifier, ImbTreeClassifier
from tests.export.engines import connect

WHOLE = ["-3", "0", "7", "120"]
LARGE = [str(2**60 + i) for i in (0, 1, 4096, 8192)]
TENTHS = ["0.1", "0.3", "0.7", "1.1"]
SINGLES = ["-1e-10", "16777216", "1234567936", "3e30"]
NAN = ["0.1", "NaN", "0.7", "2"]
FLAGS = ["true", "false"]
WORDS = ["NY", "ca", "ny", "o'h\\"]
SPACED = ["a", "a ", "", "NaN"]
DIGITS = ["01", "2", "3.5", "x"]
UUIDS = [str(uuid.UUID(int=i * 10**30)) for i in range(4)]
DAYS = ["1969-12-31", "2024-01-01", "2024-01-02", "2024-06-30"]
MOMENTS = ["1960-01-01 00:00:00.25", "2024-01-01", "2024-01-01 00:00:00.000001", "2024-01-01 03:00"]
NANOS = [f"2024-01-01 00:00:00.00000{i}" for i in (1100, 3100, 6100, 9100)]
ZONED = [f"2024-01-01 12:00:00{end}" for end in ("+05:30", "+00", ".5+00", "-03")]
TIMES = ["00:00:00", "09:30:00", "09:30:00.5", "23:59:59"]
SPANS = ["-36 hours", "0.5 seconds", "1 month", "1 year", "365 days 1 hour"]
SHARED = [
    *[(name, WHOLE) for name in ("SMALLINT", "INTEGER", "BIGINT", "DOUBLE PRECISION")],
    *[(name, TENTHS) for name in ("REAL", "DOUBLE PRECISION", "DECIMAL(9, 2)", "DECIMAL(38, 25)")],
    *[(name, WORDS) for name in ("TEXT", "VARCHAR(9)", "CHAR(6)")],
    *[("TEXT", values) for values in (SPACED, DIGITS, DAYS, TIMES)],
    *[("BIGINT", LARGE), ("REAL", SINGLES), ("DATE", DAYS), ("TIMESTAMP", MOMENTS)],
    ("TIME", TIMES),
]
TYPED = [
    *[("REAL", NAN), ("DOUBLE PRECISION", NAN), ("BOOLEAN", FLAGS), ("UUID", UUIDS)],
    *[("TIMESTAMPTZ", ZONED), ("INTERVAL", SPANS), ("BYTEA", ["a", "b", "c d", "E"])],
    ("TIMETZ", ["12:00:00+05:30", "12:00:00+00", "12:30:00+00", "12:00:00-03"]),
]
COLUMNS = {
    "sqlite": [
        *SHARED,
        *[("TEXT COLLATE NOCASE", WORDS), ("TEXT COLLATE RTRIM", SPACED), ("BOOLEAN", ["0", "1"])],
        *[("BLOB", [b"a", b"b", "é".encode(), b"A"]), ("NUMERIC", ["1", "2.5", "3", "4"])],
    ],
    "duckdb": [
        *SHARED,
        *TYPED,
        *[(name, WHOLE) for name in ("TINYINT", "HUGEINT")],
        *[("UBIGINT", LARGE), ("TIMESTAMP_S", DAYS), ("TIMESTAMP_MS", DAYS)],
        *[("TIMESTAMP_NS", NANOS)],
        *[("TEXT COLLATE NOCASE", WORDS), ("TEXT COLLATE NOACCENT", ["e", "é", "è", "f"])],
        ("ENUM ('z', 'b', 'a', 'unused')", ["a", "b", "z"]),
    ],
    "postgresql": [
        *SHARED,
        *TYPED,
        *[("NUMERIC", NAN), ("MONEY", TENTHS), ("NAME", WORDS), ('"char"', ["a", "b", "A"])],
        ("INET", ["10.0.0.1", "10.0.0.1/8", "::1", "192.168.0.7"]),
        ("CIDR", ["10.0.0.0/8", "10.0.0.1/32", "192.168.0.0/24"]),
        ("MACADDR", [f"08:00:2b:01:02:0{i}" for i in range(4)]),
    ],
}
TREES = [C45Classifier, ImbTreeClassifier]


@pytest.fixture(scope="module")
def engines():
    opened = {}
    yield lambda dialect: opened.get(dialect) or opened.setdefault(dialect, connect(dialect))
    for engine in opened.values():
        engine.connection.close()


def write(engine, type_, values):
    """Store 20 rows of each value and of NULL, and return what the driver reads."""
    run, mark = engine.connection.execute, "%s" if engine.dialect == "postgresql" else "?"
    run("DROP TABLE IF EXISTS " + engine.table)
    run(f"CREATE TEMPORARY TABLE data (id INTEGER, c {type_})")
    cells = [*values, None] * 20
    run("INSERT INTO data VALUES " + ", ".join(f"({i}, {mark})" for i in range(len(cells))), cells)
    return pd.DataFrame(run("SELECT c FROM data ORDER BY id").fetchall(), columns=["c"])


def check_both_trees(engine, X, n_values, nominal):
    """Every value has a class of its own, so that any misreading shows."""
    y = np.arange(len(X)) % (n_values + 1)
    for tree in TREES:
        model = tree(pruning=None, categorical_features=["c"] if nominal else "auto").fit(X, y)
        assert model.get_n_leaves() > 1
        engine.check(model, X)


@pytest.mark.parametrize("nominal", [False, True], ids=["as read", "as levels"])
@pytest.mark.parametrize(
    ("dialect", "type_", "values"),
    [
        pytest.param(dialect, type_, values, id=f"{dialect}-{type_}-{values[1]!r}")
        for dialect, columns in COLUMNS.items()
        for type_, values in columns
    ],
)
def test_column_type(engines, dialect, type_, values, nominal):
    engine = engines(dialect)
    check_both_trees(engine, write(engine, type_, values), len(values), nominal)
    # DuckDB's frames cannot hold the first two, and change the last bit of a wide decimal.
    is_lost = type_ in ("BYTEA", "TIMETZ") or (nominal and type_ == "DECIMAL(38, 25)")
    if dialect == "duckdb" and not is_lost:
        X = engine.connection.execute("SELECT c FROM data ORDER BY id").df()
        check_both_trees(engine, X, len(values), nominal)


@pytest.mark.parametrize("nominal", [False, True], ids=["as read", "as levels"])
@pytest.mark.parametrize(
    "values",
    [
        *[DAYS, MOMENTS, ZONED],
        [f"2024-01-01T12:00:00{end}" for end in ("+0530", "+0000", ".25-0000", "-0330", ".5Z")],
        [
            f"2024-01-01 12:{end}"
            for end in ("00+01:00", "00Z", "00:01 +0000", "01:00 UTC", "30-01")
        ],
    ],
)
def test_dates_that_sqlite_holds_as_text(engines, values, nominal):
    X = write(engines("sqlite"), "TEXT", values)
    X["c"] = pd.to_datetime(X["c"], format="mixed", utc=True)
    check_both_trees(engines("sqlite"), X, len(values), nominal)


@pytest.mark.parametrize("nominal", [False, True], ids=["as read", "as levels"])
@pytest.mark.parametrize("dialect", COLUMNS)
@pytest.mark.parametrize(("type_", "dtype"), [("REAL", "f4"), ("REAL", "f8"), ("FLOAT8", "f4")])
def test_float32_and_float64_copies_agree(engines, dialect, type_, dtype, nominal):
    readings = [*TENTHS, repr(1 / 3)]
    write(engines(dialect), type_, readings)
    X = pd.DataFrame({"c": np.array([*readings, "nan"] * 20, dtype)})
    check_both_trees(engines(dialect), X, len(readings), nominal)


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql"])
def test_large_float32_readings(engines, dialect):
    X = pd.DataFrame({"c": np.float32(1.2345e9) * np.arange(1, 21, dtype="f4").repeat(2)})
    engines(dialect).store(X)
    engines(dialect).check(C45Classifier(pruning=None).fit(X, np.arange(40) // 2), X)


def test_infinite_dates(engines):
    X = write(engines("duckdb"), "DATE", ["-infinity", *DAYS[:2], "infinity"])
    check_both_trees(engines("duckdb"), X, 4, False)


@pytest.mark.parametrize("dialect", COLUMNS)
@pytest.mark.parametrize(
    ("type_", "levels"),
    [("TEXT", [1.0, 2.0, 3.5]), ("FLOAT8", ["01", "2", "3.5"]), ("REAL", ["1", "2.0", "3.5"])],
)
def test_a_level_matches_by_value(engines, dialect, type_, levels):
    stored = write(engines(dialect), type_, ["1", "2", "3.50"])
    model = C45Classifier(categorical_features=["c"])
    model.fit(pd.DataFrame({"c": [*levels, None] * 20}), np.arange(80) % 4)
    assert len(set(model.predict(stored))) == 3
    engines(dialect).check(model, stored)


def test_a_model_fitted_before_the_text_was_padded(engines):
    write(engines("postgresql"), "CHAR(6)", WORDS)
    check_both_trees(engines("postgresql"), pd.DataFrame({"c": [*WORDS, None] * 20}), 4, False)


def test_a_collation_of_the_session():
    engine = connect("duckdb")
    with closing(engine.connection):
        engine.connection.execute("SET default_collation = 'nocase'")
        check_both_trees(engine, write(engine, "TEXT", WORDS), len(WORDS), False)
