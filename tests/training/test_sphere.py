"""SVDD: the smallest sphere around the rows."""

import numpy as np
import pytest
from cases import X, dot
from numpy.testing import assert_allclose, assert_array_equal
from reference import kernel_matrix
from sklearn import svm

from widemargin import SVDD, OneClassSVM


@pytest.mark.parametrize("kernel", ["linear", dot])
def test_the_smallest_circle_around_a_rectangle(kernel):
    rows = np.array([[0, 0], [6, 0], [0, 8], [6, 8], [1, 1], [3, 5]]) + 100.0
    model = SVDD(kernel=kernel, nu=1e-3, tol=1e-8).fit(rows)
    assert model.radius_ == pytest.approx(5)
    assert_allclose(model.dual_coef_ @ model.support_vectors_, [[103, 104]])
    assert_allclose(model.decision_function([[103, 104], [113, 104]]), [25, -75], atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_the_decision_value_is_a_difference_of_squared_distances(kernel):
    model = SVDD(kernel=kernel, nu=0.2, gamma=0.5, coef0=1).fit(X[:40])
    gram, centre = kernel_matrix(kernel, X, X, gamma=0.5, coef0=1), np.zeros(60)
    centre[model.support_] = model.dual_coef_[0]
    distances = gram.diagonal() - 2 * gram @ centre + centre @ gram @ centre
    assert_allclose(model.decision_function(X), model.radius_**2 - distances, atol=1e-9)
    assert_allclose(model.score_samples(X), -distances, atol=1e-9)


@pytest.mark.parametrize("nu", [0.01, 0.1, 0.5])
def test_with_rbf_the_sphere_labels_as_the_plane_does(nu):
    train, test = np.random.default_rng(0).normal(size=(2, 700, 3))
    sphere, rows = SVDD(nu=nu).fit(train), np.r_[train, test]
    assert_array_equal(sphere.predict(rows), OneClassSVM(nu=nu).fit(train).predict(rows))
    assert (sphere.predict(test) == svm.OneClassSVM(nu=nu, tol=1e-6).fit(train).predict(test)).mean() > 0.99


def test_the_sphere_refuses_a_precomputed_kernel():
    with pytest.raises(ValueError, match="precomputed"):
        SVDD(kernel="precomputed").fit(X @ X.T)
