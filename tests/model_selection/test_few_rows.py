"""Data too small for five folds, and folds too small for a score of their own."""

import numpy as np
import pytest
from cases import X
from sklearn import metrics, svm
from sklearn import model_selection as selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVCCV, SVR, SVRCV, permutation_test_score

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
ROWS, TARGET = X[:20], X[:20, 0] + X[:20, 1] ** 2
CANDIDATE = {"Cs": [3], "gammas": [0.2], "epsilons": [0.1], "tol": 1e-8}
PLAIN = {"C": 3, "gamma": 0.2, "tol": 1e-8}


def classes(*sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return X[: len(labels)] + 8 * labels[:, None], labels


@pytest.mark.parametrize(
    ("sizes", "options", "folds"),
    [
        ((2, 2), {}, 2),
        ((3, 3, 3), {"probability": True}, 3),
        ((4, 4), {"transformer": StandardScaler()}, 4),
        ((2, 3, 4), {"class_weight": "balanced"}, 2),
        ((3, 40), {"scoring": "roc_auc"}, 3),
    ],
)
def test_small_classes_get_fewer_folds(sizes, options, folds):
    rows, labels = classes(*sizes)
    search = SVCCV(**options).fit(rows, labels)
    assert search.n_splits_ == folds
    assert search.best_score_ == search.score(rows, labels) == 1


def test_few_groups_or_rows_get_fewer_folds():
    assert SVCCV().fit(*classes(12, 12), groups=np.arange(24) % 3).n_splits_ == 3
    assert SVRCV().fit(ROWS, TARGET, groups=np.arange(20) % 4).n_splits_ == 4
    for count in range(2, 10):
        search = SVRCV().fit(ROWS[:count], TARGET[:count])
        assert search.n_splits_ == min(count, 5)
        assert np.isfinite(search.best_score_)
    assert permutation_test_score(SVC(), *classes(3, 3), n_permutations=2)[0] == 1


def test_what_cannot_be_divided_is_refused():
    with pytest.raises(ValueError, match="only one group"):
        SVRCV().fit(ROWS, TARGET, groups=np.zeros(20))
    with pytest.raises(ValueError, match="Every class has only one sample"):
        SVCCV().fit(*classes(1, 1, 1))


def pooled_r2(model, cv, target=TARGET, groups=None):
    splits = list(cv.split(ROWS, target, groups))
    guesses = [model.fit(ROWS[train], target[train]).predict(ROWS[test]) for train, test in splits]
    return metrics.r2_score(np.concatenate([target[test] for _, test in splits]), np.concatenate(guesses))


each_splitter = pytest.mark.parametrize(
    "cv",
    [
        selection.LeaveOneOut(),
        selection.KFold(13),
        selection.ShuffleSplit(8, test_size=1, random_state=0),
        selection.TimeSeriesSplit(6, test_size=1),
    ],
)


@each_splitter
@pytest.mark.parametrize("scoring", [None, "r2", ["r2", "neg_mean_absolute_error"]])
def test_folds_of_one_row_are_pooled(cv, scoring):
    search = SVRCV(**CANDIDATE, cv=cv, scoring=scoring).fit(ROWS, TARGET)
    assert search.best_score_ == pytest.approx(pooled_r2(svm.SVR(**PLAIN), cv), abs=1e-5)


def test_the_automatic_search_climbs_on_pooled_folds():
    search = SVRCV(cv=selection.LeaveOneOut()).fit(ROWS, TARGET)
    expected = pooled_r2(svm.SVR(**search.best_params_), selection.LeaveOneOut())
    assert search.best_score_ == pytest.approx(expected, abs=1e-2)
    assert search.best_score_ > 0.8


def test_groups_with_one_target_each_are_pooled():
    groups, cv = np.argsort(np.argsort(TARGET)) // 3, selection.LeaveOneGroupOut()
    search = SVRCV(**CANDIDATE, cv=cv).fit(ROWS, 0.7 * groups, groups=groups)
    assert search.best_score_ == pytest.approx(
        pooled_r2(svm.SVR(**PLAIN), cv, 0.7 * groups, groups), abs=1e-5
    )


def test_a_single_held_out_row_is_measured_against_all_the_targets():
    error = svm.SVR(**PLAIN).fit(ROWS[1:], TARGET[1:]).predict(ROWS[:1])[0] - TARGET[0]
    search = SVRCV(**CANDIDATE, cv=[(np.arange(1, 20), [0])]).fit(ROWS, TARGET)
    assert search.best_score_ == pytest.approx(1 - error**2 / TARGET.var(), abs=1e-5)


@pytest.mark.parametrize(
    ("search", "model", "target", "metric"),
    [
        (SVRCV(**CANDIDATE), svm.SVR(**PLAIN), TARGET, metrics.r2_score),
        (SVCCV(Cs=[3], gammas=[0.2], tol=1e-8), svm.SVC(**PLAIN), X[20:40, 0] > 0, metrics.accuracy_score),
    ],
)
def test_sample_weights_count_in_pooled_folds(search, model, target, metric):
    weights, cv = np.arange(20.0) % 4, selection.LeaveOneOut()
    guess = selection.cross_val_predict(model, ROWS, target, cv=cv, params={"sample_weight": weights})
    search.set_params(cv=cv).fit(ROWS, target, weights)
    assert search.best_score_ == pytest.approx(metric(target, guess, sample_weight=weights), abs=1e-5)


@each_splitter
@pytest.mark.parametrize("model", [SVR(**PLAIN), make_pipeline(StandardScaler(), SVR(**PLAIN))])
def test_the_permutation_test_pools_them_too(cv, model):
    score, shuffled, p = permutation_test_score(model, ROWS, TARGET, cv=cv, n_permutations=3)
    assert score == pytest.approx(pooled_r2(model, cv), abs=1e-5)
    assert np.isfinite(shuffled).all()
    assert p == (1 + (shuffled >= score).sum()) / 4


@pytest.mark.parametrize("model", [SVR(), make_pipeline(SVR())])
def test_an_undefined_score_is_not_significant(model):
    with pytest.warns(UserWarning, match="so is the p-value"):
        result = permutation_test_score(model, ROWS, TARGET, scoring=lambda *_: np.nan, n_permutations=2)
    assert np.isnan(result[2])
