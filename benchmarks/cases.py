"""The cases: `CASES[name].load()` gives X and y, `.model` a class name and `.params` its arguments."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import datasets as data

TOL = 1e-3


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


@dataclass(frozen=True)
class Case:
    dataset: data.Dataset
    model: str
    params: dict[str, Any]
    standardise: bool = False
    csr: bool = False
    n_rows: int | None = None
    divisor: float = 1.0
    only_when_named: bool = False

    def load(self) -> data.Data:
        """X in float64, either C-ordered or CSR with the int32 indices that scikit-learn needs, and y."""
        X, y = self.dataset.read()
        X, y = X[: self.n_rows].astype(np.float64) / self.divisor, y[: self.n_rows].astype(np.float64)
        if self.csr:
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
            return X, y
        X = np.ascontiguousarray(X.toarray() if sparse.issparse(X) else X, np.float64)
        if self.standardise:
            X = standardised(X)
            if self.model.endswith("SVR"):
                y = standardised(y)
        return X, y


CASES = {
    "heart": Case(data.HEART, "SVC", {"C": 1, "gamma": 0.07692}),
    "svmguide1": Case(data.SVMGUIDE1, "SVC", {"C": 2, "gamma": 0.5}, standardise=True),
    "a9a": Case(data.A9A, "SVC", {"C": 1, "gamma": 0.05}),
    "a9a-csr": Case(data.A9A, "SVC", {"C": 1, "gamma": 0.05}, csr=True),
    "w8a-csr": Case(data.W8A, "SVC", {"C": 64, "gamma": 0.007812}, csr=True),
    "ijcnn1": Case(data.IJCNN1, "SVC", {"C": 32, "gamma": 2}),
    "cod-rna": Case(data.COD_RNA, "SVC", {"C": 8, "gamma": 0.25}, standardise=True),
    "magic-hard": Case(data.MAGIC, "SVC", {"C": 1000, "gamma": 0.1}, standardise=True),
    "letter": Case(data.LETTER, "SVC", {"C": 16, "gamma": 4}),
    "fashion-20k": Case(data.FASHION, "SVC", {"C": 10, "gamma": 0.02}, n_rows=20_000, divisor=255),
    "reuters-csr": Case(data.REUTERS, "SVC", {"C": 10, "gamma": 1}, csr=True),
    "sector-csr": Case(data.SECTOR, "SVC", {"C": 10, "gamma": 0.5}, csr=True),
    "magic-poly": Case(
        data.MAGIC, "SVC", {"kernel": "poly", "C": 1, "gamma": 0.1, "coef0": 1}, standardise=True
    ),
    "a9a-linear": Case(data.A9A, "SVC", {"kernel": "linear", "C": 1}),
    "magic-nu": Case(data.MAGIC, "NuSVC", {"nu": 0.35, "gamma": 0.1}, standardise=True),
    "housing": Case(data.HOUSING, "SVR", {"C": 10, "gamma": 0.125}, standardise=True),
    "abalone-nu": Case(data.ABALONE, "NuSVR", {"C": 10, "gamma": 0.125}, standardise=True),
    "mammography": Case(data.MAMMOGRAPHY, "OneClassSVM", {"nu": 0.1, "gamma": 0.2}, standardise=True),
    "fashion-60k": Case(data.FASHION, "SVC", {"C": 10, "gamma": 0.02}, divisor=255, only_when_named=True),
}
