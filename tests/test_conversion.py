import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from cases import CLASSIFIERS, REGRESSORS, X3, X, dot, each, make, values, y, y3
from numpy.testing import assert_allclose, assert_array_equal
from reference import dense
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from widemargin import (
    SVC,
    SVCCV,
    SVDD,
    SVR,
    SVRCV,
    OneClassSVM,
    from_sklearn,
    patch_sklearn,
    to_sklearn,
    unpatch_sklearn,
)

FIVE = [*CLASSIFIERS, *REGRESSORS, OneClassSVM]
THIN = np.where(np.abs(X3) > 1.5, X3, 0)
FORMS = {
    "rbf": ({}, X3),
    "poly": ({"kernel": "poly", "degree": 2, "coef0": 1.0, "decision_function_shape": "ovo"}, X3),
    "sigmoid": ({"kernel": "sigmoid", "gamma": 0.05}, X3),
    "linear": ({"kernel": "linear"}, X3),
    "sparse": ({}, scipy.sparse.csr_matrix(THIN)),
    "sparse linear": ({"kernel": "linear"}, scipy.sparse.csr_array(THIN)),
    "precomputed": ({"kernel": "precomputed"}, X3 @ X3.T),
    "function": ({"kernel": dot}, X3),
    "frame": ({}, pd.DataFrame(X3, columns=list("abc"))),
}


def assert_same_model(first, second, rows):
    assert_allclose(values(first, rows), values(second, rows), atol=1e-9)
    if hasattr(first, "classes_"):
        assert_array_equal(first.predict(rows), second.predict(rows))
    for name in "dual_coef_", "intercept_", "n_support_", "coef_", "offset_", "n_iter_":
        assert hasattr(first, name) == hasattr(second, name)
        if hasattr(first, name):
            assert_allclose(dense(getattr(first, name)), dense(getattr(second, name)), atol=1e-9)


@each(FIVE)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("target", [y3, y3 > 0], ids=["three", "two"])
def test_conversion_keeps_the_model_and_leaves_its_input(Estimator, form, target):
    parameters, rows = FORMS[form]
    Theirs = getattr(svm, Estimator.__name__)
    for Source, there, back, Target in (
        (Estimator, to_sklearn, from_sklearn, Theirs),
        (Theirs, from_sklearn, to_sklearn, Estimator),
    ):
        source = make(Source, **parameters).fit(rows, target)
        before = pickle.dumps(source)
        converted = there(source)
        assert pickle.dumps(source) == before
        assert type(converted) is Target
        assert_same_model(source, converted, rows)
        assert_same_model(source, back(pickle.loads(pickle.dumps(converted))), rows)
        # Its parameters are valid on the other side.
        converted.fit(rows, target)


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_a_model_without_support_vectors(container):
    rows = container(X)
    assert_allclose(to_sklearn(SVR().fit(rows, 0.05 * y)).predict(rows), 0.025)
    assert_allclose(from_sklearn(svm.SVR().fit(rows, 0.05 * y)).predict(rows), 0.025)


def test_64_bit_indices_are_narrowed_for_libsvm():
    rows = scipy.sparse.csr_array(THIN)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    model = SVC().fit(rows, y3)
    assert_same_model(model, to_sklearn(model), THIN)


def test_a_class_without_weight():
    model = SVC().fit(X3, y3, sample_weight=y3 != 0)
    assert_same_model(model, to_sklearn(model), X3)
    with pytest.raises(ValueError, match="one had no weight"):
        from_sklearn(svm.SVC().fit(X3, y3, sample_weight=y3 != 0))


def test_an_imported_model_has_no_gap_until_it_is_refitted():
    model = from_sklearn(svm.SVC(tol=1e-4).fit(X, y))
    assert np.isnan(model.kkt_gap_)
    model.set_params(warm_start=True, tol=1e-3).fit(X, y)
    assert model.kkt_gap_ <= 1e-3
    assert model.n_iter_ == 0


@pytest.mark.parametrize(
    "wrap",
    [
        lambda machine: make_pipeline(StandardScaler(), make_pipeline(machine)),
        lambda machine: GridSearchCV(machine, {"C": [1, 10]}, cv=2),
        lambda machine: CalibratedClassifierCV(machine, cv=2),
        OneVsRestClassifier,
    ],
)
def test_machines_inside_other_estimators(wrap):
    source = wrap(svm.SVC()).fit(X3, y3)
    converted = from_sklearn(source)
    restored = to_sklearn(converted)
    method = "predict_proba" if hasattr(source, "predict_proba") else "decision_function"
    for model in converted, restored:
        assert_allclose(getattr(model, method)(X3), getattr(source, method)(X3), atol=1e-9)
    mentions_us = [b"widemargin" in pickle.dumps(model) for model in (source, converted, restored)]
    assert mentions_us == [False, True, False]
    assert b"sklearn.svm" not in pickle.dumps(converted)


GRID = {"Cs": [1, 10], "gammas": [0.3], "cv": 2}


class Wrapper:
    """A user's own step, which scikit-learn's base class plays no part in."""

    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        self.model.fit(X, y)
        return self

    def predict(self, X):
        return self.model.predict(X)


@pytest.mark.parametrize(
    ("build", "kind"),
    [
        (lambda: SVCCV(**GRID), svm.SVC),
        (lambda: SVRCV(**GRID, epsilons=[0.1]), svm.SVR),
        (lambda: SVCCV(**GRID, transformer=StandardScaler()), Pipeline),
        (lambda: SVCCV(**GRID, transformer=RFE(SVC(kernel="linear"), n_features_to_select=2)), Pipeline),
        (lambda: make_pipeline(StandardScaler(), SVCCV(**GRID)), Pipeline),
        (lambda: OneVsRestClassifier(SVCCV(**GRID, transformer=StandardScaler())), OneVsRestClassifier),
        (lambda: CalibratedClassifierCV(SVCCV(**GRID), cv=2), CalibratedClassifierCV),
        (lambda: GridSearchCV(make_pipeline(SVC()), {"svc": [SVC(), SVCCV(**GRID)]}, cv=2), GridSearchCV),
        (lambda: make_pipeline(FunctionTransformer(SVC().fit(X3, y3).decision_function), SVC()), Pipeline),
        (lambda: Wrapper(SVCCV(**GRID)), Wrapper),
    ],
)
def test_nothing_of_ours_is_left_after_converting(build, kind):
    source = build().fit(X3, y3)
    converted = to_sklearn(source)
    assert type(converted) is kind
    assert_allclose(values(converted, X3), values(source, X3), atol=1e-9)
    assert b"widemargin" not in pickle.dumps(vars(converted))
    assert b"widemargin" in pickle.dumps(vars(source))


def test_a_scikit_learn_without_probabilities(monkeypatch):
    theirs = svm.SVC().fit(X, y)
    expected = theirs.decision_function(X)
    for name in "_probA", "_probB":
        vars(theirs).pop(name, None)
    assert_allclose(from_sklearn(theirs).decision_function(X), expected, atol=1e-9)

    ours, names = SVC(probability=True).fit(X, y), svm.SVC().get_params().keys() - {"probability"}
    monkeypatch.setattr(svm.SVC, "_get_param_names", classmethod(lambda _: sorted(names)))
    with pytest.warns(UserWarning, match="no predict_proba"):
        assert_allclose(to_sklearn(ours).decision_function(X), ours.decision_function(X), atol=1e-9)


def test_what_cannot_be_converted():
    class Special(svm.SVC):
        pass

    class SpecialSearch(SVCCV):
        pass

    altered = svm.SVC().fit(X, y)
    altered.support_vectors_ = altered.support_vectors_[:3]
    for convert, model, error, message in [
        (from_sklearn, svm.SVC(), NotFittedError, "not fitted"),
        (to_sklearn, make_pipeline(SVC()), NotFittedError, "not fitted"),
        (from_sklearn, StandardScaler().fit(X), TypeError, "nothing to convert"),
        (from_sklearn, Special().fit(X, y), TypeError, "subclass"),
        (from_sklearn, altered, ValueError, "altered"),
        (to_sklearn, SVCCV(), NotFittedError, "not fitted"),
        (to_sklearn, SVCCV(**GRID, refit=False).fit(X, y), NotFittedError, "refit=False"),
        (to_sklearn, SpecialSearch(**GRID).fit(X, y), TypeError, "subclass"),
        (to_sklearn, SVDD().fit(X), TypeError, "no SVDD"),
        (to_sklearn, SVC(kernel="laplacian").fit(X, y), ValueError, "no 'laplacian' kernel"),
    ]:
        with pytest.raises(error, match=message):
            convert(model)


def test_patching_is_reversible():
    original = svm.SVC().fit(X, y)
    try:
        patch_sklearn()
        patch_sklearn()
        assert [getattr(svm, Estimator.__name__) for Estimator in FIVE] == FIVE
        assert type(pickle.loads(pickle.dumps(original))) is type(original)
        assert type(to_sklearn(svm.SVC().fit(X, y))) is type(original)
    finally:
        unpatch_sklearn()
    unpatch_sklearn()
    assert svm.SVC is type(original)


@pytest.mark.parametrize("target", [y3, y], ids=["three", "two"])
def test_export_to_onnx(target):
    import onnxruntime
    import skl2onnx

    rows = X3.astype(np.float32)
    pipeline = make_pipeline(StandardScaler(), SVC()).fit(rows, target)
    graph = skl2onnx.to_onnx(to_sklearn(pipeline), rows[:1], options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    labels, scores = session.run(None, {"X": rows})
    assert_array_equal(labels, pipeline.predict(rows))
    expected = pipeline.decision_function(rows)
    # A binary graph returns the score, then its negative.
    assert_allclose(scores if expected.ndim == 2 else scores[:, 0], expected, atol=1e-4)
