"""Given a grid, SVCCV and SVRCV give what GridSearchCV gives over scikit-learn's estimators."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from cases import X3, X, dot, y, y3
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics, svm
from sklearn import model_selection as selection
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from widemargin import SVC, SVCCV, SVRCV
from widemargin.model_selection import cross_fit
from widemargin.operators.resident import Resident

TOL = 1e-7
GRID = {"Cs": [4, 0.3], "gammas": [0.1, 0.9]}
TARGET = np.sin(2 * X[:, 0]) + X[:, 1]
WEIGHTS = np.random.default_rng(1).uniform(0.2, 3, 60)
GROUPS = np.arange(60) // 5
NOISY3 = (X3 + X) / 2


def peer_of(search, base=svm):
    """The GridSearchCV that a search stands for."""
    given = search.get_params(deep=False)
    plain = base.SVR if isinstance(search, SVRCV) else base.SVC
    shared = {"kernel", "degree", "coef0", "tol", "class_weight", "break_ties"} & given.keys()
    grid = {
        name: given[name + "s"] for name in ("C", "gamma", "epsilon") if given.get(name + "s") is not None
    }
    estimator = plain(**{name: given[name] for name in shared})
    if search.transformer is not None:
        estimator = Pipeline([("transformer", search.transformer), ("svm", estimator)])
        grid = {f"svm__{name}": values for name, values in grid.items()}
    return selection.GridSearchCV(estimator, grid, cv=search.cv, scoring=search.scoring, refit=search.refit)


def assert_same_search(search, rows, target, peer=None, **extra):
    peer = (peer or peer_of(search)).fit(rows, target, **extra)
    ours, theirs = search.fit(rows, target, **extra).cv_results_, peer.cv_results_
    assert {key.replace("svm__", "") for key in theirs} == ours.keys()
    assert [list(point.values()) for point in ours["params"]] == [
        list(point.values()) for point in theirs["params"]
    ]
    for key in theirs:
        if "_test_" in key and not key.startswith("rank"):
            np.testing.assert_allclose(ours[key], theirs[key], atol=2e-5, err_msg=key)
    assert search.best_index_ == peer.best_index_
    assert search.score(rows, target) == pytest.approx(peer.score(rows, target), abs=2e-5)
    return peer


# scikit-learn's scorers weigh the held-out rows from version 1.7.
weighs_scores = pytest.mark.skipif(sklearn.__version__.startswith("1.6"), reason="needs scikit-learn 1.7")


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize(("rows", "target"), [(X, y), (NOISY3, np.array(["b", "c", "a"])[y3])])
def test_classification(rows, target, form):
    search = SVCCV(**GRID, tol=TOL)
    peer = assert_same_search(search, form(rows), target)
    assert search.best_params_ == peer.best_params_
    assert search.best_score_ == pytest.approx(peer.best_score_)
    assert search.n_splits_ == 5
    assert list(search.cv_results_) == list(peer.cv_results_)
    for key in "rank_test_score", "param_C", "param_gamma":
        np.testing.assert_array_equal(search.cv_results_[key], peer.cv_results_[key], strict=True)
    np.testing.assert_array_equal(search.predict(form(rows)), peer.predict(form(rows)))
    np.testing.assert_allclose(search.decision_function(rows), peer.decision_function(form(rows)), atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_regression(form):
    assert_same_search(SVRCV(**GRID, epsilons=[0.3, 0], tol=TOL), form(X), TARGET)


def test_the_best_model_lends_its_attributes():
    search = SVCCV(Cs=[0.1, 3], kernel="linear", tol=TOL)
    best = assert_same_search(search, NOISY3, y3).best_estimator_
    np.testing.assert_allclose(search.coef_, best.coef_, atol=1e-4)
    np.testing.assert_allclose(search.intercept_, best.intercept_, atol=1e-4)
    np.testing.assert_array_equal(search.support_, best.support_)
    assert type(search.best_estimator_) is SVC


@pytest.mark.parametrize(
    ("rows", "parameters"),
    [
        (X @ X.T, {"kernel": "precomputed", "scoring": "roc_auc"}),
        (X @ X.T, {"kernel": "precomputed"}),
        (X, {"kernel": dot}),
        (X, {"kernel": dot, "scoring": "roc_auc"}),
        (X, {"kernel": "poly", "degree": 2, "coef0": 1, "gammas": [0.1, 0.5]}),
        (X * [1, 2, 3], {"gammas": ["scale", 0.3, "auto"], "scoring": "neg_mean_squared_error"}),
    ],
)
def test_kernels_and_named_gammas(rows, parameters):
    assert_same_search(SVCCV(Cs=[0.3, 2], tol=TOL, **parameters), rows, y)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_wide_rows_are_measured_once(spy, kernel):
    rows = np.random.default_rng(2).normal(size=(60, 3000)) + 0.1 * y[:, None]
    built = spy(Resident, "__init__")
    gammas = [1e-5, 3e-4] if kernel == "rbf" else None
    search = SVCCV(Cs=[0.5, 8], gammas=gammas, kernel=kernel, scoring="roc_auc", tol=TOL, refit=False)
    search.fit(rows, y)
    assert len({id(call.arguments[1]) for call in built}) == 1
    assert_same_search(search.set_params(refit=True), rows, y)


def test_many_rows_with_duplicates_at_the_default_tolerance():
    random = np.random.default_rng(3)
    rows = random.normal(size=(1200, 3)).round(0) + random.integers(2, size=(1200, 1)) / 3
    target = rows[:, 0] * rows[:, 1] + random.normal(size=1200) > 0
    search = SVCCV(Cs=[0.1, 2, 30], gammas=[0.05, 1], cv=3).fit(rows, target)
    expected = peer_of(search).fit(rows, target).cv_results_["mean_test_score"]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected, atol=0.003)


@weighs_scores
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_weights_train_and_score(scoring):
    assert_same_search(SVCCV(**GRID, scoring=scoring, tol=TOL), NOISY3, y3, sample_weight=WEIGHTS)
    search = SVRCV(**GRID, epsilons=[0.1], scoring=scoring, tol=TOL)
    assert_same_search(search, X, TARGET, sample_weight=WEIGHTS)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 4}])
def test_class_weights_come_from_the_training_rows(class_weight):
    def mean_value(model, rows, target):
        return model.decision_function(rows).mean()

    order = np.argsort(X[:, 0])
    search = SVCCV(**GRID, class_weight=class_weight, cv=selection.KFold(3), scoring=mean_value, tol=TOL)
    assert_same_search(search, X[order], y[order])


@pytest.mark.parametrize("class_weight", [None, {0: 0}])
def test_a_named_gamma_counts_each_training_row_as_often_as_it_is_listed(class_weight):
    train = np.random.default_rng(0).integers(40, size=50)
    search = SVCCV(Cs=[1], gammas=["scale"], cv=[(train, np.arange(40, 60))], class_weight=class_weight)
    search.set_params(scoring=lambda model, rows, target: model.gamma_).fit(X3, y3)
    assert search.best_score_ == pytest.approx(1 / (3 * X3[train].var()))


def test_break_ties():
    assert_same_search(SVCCV(**GRID, break_ties=True, tol=TOL), X, np.arange(60) % 5)


@pytest.mark.parametrize(
    "cv",
    [
        3,
        selection.ShuffleSplit(3, train_size=30, test_size=10, random_state=0),
        selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        selection.TimeSeriesSplit(3),
        selection.PredefinedSplit(np.arange(60) % 3 - 1),
        [(list(range(40)), list(range(40, 60)))],
        [(np.arange(60) < 35, np.arange(60) >= 35)],
        [(np.random.default_rng(0).integers(40, size=50), np.arange(40, 60))],
    ],
)
def test_forms_of_cv(cv):
    assert_same_search(SVCCV(**GRID, cv=cv, tol=TOL), X, y)


def test_leave_one_out_and_a_generator_of_splits():
    peer = assert_same_search(
        SVCCV(Cs=[1], gammas=[0.5], cv=selection.LeaveOneOut(), tol=TOL), X[:25], y[:25]
    )
    search = SVCCV(Cs=[1], gammas=[0.5], cv=selection.LeaveOneOut().split(X[:25])).fit(X[:25], y[:25])
    assert search.best_score_ == pytest.approx(peer.best_score_)
    with pytest.raises(ValueError, match="only once"):
        search.fit(X[:25], y[:25])


def test_groups():
    assert_same_search(SVCCV(**GRID, cv=selection.GroupKFold(4), tol=TOL), X, y, groups=GROUPS)


@pytest.mark.parametrize(
    ("search", "splitter"),
    [(SVCCV(), selection.StratifiedGroupKFold), (SVRCV(epsilons=[0.1]), selection.GroupKFold)],
)
def test_a_number_of_folds_keeps_groups_together(search, splitter):
    search.set_params(**GRID, cv=3, tol=TOL)
    assert_same_search(search, X, y, peer_of(search).set_params(cv=splitter(3)), groups=GROUPS)


def two_metrics(model, rows, target):
    return {"right": (model.predict(rows) == target).mean(), "few": -model.n_support_.sum()}


@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        ("accuracy", True),
        ("average_precision", True),
        (metrics.make_scorer(metrics.fbeta_score, beta=2), True),
        (["accuracy", "roc_auc"], "roc_auc"),
        (("f1", "roc_auc"), "f1"),
        ({"area": "roc_auc", "kappa": metrics.make_scorer(metrics.cohen_kappa_score)}, "kappa"),
        (two_metrics, "few"),
        (None, lambda results: int(results["mean_test_score"].argmin())),
    ],
)
def test_forms_of_scoring(scoring, refit):
    assert_same_search(SVCCV(**GRID, cv=3, scoring=scoring, refit=refit, tol=TOL), X, y)


def share_right(truth, guess):
    return (truth == guess).mean()


@weighs_scores
@pytest.mark.parametrize(
    "scorer", [metrics.make_scorer(share_right), lambda model, rows, truth: model.score(rows, truth)]
)
def test_a_scorer_that_takes_no_weights_goes_without(scorer):
    search = SVCCV(**GRID, cv=3, scoring={"plain": scorer, "f1": "f1"}, refit="plain", tol=TOL)
    with pytest.warns(UserWarning, match="'plain'.* takes no sample_weight"):
        search.fit(X, y, WEIGHTS)
    peer = peer_of(search).set_params(scoring={"plain": metrics.make_scorer(share_right), "f1": "f1"})
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert_same_search(search, X, y, peer, sample_weight=WEIGHTS)


def test_a_scorer_may_decline_weights():
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = metrics.make_scorer(metrics.accuracy_score).set_score_request(sample_weight=False)
        search = SVCCV(**GRID, scoring=scorer, tol=TOL)
        peer = peer_of(search)
        peer.estimator.set_fit_request(sample_weight=True)
        assert_same_search(search, X, y, peer, sample_weight=WEIGHTS)


@pytest.mark.parametrize("transformer", [None, StandardScaler()])
def test_a_scorer_of_probabilities_gets_them_calibrated_within_the_fold(transformer):
    cv, search = selection.GroupKFold(3), SVCCV(Cs=[2], gammas=[0.3], probability=True, tol=TOL)
    search.set_params(cv=cv, scoring="neg_log_loss", transformer=transformer).fit(X, y, groups=GROUPS)
    for fold, (train, test) in enumerate(cv.split(X, y, GROUPS)):
        rows = X if transformer is None else StandardScaler().fit(X[train]).transform(X)
        model = SVC(C=2, gamma=0.3, probability=True, tol=TOL).fit(
            rows[train], y[train], groups=GROUPS[train]
        )
        loss = metrics.log_loss(y[test], model.predict_proba(rows[test]))
        assert search.cv_results_[f"split{fold}_test_score"] == pytest.approx([-loss], abs=1e-5)
    np.testing.assert_allclose(np.exp(search.predict_log_proba(X)), search.best_estimator_.predict_proba(X))


def test_selecting_features_within_folds_finds_nothing_in_noise():
    noise, target = np.random.default_rng(0).normal(size=(60, 5000)), np.arange(60) % 2
    search = SVCCV(Cs=[0.1, 1], kernel="linear", tol=TOL)
    assert search.fit(SelectKBest(k=50).fit_transform(noise, target), target).best_score_ > 0.95
    assert_same_search(search.set_params(transformer=SelectKBest(k=50)), noise, target)
    assert search.best_score_ < 0.65
    assert search.coef_.shape == (1, 50)
    assert search.n_features_in_ == 5000


def test_a_transformer_of_data_frames():
    frame = pd.DataFrame(
        {"size": X[:, 0] * 100, "kind": np.array(list("abc"))[y3]}, index=np.arange(60)[::-1]
    )
    columns = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["kind"]))
    search = SVRCV(Cs=[1, 5], gammas=["scale", 0.1], epsilons=[0.1], transformer=columns, tol=TOL)
    assert_same_search(search, frame, pd.Series(TARGET, frame.index))
    assert search.feature_names_in_.tolist() == ["size", "kind"]
    assert not hasattr(columns, "transformers_")


@pytest.mark.parametrize("form", [list, pd.Series])
def test_a_transformer_of_text(form):
    random = np.random.default_rng(0)
    texts = [" ".join(f"word{word}" for word in random.integers(8 * label, 40, size=6)) for label in y3]
    search = SVCCV(**GRID, transformer=TfidfVectorizer(), scoring="f1_macro", tol=TOL)
    assert_same_search(search, form(texts), y3)


@pytest.mark.parametrize("routing", [False, True])
def test_nested_grouped_cross_validation(routing):
    search = SVCCV(
        **GRID, cv=selection.GroupKFold(3), scoring="roc_auc", transformer=StandardScaler(), tol=TOL
    )
    outer = {
        "cv": selection.GroupKFold(3),
        "params": {"groups": GROUPS},
        "groups": None if routing else GROUPS,
    }
    with sklearn.config_context(enable_metadata_routing=routing):
        ours, theirs = (
            selection.cross_val_score(inner, X, y, **outer, error_score="raise")
            for inner in (search, peer_of(search))
        )
    np.testing.assert_allclose(ours, theirs)


def test_once_no_coefficient_is_at_its_bound_larger_Cs_need_no_fit(spy):
    fits = spy(cross_fit, "fit_model")
    search = SVCCV(Cs=[1e3, 1e4, 1e5], gammas=[2], refit=False, n_jobs=1, tol=TOL).fit(X, y)
    assert [call.result.functions.table["steps"].any() for call in fits] == [True, False, False] * 5
    expected = peer_of(search).fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.lists(st.floats(0.05, 50), min_size=1, max_size=3), st.floats(0.05, 3))
def test_any_grid_in_any_order(seed, Cs, gamma):
    random = np.random.default_rng(seed)
    rows, target = random.normal(size=(30, 2)), random.normal(size=30)
    search = SVRCV(Cs=Cs, gammas=[gamma], epsilons=[0.2], cv=3, refit=False, tol=TOL).fit(rows, target)
    expected = peer_of(search).fit(rows, target).cv_results_["mean_test_score"]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected, rtol=1e-3, atol=1e-3)
