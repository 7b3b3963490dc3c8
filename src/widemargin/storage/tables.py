"""A `TableModel`'s encoding and target as plain values, and back."""

from typing import Any

from widemargin.storage.models import require
from widemargin.tables.encoding import Encoding, MatrixEncoding, TableEncoding
from widemargin.tables.features import Category, Date, Number, Text
from widemargin.tables.model import TableModel, task_of
from widemargin.tables.table import Reading
from widemargin.tables.target import Target

_FEATURES: dict[str, Any] = {"number": Number, "date": Date, "category": Category, "text": Text}


def table_to_record(model: TableModel) -> dict[str, Any]:
    encoding = dict(vars(model.encoding))
    if isinstance(model.encoding, TableEncoding):
        encoding["features"] = [
            {"kind": type(each).__name__.lower(), **vars(each)} for each in encoding["features"]
        ]
        encoding["reading"] = model.encoding.reading and vars(model.encoding.reading)
    record = vars(model) | {"encoding": encoding, "target": vars(model.target)}
    del record["estimator"]
    return record


def table_from_record(record: dict[str, Any], estimator: Any) -> TableModel:
    stored = record["encoding"]
    encoding: Encoding
    if "features" in stored:
        features = [_FEATURES[each.pop("kind")](**each) for each in stored["features"]]
        reading = Reading(**stored["reading"]) if stored.get("reading") else None
        encoding = TableEncoding(**stored | {"features": features, "reading": reading})
    else:
        encoding = MatrixEncoding(**stored)
        shapes = {part.shape for part in (encoding.used, encoding.centre, encoding.scale) if part is not None}
        require(shapes == {(encoding.width,)}, "the encoding's arrays differ in length")
    target = Target(**record["target"])
    require(encoding.width == estimator.n_features_in_, "the encoding does not fit the model")
    require(target.task == task_of(estimator), "the task does not fit the model")
    record |= {"encoding": encoding, "target": target, "estimator": estimator}
    return TableModel(**record)
