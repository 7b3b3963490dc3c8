"""What `verbose` shows: the plan, and a progress bar."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from widemargin.planning.description import describe
from widemargin.planning.fit import Plan

# `widemargin train` turns it off: it shows its bar to people who did not ask for `verbose`.
shows_plan = ContextVar("shows_plan", default=True)


@contextlib.contextmanager
def observers(title: str, tol: float, shown: Any, measure: str = "KKT gap") -> Iterator[dict[str, Any]]:
    """For `Settings`. On the bar, a problem advances as its gap falls towards `tol`, on a logarithmic scale."""
    if not shown:
        yield {}
        return
    worst: dict[int, float] = {}
    done: dict[int, float] = {}
    with _bar(title) as (bar, task):

        def report(problem: int, problems: int, gap: float) -> None:
            distance = math.log(min(max(gap / tol, 1.0), 1e30))
            worst[problem] = max(worst.get(problem, 0.0), distance)
            before = done.get(problem, 0.0)
            done[problem] = max(before, 1 - distance / worst[problem] if distance else 1.0)
            description = f"{measure} {gap:.2e}, tol {tol:g}"
            bar.update(task, total=problems, advance=done[problem] - before, description=description)

        def announce(plan: Plan) -> None:
            bar.console.out(describe(plan), highlight=False)

        yield {"report": report, "announce": announce if shows_plan.get() else None}


@contextlib.contextmanager
def counting_bar(noun: str, total: int | None, shown: Any = True) -> Iterator[Callable[[], None]]:
    """A bar on standard error that counts finished pieces of work. Their total may be unknown."""
    if not shown:
        yield lambda: None
        return
    with _bar(noun) as (bar, task):
        done, of_total = itertools.count(1), f" of {total}" if total else ""
        bar.update(task, total=total)
        yield lambda: bar.update(task, advance=1, description=f"{next(done)}{of_total}")


@contextlib.contextmanager
def _bar(title: str) -> Iterator[tuple[Any, Any]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn(title), BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False)
    with bar:
        yield bar, bar.add_task("starting", total=None)
