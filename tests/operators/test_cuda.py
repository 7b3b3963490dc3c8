"""device="cuda". Each test runs with NumPy standing in for CuPy, and again on a real CUDA device if there is one."""

import gc
import pickle
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
import scipy.sparse
from cases import dtypes_of
from cuda_stand_in import NumPyAsCuPy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reference import kernel_matrix, kkt_gap
from sklearn.datasets import dump_svmlight_file

from widemargin import SVC, SVCCV, SVDD, SVR, NuSVC, NuSVR, OneClassSVM, costs, load
from widemargin.cli import main
from widemargin.kernels.functions import BUILT_IN, Kernel
from widemargin.operators import cuda
from widemargin.operators.cuda import CudaOperator
from widemargin.operators.cuda_device import CudaDevice, NoDeviceError
from widemargin.operators.tiled import Tiled
from widemargin.solver.shard import LocalShard


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", NumPyAsCuPy())
    return sys.modules["cupy"]


@pytest.fixture
def real_device():
    try:
        return CudaDevice().xp
    except NoDeviceError:
        pytest.skip("no CUDA device")


@pytest.fixture(params=["stand_in", "real_device"])
def xp(request):
    return request.getfixturevalue(request.param)


def awkward(kind, count=150, width=11):
    rng = np.random.default_rng(0)
    X = rng.random((count, width))
    if kind == "outlier":
        X[3, 2] = 1e9
    elif kind == "far clusters":
        X[::2] += 1000
    elif kind == "year column":
        X[:, 0] = rng.integers(1990, 2020, count)
    elif kind == "mostly zero":
        X[rng.random(X.shape) < 0.9] = 0
    return X


def classes(count=500, n_classes=2):
    rng = np.random.default_rng(1)
    X, y = rng.random((count, 6)), np.arange(count) % n_classes
    X[np.arange(count), y] += 0.6
    return X, y


def assert_contract(kernel, X, rows, columns, weights):
    operator = CudaOperator(kernel, X)
    exact = kernel_matrix(kernel.function, X[rows], X[columns], kernel.gamma, kernel.coef0, kernel.degree)
    for dtype in dtypes_of(operator):
        bound = operator.rounding(dtype)[rows, None] * operator.kernel_norms[columns]
        block = operator.block(rows, columns, dtype)
        assert block.dtype == dtype
        assert (np.abs(block - exact) <= bound).all()
        sums = operator.product(rows, columns, weights, dtype)
        assert (np.abs(sums - exact @ weights) <= bound @ np.abs(weights)).all()
    # The bound must not hold merely by being loose.
    assert (operator.rounding(np.float64) <= 1e-11 * operator.kernel_norms).all()


@pytest.mark.parametrize("kind", ["plain", "outlier", "far clusters", "year column", "mostly zero"])
@pytest.mark.parametrize("function", BUILT_IN)
def test_errors_stay_within_the_bound(xp, function, kind):
    rng = np.random.default_rng(2)
    rows, columns = rng.permutation(150), rng.integers(150, size=90)
    assert_contract(Kernel(function, 0.7, 0.5, 3), awkward(kind), rows, columns, rng.normal(size=90))


@pytest.mark.parametrize("degree", [0, 1, 2, 7])
def test_parameters_keep_every_digit(xp, degree):
    everyone = np.arange(150)
    assert_contract(Kernel("poly", 1 / 3, -1 / 7, degree), awkward("plain"), everyone, everyone, np.ones(150))


@pytest.mark.parametrize("function", ["rbf", "linear", "chi2"])
@settings(suppress_health_check=list(HealthCheck), max_examples=15)
@given(st.integers(1, 60), st.integers(1, 60), st.sampled_from([1, 8, 16]), st.integers(30, 400))
def test_any_tiling_gives_the_same_matrix(xp, monkeypatch, function, n_rows, n_columns, width, tile):
    monkeypatch.setattr(cuda, "TILE_VALUES", tile)
    rng = np.random.default_rng(tile)
    rows, columns = rng.integers(150, size=n_rows), rng.integers(150, size=n_columns)
    assert_contract(
        Kernel(function), awkward("plain", width=width), rows, columns, rng.normal(size=n_columns)
    )


def test_long_sums_of_one_sign_stay_within_the_bound(xp):
    X, everyone = awkward("plain", 20_000, 100), np.arange(20_000)
    for function in "rbf", "linear":
        assert_contract(Kernel(function, 0.01), X, everyone[:50], everyone, np.ones(20_000))


@pytest.mark.parametrize("function", ["rbf", "laplacian", "linear"])
def test_a_product_holds_only_a_few_tiles(stand_in, monkeypatch, function):
    monkeypatch.setattr(cuda, "TILE_VALUES", 20_000)
    operator, everyone = CudaOperator(Kernel(function), awkward("plain", 1500)), np.arange(1500)
    tracemalloc.start()
    operator.product(everyone, everyone, np.ones(1500), np.float64)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 8 * cuda.TILE_VALUES


@pytest.mark.parametrize(
    "estimator",
    [SVC(kernel=function, gamma=0.2, C=3) for function in BUILT_IN]
    + [NuSVC(), SVR(), NuSVR(), OneClassSVM(nu=0.2), SVDD(nu=0.2, kernel="poly")],
    ids=repr,
)
def test_a_fit_reaches_the_optimum(xp, monkeypatch, estimator):
    X, y = classes()
    parameters = estimator.get_params() | {"device": "cuda"}
    with monkeypatch.context() as patch:
        patch.delattr(Tiled, "_sweep")
        model = type(estimator)(**parameters).fit(X, y)
    assert kkt_gap(model, X, y) == pytest.approx(model.kkt_gap_, abs=1e-8)
    assert model.kkt_gap_ <= model.tol


@pytest.mark.parametrize(
    ("kind", "C", "gamma"),
    [("outlier", 10, 1), ("far clusters", 10, 1), ("year column", 10, 1), ("plain", 2**15, 2**-15)],
)
def test_data_that_defeats_float32(xp, kind, C, gamma):
    X = awkward(kind, 600)
    y = X[:, 4] % 1 + X[:, 5] % 1 + np.random.default_rng(3).normal(0, 0.2, 600) > 1
    assert kkt_gap(SVC(C=C, gamma=gamma, device="cuda").fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_a_large_fit_works_on_its_worst_violators_and_reaches_the_optimum(xp, monkeypatch, spy, estimator):
    monkeypatch.setattr(costs, "MAX_ACTIVE", 100)
    shrinks = spy(LocalShard, "shrink_to")
    X, y = classes(700)
    assert kkt_gap(estimator(device="cuda").fit(X, y), X, y) <= 1e-3
    assert any(call.result for call in shrinks)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_predictions_are_made_on_the_device_and_match_the_cpu(xp, monkeypatch, n_classes):
    X, y = classes(900, n_classes)
    with monkeypatch.context() as patch:
        patch.delattr(Tiled, "_sweep")
        model = SVC(device="cuda", decision_function_shape="ovo", n_jobs=2).fit(X, y)
        values, labels = model.decision_function(X), model.predict(scipy.sparse.csr_array(X))
    assert kkt_gap(model, X, y) <= model.tol
    model.set_params(device="cpu")
    np.testing.assert_allclose(values, model.decision_function(X), atol=1e-11)
    np.testing.assert_array_equal(labels, model.predict(X))


def test_tuning_and_probabilities_match_the_cpu(xp, monkeypatch):
    X, y = classes(n_classes=3)
    parameters = {"Cs": [0.001, 1], "gammas": [0.5, 100], "cv": 3, "probability": True, "random_state": 0}
    expected = SVCCV(**parameters).fit(X, y).predict_proba(X)
    monkeypatch.delattr(Tiled, "_sweep")
    model = SVCCV(device="cuda", **parameters).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=5e-3)


def test_a_pickle_predicts_without_cupy(xp, monkeypatch):
    X, y = classes(n_classes=3)
    model = SVC(device="cuda").fit(X, y)
    labels, saved = model.predict(X), pickle.dumps(model)
    monkeypatch.setitem(sys.modules, "cupy", None)
    np.testing.assert_array_equal(pickle.loads(saved).predict(X), labels)


def test_the_command_line_trains_on_a_device_and_predicts_anywhere(xp, monkeypatch, tmp_path, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return exit.value.code, *capsys.readouterr()

    (X, y), data, model = classes(n_classes=3), tmp_path / "data", tmp_path / "model"
    dump_svmlight_file(X, y, str(data), zero_based=False)
    with monkeypatch.context() as patch:
        patch.delattr(Tiled, "_sweep")
        assert run("train", data, "-o", model, "--gamma", 0.2, "--device", "cuda")[0] == 0
        status, labels, _ = run("predict", model, data, "--device", "CUDA")
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert (status, labels) == run("predict", model, data)[:2]
    assert labels.split() == [str(label) for label in load(model).predict(X)]
    status, _, message = run("predict", model, data, "--device", "cuda")
    assert status == 1
    assert "widemargin[gpu]" in message


def test_the_device_does_not_keep_a_model_alive(xp):
    X, y = classes()
    model = SVC(device="cuda").fit(X, y)
    model.predict(X)
    fitted = weakref.ref(model.model_)
    del model
    gc.collect()
    assert fitted() is None


@pytest.mark.parametrize(
    ("parameters", "convert", "message"),
    [
        ({}, scipy.sparse.csr_array, "needs dense data"),
        ({"kernel": "precomputed"}, lambda X: X @ X.T, "not a precomputed kernel"),
        ({"kernel": lambda X, Z: X @ Z.T}, np.asarray, "not a kernel function"),
        ({"device": "gpu"}, np.asarray, "must be 'cpu' or 'cuda'"),
    ],
)
def test_what_is_not_covered_is_refused(stand_in, parameters, convert, message):
    X, y = classes(40)
    with pytest.raises(ValueError, match=message):
        SVC(**{"device": "cuda"} | parameters).fit(convert(X), y)


def test_without_cupy_a_fit_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ValueError, match=r"widemargin\[gpu\]"):
        SVC(device="cuda").fit(*classes(40))


def test_without_a_device_a_fit_says_so(stand_in):
    def no_driver():
        raise RuntimeError("cudaErrorNoDevice")

    stand_in.cuda.runtime.getDeviceCount = no_driver
    with pytest.raises(ValueError, match=r"no usable NVIDIA GPU \(cudaErrorNoDevice\)"):
        SVC(device="cuda").fit(*classes(40))


def test_data_too_large_for_the_device(real_device):
    pool = real_device.get_default_memory_pool()
    gc.collect()
    pool.free_all_blocks()
    pool.set_limit(size=pool.total_bytes() + 1_000_000)
    try:
        with pytest.raises(MemoryError, match="device='cpu'"):
            SVC(device="cuda").fit(*classes(100_000))
    finally:
        pool.set_limit(size=0)
