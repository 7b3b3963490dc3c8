"""Model files. docs/model-format.md describes them."""

from typing import Any

from widemargin.files import FilePath
from widemargin.storage.archive import read_archive, reporting_damage, write_archive
from widemargin.storage.estimators import estimator_from_record, estimator_to_record
from widemargin.tables.model import TableModel


def save(estimator: Any, path: FilePath) -> None:
    """Write a fitted model to a file of plain arrays and JSON, which later releases can load.

    Parameters
    ----------
    estimator : estimator or TableModel
        A fitted `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `SVDD`, `LinearSVC` or `LinearSVR`, or a
        table's model. For a search, pass its `best_estimator_`. A splitter or a list of splits in `cv`
        is not kept.
    path : str or path-like
        The file, which is written whole or not at all. It replaces any file of that name.

    Raises
    ------
    TypeError
        For any other class, such as a Pipeline or a subclass. Pickle those.
    NotFittedError
        If the estimator is not fitted.
    ValueError
        If the kernel is a Python function, another parameter is not a plain value, or a linear
        model's `coef_` or `intercept_` was set to something that does not fit it.

    See Also
    --------
    load : Reads the file.
    save_libsvm : Writes LIBSVM's format.

    Examples
    --------
    >>> import widemargin
    >>> model = widemargin.SVC(C=10).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> widemargin.save(model, "line.model")
    >>> widemargin.load("line.model")
    SVC(C=10)
    """
    if isinstance(estimator, TableModel):
        write_archive(path, estimator_to_record(estimator.estimator) | {"table": estimator.to_record()})
    else:
        write_archive(path, estimator_to_record(estimator))


def load(path: FilePath) -> Any:
    """Read a model file. It holds no pickle, so no code in it is run.

    Parameters
    ----------
    path : str or path-like
        A file that `save` or the command ``widemargin train`` wrote, in this or an earlier release.

    Returns
    -------
    estimator or TableModel
        The fitted estimator that was saved, or the `TableModel` that the command trained.

    Raises
    ------
    ValueError
        If the file is damaged, of another kind, or in the format of a later release.

    See Also
    --------
    save : Writes the file.
    load_libsvm : Reads LIBSVM's format.

    Examples
    --------
    >>> import widemargin
    >>> widemargin.save(widemargin.SVC().fit([[0], [1], [3], [4]], ["a", "a", "b", "b"]), "line.model")
    >>> widemargin.load("line.model").predict([[0.5], [3.5]]).tolist()
    ['a', 'b']
    """
    contents = read_archive(path)
    estimator = estimator_from_record(contents, path)
    with reporting_damage(path):
        return TableModel.from_record(contents["table"], estimator) if "table" in contents else estimator
