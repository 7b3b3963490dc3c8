"""How a fit runs: repeatably, on threads, within its memory, and until Ctrl-C."""

import _thread
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from cases import ESTIMATORS, each, make, values

from widemargin import SVC
from widemargin.compiled import threads
from widemargin.solver.shard import LocalShard


def data(count=2500, width=8, n_classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count, width))
    return X, (X[:, 0] + rng.normal(size=count)).argsort().argsort() * n_classes // count


def fitted_bits(_=None):
    return SVC(C=3).fit(*data()).dual_coef_.tobytes()


@each(ESTIMATORS)
@pytest.mark.parametrize(("width", "n_classes"), [(8, 2), (8, 5), (220, 3)])
def test_the_same_bits_on_any_number_of_threads(Estimator, width, n_classes, monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda: 8)
    X, y = data(1500, width, n_classes)
    first, *others = (make(Estimator, nu=0.7, n_jobs=n_jobs, cache_size=20).fit(X, y) for n_jobs in (1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other.dual_coef_, first.dual_coef_)
        np.testing.assert_array_equal(values(other, X), values(first, X))


def test_fits_on_several_threads_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fitted_bits, range(8))) == {fitted_bits()}


@pytest.mark.parametrize("n_classes", [2, 4])
def test_ctrl_c_stops_every_thread_and_the_next_fit_works(n_classes, monkeypatch):
    rounds, apply = [], LocalShard.apply

    def interrupt_early(shard, working_set):
        rounds.append(None)
        if len(rounds) == 5:
            _thread.interrupt_main()
        return apply(shard, working_set)

    model, (X, y) = SVC(C=1e4, gamma=0.3), data(20_000, 4, n_classes)
    monkeypatch.setattr(LocalShard, "apply", interrupt_early)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert len(rounds) < 30
    assert not hasattr(model, "support_")
    assert model.fit(X[:100], y[:100]).fit_status_ == 0


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_cache_size_is_a_cap(n_classes):
    X, y = data(4000, 200, n_classes)
    SVC().fit(X[:900], y[:900])
    # Beside the cache: a float32 copy of X, the support vectors, and a few megabytes of buffers.
    assert peak_megabytes(lambda: SVC(cache_size=5).fit(X, y)) < 5 + 1.5 * X.nbytes / 2**20 + 6


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sparse_rows_are_never_densified(kernel):
    rng = np.random.default_rng(0)
    places = np.repeat(np.arange(900), 10), rng.integers(0, 10**8, 9000)
    X, y = scipy.sparse.csr_array((np.ones(9000), places), shape=(900, 10**8)), np.arange(900) % 3
    model = SVC(kernel=kernel, C=10)
    model.fit(X, y).predict(X)
    assert peak_megabytes(lambda: model.fit(X, y).predict(X)) < 40
    assert model.score(X, y) == 1


def test_prediction_converts_a_chunk_at_a_time():
    X, y = data(200, 16)
    model, image = SVC().fit(X, y), np.random.default_rng(0).integers(0, 3, (600_000, 16), dtype=np.uint16)
    expected = model.predict(image[-5000:].astype(float))
    assert peak_megabytes(lambda: model.predict(image)) < 4 * image.nbytes / 2**20 * 0.75
    np.testing.assert_array_equal(model.predict(image)[-5000:], expected)
