"""Time one contender on one case, in a process of its own."""

import importlib
import multiprocessing
import os
import resource
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from benchmarks.cases import CASES, TOL, Case
from benchmarks.gap import kkt_gap

Result = dict[str, Any]
OURS = "widemargin"
WARM_UP_ROWS = 1000
PREDICT_ROWS = 5000
# A call is repeated until it has used this many seconds or this many runs.
ENOUGH_SECONDS, ENOUGH_RUNS = 3.0, 20


@dataclass(frozen=True)
class Contender:
    module: str
    dtype: str = "float64"
    params: dict[str, Any] = field(default_factory=dict)

    def estimator(self, case: Case) -> Callable[[], Any]:
        module = importlib.import_module(self.module)
        if not hasattr(module, case.model):
            raise ImportError(f"{self.module} has no {case.model}")
        return lambda: getattr(module, case.model)(tol=TOL, **case.params, **self.params)


CONTENDERS = {
    OURS: Contender("widemargin"),
    "sklearn": Contender("sklearn.svm", params={"cache_size": 2000}),
    "intelex64": Contender("sklearnex.svm", params={"cache_size": 2000, "n_jobs": -1}),
    "intelex32": Contender("sklearnex.svm", "float32", {"cache_size": 2000, "n_jobs": -1}),
}


def numba_timer(kind: str, spans: list[float]) -> AbstractContextManager[Any]:
    """Add the seconds spent in a Numba event, if it occurs, to `spans`."""
    if "numba" not in sys.modules:  # importing it would add to a peer's memory
        return nullcontext()
    return importlib.import_module("numba.core.event").install_timer(kind, spans.append)


def best_time(call: Callable[[], Any], enough_seconds: float = ENOUGH_SECONDS) -> tuple[float, int, Any]:
    """The shortest run, the number of runs and the last run's value."""
    times: list[float] = []
    interruptions: list[float] = []
    while sum(times) < enough_seconds and len(times) < ENOUGH_RUNS:
        value = None  # so that two models never share the peak
        before = len(interruptions)
        # Numba takes this lock to compile or to load cached code, which the full data may need
        # although the warm-up did not. Such a run is one more warm-up.
        with numba_timer("numba:compiler_lock", interruptions):
            start = perf_counter()
            value = call()
            seconds = perf_counter() - start
        if len(interruptions) == before:
            times.append(seconds)
        elif len(interruptions) > ENOUGH_RUNS:
            raise RuntimeError("every run compiles")
    return min(times), len(times), value


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def steady_state(case_name: str, contender_name: str) -> Result:
    case, contender = CASES[case_name], CONTENDERS[contender_name]
    estimator = contender.estimator(case)
    if contender_name == OURS:
        importlib.import_module("numba")  # the timers must be listening before the first lazy import
    X, y = case.load()
    X = X.astype(contender.dtype, copy=False)
    queries = X[:PREDICT_ROWS]
    sample = slice(None, None, max(1, len(y) // WARM_UP_ROWS))  # strided: some files are sorted by class

    compiling: list[float] = []
    with numba_timer("numba:compile", compiling):
        estimator().fit(X[sample].copy(), y[sample].copy()).predict(queries)
        fit, fit_runs, model = best_time(lambda: estimator().fit(X, y))
        predict, predict_runs, _ = best_time(lambda: model.predict(queries))
    peak = peak_megabytes()
    start = perf_counter()
    gap = kkt_gap(model, X, y)
    return {
        "fit": fit,
        "fit_runs": fit_runs,
        "predict": predict,
        "predict_runs": predict_runs,
        "peak_mb": peak,
        "gap": gap,
        "gap_seconds": perf_counter() - start,
        "n_support": len(model.support_),
        "compiled": bool(compiling),
    }


def first_run(case_name: str, cache_folder: str) -> Result:
    os.environ["NUMBA_CACHE_DIR"] = cache_folder
    importlib.import_module("numba")
    estimator = CONTENDERS[OURS].estimator(CASES[case_name])
    X, y = CASES[case_name].load()
    fit_spans: list[float] = []
    predict_spans: list[float] = []
    with numba_timer("numba:compile", fit_spans):
        model = estimator().fit(X, y)
    with numba_timer("numba:compile", predict_spans):
        model.predict(X[:PREDICT_ROWS])
    return {"fit": sum(fit_spans), "predict": sum(predict_spans)}


def in_own_process(job: Callable[..., Result], *arguments: str) -> Result:
    # A child inherits this process's peak memory, so no data is ever loaded here.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(job, *arguments).result()
        except ImportError as error:
            return {"error": f"missing: {error}"}
        except Exception as error:
            return {"error": f"failed: {type(error).__name__}: {' '.join(str(error).split())}"}


def measure(case_name: str, contender_name: str) -> Result:
    """Times, gap and peak memory, or {"error": why not}."""
    result = in_own_process(steady_state, case_name, contender_name)
    if result.get("compiled"):  # the compiler's memory is in that peak; now the cache is filled
        result = in_own_process(steady_state, case_name, contender_name)
    return result


def measure_compile(case_name: str) -> Result:
    """Seconds that widemargin's first fit and first predict spend compiling, given an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        return in_own_process(first_run, case_name, folder)
