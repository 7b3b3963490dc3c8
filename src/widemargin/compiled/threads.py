"""One pool of threads for compiled code, which releases the GIL.

Numba's own parallel layers are either not fork-safe or not thread-safe.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

from widemargin import costs, forks
from widemargin.arrays import Arrays
from widemargin.compiled import blas

Item = TypeVar("Item")
Output = TypeVar("Output")
# Nanoseconds. Ctrl-C waits for a task to end.
_LARGEST_TASK = 30e6
# A task has its own set-up, which in the tile loops costs about as much as a dozen rows do.
_FEWEST_ROWS = 96


class _ThreadState(threading.local):
    # One list for each `parallel_map` that this thread is working for, which holds its failures.
    failures: tuple[list[BaseException], ...] = ()
    spare: "_IdleThreads | None" = None
    serial_blas = False


_pool: ThreadPoolExecutor
_state: _ThreadState


def _start_afresh() -> None:
    """A forked child does so too, since it inherits no threads."""
    global _pool, _state
    _pool, _state = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="widemargin"), _ThreadState()
    _usable_cores.cache_clear()


@functools.cache
def _usable_cores() -> int:
    with forks.importing:
        import joblib  # It knows container quotas and CPU affinity, but is slow to import.

        return int(joblib.cpu_count())


_start_afresh()
forks.in_each_child(_start_afresh)


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`. None and -1 mean every core that this process may use, -2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, _usable_cores())
    # joblib sets these in its workers, so that the workers together do not oversubscribe the machine.
    limits = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    cores = min([_usable_cores(), *(int(limit) for limit in limits if limit.isdigit())])
    return max(1, cores + 1 + (n_jobs or -1))


def raise_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread. Long tasks call this, so that the other threads stop too."""
    if any(_state.failures):
        raise CancelledError


def slices(count: int, step: int) -> Iterator[slice]:
    """The pieces of a long task, between which it can be abandoned."""
    for start in range(0, count, step):
        raise_if_abandoned()
        yield slice(start, start + step)


class _IdleThreads:
    """The threads that an outermost `parallel_map` may use and is not using. Those nested in it borrow them."""

    def __init__(self, idle: int) -> None:
        self.idle, self._lock = idle, threading.Lock()

    def borrow(self, wanted: int) -> int:
        with self._lock:
            granted = max(0, min(wanted, self.idle))
            self.idle -= granted
        return granted

    def give_back(self) -> None:
        with self._lock:
            self.idle += 1


def parallel_map(
    task: Callable[[Item], Output],
    items: Sequence[Item],
    threads: int,
    at_once: int | None = None,
    pool: ThreadPoolExecutor | None = None,
) -> list[Output]:
    """`task` for each item, in order. The calling thread works too, so a busy pool never blocks it.

    `threads` bounds this call and all nested in it together. `at_once` bounds this call's own items.
    `pool` is for tasks that mostly wait, and so can use more threads than there are cores.
    """
    if len(items) <= 1:
        return list(map(task, items))
    results: list[Any] = [None] * len(items)
    # The pool holds on to `work` for a moment after it is done or cancelled. Emptying this frees the data at once.
    job, waiting = [(task, items, results)], iter(range(len(items)))
    failures: list[BaseException] = []
    lineage, outermost = (*_state.failures, failures), _state.spare is None
    spare = _state.spare or _IdleThreads(threads - 1)
    blas_limit = serial_blas if _state.serial_blas else contextlib.nullcontext

    def work(then_idle: bool) -> None:
        outer = _state.failures, _state.spare
        try:
            _state.failures, _state.spare = lineage, spare
            with blas_limit():
                for index in waiting:
                    raise_if_abandoned()
                    for run, inputs, outputs in job[:]:
                        outputs[index] = run(inputs[index])
        except BaseException as failure:
            failures.append(failure)
        finally:
            _state.failures, _state.spare = outer
            if then_idle:
                spare.give_back()

    try:
        wanted = min(at_once or threads, len(items)) - 1
        helpers = [(pool or _pool).submit(work, True) for _ in range(spare.borrow(wanted))]
        work(outermost)
        for helper in helpers:
            if helper.cancel():
                spare.give_back()
            else:
                helper.result()
    except BaseException as interruption:
        failures.append(interruption)
    job.clear()
    if failures:
        raise failures[0]
    return results


def share_out(task: Callable[[slice], Any], rows: int, work: float, threads: int, multiple: int = 1) -> None:
    """Run `task` on slices that cover the rows. `work` is the nanoseconds that they take together."""
    if work < 2 * costs.THREAD_PART or rows < 2 * _FEWEST_ROWS:
        task(slice(None))
        return
    threads = threads if _state.spare is None else min(threads, 1 + _state.spare.idle)
    parts = min(threads, int(work / costs.THREAD_PART)) * int(work / (_LARGEST_TASK * threads) + 1)
    parts = min(parts, rows // _FEWEST_ROWS)
    step = -(-rows // (parts * multiple)) * multiple
    parallel_map(task, [slice(top, top + step) for top in range(0, rows, step)], threads)


def share_rows(loop: Any, shared: tuple[Any, ...], divided: Arrays, work: float, threads: int) -> None:
    """`loop(*shared, *divided)`, where each thread gets the same rows of all the `divided` arrays."""
    share_out(lambda part: loop(*shared, *[array[part] for array in divided]), len(divided[0]), work, threads)


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, which keeps its bits repeatable and leaves the cores to the pool.

    That covers the threads of any `parallel_map` within.
    """
    outer, _state.serial_blas = _state.serial_blas, True
    try:
        with blas.held_to_one_thread():
            yield
    finally:
        _state.serial_blas = outer
