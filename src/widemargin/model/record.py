"""A `Model` as plain values, and back. Model files and pickles both hold this, so that no class is named in them."""

from typing import Any

from scipy import sparse

from widemargin.kernels.functions import Kernel
from widemargin.model import Model

# The format version in docs/model-format.md that last changed this record.
RECORD_VERSION = 1
_PLAIN = "support", "coef", "intercept", "class_sizes", "sphere", "sigmoids"


def to_record(model: Model) -> dict[str, Any]:
    vectors = model.support_vectors
    if sparse.issparse(vectors) and vectors.format == "csr":
        parts = {name: getattr(vectors, name) for name in ("data", "indices", "indptr")}
        vectors = parts | {"width": int(vectors.shape[1]), "is_matrix": sparse.isspmatrix(vectors)}
    rest = {name: getattr(model, name) for name in _PLAIN}
    return {"kernel": dict(vars(model.kernel)), "support_vectors": vectors, **rest}


def from_record(record: dict[str, Any]) -> Model:
    """The record is trusted. `storage` checks one that comes from a file."""
    if isinstance(vectors := record["support_vectors"], dict):
        container = sparse.csr_matrix if vectors["is_matrix"] else sparse.csr_array
        shape = len(record["support"]), vectors["width"]
        vectors = container((vectors["data"], vectors["indices"], vectors["indptr"]), shape)
    return Model(Kernel(**record["kernel"]), vectors, *(record[name] for name in _PLAIN))
