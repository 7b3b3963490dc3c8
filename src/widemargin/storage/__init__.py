"""Model files. docs/model-format.md describes them."""

from typing import Any

from widemargin.files import FilePath
from widemargin.storage.archive import read_archive, reporting_damage, write_archive
from widemargin.storage.estimators import estimator_from_record, estimator_to_record
from widemargin.tables.model import TableModel


def save(estimator: Any, path: FilePath) -> None:
    """Write a fitted estimator as plain arrays and JSON, whole or not at all. Later releases can load it."""
    if isinstance(estimator, TableModel):
        write_archive(path, estimator_to_record(estimator.estimator) | {"table": estimator.to_record()})
    else:
        write_archive(path, estimator_to_record(estimator))


def load(path: FilePath) -> Any:
    """The estimator that `save` wrote, or the `TableModel` that `widemargin train` did. No code in a file is run."""
    contents = read_archive(path)
    estimator = estimator_from_record(contents, path)
    with reporting_damage(path):
        return TableModel.from_record(contents["table"], estimator) if "table" in contents else estimator
