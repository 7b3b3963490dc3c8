import bz2
import gzip
import lzma
import os
import stat
import subprocess
import sys

import pytest

from widemargin.files import read_text, write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def write(path, data, then=None):
    with write_atomically(path) as file:
        file.write(data)
        if then:
            raise then


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_write_leaves_things_as_they_were(tmp_path, failure):
    (tmp_path / "old").write_bytes(b"before")
    for name in ["old", "new"]:
        with pytest.raises(type(failure)):
            write(tmp_path / name, b"half", then=failure)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"old": b"before"}


def test_an_error_names_the_target_and_not_the_draft(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write(tmp_path / "nowhere" / "out", b"")
    assert caught.value.filename == str(tmp_path / "nowhere" / "out")


@posix_only
def test_permissions_are_the_usual_ones_or_those_of_the_file_replaced(tmp_path):
    (tmp_path / "plain").touch()
    (tmp_path / "private").touch(0o600)
    write(tmp_path / "new", b"x")
    write(tmp_path / "private", b"x")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


@posix_only
def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("target")
    write(tmp_path / "link", b"x")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_bytes() == b"x"


@posix_only
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / "pipe", b"x")
        assert reader.read() == b"x"


@posix_only
def test_redirected_standard_output_is_appended_to(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(b"before ")
    code = "from widemargin.files import *\nwith write_atomically('/dev/stdout') as f: f.write(b'after')"
    with log.open("ab") as stdout:
        subprocess.run([sys.executable, "-c", code], stdout=stdout, check=True)
    assert log.read_bytes() == b"before after"


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".GZ", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compressed_text(tmp_path, suffix, module):
    path = tmp_path / f"data{suffix}"
    packed = module.compress(b"\xef\xbb\xbfone\r\ntwo\r")
    path.write_bytes(packed)
    assert read_text(path) == "one\ntwo\n"
    for damaged in [packed[:-9], b"plain text, not compressed", packed[:12] + bytes(20) + packed[12:]]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            read_text(path)


def test_another_encoding_is_named_as_the_cause(tmp_path):
    (tmp_path / "data").write_text("1 1:1", encoding="utf-16")
    with pytest.raises(ValueError, match="not UTF-8"):
        read_text(tmp_path / "data")
