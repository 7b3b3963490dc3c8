"""The progress bar that `verbose` shows."""

import contextlib
import math
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(title: str, tol: float) -> Iterator[Callable[[int, int, float], None]]:
    """A bar on standard error. A problem advances as its gap falls towards `tol`, on a logarithmic scale."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn(title), BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    worst: dict[int, float] = {}
    done: dict[int, float] = {}
    with Progress(
        *columns, console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False
    ) as bar:
        task = bar.add_task("starting", total=None)

        def report(problem: int, problems: int, gap: float) -> None:
            distance = math.log(min(max(gap / tol, 1.0), 1e30))
            worst[problem] = max(worst.get(problem, 0.0), distance)
            before = done.get(problem, 0.0)
            done[problem] = max(before, 1 - distance / worst[problem] if distance else 1.0)
            description = f"KKT gap {gap:.2e}, tol {tol:g}"
            bar.update(task, total=problems, advance=done[problem] - before, description=description)

        yield report
