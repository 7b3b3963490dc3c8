"""The linear models to and from scikit-learn's, and in the tools that read them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cases import X3, each, values, y, y3
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin
from widemargin import SVC, LinearSVC, LinearSVCCV, LinearSVR, LinearSVRCV, from_sklearn, to_sklearn

FRAME = pd.DataFrame(X3, columns=list("abc"))
# Three telling features, and three of noise.
WIDE = np.hstack([X3, np.random.default_rng(1).normal(size=X3.shape)])


@pytest.mark.parametrize(
    ("Estimator", "parameters"),
    [
        (LinearSVC, {}),
        (LinearSVC, {"loss": "hinge", "fit_intercept": False, "class_weight": "balanced"}),
        (LinearSVC, {"penalty": "l1"}),
        (LinearSVC, {"multi_class": "crammer_singer"}),
        (LinearSVR, {"epsilon": 0.1, "intercept_scaling": 2}),
        (LinearSVR, {"loss": "squared_epsilon_insensitive", "fit_intercept": False}),
    ],
)
@pytest.mark.parametrize("target", [y3, y], ids=["three", "two"])
def test_conversion_keeps_the_model_and_leaves_its_input(Estimator, parameters, target):
    Theirs = getattr(svm, Estimator.__name__)
    parameters = parameters | {"C": 0.05, "random_state": 0, "max_iter": 100_000}
    for Source, there, back, Target in (
        (Estimator, to_sklearn, from_sklearn, Theirs),
        (Theirs, from_sklearn, to_sklearn, Estimator),
    ):
        source = Source(**parameters).fit(FRAME, target)
        before, converted = pickle.dumps(source), there(source)
        assert pickle.dumps(source) == before
        assert type(converted) is Target
        assert not np.shares_memory(converted.coef_, source.coef_)
        assert Target is Theirs or np.isnan(converted.duality_gap_)
        for model in converted, back(converted):
            assert_allclose(values(model, FRAME), values(source, FRAME), atol=1e-12)
            assert parameters.items() <= model.get_params().items()
        names = vars(converted).keys()
        assert vars(Target(**parameters).fit(FRAME, target)).keys() == names
        converted.fit(FRAME, target)


def test_a_sparsified_model():
    source = svm.LinearSVC().fit(X3, y3).sparsify()
    for model in from_sklearn(source), to_sklearn(from_sklearn(source)):
        assert model.coef_.format == "csr"
        assert_array_equal(model.predict(X3), source.predict(X3))


@pytest.mark.parametrize("model", [LinearSVC(loss="hinge"), LinearSVR()])
def test_parameters_that_scikit_learn_would_refuse_are_translated(model):
    to_sklearn(model.set_params(dual=False, max_iter=-1, C=0.05).fit(X3, y)).fit(X3, y)


def test_probabilities_are_lost_with_a_warning():
    with pytest.warns(UserWarning, match="no predict_proba"):
        assert not hasattr(to_sklearn(LinearSVC(probability=True).fit(X3, y)), "predict_proba")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda machine: make_pipeline(SelectFromModel(machine), svm.SVC()),
        lambda machine: model_selection.GridSearchCV(machine, {"C": [0.1, 1]}, cv=2),
        lambda machine: CalibratedClassifierCV(machine, cv=2),
        lambda machine: BaggingClassifier(machine, 2, random_state=0),
        lambda machine: RFE(machine, n_features_to_select=3),
        OneVsRestClassifier,
    ],
)
def test_inside_other_estimators(wrap):
    source = wrap(svm.LinearSVC(tol=1e-10)).fit(WIDE, y3)
    converted = from_sklearn(source)
    restored, fitted = to_sklearn(converted), wrap(LinearSVC(tol=1e-10)).fit(WIDE, y3)
    method = "predict_proba" if hasattr(source, "predict_proba") else "decision_function"
    for model, error in (converted, 1e-9), (restored, 1e-9), (fitted, 1e-3):
        assert_allclose(getattr(model, method)(WIDE), getattr(source, method)(WIDE), atol=error)
    assert b"sklearn.svm" not in pickle.dumps(converted)
    assert b"widemargin" not in pickle.dumps(restored)


@pytest.mark.parametrize(
    ("search", "kind"),
    [
        (LinearSVCCV(Cs=[0.1, 1], cv=2), svm.LinearSVC),
        (LinearSVRCV(cv=2), svm.LinearSVR),
        (LinearSVCCV(Cs=[0.1, 1], cv=2, transformer=StandardScaler()), Pipeline),
        (OneVsRestClassifier(LinearSVCCV(Cs=[1], cv=2)), OneVsRestClassifier),
    ],
)
def test_a_search_becomes_its_best_model(search, kind):
    with pytest.raises(NotFittedError):
        to_sklearn(search)
    converted = to_sklearn(search.fit(X3, y3))
    assert type(converted) is kind
    assert_allclose(values(converted, X3), values(search, X3), atol=1e-9)
    assert b"widemargin" not in pickle.dumps(converted)


@pytest.mark.parametrize("Base", [svm.LinearSVC, LinearSVC])
def test_a_subclass_is_copied_as_it_is(Base):
    class Special(Base):
        pass

    source = make_pipeline(SelectFromModel(Special()), svm.SVC()).fit(WIDE, y3)
    converted = from_sklearn(source)
    assert (type(converted[0].estimator_), type(converted[1])) == (Special, SVC)
    if Base is LinearSVC:
        with pytest.warns(UserWarning, match="still needs widemargin, for your subclass Special"):
            restored = to_sklearn(converted)
    else:
        restored = to_sklearn(converted)
    assert (type(restored[0].estimator_), type(restored[1])) == (Special, svm.SVC)
    assert_array_equal(restored.predict(WIDE), source.predict(WIDE))
    with pytest.raises(TypeError, match="subclass"):
        from_sklearn(source[0].estimator_)


def test_patching_is_reversible():
    original = svm.LinearSVC().fit(X3, y)
    try:
        widemargin.patch_sklearn()
        assert (svm.LinearSVC, svm.LinearSVR) == (LinearSVC, LinearSVR)
        assert type(pickle.loads(pickle.dumps(original))) is type(original)
        assert type(to_sklearn(svm.LinearSVC(penalty="l1").fit(X3, y))) is type(original)
    finally:
        widemargin.unpatch_sklearn()
    assert svm.LinearSVC is type(original)


def test_l1_min_c_is_where_the_first_feature_enters():
    least = widemargin.l1_min_c(WIDE, y, fit_intercept=False)
    for factor, count in (0.99, 0), (1.01, 1):
        model = LinearSVC(penalty="l1", C=factor * least, fit_intercept=False).fit(WIDE, y)
        assert SelectFromModel(model, prefit=True).get_support().sum() == count


@pytest.mark.parametrize(("Estimator", "target"), [(LinearSVC, y3), (LinearSVC, y), (LinearSVR, y3)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_export_to_onnx(Estimator, target, fit_intercept):
    import onnxruntime
    import skl2onnx

    rows = X3.astype(np.float32)
    # Bare, since skl2onnx 1.20 fails on a pipeline that ends in a LinearSVC, scikit-learn's own too.
    model = Estimator(fit_intercept=fit_intercept).fit(rows, target)
    graph = skl2onnx.to_onnx(to_sklearn(model), rows[:1])
    session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    assert_allclose(session.run(None, {"X": rows})[0].ravel(), model.predict(rows), atol=1e-4)


@each([LinearSVC, LinearSVR])
def test_libsvms_file_refuses_them(Estimator, tmp_path):
    with pytest.raises(TypeError, match=r"has none\. Use widemargin\.save"):
        widemargin.save_libsvm(Estimator().fit(X3, y), tmp_path / "model")


@each([LinearSVC, LinearSVR])
def test_the_permutation_test_is_scikit_learns(Estimator):
    ours, theirs = (
        module.permutation_test_score(Estimator(), X3, y3, n_permutations=3, cv=2)
        for module in (widemargin, model_selection)
    )
    assert_allclose(np.hstack(ours), np.hstack(theirs))


@each([LinearSVCCV, LinearSVRCV])
def test_a_search_is_plotted_as_a_curve(Estimator):
    search = Estimator(Cs=[0.01, 0.1, 1], cv=2).fit(X3, y3)
    curve, star = widemargin.plot_search(search, Figure().subplots()).lines
    assert_allclose(curve.get_ydata(), search.cv_results_["mean_test_score"])
    assert star.get_xydata().tolist() == [[search.best_index_, search.best_score_]]
