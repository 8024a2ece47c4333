import os
import stat

import pytest

from imbtree._utils.atomic import write_atomically


def write(path, then=lambda: None):
    with write_atomically(path) as file:
        file.write(b"new")
        then()


def interrupt():
    raise KeyboardInterrupt


def test_an_interrupted_write_leaves_only_the_old_file(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write(path, interrupt)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    (path := tmp_path / "file").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    write(link)
    assert link.is_symlink()
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(path)
        assert reader.read() == b"new"
    assert path.is_fifo()


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere/file"):
        write(tmp_path / "nowhere" / "file")
