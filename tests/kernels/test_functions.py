"""The kernels that scikit-learn's SVMs lack."""

import numpy as np
import pytest
import scipy.sparse
from cases import ESTIMATORS, X, each, values
from numpy.testing import assert_allclose
from reference import kkt_gap
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel

from widemargin import SVC

DEFINITIONS = {
    "laplacian": lambda A, B: laplacian_kernel(A, B, gamma=0.1),
    "chi2": lambda A, B: chi2_kernel(A, B, gamma=0.1),
    "tanimoto": lambda A, B: 1 - cdist(A > 0, B > 0, "jaccard"),
}


@each(ESTIMATORS)
@pytest.mark.parametrize("kernel", DEFINITIONS)
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_kernels_match_their_definitions(Estimator, kernel, container):
    rng = np.random.default_rng(0)
    rows = (rng.random((500, 40)) < 0.15) * (1.0 if kernel == "tanimoto" else rng.exponential(size=(500, 40)))
    rows[[0, -1]] = 0
    train, test, target = rows[:400], rows[400:], rows[:400, :4].any(axis=1) * 1.0
    model = Estimator(kernel=kernel, gamma=0.1).fit(container(train), target)
    assert kkt_gap(model, train, target) <= model.tol
    twin = Estimator(kernel=DEFINITIONS[kernel], tol=1e-6).fit(train, target)
    assert_allclose(values(model, container(test)), values(twin, test), atol=5e-3)


def test_chi2_refuses_negative_values():
    with pytest.raises(ValueError, match="Negative values"):
        SVC(kernel="chi2").fit(X, X[:, 0] > 0)
    with pytest.raises(ValueError, match="Negative values"):
        SVC(kernel="chi2").fit(np.abs(X), X[:, 0] > 0).predict(scipy.sparse.csr_array(X))
