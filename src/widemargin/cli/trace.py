"""`widemargin trace`: watch the textbook's SMO at work."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from widemargin.cli.messages import announcing_compilation, tell
from widemargin.cli.options import check_output, check_output_kind, positive_number
from widemargin.files import write_atomically

SolverName = StrEnum("SolverName", ["simple", "platt"])
# Those that the page's script can draw.
TraceKernelName = StrEnum("TraceKernelName", ["linear", "rbf", "poly", "laplacian"])


def trace(
    file: Annotated[
        Path | None,
        typer.Argument(help="Two columns, then a label of two values. Default: a made-up sample."),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The page to write.")] = Path("smo.html"),
    solver: Annotated[
        SolverName, Option(help="The simplified method, or Platt's full one.")
    ] = SolverName.simple,
    kernel: Annotated[TraceKernelName, Option(case_sensitive=False)] = TraceKernelName.linear,
    C: Annotated[
        float, Option("-C", parser=positive_number, metavar="X", help="The upper bound on each alpha.")
    ] = 1.0,
    gamma: Annotated[float | None, Option(help="Not for linear. Default: 1 / (2 * variance).")] = None,
    degree: Annotated[int | None, Option(min=1, help="For poly. Default: 3.")] = None,
    coef0: Annotated[float | None, Option(min=0, help="For poly. Default: 0.")] = None,
    tol: Annotated[
        float, Option(parser=positive_number, metavar="X", help="The violation that is tolerated.")
    ] = 1e-3,
    max_passes: Annotated[
        int | None, Option(min=1, help="For simple: quiet sweeps in a row before it stops. Default: 40.")
    ] = None,
    max_attempts: Annotated[int, Option(min=1, help="Stop after trying so many pairs.")] = 1_000_000,
    seed: Annotated[int, Option(min=0, help="Seeds the solver's random choices.")] = 0,
) -> None:
    """Write a page that plays the textbook's SMO step by step."""
    optional: dict[str, Any] = {}
    for name, value, applies, condition in [
        ("gamma", gamma, kernel != "linear", "--kernel rbf, poly or laplacian"),
        ("degree", degree, kernel == "poly", "--kernel poly"),
        ("coef0", coef0, kernel == "poly", "--kernel poly"),
        ("max_passes", max_passes, solver == "simple", "--solver simple"),
    ]:
        if value is None:
            continue
        if not applies:
            raise typer.BadParameter(f"it needs {condition}.", param_hint=f"--{name.replace('_', '-')}")
        optional[name] = value
    check_output(output, *filter(None, [file]))
    check_output_kind(output, ".html")

    from widemargin.report import trace as tracing
    from widemargin.tables import read_examples

    options = tracing.TraceOptions(
        solver=solver.value,
        kernel=kernel.value,
        C=C,
        tol=tol,
        max_attempts=max_attempts,
        seed=seed,
        **optional,
    )
    with announcing_compilation(), write_atomically(output) as page:
        X, y = read_examples(file) if file else tracing.sample(curved=kernel != "linear")
        run = tracing.trace(X, y, file.name if file else "a generated sample", options)
        page.write(run.page.encode())
    if not run.finished:
        tell(f"warning: stopped after {max_attempts:,} attempts. Scale the columns, or raise --max-attempts.")
    tell(
        f"Wrote {output}: objective {run.end.objective:.6g} against an optimum of {run.optimum:.6g}, "
        f"KKT gap {run.end.gap:.2g}."
    )
