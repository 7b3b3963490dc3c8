"""The default score counts each row by its class weight."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, svm
from sklearn import model_selection as selection
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from benchmarks.samples import SAMPLES
from widemargin import SVCCV

_random = np.random.default_rng(0)
ROWS = _random.normal(size=(120, 2))
LABELS = np.where(ROWS[:, 0] + 0.7 * _random.normal(size=120) > 1.2, "rare", "usual")
WEIGHTS = _random.uniform(0.2, 3, 120)
CANDIDATE = {"Cs": [2], "gammas": [0.5], "tol": 1e-7}
each_weighting = pytest.mark.parametrize("class_weight", ["balanced", {"rare": 9}])


def weighted_accuracy(class_weight, truth, guess, weights=None):
    if class_weight == "balanced":
        return metrics.balanced_accuracy_score(truth, guess, sample_weight=weights)
    weights = compute_sample_weight(class_weight, truth) * (1 if weights is None else weights)
    return metrics.accuracy_score(truth, guess, sample_weight=weights)


def peer(class_weight):
    return svm.SVC(C=2, gamma=0.5, tol=1e-7, class_weight=class_weight)


@each_weighting
def test_each_fold_is_scored_by_the_class_weights(class_weight):
    search = SVCCV(**CANDIDATE, class_weight=class_weight).fit(ROWS, LABELS)
    scorer = metrics.make_scorer(lambda truth, guess: weighted_accuracy(class_weight, truth, guess))
    expected = selection.cross_val_score(peer(class_weight), ROWS, LABELS, scoring=scorer)
    assert [search.cv_results_[f"split{fold}_test_score"][0] for fold in range(5)] == pytest.approx(expected)


@each_weighting
@pytest.mark.parametrize("cv", [selection.LeaveOneOut(), selection.KFold(30)])
def test_folds_that_lack_a_class_are_pooled(class_weight, cv):
    guess = selection.cross_val_predict(peer(class_weight), ROWS, LABELS, cv=cv)
    search = SVCCV(**CANDIDATE, class_weight=class_weight, cv=cv).fit(ROWS, LABELS)
    assert search.best_score_ == pytest.approx(weighted_accuracy(class_weight, LABELS, guess))


@each_weighting
@pytest.mark.parametrize("transformer", [None, StandardScaler()])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_score_is_the_metric_that_chose_the_model(class_weight, transformer, weights):
    train, test = np.arange(60), np.arange(60, 120)
    search = SVCCV(**CANDIDATE, class_weight=class_weight, transformer=transformer, cv=[(train, test)])
    chosen_by = search.fit(ROWS, LABELS, weights).best_score_
    own, held_out = (None, None) if weights is None else (weights[train], weights[test])
    search.set_params(cv=2).fit(ROWS[train], LABELS[train], own)
    expected = weighted_accuracy(class_weight, LABELS[test], search.predict(ROWS[test]), held_out)
    assert search.score(ROWS[test], pd.Series(LABELS[test]), held_out) == pytest.approx(expected)
    assert chosen_by == pytest.approx(expected)


@each_weighting
def test_score_takes_a_label_that_training_lacked(class_weight):
    search = SVCCV(**CANDIDATE, class_weight=class_weight).fit(ROWS, LABELS)
    truth = np.where(np.arange(120) < 9, "new", LABELS)
    expected = weighted_accuracy(class_weight, truth, search.predict(ROWS))
    assert search.score(ROWS, truth) == pytest.approx(expected)


def test_accuracy_by_name_is_plain():
    search = SVCCV(**CANDIDATE, class_weight="balanced", scoring="accuracy").fit(ROWS, LABELS)
    assert search.best_score_ == pytest.approx(
        selection.cross_val_score(peer("balanced"), ROWS, LABELS).mean()
    )
    assert search.score(ROWS, LABELS) == (search.predict(ROWS) == LABELS).mean()


def test_a_subsample_is_scored_on_enough_of_a_rare_class(visits):
    rows = np.random.default_rng(0).normal(size=(15_000, 2))
    rare = np.arange(15_000) % 200 == 0
    SVCCV(Cs=[1], kernel="rbf", class_weight="balanced", cv=3, refit=False).fit(
        rows + 6 * rare[:, None], rare
    )
    assert {rare[fold.test].sum() for _, fold in visits} == {25}


@pytest.mark.usefixtures("data_folder")
def test_balanced_weights_find_the_rare_class_of_real_data():
    rows, labels, test_rows, truth = SAMPLES["mammography"].load()
    search = SVCCV(class_weight="balanced").fit(rows, labels)
    assert metrics.balanced_accuracy_score(truth, search.predict(test_rows)) > 0.88
    assert metrics.average_precision_score(truth, search.decision_function(test_rows)) > 0.5
