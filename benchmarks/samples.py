"""Real data, cut to sizes at which a whole grid can be searched, with rows set aside for testing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from benchmarks import datasets
from benchmarks.datasets import Dataset

MOST_TEST_ROWS = 10_000
# The 110 cells that Hsu, Chang and Lin advise.
FULL_GRID = {"Cs": 2.0 ** np.arange(-5, 16, 2), "gammas": 2.0 ** np.arange(-15, 4, 2)}


@dataclass(frozen=True)
class Sample:
    """`rows` random rows train, and the others test. Dense columns and a regression's target are standardised."""

    dataset: Dataset
    rows: int
    sparse: bool = False
    regression: bool = False

    def load(self) -> tuple[Any, np.ndarray, Any, np.ndarray]:
        X, y = self.dataset.read()
        order = np.random.default_rng(0).permutation(len(y))
        train, test = np.sort(order[: self.rows]), order[self.rows :][:MOST_TEST_ROWS]
        if self.sparse:
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        else:
            X = X if isinstance(X, np.ndarray) else X.toarray()
            X = StandardScaler().fit(X[train]).transform(X)
        if self.regression:
            y = (y - y[train].mean()) / y[train].std()
        if len(test):
            # Some files are sorted, and scikit-learn's default folds do not shuffle.
            train = order[: self.rows]
        return X[train], y[train], X[test], y[test]


SAMPLES = {
    "svmguide1": Sample(datasets.SVMGUIDE1, 2000),
    "mammography": Sample(datasets.MAMMOGRAPHY, 6000),
    "ijcnn1": Sample(datasets.IJCNN1, 6000),
    "cod-rna": Sample(datasets.COD_RNA, 5500),
    "magic04": Sample(datasets.MAGIC, 2000),
    "a9a": Sample(datasets.A9A, 2000),
    "reuters": Sample(datasets.REUTERS, 3000, sparse=True),
    "letter": Sample(datasets.LETTER, 1500),
    "abalone": Sample(datasets.ABALONE, 800, regression=True),
    "housing": Sample(datasets.HOUSING, 800, regression=True),
}
