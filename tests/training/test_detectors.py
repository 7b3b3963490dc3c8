"""What a detector flags by default."""

import numpy as np
import pytest
import scipy.sparse
from cases import DETECTORS, each
from numpy.testing import assert_allclose, assert_array_equal
from reference import kernel_matrix, kkt_gap
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.preprocessing import scale

from widemargin import SVDD, OneClassSVM


def planted(count, width, far=1, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, width))
    rows[:far] = 8 * rng.choice([-1, 1], (far, width)) + (far > 1) * 10 * rng.normal(size=(far, width))
    return rows


def one_wild_cell():
    rows = np.random.default_rng(0).normal(size=(100, 5))
    rows[0, 2] = 1000
    return rows


def cancer():
    rows = scale(load_breast_cancer().data)
    rows[0] = 8
    return rows


def three_together(spread):
    rows = planted(1000, 5)
    rows[:3] = rows[0] + spread * rows[3:6]
    return rows


CASES = {
    "one in a thousand": (planted(1000, 5), 1, {"nu": 0.01}),
    "room for one": (planted(1000, 5), 1, {"nu": 0.001}),
    "as many as nu": (planted(1000, 5, 10), 10, {"nu": 0.01, "gamma": 0.2}),
    "close together": (three_together(0.01), 3, {"nu": 0.01}),
    "copies": (three_together(0), 3, {"nu": 0.01}),
    "a wild cell": (one_wild_cell(), 1, {"nu": 0.01}),
    "a wild cell, standardised": (scale(one_wild_cell()), 1, {"nu": 0.05}),
    "cancer": (cancer(), 1, {"nu": 0.01}),
    "many rows": (planted(12_000, 5), 1, {"nu": 0.001}),
    "wide": (planted(800, 100), 1, {"nu": 0.02}),
    "a narrow kernel": (planted(3000, 2), 1, {"nu": 0.01, "gamma": 10}),
    "laplacian": (planted(1000, 5), 1, {"nu": 0.01, "kernel": "laplacian"}),
    "a strict tolerance": (planted(1000, 5), 1, {"nu": 0.01, "tol": 1e-7}),
    "a loose tolerance": (planted(1000, 5), 1, {"nu": 0.01, "tol": 0.05}),
}


@each(DETECTORS)
@pytest.mark.parametrize("case", CASES)
def test_isolated_rows_are_flagged_first_and_the_share_is_nu(Estimator, case):
    rows, far, parameters = CASES[case]
    model = Estimator(**parameters)
    labels, values = model.fit_predict(rows), model.decision_function(rows)
    assert set(values.argsort()[:far]) == set(range(far))
    assert (labels[:far] == -1).all()
    assert (labels == -1).sum() == int(model.nu * len(rows))
    assert_array_equal(labels, Estimator(**parameters).fit(rows).predict(rows))
    assert kkt_gap(model, rows) <= model.kkt_gap_ + 1e-12 <= model.tol


@pytest.mark.parametrize("form", ["sparse", "precomputed", "function", "small weights", "large weights"])
def test_in_every_form_of_input(form):
    rows, parameters = planted(600, 5), {"gamma": 0.2}
    weights = {"small weights": np.full(600, 1 / 600), "large weights": np.full(600, 7.0)}.get(form)
    if form == "sparse":
        rows = scipy.sparse.hstack([scipy.sparse.csr_array(rows), scipy.sparse.csr_array((600, 100))])
    elif form == "precomputed":
        rows, parameters = kernel_matrix("rbf", rows, rows, 0.2), {"kernel": "precomputed"}
    elif form == "function":
        parameters = {"kernel": lambda A, B: kernel_matrix("rbf", A, B, 0.2)}
    values = OneClassSVM(nu=0.01, **parameters).fit(rows, sample_weight=weights).decision_function(rows)
    assert values.argmin() == 0
    assert (values < 0).sum() == 6


def test_a_common_row_that_stands_alone_is_no_outlier():
    rows = np.vstack([planted(700, 5), np.full((300, 5), 30.0)])
    labels = OneClassSVM(nu=0.01, gamma=0.2).fit_predict(rows)
    assert labels[0] == -1
    assert (labels[700:] == 1).all()


def test_labels_do_not_depend_on_row_order_or_on_the_start():
    rows, model = load_digits().data, OneClassSVM(nu=0.01)
    labels = model.fit_predict(rows)
    assert_array_equal(model.fit(rows[::-1]).predict(rows), labels)
    model.set_params(nu=0.02, warm_start=True).fit(rows)
    assert_array_equal(model.set_params(nu=0.01).fit_predict(rows), labels)


def test_weights_flag_the_rows_that_copies_do():
    rows = load_diabetes().data
    weights = np.random.default_rng(0).integers(1, 4, len(rows))
    labels = OneClassSVM(nu=0.01).fit(rows.repeat(weights, axis=0)).predict(rows)
    for scaled in weights, 1000 * weights:
        assert_array_equal(OneClassSVM(nu=0.01).fit(rows, sample_weight=scaled).predict(rows), labels)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("width", [1, 2])
def test_a_boundary_that_touches_the_centre_flags_the_tails(width, seed):
    rows = np.random.default_rng(seed).normal(size=(1000, width))
    distances = np.linalg.norm(rows, axis=1)
    assert distances[OneClassSVM(nu=0.01).fit_predict(rows) < 0].min() > np.median(distances)


def test_a_plane_through_the_origin_is_found_in_few_steps():
    assert OneClassSVM(kernel="linear").fit(planted(5000, 10)).n_iter_ < 10_000


def test_the_values_are_still_scikit_learns():
    rows, new = planted(1000, 5), planted(200, 5, seed=1)
    ours, theirs = OneClassSVM(nu=0.01).fit(rows), svm.OneClassSVM(nu=0.01, tol=1e-7).fit(rows)
    for some in rows, new:
        assert_allclose(ours.decision_function(some), theirs.decision_function(some), atol=ours.tol)


@pytest.mark.parametrize(
    ("count", "cell", "kernel"), [(300, 999, "poly"), (300, 99999999, "linear"), (400, 4e8, "linear")]
)
def test_a_sentinel_cell_does_not_blind_the_sphere(count, cell, kernel):
    rows = np.random.default_rng(0).normal(size=(count, 5))
    rows[:, 4], rows[0, 4] = 0, cell
    model = SVDD(kernel=kernel, gamma="auto", nu=0.1).fit(rows)
    assert kkt_gap(model, rows.astype(np.longdouble)) <= model.tol
    assert model.predict(rows)[0] == -1
    assert 0.09 <= (model.predict(rows) < 0).mean() <= 0.1
