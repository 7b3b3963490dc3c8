"""An encoding as plain values, and back. docs/model-format.md lists the keys."""

from typing import Any

from widemargin.tables.encoding import DataEncoding, MatrixEncoding, TableEncoding
from widemargin.tables.features import Category, Date, Number, Text
from widemargin.tables.table import Reading

_FEATURES: dict[str, Any] = {"number": Number, "date": Date, "category": Category, "text": Text}


def encoding_to_record(encoding: DataEncoding) -> dict[str, Any]:
    record = dict(vars(encoding))
    if isinstance(encoding, TableEncoding):
        record["features"] = [
            {"kind": type(each).__name__.lower(), **vars(each)} for each in encoding.features
        ]
        record["reading"] = encoding.reading and dict(vars(encoding.reading))
    return record


def encoding_from_record(record: dict[str, Any]) -> DataEncoding:
    if "features" in record:
        features = [_FEATURES[each.pop("kind")](**each) for each in map(dict, record["features"])]
        reading = Reading(**record["reading"]) if record.get("reading") else None
        record = record | {"features": features, "reading": reading}
        return TableEncoding(**record)
    encoding = MatrixEncoding(**record)
    shapes = {part.shape for part in (encoding.used, encoding.centre, encoding.scale) if part is not None}
    if shapes != {(encoding.width,)}:
        raise ValueError("the encoding's arrays differ in length")
    return encoding
