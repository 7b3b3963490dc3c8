"""The clock that time limits go by."""

import time

import numba.core.event

from widemargin.compiled import clock, jit


def test_the_clock_for_limits_stands_still_during_compilation(monkeypatch):
    monkeypatch.setattr(clock, "_stopped", (0.0, None))
    seen, before = [], clock.now()

    class Watcher(numba.core.event.Listener):
        def on_start(self, event):
            seen.append(clock.now())

        on_end = on_start

    with numba.core.event.install_listener("numba:compile", Watcher()):
        assert jit._jit(lambda x: x + 1)(1) == 2
    assert before <= seen[0] == seen[-1] <= clock.now()
    assert clock.now() < time.monotonic()
