"""Results that are slow to make and do not change. Delete a file to have it made again."""

import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache"

T = TypeVar("T")


def cached(file: Path, make: Callable[[], T]) -> T:
    """Return the value kept in a file, making and keeping it first if need be."""
    if not file.exists():
        content = pickle.dumps(make())
        file.parent.mkdir(parents=True, exist_ok=True)
        # Renaming means that no other run ever sees half a file.
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_bytes(content)
        draft.replace(file)
    return pickle.loads(file.read_bytes())
