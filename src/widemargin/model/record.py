"""A `Model` as plain values, and back. Model files and pickles both hold this, so that no class is named in them."""

from typing import Any

from scipy import sparse

from widemargin.kernels.functions import Kernel
from widemargin.model import Model
from widemargin.model.one_vs_rest import MultiLabel, OneVsRest
from widemargin.model.scheme import Scheme

# The format version in docs/model-format.md that last changed this record.
RECORD_VERSION = 3
# Those that a record names. Without a name it is one against one, or has a single function.
SCHEMES = {scheme.name: scheme for scheme in (Scheme, OneVsRest, MultiLabel)}
_PLAIN = "support", "coef", "intercept", "class_sizes", "sphere", "sigmoids"


def to_record(model: Model) -> dict[str, Any]:
    vectors = model.support_vectors
    if sparse.issparse(vectors) and vectors.format == "csr":
        parts = {name: getattr(vectors, name) for name in ("data", "indices", "indptr")}
        vectors = parts | {"width": int(vectors.shape[1]), "is_matrix": sparse.isspmatrix(vectors)}
    rest = {name: getattr(model, name) for name in _PLAIN}
    rest |= {"scheme": model.scheme.name} if model.scheme.shares_rows else {}
    return {"kernel": dict(vars(model.kernel)), "support_vectors": vectors, **rest}


def version_of(record: dict[str, Any]) -> int:
    """The oldest format version whose readers understand the record."""
    return 3 if "scheme" in record else 1


def from_record(record: dict[str, Any]) -> Model:
    """The record is trusted. `storage` checks one that comes from a file."""
    if isinstance(vectors := record["support_vectors"], dict):
        container = sparse.csr_matrix if vectors["is_matrix"] else sparse.csr_array
        shape = len(record["support"]), vectors["width"]
        vectors = container((vectors["data"], vectors["indices"], vectors["indptr"]), shape)
    fields = {name: record[name] for name in _PLAIN}
    if "scheme" in record:
        fields["scheme"] = SCHEMES[record["scheme"]](len(record["intercept"]))
    return Model(Kernel(**record["kernel"]), vectors, **fields)
