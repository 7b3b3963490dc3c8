"""Fits on a real cluster of worker processes, which these tests start on the loopback interface."""

import itertools
import pickle
import subprocess
import sys
import threading
import time
import tracemalloc

import dask
import dask.array as da
import many_outputs
import numpy as np
import psutil
import pytest
import scipy.sparse
from cases import DETECTORS, ESTIMATORS, REGRESSORS, each, make, values
from reference import kkt_gap
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

import widemargin
from benchmarks.cluster import loopback_cluster
from widemargin import SVC, SVCCV, SVR, SVRCV, NuSVC, on_cluster
from widemargin.cluster import shipment
from widemargin.cluster.rows import DistributedRows
from widemargin.cluster.worker import WorkerLostError
from widemargin.kernels.functions import BUILT_IN

# Working sets of about 230 variables, so that a small problem takes many rounds.
SMALL_WORKING_SETS = {"cache_size": 1}


def clouds(count, classes=2, width=5):
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(classes, size=count))
    return rng.normal(size=(count, width)) + 1.5 * rng.normal(size=(classes, width))[y], y


X, y = clouds(1200)
X3, y3 = clouds(900, classes=3)
target = np.sin(X[:, 0]) + X[:, 1] / 3


def chunked(X):
    return da.from_array(X, chunks=(len(X) // 3 + 7, -1))


@pytest.fixture(scope="module")
def client():
    with loopback_cluster(2) as client:
        yield client


def spy_on_requests(monkeypatch, spy):
    """`spy` is given each request's name and arguments, and a function that carries it out."""
    ask = DistributedRows.ask

    def spied(self, method, arguments):
        arguments = list(arguments)
        name = arguments[0][0].__name__ if method == "run" else method
        return spy(name, arguments, lambda: ask(self, method, arguments))

    monkeypatch.setattr(DistributedRows, "ask", spied)


def kill_a_worker(client):
    """One of the processes that the `client` fixture started. Its nanny starts another."""
    process = psutil.Process(client.cluster.workers[0].pid)
    assert process.ppid() == psutil.Process().pid
    process.kill()


def test_a_dask_array_without_a_cluster_is_refused():
    code = "import dask.array as da, widemargin; widemargin.SVC().fit(da.ones((4, 2)), [0, 1, 0, 1])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "Start a distributed.Client" in done.stderr


def test_dask_is_optional(monkeypatch):
    code = "import sys; from widemargin import SVC, SVCCV, on_cluster; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"dask", "distributed"} & set(loaded.stdout.split())
    monkeypatch.setitem(sys.modules, "distributed", None)
    for use in lambda: on_cluster(None).__enter__(), lambda: SVC().fit(chunked(X), y):
        with pytest.raises(ImportError, match=r"pip install 'widemargin\[dask\]'"):
            use()


@each(ESTIMATORS)
def test_every_formulation_reaches_the_local_optimum(client, Estimator):
    targets = target if Estimator in REGRESSORS else y
    weights = np.random.default_rng(1).choice([0, 0.5, 1, 3], len(X))
    model = make(Estimator, nu=0.3, **SMALL_WORKING_SETS).fit(
        chunked(X), da.from_array(targets), da.from_array(weights)
    )
    local = clone(model).fit(X, targets, weights)
    gap = kkt_gap(model, X, targets, weights)
    assert gap <= model.tol
    assert model.kkt_gap_ == pytest.approx(gap, abs=1e-8)
    assert model.gamma_ == pytest.approx(local.gamma_, rel=1e-14)
    assert np.array_equal(model.support_vectors_, X[model.support_])
    np.testing.assert_allclose(values(model, X), values(local, X), atol=1e-2)


@pytest.mark.parametrize("kernel", BUILT_IN)
def test_every_kernel_on_sorted_classes(client, kernel):
    rows, weights = np.abs(X3), {0: 2, 1: 0.5}
    model = SVC(kernel=kernel, gamma=0.02, class_weight=weights).fit(da.from_array(rows.T, (2, 250)).T, y3)
    assert kkt_gap(model, rows, y3) <= model.tol


@pytest.mark.parametrize("case", ["far cell", "far clusters", "strict", "no shrinking", "mostly zero"])
def test_the_check_holds_where_float32_does_not(client, case):
    rows, labels = clouds(800, width=48)
    options = {"strict": {"tol": 1e-9}, "no shrinking": {"shrinking": False}}.get(case, {})
    # Rows are dealt out in turn, so the first two leave the workers with different centres and formulas.
    if case == "far cell":
        rows[1, 0] = 1e9
    elif case == "far clusters":
        rows[::2] += 1000
    elif case == "mostly zero":
        rows[np.abs(rows) < 2.5] = 0
    model = SVC(C=30, gamma=0.03, **SMALL_WORKING_SETS, **options).fit(chunked(rows), labels)
    assert kkt_gap(model, rows, labels) <= model.tol


def test_a_large_problem_is_settled_among_its_worst_violators(client, monkeypatch):
    requests, (rows, labels) = set(), clouds(13_000)
    spy_on_requests(monkeypatch, lambda name, _, carry_out: requests.add(name) or carry_out())
    model = SVC().fit(chunked(rows), labels)
    assert {"keep_only", "unshrink"} <= requests
    assert kkt_gap(model, rows, labels) <= model.tol


def test_copies_of_a_row_are_merged_across_workers(client):
    rows = (X > 0).astype(float)
    model = SVC().fit(chunked(rows), y)
    assert kkt_gap(model, rows, y) <= model.tol
    assert model.n_iter_ < len(model.support_) / 2


@each(DETECTORS)
def test_an_isolated_row_is_flagged_first(client, Estimator):
    rows = np.vstack([np.full((1, 5), 12.0), X[1:]])
    scores = Estimator(nu=0.01).fit(chunked(rows)).decision_function(rows)
    assert scores.argmin() == 0
    assert (scores < 0).sum() == 12


def test_long_double_fetches_the_rows_that_it_needs(client):
    rows, labels = X[::10, :3] + 4e4, y[::10]
    model = SVC(kernel="linear").fit(chunked(rows), labels)
    assert kkt_gap(model, rows.astype(np.longdouble), labels) <= model.tol


def test_a_worker_may_have_no_part_in_a_problem(client):
    rows, labels = X3[:8].astype(np.float32), np.arange(8) % 4
    model = NuSVC().fit(da.from_array(rows, ((3, 0, 5), 5)), labels)
    assert kkt_gap(model, rows, labels) <= model.tol


def test_limits_and_warm_start(client):
    model = SVC(C=10, max_iter=50, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_iter=50"):
        model.fit(chunked(X), y)
    assert model.kkt_gap_ == pytest.approx(kkt_gap(model, X, y))
    first = model.set_params(max_iter=-1).fit(chunked(X), y).n_iter_
    assert model.fit(chunked(X), y).n_iter_ < first / 10
    assert kkt_gap(model, X, y) <= model.tol


def test_neither_a_round_nor_the_driver_grows_with_x(client, monkeypatch):
    sizes = []

    def measure(name, arguments, carry_out):
        replies = carry_out()
        if name not in ("begin", "products", "for_each_sample", "take"):
            sizes.append(len(pickle.dumps((arguments, replies))))
        return replies

    def fit(count):
        rows = da.random.default_rng(0).normal(size=(count, 200), chunks=(4000, -1))
        labels = np.arange(count) % 3 == 0
        sizes.clear()
        SVC(C=10, gamma=0.0002, **SMALL_WORKING_SETS).fit(rows + 0.5 * labels[:, None], labels)
        return max(sizes)

    spy_on_requests(monkeypatch, measure)
    few = fit(2000)
    tracemalloc.start()
    many = fit(40_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert many < 1.5 * few
    assert peak < 40_000 * 200 * 8 / 3


def test_prediction_is_lazy_and_the_model_is_plain(client, tmp_path):
    model = SVC().fit(chunked(X3), np.array(["a", "b", "c"])[y3])
    widemargin.save(model, tmp_path / "model")
    for twin in widemargin.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(twin.decision_function(X3), model.decision_function(X3))
    assert b"dask" not in pickle.dumps(model)
    assert model.score(chunked(X3), model.predict(X3)) == 1

    rows, unreadable = chunked(X3), chunked(X3).map_blocks(lambda chunk: 1 / 0, meta=X3[:0])
    search = SVCCV(Cs=[1], gammas=[0.2], cv=2, probability=True, transformer=StandardScaler()).fit(X3, y3)
    methods = model.predict, model.decision_function, search.predict, search.predict_proba
    for method in *methods, SVR().fit(X, target).predict, widemargin.SVDD().fit(X).score_samples:
        assert isinstance(method(unreadable), da.Array)
        lazy, expected = method(rows), method(X3)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        computed = lazy.compute()
        assert np.array_equal(computed, expected) or np.allclose(computed, expected, rtol=0, atol=1e-12)

    # The mask leaves sizes unknown and a chunk empty. A later fit must not reach a prediction already asked for.
    lazy, expected = model.predict(rows[chunked(y3[:, None])[:, 0] == 2]), model.predict(X3[y3 == 2])
    model.fit(X, y)
    assert np.array_equal(lazy.compute(), expected)
    with pytest.raises(ValueError, match="4 features"):
        model.predict(rows[:, :4])


@pytest.mark.parametrize(
    ("estimator", "rows", "message"),
    [
        (SVC(probability=True), chunked(X), "probability=True cannot"),
        (SVC(kernel="precomputed"), chunked(X), "built-in kernel"),
        (SVC(kernel=np.inner), chunked(X), "built-in kernel"),
        (SVC(device="cuda"), chunked(X), "workers' CPUs"),
        (SVC(kernel="chi2"), chunked(X), "Negative values"),
        (SVC(kernel="poly", gamma=1), chunked(X * 1e60), "overflow"),
        (SVCCV(transformer=StandardScaler()), chunked(X), "SVCCV cannot work on a Dask"),
        (SVC(), chunked(np.where(X.max() == X, np.nan, X)), "NaN or infinity"),
        (SVC(), chunked(X).map_blocks(scipy.sparse.csr_array), "NumPy chunks"),
        (SVC(), chunked(X)[chunked(X)[:, 0] < 99], "compute_chunk_sizes"),
        (SVC(), dask.delayed(X), "Pass a Dask array"),
        (SVC(), chunked(X)[:, 0], "2D"),
        (SVC(), chunked(X * 1j), "real numbers"),
        (SVC(), chunked(X[1:]), "inconsistent numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_covered_is_refused(client, estimator, rows, message):
    with pytest.raises((TypeError, ValueError), match=message):
        estimator.fit(rows, y)


@pytest.mark.parametrize(
    ("estimator", "rows", "targets"),
    [
        (SVC(probability=True, random_state=0), X3, y3),
        (NuSVC(), scipy.sparse.csr_array(X3), y3),
        (SVCCV(Cs=[1, 10], gammas=[0.1, 1], cv=2), X3, y3),
        (SVRCV(Cs=[1, 3], gammas=[0.1], epsilons=[0.1], cv=2), X, target),
    ],
    ids=["calibrated", "sparse", "classes and grid", "regression"],
)
def test_independent_fits_go_to_the_workers_with_the_data_sent_once(
    client, monkeypatch, estimator, rows, targets
):
    # Classes that are small beside a working set would be solved here.
    estimator = clone(estimator).set_params(n_jobs=1, **SMALL_WORKING_SETS)
    local, sent = clone(estimator).fit(rows, targets), []
    publish = client.publish_dataset
    monkeypatch.setattr(
        client, "publish_dataset", lambda piece, name: sent.append(publish(piece, name=name) or len(piece))
    )
    monkeypatch.setattr(shipment, "_PIECE_BYTES", 9999)

    def solved():
        return np.array([*client.run(lambda dask_worker: dask_worker.state.executed_count).values()])

    before = solved()
    with on_cluster(client):
        model = clone(estimator).fit(rows, targets)
    assert (solved() > before).all()
    assert max(sent) == 9999
    assert sum(sent) == pytest.approx(len(pickle.dumps(rows)), rel=0.05)
    assert not client.list_datasets()
    assert not any(client.run(lambda: len(shipment._deliveries)).values())
    model = pickle.loads(pickle.dumps(model))
    assert np.array_equal(values(model, rows), values(local, rows))
    if hasattr(model, "cv_results_"):
        assert np.array_equal(model.cv_results_["mean_test_score"], local.cv_results_["mean_test_score"])


def test_the_workers_and_not_n_jobs_bound_the_fits_at_once(client, monkeypatch):
    submit, all_three = client.submit, threading.Barrier(3, timeout=30)

    def submit_together(*arguments, **options):
        all_three.wait()
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", submit_together)
    with on_cluster(client):
        model = NuSVC(n_jobs=1).fit(X3, y3)
    assert kkt_gap(model, X3, y3) <= model.tol


def test_a_client_alone_attracts_no_fits(client, monkeypatch):
    monkeypatch.setattr(client, "submit", None)
    assert kkt_gap(NuSVC().fit(X3, y3), X3, y3) <= 1e-3
    with pytest.raises(TypeError, match=r"distributed\.Client"):
        on_cluster(client.cluster).__enter__()
    with on_cluster(client), pytest.raises(ValueError, match="kernel function"):
        SVC(kernel=np.inner).fit(X3, y3)


def test_an_error_in_sending_is_the_one_raised(client, monkeypatch):
    publish, calls = client.publish_dataset, itertools.count()
    monkeypatch.setattr(
        client, "publish_dataset", lambda piece, name: 1 / 0 if next(calls) else publish(piece, name=name)
    )
    with pytest.raises(ZeroDivisionError), on_cluster(client):
        NuSVC().fit(X3, y3)
    assert not client.list_datasets()


def test_workers_are_left_empty(client):
    SVC().fit(chunked(X), y)
    for _ in range(100):
        if not any(held := client.run(lambda dask_worker: len(dask_worker.state.tasks)).values()):
            break
        time.sleep(0.1)
    assert not any(held)


# The gap that the loop reads after a check must still be a checked one, hence the second moment.
@pytest.mark.parametrize(
    "moment", [["offer"] * 4 + ["follow"], ["check", "error_terms"]], ids=["round", "check"]
)
def test_a_fit_outlives_a_worker(client, monkeypatch, moment):
    client.wait_for_workers(2, 60)
    awaited, beginnings = list(moment), []

    def kill_on_cue(name, arguments, carry_out):
        if awaited and name == awaited[0]:
            del awaited[0]
            if not awaited:
                kill_a_worker(client)
        beginnings.extend([name] * (name == "begin"))
        return carry_out()

    spy_on_requests(monkeypatch, kill_on_cue)
    model = SVR(C=3, epsilon=0.02, **SMALL_WORKING_SETS).fit(chunked(X), target)
    assert not awaited
    assert len(beginnings) >= 2
    assert model.kkt_gap_ == pytest.approx(kkt_gap(model, X, target), abs=1e-9)
    assert model.kkt_gap_ <= model.tol
    np.testing.assert_allclose(model.predict(X), clone(model).fit(X, target).predict(X), atol=1e-2)


def test_a_fit_outlives_a_worker_that_is_being_dealt_its_rows(client, monkeypatch):
    client.wait_for_workers(2, 60)
    compute, calls = client.compute, itertools.count()

    def kill_at_the_first(pieces):
        futures = compute(pieces)
        if not next(calls):
            kill_a_worker(client)
        return futures

    monkeypatch.setattr(client, "compute", kill_at_the_first)
    assert kkt_gap(SVC().fit(chunked(X), y), X, y) <= 1e-3
    assert next(calls) > 1


def test_a_fit_gives_up_if_workers_keep_going(client, monkeypatch):
    def lose(name, arguments, carry_out):
        raise WorkerLostError

    spy_on_requests(monkeypatch, lose)
    with pytest.raises(RuntimeError, match="lost a worker 5 times"):
        SVC().fit(chunked(X), y)


@pytest.mark.parametrize("moment", ["publish_dataset", "submit"])
def test_independent_fits_outlive_a_worker(client, monkeypatch, moment):
    client.wait_for_workers(2, 60)
    method, calls = getattr(client, moment), itertools.count()

    def kill_at_the_third(*arguments, **options):
        result = method(*arguments, **options)
        if next(calls) == 2:
            kill_a_worker(client)
        return result

    monkeypatch.setattr(client, moment, kill_at_the_third)
    # Ten pieces with the pickle's own, as there are ten class pairs.
    monkeypatch.setattr(shipment, "_PIECE_BYTES", 4000)
    rows, labels = clouds(900, classes=5)
    with on_cluster(client):
        model = SVC(**SMALL_WORKING_SETS).fit(rows, labels)
    assert next(calls) == 10
    assert np.array_equal(model.dual_coef_, clone(model).fit(rows, labels).dual_coef_)


@pytest.mark.parametrize("kind", many_outputs.KINDS[:3])
def test_many_outputs(client, kind):
    X, y = many_outputs.problem(kind, rows=400)
    X[300:] = X[:100]
    local = many_outputs.ours(kind).fit(X, y)
    spread = clone(local).fit(chunked(X), y if kind == "ovr" else da.from_array(y))
    with on_cluster(client):
        farmed = clone(local).fit(X, y)
        search = (SVRCV if kind == "svr" else SVCCV)(Cs=[1], gammas=[0.1, 0.2], cv=2).fit(X, y)
    for model in spread, farmed:
        np.testing.assert_allclose(values(model, chunked(X)).compute(), values(local, X), atol=1e-2)
    assert search.best_score_ == pytest.approx(clone(search).fit(X, y).best_score_, abs=1e-2)
    assert np.array_equal(local.predict(chunked(X)).compute(), local.predict(X))


def test_sparse_labels_of_a_dask_array(client):
    X, y = many_outputs.problem("multilabel")
    model = SVC().fit(chunked(X), scipy.sparse.csr_array(y))
    assert np.array_equal(model.predict(chunked(X)).compute().toarray(), model.predict(X).toarray())
