"""A digest of all that goes into a compiled function, which tells whether its stored code is stale.

Numba looks at the function's own file alone. But the machine code also holds the functions that it calls and the
constants that they read, wherever those are defined.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable, Iterator
from enum import Enum
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_CONSTANTS = int, float, complex, str, bytes, slice, np.generic, np.dtype, Enum, type, type(None)


def stamp_of(root: Callable[..., Any]) -> bytes:
    """It follows the names that the code uses, as far as the function's own package reaches."""
    package = root.__module__.partition(".")[0]
    seen: set[tuple[Any, tuple[str, ...]]] = set()

    def is_ours(module: str | None) -> bool:
        return str(module).partition(".")[0] == package

    def facts(value: Any, names: tuple[str, ...] = ()) -> Iterator[object]:
        if isinstance(value, _CONSTANTS):
            yield value, getattr(value, "_fields", None)
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, value.tobytes()
        elif isinstance(value, tuple | list):
            yield len(value), getattr(value, "_fields", None)
            for member in value:
                yield from facts(member)
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_names
            yield from facts(value.co_consts)
        elif isinstance(value, ModuleType):
            if is_ours(value.__name__) and (value, names) not in seen:
                seen.add((value, names))
                yield from named(vars(value), names)
        elif isinstance(function := inspect.unwrap(value), FunctionType) and is_ours(function.__module__):
            yield function.__module__, function.__qualname__, getattr(value, "targetoptions", None)
            if (function, ()) not in seen:
                seen.add((function, ()))
                # The code is what runs, even if the file has changed since. The file also has any operators
                # that it defines for Numba.
                yield _file_digest(function.__code__.co_filename)
                enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
                yield from facts((function.__code__, function.__defaults__, enclosed))
                yield from named(function.__globals__, tuple(_names_in(function.__code__)))

    def named(scope: dict[str, Any], names: tuple[str, ...]) -> Iterator[object]:
        for name in filter(scope.__contains__, dict.fromkeys(names)):
            yield from facts(scope[name], names)

    return hashlib.sha256(repr(list(facts(root))).encode()).digest()


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


@functools.cache
def _file_digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()
