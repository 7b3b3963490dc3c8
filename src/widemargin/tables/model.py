"""A model that takes a table as it stands: an encoding, an estimator, and the way back to the target's units."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from widemargin import __version__
from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.files import FilePath
from widemargin.libsvm.data import SparseExamples
from widemargin.sparse_input import checked_csr
from widemargin.tables.encoding import DataEncoding, MatrixEncoding, TableEncoding
from widemargin.tables.encoding.record import encoding_from_record, encoding_to_record
from widemargin.tables.features import Number, Text
from widemargin.tables.files.layout import FileHints
from widemargin.tables.files.reading import Data, read_data
from widemargin.tables.table import Reading, Table, table_from
from widemargin.tables.target import Target, TaskType, read_truth

# The version of the record in model files and pickles. docs/model-format.md says when to raise it.
FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """A fitted SVM, with the encoding that turns a table's columns into its features.

    `widemargin train` makes one, and `widemargin.load` returns it. It is not meant to be constructed
    directly. `widemargin.save` and `pickle` both store it.

    Parameters
    ----------
    encoding : TableEncoding or MatrixEncoding
        How each column becomes features, as fitted on the training file.
    target : Target
        The target's name, its task and, for regression, its scaling.
    estimator : SVC, SVR or OneClassSVM
        The fitted estimator, which takes the rows that `encode` returns.
    summary : dict, default={}
        What `widemargin train --json` prints, such as `cv_score`, `kernel` and `columns`.
    trials : list of dict, default=[]
        The `kernel`, the `params` and the cross-validated `score` of each setting tried.
    support_lines : ndarray of shape (n_support_vectors,), default=None
        Each support vector's line in the training table. None for LIBSVM text.
    held_out : dict, default={}
        A summary of the out-of-fold predictions, as plain values and arrays, for `widemargin report`.

    Attributes
    ----------
    task : {"classification", "regression", "outliers"}
        What the model predicts.
    classes_ : ndarray of shape (n_classes,)
        The class labels, for classification.

    See Also
    --------
    widemargin.load : Read a model file.
    widemargin.tables.read_examples : Read a file of numbers, with no encoding.

    Examples
    --------
    >>> import contextlib, io, pathlib, widemargin
    >>> from widemargin.cli import main
    >>> rows = "".join(f"{140 + n},green,apple\\n{5 + n},red,cherry\\n" for n in range(10))
    >>> _ = pathlib.Path("fruit.csv").write_text("grams,colour,fruit\\n" + rows)
    >>> with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
    ...     main("train fruit.csv -o fruit.model --kernel linear -C 1".split())  # As in a shell.
    >>> model = widemargin.load("fruit.model")
    >>> model.task, model.classes_.tolist(), model.summary["cv_score"]
    ('classification', ['apple', 'cherry'], 1.0)
    >>> new = {"colour": ["red", "green"], "grams": [8, 145]}
    >>> model.predict(new).tolist()
    ['cherry', 'apple']
    >>> model.predict_proba(new).round().tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    >>> (model.decision_function(new) > 0).tolist()
    [True, False]
    >>> model.encode(new).round(1).tolist()  # Standardised grams, then green and red.
    [[-1.0, 0.0, 1.0], [1.0, 1.0, 0.0]]
    """

    encoding: DataEncoding
    target: Target
    estimator: Any
    summary: dict[str, Any] = field(default_factory=dict)
    trials: list[dict[str, Any]] = field(default_factory=list)
    support_lines: Indices | None = None
    held_out: dict[str, Any] = field(default_factory=dict)

    def to_record(self) -> dict[str, Any]:
        """Give everything but the estimator as plain values and arrays.

        Returns
        -------
        dict
            The `table` of a model file.
        """
        record = vars(self) | {
            "encoding": encoding_to_record(self.encoding),
            "target": dict(vars(self.target)),
        }
        del record["estimator"]
        return record

    @classmethod
    def from_record(cls, record: dict[str, Any], estimator: Any) -> Self:
        """Rebuild a model from its record.

        Parameters
        ----------
        record : dict
            What `to_record` gave, in this or an earlier release.
        estimator : estimator
            The fitted estimator that belongs to it.

        Returns
        -------
        TableModel
            The model.
        """
        encoding, target = encoding_from_record(record["encoding"]), Target(**record["target"])
        if encoding.width != estimator.n_features_in_:
            raise ValueError("the encoding does not fit the model")
        if target.task != task_of(estimator):
            raise ValueError("the task does not fit the model")
        record = record | {"encoding": encoding, "target": target, "estimator": estimator}
        return cls(**record)

    def __getstate__(self) -> dict[str, Any]:
        """The record of a model file, so that a pickle does not depend on the encoding's classes."""
        return {
            "version": FORMAT_VERSION,
            "written_by": __version__,
            "table": self.to_record(),
            "estimator": self.estimator,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "version" not in state:
            # Older pickles hold the fields themselves, and the oldest lack `held_out`.
            model = TableModel(**state)
        elif state["version"] <= FORMAT_VERSION:
            model = self.from_record(state["table"], state["estimator"])
        else:
            raise ValueError(
                f"This TableModel was pickled by a newer widemargin ({state['written_by']}, format version "
                f"{state['version']}). This one reads up to version {FORMAT_VERSION}: upgrade it."
            )
        vars(self).update(vars(model))

    @classmethod
    def around(cls, estimator: Any) -> Self:
        """Wrap an estimator that was saved from Python.

        Parameters
        ----------
        estimator : estimator
            A fitted estimator or search.

        Returns
        -------
        TableModel
            A model whose encoding leaves numbers unchanged.
        """
        estimator = getattr(estimator, "best_estimator_", estimator)
        task, width = task_of(estimator), estimator.n_features_in_
        if hasattr(estimator, "feature_names_in_"):
            names = list(vars(estimator).pop("feature_names_in_"))
            features: list[Any] = [Number(name, None, 0, 1, "", None) for name in names]
            return cls(
                TableEncoding(features, [*names, "target"], True, "target"), Target(task, "target"), estimator
            )
        is_dense = has_support(estimator) and not sparse.issparse(estimator.support_vectors_)
        centre = np.zeros(width) if is_dense else None
        return cls(
            MatrixEncoding(np.arange(width), centre, np.ones(width), width, None), Target(task), estimator
        )

    def __repr__(self) -> str:
        return f"<TableModel for {self.task}: {self.estimator!r}>"

    @property
    def task(self) -> TaskType:
        """What the model predicts: "classification", "regression" or "outliers"."""
        return self.target.task

    @property
    def classes_(self) -> Array:
        """The class labels, in the order of `predict_proba`'s columns. Only for classification."""
        return self.estimator.classes_

    def predict(self, frame: Any) -> Array:
        """Predict the target of each row.

        Parameters
        ----------
        frame : DataFrame, dict of columns, or array-like of shape (n_rows, n_columns)
            The rows, as they would stand in the training file: a pandas, Polars or Arrow frame, a dict of
            columns, or rows without names. Named columns are matched by name, and others by position.
            The target's column may be left out.

        Returns
        -------
        ndarray of shape (n_rows,)
            A class, a number in the target's units, or "inlier" or "outlier".

        Raises
        ------
        ValueError
            If a column that the model needs is missing, or cannot be read as it was in training.

        See Also
        --------
        TableModel : Has an example of this method.
        """
        return self.predict_encoded(self.encode(frame))

    def predict_proba(self, frame: Any) -> Vector:
        """Estimate each class's probability for each row.

        Parameters
        ----------
        frame : DataFrame, dict of columns, or array-like of shape (n_rows, n_columns)
            The rows, as for `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each of `classes_`.

        Raises
        ------
        ValueError
            If the model is not a classifier or was trained with `--no-probabilities`, or as for `predict`.

        See Also
        --------
        TableModel : Has an example of this method.
        """
        self.check_probabilities()
        return self.estimator.predict_proba(self.encode(frame))

    def decision_function(self, frame: Any) -> Vector:
        """Compute the estimator's decision values, for classification and outliers.

        Parameters
        ----------
        frame : DataFrame, dict of columns, or array-like of shape (n_rows, n_columns)
            The rows, as for `predict`.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            For two classes, a positive value favours `classes_[1]`. For more, there is a column for each
            class. For outliers, a negative value marks an outlier.

        Raises
        ------
        ValueError
            If a column that the model needs is missing, or cannot be read as it was in training.

        See Also
        --------
        TableModel : Has an example of this method.
        """
        return self.estimator.decision_function(self.encode(frame))

    def encode(self, frame: Any) -> Rows:
        """Encode rows as `estimator` takes them.

        Parameters
        ----------
        frame : DataFrame, dict of columns, or array-like of shape (n_rows, n_columns)
            The rows, as for `predict`.

        Returns
        -------
        ndarray or sparse matrix of shape (n_rows, n_features)
            Sparse if the model has a text column or many categories, or was trained on sparse LIBSVM text.

        Raises
        ------
        ValueError
            If a column that the model needs is missing, or cannot be read as it was in training.

        See Also
        --------
        TableModel : Has an example of this method.
        """
        if sparse.issparse(frame):
            frame = SparseExamples(checked_csr(frame, sparse.csr_matrix), np.empty(0), 0)
        X = self.encoding.encode(frame if isinstance(frame, Data) else table_from(frame))
        return for_device(X, getattr(self.estimator, "device", "cpu"))

    def predict_encoded(self, X: Rows) -> Array:
        """Predict rows that are already encoded.

        Parameters
        ----------
        X : {ndarray, sparse matrix} of shape (n_rows, n_features)
            What `encode` returned.

        Returns
        -------
        ndarray of shape (n_rows,)
            What `predict` would give.
        """
        predictions = self.estimator.predict(X)
        if self.task == "regression":
            return predictions * self.target.scale + self.target.centre
        return np.where(predictions < 0, "outlier", "inlier") if self.task == "outliers" else predictions

    def check_probabilities(self) -> None:
        """Raise a ValueError that says why, if the model gives no probabilities."""
        if self.task != "classification":
            raise ValueError(f"probabilities are for classification, but this model is for {self.task}.")
        if not hasattr(self.estimator, "predict_proba"):
            raise ValueError("this model was trained without probabilities.")

    def read(self, path: FilePath, reading: Reading, every_record: bool = False) -> Data:
        """Read a file as the training file was read.

        Parameters
        ----------
        path : str or path-like
            The file.
        reading : Reading
            Options that replace the training file's, such as a separator.
        every_record : bool, default=False
            Whether rows such as totals and blank ones stay in a table, among its `faults`.

        Returns
        -------
        Table or labelled matrix
            The file's contents.
        """
        if isinstance(encoding := self.encoding, TableEncoding):
            used = [*(feature.name for feature in encoding.features), *filter(None, [encoding.target_name])]
            names, usual = used if encoding.has_header else [], encoding.reading or Reading()
            is_prose = [type(feature) for feature in encoding.features] == [Text]
            return read_data(
                path, reading, FileHints(names, len(encoding.names), is_prose, usual, every_record)
            )
        if reading.first_index is None:
            reading = replace(reading, first_index=encoding.first_index)
        return read_data(path, reading, FileHints(width=encoding.n_features, every_record=every_record))

    def answers(self, data: Data, name: str | None = None) -> Array | None:
        """Find the target's values, spelled as the model spells them.

        Parameters
        ----------
        data : Table or labelled matrix
            What `read` returned.
        name : str or None, default=None
            The target's column, if it is not named as in training.

        Returns
        -------
        ndarray of shape (n_rows,) or None
            None if there is no such column.
        """
        column: int | None = 0
        if not isinstance(data, Table):
            data = table_from({"label": data.y})
        else:
            data = self.encoding.blanked(data)
            column = data.choose(name, "--target") if name else self.encoding.find_target(data)
        if column is None or self.task == "outliers":
            return None
        return read_truth(self.target, getattr(self.estimator, "classes_", None), data, column)


def task_of(estimator: Any) -> TaskType:
    return (
        "classification"
        if is_classifier(estimator)
        else "regression"
        if is_regressor(estimator)
        else "outliers"
    )


def has_support(estimator: Any) -> bool:
    """`LinearSVC` and `LinearSVR` have no support vectors, and keep nothing else of their training rows."""
    return hasattr(estimator, "model_")


def for_device(X: Rows, device: str) -> Rows:
    """A CUDA device takes only dense rows."""
    return X.toarray() if device != "cpu" and sparse.issparse(X) else X
