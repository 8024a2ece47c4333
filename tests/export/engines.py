"""Real SQL engines. PostgreSQL needs IMBTREE_TEST_POSTGRES, and gets only temporary tables."""

import os
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

from imbtree.export import to_sql
from tests.export.models import assert_same_answers

TYPES = {
    "boolean": "BOOLEAN",
    "integer": "BIGINT",
    "floating": "DOUBLE PRECISION",
    "datetime64": "TIMESTAMP",
    "timedelta64": "INTERVAL",
}


class Engine:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def store(self, X, **types):
        X = X.assign(id=range(len(X)))
        quoted = ['"' + name.replace('"', '""') + '"' for name in X]
        declared = [
            f"{q} {types.get(name) or self._type(X[name])}"
            for q, name in zip(quoted, X, strict=True)
        ]
        self.connection.execute("DROP TABLE IF EXISTS " + self.table)
        self.connection.execute(f"CREATE TEMPORARY TABLE data ({', '.join(declared)})")
        if self.dialect == "sqlite":
            X.to_sql("data", self.connection, index=False, if_exists="append")
        elif self.dialect == "duckdb":
            self.connection.append("data", X)
        else:
            with self.connection.cursor().copy("COPY data FROM STDIN") as copy:
                for row in X.astype(object).where(X.notna(), None).itertuples(index=False):
                    copy.write_row(row)

    @property
    def table(self):
        return "pg_temp.data" if self.dialect == "postgresql" else "temp.data"

    def _type(self, column):
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            return "TIMESTAMPTZ"
        if column.dtype == np.float32:
            return "REAL"
        return TYPES.get(
            pd.api.types.infer_dtype(column.dropna().astype(object).infer_objects()), "TEXT"
        )

    def check(self, model, X):
        query = to_sql(model, dialect=self.dialect, keep="id")
        cursor = self.connection.execute(f"SELECT * FROM ({query}) AS scored ORDER BY id")
        _, labels, *probabilities = zip(*cursor.fetchall(), strict=True)
        assert_same_answers(model, X, labels, np.array(probabilities, float).T)


def connect(dialect):
    if dialect == "sqlite":
        return Engine(dialect, sqlite3.connect(":memory:"))
    if dialect == "duckdb":
        connection = duckdb.connect(config={"threads": 1})
    elif address := os.environ.get("IMBTREE_TEST_POSTGRES"):
        connection = psycopg.connect(address, autocommit=True, options="-c jit=off")
    else:
        pytest.skip("IMBTREE_TEST_POSTGRES is not set")
    connection.execute("SET TimeZone = 'America/Lima'")
    return Engine(dialect, connection)
