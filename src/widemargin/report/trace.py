"""The page of `widemargin trace`: one run of a textbook solver, to be played in a browser."""

import json
import warnings
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from widemargin.arrays import Rows, Vector
from widemargin.estimators.classifiers import SVC
from widemargin.kernels.functions import Kernel
from widemargin.report.recording import Frame, halved, record
from widemargin.textbook.dual import Dual
from widemargin.textbook.events import Outcome
from widemargin.textbook.inputs import as_rows, check_positive, default_gamma, start
from widemargin.textbook.platt import platt_events
from widemargin.textbook.simple import simple_events

MAX_BYTES = 2_000_000
# A frame may hold a new alpha for every point, so past this the page would have room for too few frames.
MAX_POINTS = 2_000
SCRIPTS = ("maths.js", "drawing.js", "plot.js", "charts.js", "story.js", "player.js")


@dataclass(frozen=True, kw_only=True)
class TraceOptions:
    """What to run. A gamma of None is derived from the data."""

    solver: str = "simple"
    kernel: str = "linear"
    gamma: float | None = None
    degree: int = 3
    coef0: float = 0.0
    C: float = 1.0
    tol: float = 1e-3
    max_passes: int = 40
    max_attempts: int = 1_000_000
    seed: int = 0


@dataclass(frozen=True)
class Trace:
    page: str
    end: Frame
    finished: bool
    optimum: float


def sample(curved: bool) -> tuple[Vector, Vector]:
    """Sixty points whose classes nearly touch: a disc inside a ring, or two clouds. The same every time."""
    rng = np.random.default_rng(6)
    y = rng.permutation(np.repeat([-1.0, 1.0], 30))
    if not curved:
        return rng.normal(size=(60, 2)) * 0.9 + np.outer(y, [1.3, 0.9]), y
    radius, angle = np.where(y > 0, 0.8, 2.2) + rng.normal(size=60) * 0.35, rng.uniform(0, 2 * np.pi, 60)
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), y


def trace(X: Rows, labels: Vector, title: str, options: TraceOptions) -> Trace:
    """Run a solver on two columns and two classes. The greater label is +1."""
    classes = _check_drawable(X, labels)
    check_positive(tol=options.tol)
    X = as_rows(X)
    gamma = default_gamma(X) if options.gamma is None else options.gamma
    kernel = Kernel(options.kernel, gamma, options.coef0, options.degree)
    dual = start(X, np.where(labels == classes[1], 1, -1), options.C, kernel, None)

    rng = np.random.default_rng(options.seed)
    if options.solver == "platt":
        events = platt_events(dual, options.tol, rng)
    else:
        events = simple_events(dual, options.tol, options.max_passes, rng)
    frames, finished = record(dual, events, options.max_attempts)

    best = _solved_by_engine(dual, options.tol)
    run = asdict(replace(options, gamma=gamma)) | {
        "title": title,
        "X": X.tolist(),
        "y": dual.y.tolist(),
        "classes": classes.tolist(),
        "finished": finished,
        "optimum": {"alphas": best.alphas.tolist(), "b": best.b, "objective": best.objective()},
    }
    while len((page := _page(run | {"frames": _encoded(frames)})).encode()) >= MAX_BYTES:
        frames = halved(frames)
    return Trace(page, frames[-1], finished, best.objective())


def _check_drawable(X: Rows, labels: Vector) -> Vector:
    n_rows, n_columns = X.shape
    if n_columns != 2:
        raise ValueError(f"The page draws two columns of features, but the data has {n_columns}.")
    if n_rows > MAX_POINTS:
        raise ValueError(f"The page draws at most {MAX_POINTS:,} rows, but the data has {n_rows:,}.")
    classes = np.unique(labels)
    if len(classes) != 2:
        raise ValueError(f"The page draws two classes, but the data has {len(classes)}.")
    return classes


def _solved_by_engine(dual: Dual, tol: float) -> Dual:
    parameters = asdict(dual.kernel)
    # Tighter than the run itself, whose objective could otherwise exceed this "optimum". Falling short of a
    # tolerance that the user never asked for is not worth a warning.
    model = SVC(C=dual.C, kernel=parameters.pop("function"), tol=min(tol, 1e-6), **parameters)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(dual.X, dual.y)
    if (gap := np.max(model.kkt_gap_)) > tol:
        warnings.warn(
            f"The engine's optimum is rough: its KKT gap is {gap:.2g}.", RuntimeWarning, stacklevel=2
        )
    alphas = np.zeros(len(dual.y))
    alphas[model.support_] = np.abs(model.dual_coef_[0])
    return replace(dual, alphas=alphas, b=float(model.intercept_[0]))


def _encoded(frames: list[Frame]) -> list[dict[str, Any]]:
    """Each frame carries only the alphas that differ from the frame before."""
    encoded = []
    for before, frame in zip([frames[0], *frames], frames, strict=False):
        changed = np.flatnonzero(frame.alphas != before.alphas)
        attempt = asdict(frame.attempt) if frame.attempt else None
        alphas = [(int(row), frame.alphas[row]) for row in changed]
        counts = [frame.counts[outcome] for outcome in Outcome]
        encoded.append(vars(frame) | {"attempt": attempt, "alphas": alphas, "counts": counts})
    return encoded


def _page(run: dict[str, Any]) -> str:
    def part(name: str) -> str:
        return (files(__package__) / "trace_page" / name).read_text(encoding="utf-8")

    # Without "<", nothing in the user's text can end the element that holds the data.
    data = json.dumps(run | {"outcomes": list(Outcome)}, separators=(",", ":")).replace("<", "\\u003c")
    script = "\n".join(map(part, SCRIPTS))
    return Template(part("page.html")).substitute(style=part("style.css"), data=data, script=script)
