"""Model files. docs/model-format.md describes them."""

from typing import Any

from widemargin.files import FilePath
from widemargin.storage.archive import read_archive, write_archive
from widemargin.storage.estimators import estimator_from_record, estimator_to_record


def save(estimator: Any, path: FilePath) -> None:
    """Write a fitted estimator as plain arrays and JSON, whole or not at all. Later releases can load it."""
    write_archive(path, estimator_to_record(estimator))


def load(path: FilePath) -> Any:
    """The model in a file from `save` or `widemargin train`. Nothing in the file is run as code."""
    return estimator_from_record(read_archive(path), path)
