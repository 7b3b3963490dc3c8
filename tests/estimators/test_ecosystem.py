"""The estimators inside scikit-learn's tools, against scikit-learn's own classes in the same place."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from cases import CLASSIFIERS, ESTIMATORS, REGRESSORS, X3, X, each, make, values, y, y3
from numpy.testing import assert_allclose, assert_array_equal
from reference import dense
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin
from widemargin import SVC, OneClassSVM

FIVE = [*CLASSIFIERS, *REGRESSORS, OneClassSVM]


def both(Estimator, **parameters):
    return [make(cls, tol=1e-8, **parameters) for cls in (Estimator, getattr(svm, Estimator.__name__))]


@each(FIVE)
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_parameters_and_attributes_are_scikit_learns(Estimator, kernel):
    ours, theirs = (model.fit(X3, y3) for model in both(Estimator, kernel=kernel))
    assert isinstance(ours, type(theirs))
    different = {name for name, value in theirs.get_params().items() if ours.get_params()[name] != value}
    assert different <= {"cache_size", "probability"}
    for name in vars(theirs):
        if name.endswith("_") and not name.startswith("_"):
            assert type(getattr(ours, name)) is type(getattr(theirs, name)), name
    assert_array_equal(ours.support_, theirs.support_)
    assert_allclose(dense(ours.dual_coef_), theirs.dual_coef_, atol=1e-3)
    assert_allclose(values(ours, X), values(theirs, X), atol=1e-3)
    assert Estimator(**theirs.get_params()).fit(X3, y3).fit_status_ == 0


def test_one_import_serves_for_the_linear_names():
    assert issubclass(widemargin.LinearSVC, svm.LinearSVC)
    assert issubclass(widemargin.LinearSVR, svm.LinearSVR)
    assert widemargin.l1_min_c is svm.l1_min_c


def test_the_inherited_solver_refuses_a_class_that_it_would_mislabel():
    X, y = np.arange(18.0).reshape(9, 2), np.arange(9) // 3
    with pytest.raises(ValueError, match="weight 0"):
        widemargin.LinearSVC("l1").fit(X, y, sample_weight=y > 0)


@each(CLASSIFIERS + REGRESSORS)
def test_model_selection(Estimator):
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), model), {f"{Estimator.__name__.lower()}__gamma": [0.1, 1]}, cv=3
        )
        .fit(X3, y3)
        .cv_results_["mean_test_score"]
        for model in both(Estimator)
    )
    assert_allclose(ours, theirs, atol=1e-4)
    ours, theirs = (
        cross_val_score(model, X3 @ X3.T, y3, cv=3) for model in both(Estimator, kernel="precomputed")
    )
    assert_allclose(ours, theirs, atol=1e-4)


@each(CLASSIFIERS)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: CalibratedClassifierCV(model, cv=3, ensemble=False),
        OneVsRestClassifier,
        lambda model: BaggingClassifier(
            model, n_estimators=3, bootstrap=False, max_features=2, random_state=0
        ),
    ],
)
def test_meta_classifiers(Estimator, wrap):
    ours, theirs = (wrap(model).fit(X3, y3) for model in both(Estimator))
    method = "decision_function" if hasattr(theirs, "decision_function") else "predict_proba"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)


@each(CLASSIFIERS)
def test_bagging_by_weights_is_bagging_by_repeats(Estimator):
    bag = BaggingClassifier(Estimator(tol=1e-8), n_estimators=3, random_state=0).fit(X3, y3)
    for member, rows in zip(bag.estimators_, bag.estimators_samples_, strict=True):
        assert_allclose(values(member, X), values(clone(member).fit(X3[rows], y3[rows]), X), atol=1e-6)


@each(CLASSIFIERS + REGRESSORS)
def test_feature_elimination(Estimator):
    ours, theirs = (
        RFE(model, n_features_to_select=1).fit(X, y) for model in both(Estimator, kernel="linear")
    )
    assert_array_equal(ours.ranking_, theirs.ranking_)


@each(ESTIMATORS)
@pytest.mark.parametrize("library", [pd, pl])
def test_frames(Estimator, library):
    frame = library.DataFrame(dict(zip("abc", X.T, strict=True)))
    model = Estimator().fit(frame, library.Series(y), sample_weight=library.Series(1.0 + y))
    assert_array_equal(values(model, frame), values(Estimator().fit(X, y, 1.0 + y), X))
    if not hasattr(StandardScaler().fit(frame), "feature_names_in_"):
        pytest.skip("This scikit-learn is too old to read the column names of this Polars.")
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a", "c"]])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("Series", [pd.Series, pl.Series, pd.Categorical, list])
def test_text_labels(Series):
    names = np.array(["c", "a", "b"])[y3]
    assert list(SVC(C=100).fit(X3, Series(names.tolist())).predict(X3)) == list(names)


@each(ESTIMATORS)
def test_pickling_after_prediction(Estimator):
    model = Estimator().fit(X3, y3)
    expected = values(model, X)
    assert_array_equal(values(pickle.loads(pickle.dumps(model)), X), expected)


def test_a_subclass_with_its_own_parameters():
    class Scaled(SVC):
        def __init__(self, factor=1.0, C=1.0):
            super().__init__(C=C, gamma=0.5)
            self.factor = factor

        def fit(self, X, y):
            return super().fit(X * self.factor, y)

    model = clone(Scaled(factor=2.0, C=3.0)).fit(X, y)
    assert model.get_params() == {"factor": 2.0, "C": 3.0}
    assert_array_equal(values(model, X), values(SVC(C=3.0, gamma=0.5).fit(2 * X, y), X))


@each(ESTIMATORS)
def test_metadata_routing(Estimator):
    weights = 1.0 + y3
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(Estimator().set_fit_request(sample_weight=True))
        routed = clone(pipeline).fit(X, y, sample_weight=weights)
    assert_array_equal(values(routed, X), values(Estimator().fit(X, y, weights), X))


@each(ESTIMATORS)
def test_a_failed_fit_keeps_the_earlier_model(Estimator):
    model = Estimator().fit(X, y)
    expected = values(model, X)
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X[:, :2], y3, sample_weight=[1, 2])
    assert_array_equal(values(model, X), expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("C", 0),
        ("gamma", "fast"),
        ("kernel", "RBF"),
        ("tol", np.nan),
        ("max_time", -1),
        ("n_jobs", 0),
        ("degree", 2.5),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter of SVC must be .* Got {value!r}"):
        SVC(**{name: value}).fit(X, y)
