import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from hyperkernels.storage.atomic import replacing


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    return path


def write(path, failure=None):
    with replacing(path) as file:
        file.write(b"new")
        if failure:
            raise failure


def test_the_old_file_stands_until_the_new_is_whole_and_lends_it_its_mode(old):
    old.chmod(0o640)
    with replacing(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_text() == "old"
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", 0o640)
    assert list(old.parent.iterdir()) == [old]


def test_an_interruption_leaves_only_the_old_file(old):
    with pytest.raises(KeyboardInterrupt):
        write(old, KeyboardInterrupt)
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.usefixtures("usual_signals")
def test_termination_leaves_only_the_old_file_and_still_ends_the_process(old):
    code = """
import signal, sys
from hyperkernels.storage.atomic import replacing
try:
    with replacing(sys.argv[1]):
        signal.raise_signal(signal.SIGTERM)
except BaseException:
    pass
"""
    assert subprocess.call([sys.executable, "-c", code, old]) == -signal.SIGTERM
    assert (old.read_text(), list(old.parent.iterdir())) == ("old", [old])


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_programs_own_handling_of_signals_is_kept(old, handler):
    usual = signal.signal(signal.SIGTERM, handler)
    try:
        with replacing(old):
            assert (signal.getsignal(signal.SIGTERM) == handler) == (handler != signal.SIG_DFL)
        assert signal.getsignal(signal.SIGTERM) == handler
    finally:
        signal.signal(signal.SIGTERM, usual)


def test_a_full_disk_names_the_file(old):
    with pytest.raises(OSError, match=old.name) as failure:
        write(old, OSError(errno.ENOSPC, "No space left on device"))
    assert failure.value.filename == str(old)


def test_a_link_is_written_through(old):
    link = old.with_name("link")
    link.symlink_to(old)
    write(link)
    assert link.is_symlink()
    assert old.read_text() == "new"


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_an_error_names_the_callers_path_and_not_the_draft(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere/model\.npz"):
        write(tmp_path / "nowhere" / "model.npz")
