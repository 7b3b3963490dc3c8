"""LinearSVC and LinearSVR as their users meet them. tests/linear has the solvers' own tests."""

import copy
import itertools
import pickle
import signal
import threading

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from linear_reference import LOSSES, fit_and_prove, machine, primals, sample
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from widemargin import LinearSVC, LinearSVR, costs
from widemargin.compiled import clock
from widemargin.linear import solve
from widemargin.linear.coordinate_descent import CoordinateDescent
from widemargin.linear.newton import Newton
from widemargin.model_selection import cross_fit

X, y = sample("hinge", classes=3)
COUNTS = np.rint(X).clip(0)
each_loss = pytest.mark.parametrize("loss", LOSSES)
each_task = pytest.mark.parametrize(
    ("model", "y"), [(LinearSVC(), y), (LinearSVC(), y > 0), (LinearSVR(), y)]
)


@pytest.fixture(params=[CoordinateDescent, Newton])
def solver(request, monkeypatch):
    monkeypatch.setattr(solve, "descent_budget", lambda *_: 0.0 if request.param is Newton else np.inf)
    return request.param


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def contents(inputs):
    """A data frame's pickle has caches in it."""
    return [one.to_csv() if isinstance(one, pd.DataFrame) else pickle.dumps(one) for one in inputs]


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def long_indices(X):
    X = scipy.sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def halves_in_reverse(X):
    X = scipy.sparse.csr_array(X[:, ::-1])
    return scipy.sparse.csr_array(
        (X.data.repeat(2) / 2, 7 - X.indices.repeat(2), 2 * X.indptr), shape=X.shape
    )


FORMS = {
    **{
        name: lambda X, name=name: X.astype(name)
        for name in ["f2", "f4", ">f8", "g", "i8", "u1", "bool", "O"]
    },
    **{
        name: lambda X, name=name: scipy.sparse.csr_array(X).asformat(name)
        for name in ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"]
    },
    "matrix of float32": lambda X: scipy.sparse.csr_matrix(X, dtype=np.float32),
    "sparse integers": lambda X: scipy.sparse.csr_array(X, dtype=np.int16),
    "long indices": long_indices,
    "duplicate entries": halves_in_reverse,
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "read-only": read_only,
    "lists": np.ndarray.tolist,
    "frame": lambda X: pd.DataFrame(X, columns=list("abcdefgh")).astype({"a": int, "b": "Float64"}),
}


@each_task
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_any_form_of_rows_gives_the_same_model_and_is_not_changed(model, y, form):
    plain = COUNTS.clip(0, 1) if form == "bool" else COUNTS
    inputs = FORMS[form](plain), read_only(y), read_only(np.resize([1.0, 2.0], len(y)))
    before, model = contents(inputs), clone(model).set_params(tol=1e-12)
    assert_allclose(
        values(clone(model).fit(*inputs), inputs[0]), values(model.fit(plain, *inputs[1:]), plain), 0, 1e-4
    )
    assert contents(inputs) == before


@pytest.mark.parametrize("model", [LinearSVC(), LinearSVR(), LinearSVC(penalty="l1")])
@pytest.mark.parametrize("form", ["f4", "csr", "fortran", "lists"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_are_refused_even_in_a_row_of_no_weight(model, form, value):
    bad, model = X.copy(), clone(model)
    bad[0, 3] = value
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        model.fit(FORMS[form](bad), y, np.arange(len(y)) > 0)
    assert not hasattr(model, "n_features_in_")
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        model.fit(X, y).predict(FORMS[form](bad))


@pytest.mark.parametrize("model", [LinearSVC(), LinearSVR(), LinearSVC(penalty="l1")])
def test_invalid_matrices_and_masked_arrays_are_refused(model):
    broken, model = scipy.sparse.csr_array(X), clone(model).fit(X, y)
    broken.indices[5] = 10**6
    for rows, message in (broken, "not valid"), (np.ma.masked_less(X, 0), "masked"):
        with pytest.raises(ValueError, match=message):
            model.fit(rows, y)
        with pytest.raises(ValueError, match=message):
            model.predict(rows)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize(
    ("name", "value"),
    [("C", np.inf), ("loss", LOSSES[2]), ("multi_class", "ovo"), ("intercept_scaling", 0), ("n_jobs", 0)],
)
def test_bad_parameters_are_named(name, value, penalty):
    with pytest.raises(ValueError, match=f"'{name}' parameter of LinearSVC"):
        LinearSVC(penalty, **{name: value}).fit(X, y)


@pytest.mark.parametrize("labels", [y, y > 0])
def test_two_classes_must_have_weight(labels):
    with pytest.raises(ValueError, match="Fewer than two classes"):
        LinearSVC().fit(X, labels, labels == 0)


def test_ctrl_c_stops_every_thread_and_leaves_the_estimator_as_it_was(solver, monkeypatch, eight_cores):
    monkeypatch.setattr(costs, "THREAD_LINEAR", 0)
    model, name = (
        LinearSVC(loss="hinge", n_jobs=2).fit(X, y),
        "sweep" if solver is CoordinateDescent else "descend",
    )
    step, before, late, pressed = getattr(solver, name), dict(vars(model)), [], threading.Event()

    def interrupted(*arguments, **options):
        if threading.current_thread() is threading.main_thread():
            pressed.set()
            signal.raise_signal(signal.SIGINT)
        late.append(pressed.wait(10))
        return step(*arguments, **options)

    monkeypatch.setattr(solver, name, interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :5], np.arange(len(X)) % 40)
    assert vars(model).keys() == before.keys()
    assert all(getattr(model, name) is value for name, value in before.items())
    assert len(late) < 100


@pytest.mark.parametrize("max_iter", [0, 1, 2])
def test_max_iter(max_iter, solver):
    with pytest.warns(ConvergenceWarning, match=f"max_iter={max_iter}") as caught:
        model = LinearSVC(loss="hinge", C=0.1, max_iter=max_iter).fit(X, y)
    assert caught[0].filename == __file__
    assert (model.n_iter_, type(model.n_iter_)) == (max_iter, int)
    assert model.score(X, y) > (0.6 if max_iter else 0)


@pytest.mark.parametrize("loss", LOSSES[:2])
@pytest.mark.parametrize("ticks", [0.5, 40])
def test_max_time_leaves_every_class_a_function(loss, ticks, solver, monkeypatch):
    X, y = sample(loss, 1500, 30, classes=12, noise=0.1)
    monkeypatch.setattr(clock, "now", itertools.count().__next__)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = machine(loss, C=0.03, tol=1e-14, max_time=ticks, n_jobs=1).fit(X, y)
    assert (
        min(roc_auc_score(y == own, scores) for own, scores in enumerate(model.decision_function(X).T)) > 0.8
    )


@each_loss
def test_a_generous_max_time_changes_nothing(loss, solver):
    fits = [machine(loss, C=0.1, max_time=limit).fit(X, y) for limit in (None, 1e4, np.inf)]
    assert len({fit.coef_.tobytes() for fit in fits}) == 1


@pytest.mark.parametrize("loss", LOSSES[:3])
def test_a_warm_start_saves_iterations(loss, solver):
    X, y = sample(loss, 200, 300, classes=3)
    cold, warm = machine(loss, C=0.11).fit(X, y), machine(loss, C=0.1, warm_start=True).fit(X, y)
    assert warm.set_params(C=0.11).fit(X, y).n_iter_ < cold.n_iter_
    assert_allclose(primals(warm, X, y), primals(cold, X, y), 1e-4)
    assert warm.fit(X, y).n_iter_ <= 2


@pytest.mark.parametrize("loss", LOSSES[:3])
def test_warm_starts_finish_what_a_limit_keeps_stopping(loss, solver, recwarn):
    model = machine(loss, C=0.1, warm_start=True, max_iter=3)
    assert any(model.fit(X, y).duality_gap_ <= model.tol for _ in range(100))


@each_loss
@pytest.mark.parametrize(
    ("rows", "target", "changes"),
    [
        (X[:90], y[:90], {}),
        (X[:, :3], y, {}),
        (X, y > 0, {}),
        (X, 2 - y, {}),
        (X[::-1] * 2, y, {}),
        (X, y, {"fit_intercept": False}),
        (X, y, {"intercept_scaling": 3}),
        (X, y, {"C": 1e-5}),
    ],
)
def test_a_warm_start_after_any_change(loss, rows, target, changes, solver):
    model = machine(loss, C=0.02, warm_start=True).fit(X, y).set_params(**changes)
    assert_allclose(
        primals(model.fit(rows, target), rows, target),
        primals(fit_and_prove(model, rows, target), rows, target),
        1e-4,
    )


def test_a_warm_start_from_coefficients_that_were_changed(solver):
    model = LinearSVC(C=0.1, warm_start=True).fit(X, y)
    best = primals(model, X, y)
    assert_allclose(primals(model.sparsify().fit(X, y), X, y), best, 1e-4)
    model.coef_ = model.coef_ * np.nan
    assert_allclose(primals(model.fit(X, y), X, y), best, 1e-4)
    assert not hasattr(model.set_params(warm_start=False).fit(X, y), "_multipliers")


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("class_weight", [None, {1: 3}])
def test_probabilities_are_calibrated(classes, class_weight):
    X, y = sample("hinge", 12000, 5, classes, noise=0.8)
    plain = LinearSVC(class_weight=class_weight).fit(X[:3000], y[:3000])
    model = clone(plain).set_params(probability=True).fit(X[:3000], y[:3000])
    assert_array_equal(model.coef_, plain.coef_)
    chances, happened = model.predict_proba(X[3000:]), y[3000:, None] == np.arange(classes)
    assert_allclose(chances.sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(X[3000:])), chances)
    # Dividing by the sum of several sigmoids leaves the likeliest class somewhat short.
    bins = (5 * chances).astype(int).clip(0, 4).ravel()
    assert_allclose(
        np.bincount(bins, (chances - happened).ravel()) / np.bincount(bins),
        0,
        atol=0.05 if classes == 2 else 0.12,
    )
    assert not hasattr(plain, "predict_proba")
    with pytest.raises(NotFittedError):
        plain.set_params(probability=True).predict_proba(X)


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_calibration_keeps_groups_together(cv, spy):
    fits, groups = spy(cross_fit, "fit_model"), np.arange(len(y)) % 20
    LinearSVC(probability=True, cv=cv).fit(X, y, groups=groups)
    assert len(fits) == 3
    for fit in fits:
        assert set(groups[fit.result.weights > 0]).isdisjoint(groups[fit.result.weights == 0])
    with pytest.raises(ValueError, match="probability=True"):
        LinearSVC().fit(X, y, groups=groups)


def test_calibration_with_a_class_of_one_row_and_one_of_no_weight():
    labels = np.concatenate([[3, 4], y[2:]])
    chances = LinearSVC(probability=True).fit(X, labels, labels != 4).predict_proba(X)
    assert_allclose(chances.sum(axis=1), 1)
    assert chances[:, 3:].mean() < 0.02


@each_task
def test_verbose(model, y, capsys, solver):
    quiet = clone(model).set_params(C=0.1).fit(X, y)
    assert capsys.readouterr() == ("", "")
    assert_array_equal(clone(quiet).set_params(verbose=True).fit(X, y).coef_, quiet.coef_)
    out, err = capsys.readouterr()
    assert not out
    assert "200 rows and 8 features" in err
    assert ("coordinate descent" in err) == (solver is CoordinateDescent)


@each_task
def test_copies_and_dask_arrays_predict_the_same(model, y):
    model = clone(model).fit(X, y)
    for twin in pickle.loads(pickle.dumps(model)), copy.deepcopy(model), clone(model).fit(X, y):
        assert_array_equal(values(twin, X), values(model, X))
    assert_allclose(values(model, da.from_array(X, chunks=(70, 3))).compute(), values(model, X), 0, 1e-12)


def test_predictions_follow_the_coefficients():
    model = LinearSVC().fit(X, y)
    before = model.decision_function(X)
    assert_allclose(model.sparsify().decision_function(scipy.sparse.csr_array(X)), before)
    assert_array_equal(model.densify().decision_function(X), before)
    model.coef_[0], model.intercept_ = 0, np.array([100.0, 0, 0])
    assert not model.predict(X).any()

    by_hand = LinearSVR()
    by_hand.coef_, by_hand.intercept_ = np.arange(8), 2.0
    assert_allclose(by_hand.predict(X), X @ np.arange(8) + 2)
    with pytest.raises(ValueError, match="features"):
        by_hand.predict(X[:, :3])


@pytest.mark.parametrize("form", ["f4", "csr", "fortran"])
def test_many_rows_are_predicted_in_pieces_with_the_same_bits(form):
    rows, model = FORMS[form](sample("hinge", 90_000)[0]), LinearSVC().fit(X, y)
    one, two = (model.set_params(n_jobs=n_jobs).decision_function(rows) for n_jobs in (1, 2))
    assert_array_equal(one, two)
    assert_allclose(one, rows @ model.coef_.T + model.intercept_, 0, 1e-12)


@pytest.mark.parametrize("options", [{"penalty": "l1"}, {"multi_class": "crammer_singer"}])
@pytest.mark.parametrize("labels", [y, y > 0])
# In scikit-learn 1.6, n_iter_ for crammer_singer is arbitrary, and so is this warning.
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_the_inherited_solver(options, labels):
    options = options | {"C": 0.05, "random_state": 0}
    ours, theirs = LinearSVC(**options).fit(X, labels), svm.LinearSVC(**options).fit(X, labels)
    assert_array_equal(ours.coef_, theirs.coef_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert np.isnan(ours.duality_gap_)
    assert_array_equal(clone(ours).set_params(max_iter=-1).fit(X, labels).coef_, theirs.coef_)
    for unknown in {"probability": True}, {"max_time": 1}:
        with pytest.raises(ValueError, match="scikit-learn's solver"):
            LinearSVC(**options, **unknown).fit(X, labels)
