"""BLAS is held to one thread wherever a fit uses it, and every thread gets its own limit back."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from widemargin import SVC
from widemargin.compiled import blas, threads
from widemargin.compiled.threads import parallel_map, serial_blas


class SharedLimit:
    """Stands in for threadpoolctl's controller of OpenBLAS."""

    internal_api, num_threads = "openblas", 4

    def set_num_threads(self, count):
        self.num_threads = count


class OwnLimits(SharedLimit, threading.local):
    """Of OpenBLAS built on OpenMP."""


class MKL(threading.local):
    """A thread's own limit of 0 means the process's. Setting a limit returns the one that it replaces."""

    internal_api, own, process = "mkl", 0, 4

    @property
    def num_threads(self):
        return self.own or self.process

    def set_num_threads(self, count):
        replaced, self.own = self.own, count
        return replaced


@pytest.fixture(params=[SharedLimit, OwnLimits, MKL, "installed"])
def limits(request, monkeypatch):
    """A function that gives the calling thread's limits."""
    with threadpool_limits(2, "blas"):
        libraries = blas._libraries() if request.param == "installed" else [request.param()]
        monkeypatch.setattr(blas, "_libraries", lambda: libraries)
        yield lambda: {library.num_threads for library in libraries}


@pytest.mark.parametrize("first_out", [0, 1])
def test_threads_may_finish_in_any_order(limits, first_out):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        pools, holds = [one, other], [serial_blas(), serial_blas()]

        def seen():
            return [pool.submit(limits).result() for pool in pools]

        before = seen()
        for pool, hold in zip(pools, holds, strict=True):
            pool.submit(hold.__enter__).result()
        assert seen() == [{1}, {1}]
        pools[first_out].submit(holds[first_out].__exit__, None, None, None).result()
        assert seen()[1 - first_out] == {1}
        pools[1 - first_out].submit(holds[1 - first_out].__exit__, None, None, None).result()
        assert seen() == before


def test_the_limit_reaches_the_pool_and_outlasts_a_nested_one(limits):
    both = threading.Barrier(2, timeout=60)

    def look(_):
        both.wait()
        return limits()

    with ThreadPoolExecutor(1) as pool:
        before = parallel_map(look, range(2), 2, pool=pool)
        with serial_blas():
            with serial_blas():
                pass
            assert parallel_map(look, range(2), 2, pool=pool) == [{1}, {1}]
        assert parallel_map(look, range(2), 2, pool=pool) == before


def test_a_multiclass_fit_leaves_the_limit_as_it_was(limits, monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda: 4)
    before, X = limits(), np.random.default_rng(0).normal(size=(1500, 4))
    SVC(C=30).fit(X, np.arange(1500) % 3)
    assert limits() == before


@pytest.mark.parametrize("own", [0, 1, 3])
def test_a_thread_that_followed_mkls_own_limit_goes_on_doing_so(own, monkeypatch):
    library = MKL()
    monkeypatch.setattr(blas, "_libraries", lambda: [library])
    library.set_num_threads(own)
    with serial_blas():
        assert library.num_threads == 1
    assert library.own == own
