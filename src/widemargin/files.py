"""Reading text, and writing files whole or not at all."""

import bz2
import contextlib
import gzip
import lzma
import os
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]

OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read_text(path: FilePath) -> str:
    """A file's text less any byte-order mark, decompressed if its name ends in .gz, .bz2 or .xz."""
    with OPENERS.get(Path(path).suffix.lower(), open)(path, "rt", encoding="UTF-8") as file:
        try:
            return file.read().removeprefix("\ufeff")
        except UnicodeError:
            raise ValueError(
                f"{path} is not UTF-8 text. Save it as UTF-8 or, if it is compressed, "
                "end its name in .gz, .bz2 or .xz."
            ) from None
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{path} is damaged, or is not what its name says: {error}") from None


@contextlib.contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put a file's name in front of any ValueError about its contents."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


@contextlib.contextmanager
def write_atomically(path: FilePath) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only if the block ends without an error.

    A link is followed, and an existing file keeps its permissions. A device or a pipe cannot be replaced, so
    it is written to directly.
    """
    if is_stream(path):
        # Appending, because standard output may be a file that the shell opened with >>.
        with open(path, "ab") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".widemargin-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def is_stream(path: FilePath) -> bool:
    """Whether this is a device, a pipe or an open descriptor rather than a file that can be replaced."""
    names_descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return names_descriptor or (os.path.exists(path) and not os.path.isfile(path))
