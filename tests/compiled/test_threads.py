"""How many threads there are, and how nested work shares them."""

import threading

from joblib import Parallel, delayed

from widemargin.compiled import threads
from widemargin.compiled.threads import parallel_map, thread_count


def test_joblib_workers_share_the_cores():
    assert (
        Parallel(n_jobs=2)(delayed(thread_count)(None) for _ in range(2))
        == [max(1, thread_count(None) // 2)] * 2
    )


def test_thread_counts(monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda: 8)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "6")
    assert [thread_count(n_jobs) for n_jobs in (None, -1, -2, -20, 3, 50)] == [6, 6, 5, 1, 3, 8]


def test_nested_maps_stay_within_the_outer_threads():
    seen = set()

    def inner(number):
        seen.add(threading.get_ident())
        return number

    assert parallel_map(lambda top: sum(parallel_map(inner, range(top), 4)), [3, 50], 1) == [3, 1225]
    assert seen == {threading.get_ident()}
