"""Write a file wholly or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def write_atomically(name: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `name` only if the block ends without an exception."""
    path = Path(name).expanduser()
    if path.exists() and not path.is_file():  # a pipe or a device must stay what it is
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()  # so that a link keeps pointing at the file
    draft = path.with_name(f".imbtree-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(name)) from None
        raise
    finally:
        if draft.exists():
            draft.unlink()
