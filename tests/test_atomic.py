import errno
import os
import stat

import pytest

from sparseref.plumbing.atomic import whole_file

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and pipes")


def write(path, content=b"new", error=None):
    with whole_file(path) as file:
        file.write(content)
        if error:
            raise error


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path, error):
    path = tmp_path / "file"
    write(path, b"old")
    with pytest.raises(type(error)):
        write(path, error=error)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


@posix
def test_a_link_and_its_file_s_mode_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    link.symlink_to("real")
    write(link, b"old")
    real.chmod(0o600)
    write(link)
    assert link.is_symlink()
    assert real.read_bytes() == b"new"
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write(tmp_path / "pipe")
    assert os.read(reader, 10) == b"new"
    os.close(reader)


@pytest.mark.parametrize("name, error, cause", [
    ("folder", None, "Is a directory|Permission denied"),
    ("missing/file", None, "there is no folder"),
    ("file", OSError(errno.ENOSPC, "No space left on device"), "No space"),
])
def test_an_error_names_the_cause_and_the_user_s_path(tmp_path, name, error, cause):
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError, match=cause) as caught:
        write(tmp_path / name, error=error)
    assert name in str(caught.value)
    assert ".part" not in str(caught.value)
