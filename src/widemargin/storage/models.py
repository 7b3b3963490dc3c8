"""Checking a model's record from a file. Compiled code trusts its shapes and indices."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.arrays import Array
from widemargin.kernels.functions import BUILT_IN
from widemargin.model import Model
from widemargin.model.record import SCHEMES, from_record
from widemargin.sparse_input import checked_csr


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def model_from_record(record: dict[str, Any], n_features: int) -> Model:
    kernel = _kernel(**record["kernel"])
    class_sizes = _indices(record["class_sizes"], "class_sizes")
    support = _indices(record["support"], "support")
    n_classes, n_support = len(class_sizes), len(support)
    require(n_classes and sum(class_sizes.tolist()) == n_support, "class_sizes does not match support")
    named = {"scheme": record["scheme"]} if "scheme" in record else {}
    n_slots, n_functions = max(n_classes - 1, 1), math.comb(n_classes, 2)
    if named:
        require(record["scheme"] in SCHEMES, f"the scheme {record['scheme']!r} is unknown")
        n_slots = n_functions = len(record["intercept"])
        n_groups = SCHEMES[record["scheme"]](n_functions).n_groups
        require(n_functions > 1 and n_groups == n_classes, "class_sizes does not match the scheme")
    coef = _floats(record["coef"], "coef", (n_slots, n_support))
    intercept = _floats(record["intercept"], "intercept", (max(n_functions, 1),))
    if kernel["function"] == "precomputed":
        require((support < n_features).all(), "support names a row past the training rows")
        vectors = np.empty((0, 0))
    else:
        vectors = _matrix(record["support_vectors"], "support_vectors", (n_support, n_features))
    if (sigmoids := record.get("sigmoids")) is not None:
        sigmoids = _floats(sigmoids, "sigmoids", (2, n_functions))
    arrays = {"support": support, "coef": coef, "intercept": intercept, "class_sizes": class_sizes}
    rest = {"support_vectors": vectors, "sphere": bool(record["sphere"]), "sigmoids": sigmoids}
    model = from_record({"kernel": kernel, **arrays, **rest, **named})
    require(
        getattr(model.support_vectors, "has_canonical_format", True), "indices are repeated or out of order"
    )
    return model


def linear_record(attributes: dict[str, Any]) -> dict[str, Any]:
    """Takes a linear model's arrays out of its fitted attributes. Users may have set them, in any type."""
    coef, intercept = attributes.pop("coef_"), np.asarray(attributes.pop("intercept_"), np.float64)
    if sparse.issparse(coef):
        rows = checked_csr(coef).astype(np.float64)
        coef = {name: getattr(rows, name) for name in ("data", "indices", "indptr")}
        coef |= {"width": int(rows.shape[1]), "is_matrix": sparse.isspmatrix(rows)}
    sigmoids = np.array([attributes.pop("probA_", ()), attributes.pop("probB_", ())])
    return {
        "coef": coef if isinstance(coef, dict) else np.asarray(coef, np.float64),
        "intercept": intercept if intercept.ndim else float(intercept),
        "sigmoids": sigmoids if sigmoids.size else None,
    }


def linear_attributes(record: dict[str, Any], n_features: int, classes: Array | None) -> dict[str, Any]:
    """A regressor has no `classes`."""
    require(classes is None or (classes.ndim == 1 and len(classes) > 1), "classes_ does not fit the model")
    count = 1 if classes is None or len(classes) == 2 else len(classes)
    shape = (n_features,) if classes is None else (count, n_features)
    if isinstance(coef := _matrix(record["coef"], "coef", shape), dict):
        container = sparse.csr_matrix if coef["is_matrix"] else sparse.csr_array
        coef = container((coef["data"], coef["indices"], coef["indptr"]), shape)
        require(coef.has_canonical_format, "indices are repeated or out of order")
    if not isinstance(intercept := record["intercept"], float) or not math.isfinite(intercept):
        intercept = _floats(intercept, "intercept", (count,))
    if classes is None:
        require(record["sigmoids"] is None, "only a classifier has sigmoids")
        return {"coef_": coef, "intercept_": intercept}
    stored = record["sigmoids"]
    slopes, offsets = np.empty((2, 0)) if stored is None else _floats(stored, "sigmoids", (2, count))
    return {"coef_": coef, "intercept_": intercept, "probA_": slopes, "probB_": offsets}


def _kernel(function: str, gamma: float, coef0: float, degree: int) -> dict[str, Any]:
    require(function in (*BUILT_IN, "precomputed"), f"the kernel {function!r} is unknown")
    in_range = 0 <= gamma < math.inf and math.isfinite(coef0) and 0 <= degree < 2**31
    require(in_range, "the kernel's parameters are out of range")
    return {"function": function, "gamma": float(gamma), "coef0": float(coef0), "degree": int(degree)}


def _matrix(stored: Any, name: str, shape: tuple[int, ...]) -> Any:
    if not isinstance(stored, dict):
        return _floats(stored, name, shape)
    indices, indptr = _indices(stored["indices"], "indices"), _indices(stored["indptr"], "indptr")
    data = _floats(stored["data"], "data", indices.shape)
    require(stored["width"] == shape[-1] and (indices < shape[-1]).all(), "indices do not fit the features")
    is_partition = len(indptr) == shape[0] + 1 and indptr[0] == 0 and indptr[-1] == len(data)
    require(is_partition and (np.diff(indptr) >= 0).all(), "indptr does not divide the values into rows")
    return stored | {"data": data, "indices": indices, "indptr": indptr}


def _indices(array: Any, name: str) -> Array:
    is_vector = isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype.kind == "i"
    require(is_vector and (array >= 0).all(), f"{name} is not a list of whole numbers, 0 or more")
    return array.astype(np.intp)


def _floats(array: Any, name: str, shape: tuple[int, ...]) -> Array:
    require(isinstance(array, np.ndarray) and array.dtype == np.float64, f"{name} is not a float64 array")
    require(array.shape == shape, f"{name} has shape {array.shape}, not {shape}")
    require(np.isfinite(array).all(), f"{name} is not finite")
    return np.ascontiguousarray(array)
