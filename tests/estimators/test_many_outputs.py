"""A function for each class, label or output, against scikit-learn's wrappers over LIBSVM."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from many_outputs import KINDS, ours, problem, values, wrapped
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier

from widemargin import SVC, SVR, NuSVC, costs, save_libsvm, to_sklearn

STRICT = {"tol": 1e-7, "gamma": 0.2}
every_kind = pytest.mark.parametrize("kind", KINDS)
classifiers = pytest.mark.parametrize("kind", KINDS[:2])


def assert_alike(model, reference, X, atol=1e-4):
    assert_allclose(values(model, X), values(reference, X), atol=atol, strict=True)


@every_kind
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_it_equals_the_wrapper(kind, form, kernel):
    X, y = problem(kind)
    X, new = form(X), form(problem(kind, seed=1)[0])
    model, reference = (make(kind, kernel=kernel, **STRICT).fit(X, y) for make in (ours, wrapped))
    assert_alike(model, reference, new)
    assert model.dual_coef_.shape == (4, len(set(model.support_)))
    assert model.n_support_.sum() == len(model.support_)
    assert model.n_iter_.shape == (4,)
    assert_allclose(model.intercept_, [one.intercept_[0] for one in reference.estimators_], atol=1e-4)
    if kernel == "linear":
        coef = sparse.vstack([sparse.csr_array(one.coef_) for one in reference.estimators_])
        assert_allclose(sparse.csr_array(model.coef_).toarray(), coef.toarray(), atol=1e-4)
    if kind in KINDS[:2]:
        assert_array_equal(model.predict(new), reference.predict(new), strict=True)
        assert_array_equal(model.classes_, reference.classes_, strict=True)


@every_kind
@pytest.mark.parametrize("kernel", ["precomputed", rbf_kernel])
def test_given_kernels(kind, kernel):
    X, y = problem(kind)
    given = rbf_kernel(X) if kernel == "precomputed" else X
    model = ours(kind, kernel=kernel, tol=1e-7).fit(given, y)
    assert_allclose(values(model, given[:9]), values(wrapped(kind, **STRICT).fit(X, y), X[:9]), atol=1e-4)


@every_kind
def test_weights_and_rows_that_repeat_with_other_targets(kind):
    X, y = problem(kind, rows=400)
    X[200:], weights = X[:200], 1 + np.arange(400) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        reference = wrapped(kind, **STRICT)
        reference.estimator.set_fit_request(sample_weight=True)
        reference.fit(X, y, sample_weight=weights)
    assert_alike(ours(kind, **STRICT).fit(X, y, weights), reference, X)


@pytest.mark.parametrize(
    ("kind", "class_weight"), [("ovr", "balanced"), ("multilabel", "balanced"), ("multilabel", {1: 5})]
)
def test_class_weights_act_within_each_problem(kind, class_weight):
    X, y = problem(kind, rows=400)
    X[300:] = X[:100]
    model, reference = (make(kind, class_weight=class_weight, **STRICT).fit(X, y) for make in (ours, wrapped))
    assert_alike(model, reference, X)
    assert_allclose(model.class_weight_, [one.class_weight_ for one in reference.estimators_])


def test_a_dict_weighs_a_class_in_every_problem():
    X, y = problem("ovr")
    weights = np.where(y == "class 1", 5, 1)
    model = ours("ovr", class_weight={"class 1": 5}, **STRICT).fit(X, y)
    expected = [
        svm.SVC(**STRICT).fit(X, y == label, weights).decision_function(X) for label in model.classes_
    ]
    assert_allclose(model.decision_function(X).T, expected, atol=1e-4)


def test_two_classes_give_the_binary_model():
    X, y = problem("ovr", outputs=2)
    assert_array_equal(ours("ovr").fit(X, y).decision_function(X), SVC().fit(X, y).decision_function(X))


@pytest.mark.parametrize("kind", ["multilabel", "svr"])
@pytest.mark.parametrize(
    "form", [pd.DataFrame, np.ndarray.tolist, sparse.csc_array, np.asfortranarray, np.float32]
)
@pytest.mark.parametrize("outputs", [2, 3])
def test_forms_of_y(kind, form, outputs):
    X, y = problem(kind, outputs=outputs)
    y = np.round(8 * y) / 8
    predicted = ours(kind).fit(X, form(y)).predict(X)
    if kind == "multilabel" and form is sparse.csc_array:
        assert predicted.format == "csr"
        predicted = predicted.toarray()
    assert_array_equal(predicted, ours(kind).fit(X, y).predict(X), strict=True)
    assert predicted.shape == y.shape


def test_a_frame_of_sparse_columns():
    X, y = problem("multilabel")
    frame = pd.DataFrame(y).astype(pd.SparseDtype(int, 0))
    assert_array_equal(SVC().fit(X, frame).predict(X), SVC().fit(X, y).predict(X))


@pytest.mark.parametrize("model", [SVC(), SVR()])
def test_a_single_column_is_a_vector_even_after_many(model):
    X, y = problem("multilabel")
    model.fit(X, sparse.csr_array(y))
    with pytest.warns(DataConversionWarning):
        assert model.fit(X, y[:, :1]).predict(X).shape == (len(X),)


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (SVC(), lambda y: 2 * y, r"only 0 and 1, but y\[\d+, \d\] is 2"),
        (SVC(), lambda y: 2 * y - 1, "only 0 and 1"),
        (SVC(), lambda y: y.astype(str), "only 0 and 1"),
        (SVC(), lambda y: y[1:], "inconsistent numbers"),
        (SVR(), lambda y: np.where(y, np.nan, 0), "NaN"),
        (NuSVC(), lambda y: y, "NuSVC takes one label for each row"),
        (SVC(class_weight={2: 3}), lambda y: y, "rows that lack a label"),
        (SVC(class_weight={0: 0}), lambda y: y, "positive factors"),
        (SVC(multi_class="all"), lambda y: y, "'ovo' or 'ovr'"),
    ],
)
def test_refusals(model, change, message):
    X, y = problem("multilabel")
    with pytest.raises(ValueError, match=message):
        model.fit(X, change(y))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_label_that_is_always_on_or_off(kernel):
    X, y = problem("multilabel", outputs=5)
    # The third is on only in a row of no weight, and the fourth in a row that some fold lacks.
    y[:, :4] = 1, 0, 0, 0
    y[0, 2] = y[1, 3] = 1
    model = SVC(kernel=kernel, probability=True).fit(X, y, np.arange(len(X)) > 0)
    assert (model.predict(100 * X)[:, :3] == (1, 0, 0)).all()
    assert (model.predict_proba(100 * X)[:, :3] == (1, 0, 0)).all()
    assert 0 < model.predict_proba(X)[:, 3].mean() < 0.1
    assert (SVC(kernel=kernel).fit(X, y[:, :2]).predict(X) == (1, 0)).all()


def test_a_class_of_no_weight_is_never_predicted():
    X, y = problem("ovr")
    model = ours("ovr", kernel="linear", probability=True).fit(X, y, y != "class 0")
    rest = ours("ovr", kernel="linear").fit(X[y != "class 0"], y[y != "class 0"])
    assert_array_equal(model.predict(X), rest.predict(X))
    assert not model.predict_proba(1e4 * X)[:, 0].any()
    assert_allclose(model.predict_proba(1e4 * X).sum(axis=1), 1)


def test_probabilities_against_the_rest():
    X, y = problem("ovr", rows=1500)
    model, paired = (SVC(multi_class=name, probability=True).fit(X[:500], y[:500]) for name in ("ovr", "ovo"))
    chances = model.predict_proba(X[500:])
    assert_allclose(chances.sum(axis=1), 1)
    assert (model.classes_[chances.argmax(axis=1)] == model.predict(X[500:])).mean() > 0.93
    assert log_loss(y[500:], chances) < 1.15 * log_loss(y[500:], paired.predict_proba(X[500:]))


def test_each_label_has_the_probability_of_its_own_model():
    X, y = problem("multilabel")
    splits = list(sklearn.model_selection.KFold(3).split(X))
    model = SVC(probability=True, cv=splits, class_weight="balanced", **STRICT)
    expected = OneVsRestClassifier(model).fit(X, y).predict_proba(X)
    assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=1e-4)


@every_kind
def test_limits_and_warm_starts(kind):
    X, y = problem(kind, rows=400)
    model = ours(kind, max_iter=20, warm_start=True, **STRICT)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert (model.fit(X, y).n_iter_ == 20).all()
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_iter=-1, max_time=1e-9).fit(X, y)
    assert_alike(model.set_params(max_time=None).fit(X, y), wrapped(kind, **STRICT).fit(X, y), X)
    assert model.set_params(tol=1e-4).fit(X, y).n_iter_.sum() == 0


@classifiers
def test_a_function_that_was_never_begun_is_off(kind, monkeypatch):
    monkeypatch.setattr(costs, "FEW_PAIRS", 0)
    X, y = problem(kind)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert (ours(kind, max_time=1e-9).fit(X, y).decision_function(X) == -1).all()


@every_kind
def test_other_formats_refuse_it(kind, tmp_path):
    model = ours(kind).fit(*problem(kind))
    with pytest.raises(ValueError, match="cannot hold a model that is one against the rest"):
        save_libsvm(model, tmp_path / "model")
    with pytest.raises(ValueError, match="OneVsRestClassifier or MultiOutputRegressor"):
        to_sklearn(model)
