"""Machine code on disk, in the folder that Numba would use. Code that cannot be read or written is a miss.

Numba's own cache trusts its files, and numbers them in an index that two processes can update at once, so that
one loads the other's code. Here a file's name says what it holds, and its first bytes are a checksum.

All of this rests on Numba's private names. If they change, every process compiles for itself.
"""

import contextlib
import hashlib
import pickle
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize

from widemargin.compiled.stamp import stamp_of
from widemargin.files import write_atomically
from widemargin.lazy import cached_property

_CHECKSUM_BYTES = 32


class DiskCache(caching.NullCache):
    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher, self._function = dispatcher, dispatcher.py_func

    @cached_property
    def _folder(self) -> Path:
        return Path(caching.FunctionCache(self._function).cache_path)

    @cached_property
    def _stamp(self) -> bytes:
        return stamp_of(self._dispatcher)

    def _path(self, signature: Any, codegen: Any) -> Path:
        """Stale code has the same name, and so is overwritten."""
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        key = repr((_described(signature), codegen.magic_tuple(), versions))
        name = f"{self._function.__module__.rpartition('.')[2]}.{self._function.__name__}"
        return self._folder / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:20]}.nbc"

    def _checksum(self, path: Path, code: bytes) -> bytes:
        return hashlib.sha256(self._stamp + path.name.encode() + code).digest()

    def load_overload(self, signature: Any, context: Any, *_: Any) -> Any:
        with contextlib.suppress(Exception):
            path = self._path(signature, context.codegen())
            stored = path.read_bytes()
            if stored[:_CHECKSUM_BYTES] == self._checksum(path, code := stored[_CHECKSUM_BYTES:]):
                context.refresh()
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any, *_: Any) -> None:
        with contextlib.suppress(Exception):
            # Such code holds addresses, which mean nothing in another process.
            if not result.library.has_dynamic_globals:
                path, code = self._path(signature, result.codegen), serialize.dumps(result._reduce())
                with write_atomically(path) as file:
                    file.write(self._checksum(path, code) + code)


def _described(kind: Any) -> Any:
    """Numba's name for a named tuple's type leaves out the order of the fields."""
    members = kind if isinstance(kind, tuple) else getattr(kind, "types", ())
    return str(kind), getattr(kind, "fields", None), [_described(member) for member in members]
