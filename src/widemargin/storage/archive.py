"""Plain values in a versioned ZIP file: one JSON document, and a .npy member for each array."""

import contextlib
import io
import json
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from widemargin import __version__
from widemargin.arrays import Array
from widemargin.files import FilePath, write_atomically
from widemargin.model.record import RECORD_VERSION, version_of
from widemargin.tables.model import FORMAT_VERSION

_DOCUMENT = "model.json"
# Booleans, integers, floats, text, bytes and dates: the kinds of array that need no pickle.
_PLAIN_KINDS = "biufUSMm"


def write_archive(path: FilePath, contents: dict[str, Any]) -> None:
    arrays: dict[str, Array] = {}
    document = {"format": "widemargin", "version": _version_for(contents), "written_by": __version__}
    document |= {key: _encode(value, key, arrays) for key, value in contents.items()}
    # Built in memory, as a ZIP file is written by seeking back and `path` may be a pipe.
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal contents give equal files.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    with write_atomically(path) as file:
        file.write(buffer.getbuffer())


def read_archive(path: FilePath) -> dict[str, Any]:
    stored = Path(path).read_bytes()
    if not stored.startswith(b"PK"):
        raise ValueError(f"{path} is not a widemargin model file.")
    with reporting_damage(path):
        archive = zipfile.ZipFile(io.BytesIO(stored))
        document = json.loads(_member(archive, _DOCUMENT))
        if document.pop("format") != "widemargin":
            raise ValueError("it is in another format")
        version, writer = document.pop("version"), document.pop("written_by")
        if version <= (newest := max(FORMAT_VERSION, RECORD_VERSION)):
            return {key: _decode(value, archive) for key, value in document.items()}
    raise ValueError(
        f"{path} was written by a newer widemargin ({writer}, format version {version}). "
        f"This one reads such a file up to version {newest}: upgrade it."
    )


def _version_for(contents: dict[str, Any]) -> int:
    """The oldest whose readers understand them. Version 2 changed only the `table`, and 3 added to the rest."""
    is_new = "multi_class" in contents["parameters"] or contents["class"].startswith("Linear")
    estimator = 3 if is_new else version_of(contents["model"])
    return max(estimator, FORMAT_VERSION if "table" in contents else 1)


@contextlib.contextmanager
def reporting_damage(path: FilePath) -> Iterator[None]:
    """Blame the file for whatever goes wrong: on damaged input, ZIP, JSON and NumPy raise a dozen types."""
    try:
        yield
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{path} is damaged, or is not a widemargin model file: {cause}.") from error


def _encode(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """`value` as JSON, with its arrays moved to `arrays`. Keys that start with $ mark what JSON lacks."""

    def each(items: Any) -> list[Any]:
        return [_encode(item, f"{name}/{position}", arrays) for position, item in enumerate(items)]

    match value:
        case np.ndarray() | np.generic() if value.dtype.kind in _PLAIN_KINDS:
            member = f"{len(arrays)}.npy"
            arrays[member] = np.asarray(value)
            return {"$array" if isinstance(value, np.ndarray) else "$scalar": member}
        case np.ndarray(ndim=1) if value.dtype.kind in "OT":
            return {"$objects": each(value)}
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case None | int() | float() | str():
            return value
        case list():
            return each(value)
        case tuple():
            return {"$tuple": each(value)}
        case dict() if all(type(key) is str and key.isidentifier() for key in value):
            return {key: _encode(item, f"{name}/{key}", arrays) for key, item in value.items()}
        case dict():
            return {"$items": each(map(list, value.items()))}
        case np.random.RandomState() if value.get_state(legacy=False)["bit_generator"] == "MT19937":
            return {"$random_state": each(value.get_state())}
    raise ValueError(f"A model file holds only plain values, but {name} is a {type(value).__name__}.")


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case {"$array": member}:
            array = np.lib.format.read_array(io.BytesIO(_member(archive, member)), allow_pickle=False)
            return array.astype(array.dtype.newbyteorder("="), copy=False)
        case {"$scalar": member}:
            return _decode({"$array": member}, archive)[()]
        case {"$objects": items}:
            return np.fromiter(_decode(items, archive), object)
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(_decode(items, archive))
        case {"$items": items}:
            return dict(_decode(items, archive))
        case {"$random_state": state}:
            generator = np.random.RandomState()
            generator.set_state(tuple(_decode(state, archive)))
            return generator
        case dict():
            return {key: _decode(item, archive) for key, item in value.items()}
        case list():
            return [_decode(item, archive) for item in value]
    return value


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """A member's bytes, after its checksum has been verified."""
    if name not in archive.NameToInfo:
        raise KeyError(name)
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")  # A small file could then fill the memory.
    return archive.read(name)
