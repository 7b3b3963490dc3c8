"""A model that takes a table as it stands: an encoding, an estimator, and the way back to the target's units."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.files import FilePath
from widemargin.libsvm.data import SparseExamples
from widemargin.sparse_input import checked_csr
from widemargin.tables.encoding import DataEncoding, MatrixEncoding, TableEncoding
from widemargin.tables.features import Number, Text
from widemargin.tables.files.layout import FileHints
from widemargin.tables.files.reading import Data, read_data
from widemargin.tables.table import Reading, Table, table_from
from widemargin.tables.target import Target, TaskType, read_truth


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """What `widemargin train` saves. Its methods take a data frame, a dict of columns, or rows without names."""

    encoding: DataEncoding
    target: Target
    estimator: Any
    """The fitted `SVC`, `SVR` or `OneClassSVM`, which takes encoded rows."""
    summary: dict[str, Any] = field(default_factory=dict)
    """What `train --json` prints."""
    trials: list[dict[str, Any]] = field(default_factory=list)
    """The `kernel`, the `params` and the cross-validated `score` of each setting tried."""
    support_lines: Indices | None = None
    """Where each support vector stood in a table that was trained on."""
    held_out: dict[str, Any] = field(default_factory=dict)
    """A summary of the out-of-fold predictions, as plain values and arrays. Empty if there is none."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles from release 0.1 have no `held_out`.
        vars(self).update({"held_out": {}} | state)

    @classmethod
    def around(cls, estimator: Any) -> Self:
        """An estimator saved from Python, which takes its numbers as they stand."""
        estimator = getattr(estimator, "best_estimator_", estimator)
        task, width = task_of(estimator), estimator.n_features_in_
        if hasattr(estimator, "feature_names_in_"):
            names = list(vars(estimator).pop("feature_names_in_"))
            features: list[Any] = [Number(name, None, 0, 1, "", None) for name in names]
            return cls(
                TableEncoding(features, [*names, "target"], True, "target"), Target(task, "target"), estimator
            )
        centre = None if sparse.issparse(estimator.support_vectors_) else np.zeros(width)
        return cls(
            MatrixEncoding(np.arange(width), centre, np.ones(width), width, None), Target(task), estimator
        )

    def __repr__(self) -> str:
        return f"<TableModel for {self.task}: {self.estimator!r}>"

    @property
    def task(self) -> TaskType:
        return self.target.task

    @property
    def classes_(self) -> Array:
        return self.estimator.classes_

    def predict(self, frame: Any) -> Array:
        """For each row a class, a number in the target's units, or "inlier" or "outlier"."""
        return self.predict_encoded(self.encode(frame))

    def predict_proba(self, frame: Any) -> Vector:
        """A column for each of `classes_`."""
        self.check_probabilities()
        return self.estimator.predict_proba(self.encode(frame))

    def decision_function(self, frame: Any) -> Vector:
        """The estimator's decision values, for classification and outliers."""
        return self.estimator.decision_function(self.encode(frame))

    def encode(self, frame: Any) -> Rows:
        """The rows as the estimator takes them."""
        if sparse.issparse(frame):
            frame = SparseExamples(checked_csr(frame, sparse.csr_matrix), np.empty(0), 0)
        X = self.encoding.encode(frame if isinstance(frame, Data) else table_from(frame))
        return for_device(X, self.estimator.device)

    def predict_encoded(self, X: Rows) -> Array:
        predictions = self.estimator.predict(X)
        if self.task == "regression":
            return predictions * self.target.scale + self.target.centre
        return np.where(predictions < 0, "outlier", "inlier") if self.task == "outliers" else predictions

    def check_probabilities(self) -> None:
        if self.task != "classification":
            raise ValueError(f"probabilities are for classification, but this model is for {self.task}.")
        if not hasattr(self.estimator, "predict_proba"):
            raise ValueError("this model was trained without probabilities.")

    def read(self, path: FilePath, reading: Reading, every_record: bool = False) -> Data:
        """A file, read as the training file was.

        With `every_record`, rows such as totals and blank ones stay in a table, among its `faults`.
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
        """The target's values in `data`, spelled as the model spells them, or None if it lacks that column."""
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


def for_device(X: Rows, device: str) -> Rows:
    """A CUDA device takes only dense rows."""
    return X.toarray() if device != "cpu" and sparse.issparse(X) else X
