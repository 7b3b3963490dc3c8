"""Each way to a model's decision values is taken on the models meant for it, and gives what the definition gives."""

import numpy as np
import pytest
import scipy.sparse
from cases import blobs, pair_values, values
from reference import kernel_matrix, kkt_gap

from widemargin import SVC, SVR, OneClassSVM
from widemargin.model.evaluators import FromPolynomial, FromWeights
from widemargin.model.predictor import predictor_for
from widemargin.model.weights import Weights


@pytest.mark.parametrize("Estimator", [SVC, SVR, OneClassSVM])
@pytest.mark.parametrize(("degree", "coef0"), [(2, 0.0), (3, -0.3), (5, 1.0)])
def test_a_polynomial_multiplied_out_predicts_the_same(Estimator, degree, coef0):
    X, y = blobs(1500, 2, 2, 0.3)
    model = Estimator(kernel="poly", degree=degree, coef0=coef0, gamma=0.3).fit(X + 1, y)
    assert isinstance(predictor_for(model.model_).evaluator, FromPolynomial)
    K = kernel_matrix("poly", X, model.support_vectors_, 0.3, coef0, degree)
    for rows in X, scipy.sparse.csr_array(X):
        np.testing.assert_allclose(values(model, rows), K @ model.dual_coef_[0] + model.intercept_, atol=1e-8)
    np.testing.assert_array_equal([values(model, row[None])[0] for row in X[:40]], values(model, X)[:40])
    with pytest.raises(ValueError, match="overflow"):
        model.predict(X * 1e200)


@pytest.mark.parametrize("scale", [1e-110, 1e107])
def test_a_polynomial_multiplied_out_at_an_extreme_scale(scale):
    X, y = blobs(1500, 2, 2, 0.5)
    model = SVC(kernel="poly", coef0=1, C=0.1).fit(X * scale, y)
    assert kkt_gap(model, X * scale, y) <= model.tol


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_many_small_linear_classes_predict_without_w(spy, container):
    built = spy(Weights, "__init__")
    X, y = blobs(300, 400, 150, 1.0)
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(container(X), y)
    pairs, labels = model.decision_function(X[:30]), model.predict(X[:30])
    assert not built
    np.testing.assert_allclose(pairs, (model.coef_ @ X[:30].T).T + model.intercept_, atol=1e-10)
    np.testing.assert_array_equal(labels, y[:30])


def test_a_linear_model_predicts_through_w():
    X, y = blobs(300, 5, 3, 1.0)
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    assert isinstance(predictor_for(model.model_).evaluator, FromWeights)
    np.testing.assert_allclose(model.decision_function(X), pair_values(model, X), atol=1e-10)
