"""The metric and the class weights that a model is tuned for."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics, svm
from table_samples import BASE, QUICK, N, fraud, normal, warnings_of

import widemargin
from widemargin.tables.selection.metrics import Scorer


def test_a_rare_class_is_found_and_its_probabilities_are_true(train, evaluate):
    summary, new = train(old := fraud(5000, 0)), fraud(20_000, 1)
    assert (summary["metric"], summary["tuned_for"], warnings_of(summary)) == (
        "accuracy",
        "balanced_accuracy",
        [],
    )
    figures, is_fraud = evaluate(new), new["y"] == "fraud"
    assert figures["classes"][0]["recall"] > 0.65
    reference = svm.LinearSVC(class_weight="balanced").fit(old[list("abc")], old["y"] == "fraud")
    assert (
        figures["roc_auc"]
        > metrics.roc_auc_score(is_fraud, reference.decision_function(new[list("abc")])) - 0.03
    )
    assert summary["cv_score"] == pytest.approx(figures["score"], abs=0.03)
    assert summary["held_out"]["balanced_accuracy"] == pytest.approx(figures["balanced_accuracy"], abs=0.06)
    model = widemargin.load("model")
    chances, flagged = model.predict_proba(new)[:, 0], model.predict(new) == "fraud"
    assert chances.mean() == pytest.approx(np.mean(old["y"] == "fraud"), rel=0.15)
    assert chances[flagged].min() >= chances[~flagged].max()
    assert figures["average_precision"] == pytest.approx(metrics.average_precision_score(is_fraud, chances))


@pytest.mark.parametrize(
    ("options", "metric", "ratio"),
    [
        ("--metric accuracy", "accuracy", None),
        ("--class-weight none", "accuracy", None),
        ("--metric AUC", "roc_auc", 9),
        ("--metric f1", "macro_f1", 3),
        ("--class-weight '<=5,k=4'", "weighted_accuracy", 4),
        ("--class-weight '<=5,k=4, OK=0.5' --metric average-precision", "average_precision", 8),
    ],
)
def test_the_metric_and_the_weights_can_be_chosen(train, options, metric, ratio):
    frame = BASE.assign(y=np.where(BASE["a"].rank(method="first") <= N / 10, "<=5,k", "ok"))
    summary = train(frame, f"--kernel linear {options}")
    weights = summary["class_weights"]
    assert (summary["tuned_for"], weights and weights[0] / weights[1]) == (metric, pytest.approx(ratio))


def test_a_class_that_accuracy_would_give_up_is_weighted_but_a_scale_is_not(train):
    frame = normal(1500)
    weak = np.random.default_rng(5).random(1500) < 1 / (1 + np.exp(1.1 - 0.6 * frame["a"]))
    assert train(frame.assign(y=weak), "--kernel linear")["held_out"]["classes"][1]["recall"] > 0.5
    grades = (5 + 0.7 * frame["a"] + 0.7 * normal(1500, 1)["a"]).round()
    assert train(frame.assign(y=grades), QUICK)["class_weights"] is None
    codes = np.select([frame["a"] > 2, frame["b"] > 2, frame["c"] > 2], [1, 2, 3])
    assert train(frame.assign(y=codes), QUICK)["tuned_for"] == "balanced_accuracy"


@pytest.mark.parametrize("codes", [[1, 2, 3, 4], [4, 3, 2, 1], [8, 9, 10, 11]])
def test_rare_codes_that_thin_out_are_no_scale(train, codes):
    kind = np.random.default_rng(6).choice(4, 1200, p=[0.59, 0.33, 0.055, 0.025])
    frame = (normal(1200) + np.eye(4)[kind, 1:] * [2, 1.3, 1.3]).round(2).assign(y=np.array(codes)[kind])
    summary = train(frame, QUICK)
    assert (summary["tuned_for"], warnings_of(summary)) == ("balanced_accuracy", [])
    assert min(each["recall"] for each in summary["held_out"]["classes"]) > 1 / 3
    [warning] = train(frame, f"{QUICK} --class-weight none")["cautions"]
    assert all(part in warning["message"] for part in (f"'{codes[2]}'", f"'{codes[3]}'", "--class-weight"))


def test_wine_grades_are_a_scale_whose_ends_are_missed(run, data_folder):
    summary = json.loads(run(f"train '{data_folder}'/tables/winequality-red.csv -C 1 -o model --json")[0])
    assert (summary["class_weights"], warnings_of(summary)) == (None, [("missed", None)])


@given(st.integers(0, 1000))
def test_each_metric_is_scikit_learns(seed):
    random = np.random.default_rng(seed)
    truth, values = random.permutation(np.arange(40) < 9).astype(int), random.normal(size=40)
    said, sizes = (values > 0).astype(int), np.bincount(truth)
    for name, expected in {
        "accuracy": metrics.accuracy_score(truth, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, said),
        "macro_f1": metrics.f1_score(truth, said, average="macro"),
        "average_precision": metrics.average_precision_score(truth, values),
    }.items():
        assert Scorer(name, None, sizes).score(truth, said, values) == pytest.approx(expected)
    for name, expected in {
        "r2": metrics.r2_score(truth, values),
        "mae": -metrics.mean_absolute_error(truth, values),
        "rmse": -metrics.root_mean_squared_error(truth, values),
    }.items():
        assert Scorer(name).score(truth, values) == pytest.approx(expected)
