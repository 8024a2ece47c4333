import pytest

from imbtree.io import _table, read_table


@pytest.fixture
def write(tmp_path):
    """Save text or bytes as a file."""

    def write(content, name="table"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """Read text or bytes as a table."""
    return lambda content, **options: read_table(write(content), **options)


@pytest.fixture
def small_chunks(monkeypatch):
    """Put chunk boundaries everywhere in a small file."""
    monkeypatch.setattr(_table, "READ_BYTES", 23)
    monkeypatch.setattr(_table, "STREAM_BYTES", 23)
