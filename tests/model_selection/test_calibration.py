"""probability=True."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
import sklearn
from cases import CLASSIFIERS, X3, X, dot, each, y, y3
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline

from benchmarks.samples import SAMPLES
from widemargin import SVC, NuSVC, from_sklearn, load, save, to_sklearn

BOTH = pytest.mark.parametrize(("rows", "target"), [(X, y), (X3, y3)])
has_its_own = pytest.mark.skipif("probability" not in svm.SVC().get_params(), reason="scikit-learn has none")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@each(CLASSIFIERS)
@pytest.mark.parametrize("counts", [None, np.arange(60) % 3 + 1.0])
def test_two_classes_get_platts_sigmoid_on_held_out_scores(Estimator, counts):
    folds = list(StratifiedKFold(4).split(X, y))
    ours = Estimator(probability=True, cv=folds, gamma=0.5, tol=1e-8).fit(X, y, counts)
    peer = CalibratedClassifierCV(Estimator(gamma=0.5, tol=1e-8), cv=folds, ensemble=False).fit(X, y, counts)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-4)


def test_each_pair_is_calibrated_as_if_alone_and_then_coupled():
    options = {"probability": True, "gamma": 0.3, "tol": 1e-8}
    folds = np.random.default_rng(0).integers(4, size=60)

    def fitted(rows):
        splits = [(folds[rows] != fold, folds[rows] == fold) for fold in range(4)]
        return SVC(**options, cv=splits).fit(X3[rows], y3[rows])

    chances = np.zeros((60, 3, 3))
    for first, second in (0, 1), (0, 2), (1, 2):
        pair = fitted(np.isin(y3, [first, second])).predict_proba(X)
        chances[:, first, second], chances[:, second, first] = pair.T
    for r, found in zip(chances, fitted(y3 >= 0).predict_proba(X), strict=True):
        # Wu, Lin and Weng's second method, as a bordered linear system.
        Q = np.diag((r**2).sum(axis=0)) - r * r.T
        expected = np.linalg.solve(np.block([[Q, np.ones((3, 1))], [np.ones(3), 0]]), [0, 0, 0, 1])[:3]
        np.testing.assert_allclose(found, expected, atol=1e-5)


@each(CLASSIFIERS)
@BOTH
def test_it_changes_nothing_else(Estimator, rows, target):
    plain, model = Estimator().fit(rows, target), Estimator(probability=True).fit(rows, target)
    np.testing.assert_array_equal(model.decision_function(X), plain.decision_function(X))
    np.testing.assert_array_equal(model.predict(X), plain.predict(X))
    np.testing.assert_array_equal(model.support_, plain.support_)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    assert not hasattr(plain, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        plain.set_params(probability=True).predict_proba(X)


@pytest.mark.parametrize(
    ("kernel", "rows"), [("linear", scipy.sparse.csr_array(X3)), ("precomputed", X3 @ X3.T), (dot, X3)]
)
def test_forms_of_data(kernel, rows):
    expected = SVC(kernel="linear", probability=True, tol=1e-8).fit(X3, y3).predict_proba(X3)
    model = SVC(kernel=kernel, probability=True, tol=1e-8).fit(rows, y3)
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-5)


def test_class_weights_move_the_labels_and_sample_weights_the_probabilities():
    random = np.random.default_rng(0)
    rare = random.random(1500) < 0.1
    rows = random.normal(size=(1500, 2)) + rare[:, None]
    costed = SVC(probability=True, class_weight="balanced").fit(rows, rare)
    assert costed.predict(rows).mean() > 0.2
    assert costed.predict_proba(rows)[:, 1].mean() == pytest.approx(rare.mean(), abs=0.01)
    weighted = SVC(probability=True).fit(rows, rare, np.where(rare, 9, 1))
    assert weighted.predict_proba(rows)[:, 1].mean() > 0.3


def subjects(seed):
    """Ten nearly equal rows for each subject, whose class hardly shows."""
    random = np.random.default_rng(seed)
    labels, owners = np.arange(60) % 2, np.arange(600) // 10
    centres = random.normal(size=(60, 10)) + 0.15 * labels[:, None]
    return centres[owners] + 0.2 * random.normal(size=(600, 10)), labels[owners], owners


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(4)])
def test_groups_keep_the_confidence_honest(cv):
    (rows, labels, owners), (new_rows, new_labels, _) = subjects(0), subjects(1)
    leaky, honest = SVC(probability=True).fit(rows, labels), SVC(probability=True, cv=cv)
    accuracy = honest.fit(rows, labels, groups=owners).score(new_rows, new_labels)
    assert leaky.predict_proba(new_rows).max(axis=1).mean() > accuracy + 0.2
    assert honest.predict_proba(new_rows).max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


def test_groups_by_metadata_routing():
    rows, labels, owners = subjects(0)
    expected = SVC(probability=True).fit(rows, labels, groups=owners).predict_proba(rows)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(SVC(probability=True).set_fit_request(groups=True))
        np.testing.assert_array_equal(pipeline.fit(rows, labels, groups=owners).predict_proba(rows), expected)


@each(CLASSIFIERS)
def test_two_rows(Estimator):
    chances = Estimator(probability=True).fit([[0], [5]], [0, 1]).predict_proba([[0], [5]])
    assert chances.diagonal() == pytest.approx([2 / 3, 2 / 3], abs=1e-3)


@given(st.integers(0, 10**6), st.integers(2, 30))
def test_the_probability_never_falls_as_the_score_rises(seed, count):
    random = np.random.default_rng(seed)
    labels = np.r_[0, 1, random.integers(2, size=count - 2)]
    model = SVC(probability=True).fit(random.normal(size=(count, 3)), labels)
    chances = model.predict_proba(X)[np.argsort(model.decision_function(X))]
    assert (np.diff(chances[:, 1]) >= 0).all()
    np.testing.assert_allclose(chances.sum(axis=1), 1)


@pytest.mark.parametrize("model", [SVC(C=10), NuSVC(nu=0.05)])
@pytest.mark.parametrize("sizes", [(1, 20, 20), (1, 1, 1), (4, 4, 4), (2, 3, 20), (1, 20), (4, 4)])
def test_small_classes(model, sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    rows = X[: len(labels)] + 8 * np.eye(3)[labels]
    chances = model.set_params(probability=True).fit(rows, labels).predict_proba(rows)
    assert chances.shape == (len(labels), len(sizes))
    assert (chances > 0).all()
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(chances.argmax(axis=1), labels)


def test_a_class_without_weight_has_probability_zero():
    model = SVC(probability=True, tol=1e-8).fit(X3, y3, sample_weight=y3 != 0)
    alone = SVC(probability=True, tol=1e-8).fit(X3[y3 != 0], y3[y3 != 0])
    np.testing.assert_allclose(model.predict_proba(X), np.c_[np.zeros(60), alone.predict_proba(X)], atol=1e-5)
    assert np.isneginf(model.predict_log_proba(X)[:, 0]).all()


def test_one_answer_whatever_the_threads():
    rows, labels, _ = subjects(0)

    def chances(n_jobs, seed=None):
        return SVC(probability=True, n_jobs=n_jobs, random_state=seed).fit(rows, labels).predict_proba(rows)

    with ThreadPoolExecutor(2) as pool:
        assert len({answer.tobytes() for answer in pool.map(chances, [1, 2, 1, 2])}) == 1
    assert not np.array_equal(chances(1, seed=1), chances(1))


def test_folds_that_stop_short_are_reported():
    model = SVC(probability=True, warm_start=True).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="probabilities"):
        model.set_params(max_iter=1).fit(X, y)


def test_bad_groups():
    for model, groups, message in [
        (SVC(), y3, "need probability=True"),
        (SVC(probability=True), np.zeros(60), "at least two groups"),
        (SVC(probability=True), y3[:5], "groups has shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, y, groups=groups)


@pytest.mark.parametrize("cv", [None, 3, StratifiedKFold(3), list(StratifiedKFold(3).split(X, y))])
@BOTH
def test_saving(tmp_path, rows, target, cv):
    model = SVC(probability=True, cv=cv).fit(rows, target)
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


@has_its_own
@each(CLASSIFIERS)
@BOTH
def test_conversion(Estimator, rows, target):
    ours = Estimator(probability=True).fit(rows, target)
    theirs = getattr(svm, Estimator.__name__)(probability=True, random_state=0).fit(rows, target)
    # LIBSVM couples by iteration, and stops early.
    np.testing.assert_allclose(to_sklearn(ours).predict_proba(X), ours.predict_proba(X), atol=0.01)
    np.testing.assert_allclose(from_sklearn(theirs).predict_proba(X), theirs.predict_proba(X), atol=0.01)
    np.testing.assert_array_equal(from_sklearn(to_sklearn(ours)).predict_proba(X), ours.predict_proba(X))


def assert_as_good(parameters, rows, target, test_rows, test_target):
    ours, theirs = (
        log_loss(test_target, model.fit(rows, target).predict_proba(test_rows))
        for model in (cls(probability=True, random_state=0, **parameters) for cls in (SVC, svm.SVC))
    )
    assert ours < 1.02 * theirs


@has_its_own
def test_log_loss_on_digits():
    rows, labels = load_digits(return_X_y=True)
    assert_as_good({"C": 10}, rows[::2], labels[::2], rows[1::2], labels[1::2])


@has_its_own
@pytest.mark.usefixtures("data_folder")
@pytest.mark.parametrize(
    ("name", "parameters"), [("magic04", {}), ("mammography", {"class_weight": "balanced"})]
)
def test_log_loss_on_real_data(name, parameters):
    assert_as_good(parameters, *SAMPLES[name].load())
