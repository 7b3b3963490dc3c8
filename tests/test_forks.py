"""A child can fit, whatever its parent's other threads were doing at the fork."""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from llvmlite.binding import ffi
from numba.core.compiler_lock import global_compiler_lock
from threadpoolctl import threadpool_info, threadpool_limits

from widemargin import SVC, forks
from widemargin.compiled import blas
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import serial_blas
from widemargin.lazy import cached_property
from widemargin.operators import cuda_device

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def fitted_bits():
    X = np.random.default_rng(0).normal(size=(900, 4))
    model = SVC(C=3).fit(X, np.arange(900) % 3)
    return model.decision_function(X).tobytes(), model.predict(X).tobytes()


def in_a_child(task):
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=lambda: writer.send(task()))
    child.start()
    try:
        writer.close()
        assert reader.poll(60), "the child hangs"
        return reader.recv()
    finally:
        child.kill()
        child.join()


@contextlib.contextmanager
def meanwhile(work):
    """Another thread runs `work(pause)`, and is paused when the block starts."""
    paused, done = threading.Event(), threading.Event()

    def pause(seconds=None):
        paused.set()
        done.wait(seconds)

    thread = threading.Thread(target=work, args=[pause])
    thread.start()
    try:
        assert paused.wait(60)
        yield
    finally:
        done.set()
        thread.join()


def holding(lock, seconds=None):
    def work(pause):
        with lock:
            pause(seconds)

    return meanwhile(work)


def test_forks_while_another_thread_fits():
    expected, stop, found = fitted_bits(), threading.Event(), set()

    def keep_fitting(pause):
        pause(0)
        while not stop.is_set():
            found.add(fitted_bits())

    with meanwhile(keep_fitting):
        try:
            found.update([in_a_child(fitted_bits) for _ in range(8)])
        finally:
            stop.set()
    assert found == {expected}


def test_a_fork_while_another_thread_loads_an_estimator():
    code = """
import os, signal, sys, threading, time, widemargin
threading.Thread(target=lambda: widemargin.SVC).start()
while "numpy" not in sys.modules:
    time.sleep(0.001)
if not os.fork():
    signal.alarm(60)
    print(widemargin.SVC.__name__, flush=True)
    os._exit(0)
os.wait()
"""
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("SVC\n", "")


def test_a_lazy_attribute_that_another_thread_is_computing():
    class Lazy:
        def __init__(self, compute):
            self.compute = compute

        @cached_property
        def value(self):
            return self.compute()

    with meanwhile(lambda pause: Lazy(pause).value):
        assert in_a_child(lambda: Lazy(lambda: 7).value) == 7


@pytest.mark.parametrize(
    "lock",
    [global_compiler_lock, ffi.lib._lock, blas._lock, forks.importing],
    ids=["compiler", "llvm", "blas", "import"],
)
def test_a_fork_waits_for_a_lock_and_leaves_it_free_on_both_sides(lock):
    def needs_every_lock():
        with forks.importing, serial_blas():
            return compiled(eval("lambda x: x + 1"))(1)

    def on_a_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(needs_every_lock).result()

    with holding(lock, 0.2):
        assert in_a_child(lambda: (needs_every_lock(), on_a_new_thread())) == (2, 2)
    assert on_a_new_thread() == 2


def test_the_child_gets_the_blas_limits_back():
    def limits():
        return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]

    with threadpool_limits(2, "blas"):
        before = limits()
        with holding(serial_blas()):
            assert in_a_child(lambda: [limits(), fitted_bits() and limits()]) == [before, before]


def test_the_child_does_not_wait_for_a_turn_on_the_cuda_device():
    with holding(cuda_device._lock):
        assert in_a_child(lambda: cuda_device._lock.acquire(blocking=False))
