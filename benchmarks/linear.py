"""LinearSVC and LinearSVR beside scikit-learn's and multi-core LIBLINEAR, at a checked objective."""

import argparse
import importlib
import multiprocessing
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf, isnan, nan
from multiprocessing.connection import Connection
from statistics import geometric_mean
from typing import Any, NamedTuple

import joblib
import numba  # noqa: F401  The timer leaves out runs that compile only if Numba is loaded before it starts.
import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import widemargin
from benchmarks import datasets as data
from benchmarks.cases import Case
from benchmarks.gap import LinearExpansion, kkt_gap
from benchmarks.measure import best_time
from benchmarks.outputs import shuffled
from benchmarks.report import LIBRARIES, figure, machine, times

# An objective is as good as another up to this factor.
AS_GOOD = 1.0002
ENOUGH_SECONDS = 0.5
HINGE, SQUARED = {"loss": "hinge"}, {"loss": "squared_epsilon_insensitive"}
MAIN_CASES = {
    "a9a": Case(data.A9A, "LinearSVC", {}, csr=True),
    "a9a-hinge": Case(data.A9A, "LinearSVC", HINGE, csr=True),
    "covtype": Case(data.COVTYPE, "LinearSVC", {}, standardise=True),
    "covtype-hinge": Case(data.COVTYPE, "LinearSVC", HINGE, standardise=True),
    "letter": Case(data.LETTER, "LinearSVC", {}),
    "fashion-20k": Case(data.FASHION, "LinearSVC", {"C": 0.1}, n_rows=20_000, divisor=255),
    "news20": Case(data.NEWS20, "LinearSVC", {}, csr=True),
    "sector": Case(data.SECTOR, "LinearSVC", {}, csr=True),
}
CASES = MAIN_CASES | {
    "housing": Case(data.HOUSING, "LinearSVR", {}, standardise=True),
    "housing-squared": Case(data.HOUSING, "LinearSVR", SQUARED, standardise=True),
    "abalone": Case(data.ABALONE, "LinearSVR", {}, standardise=True),
    "abalone-squared": Case(data.ABALONE, "LinearSVR", SQUARED, standardise=True),
    "cod-rna-unscaled": Case(data.COD_RNA, "LinearSVC", {}),
    "covtype-unscaled": Case(data.COVTYPE, "LinearSVC", {}),
    "housing-unscaled": Case(data.HOUSING, "LinearSVR", {}),
    "reuters": Case(data.REUTERS, "LinearSVC", {}, csr=True),
    "minilm": Case(data.MINILM, "LinearSVC", {}),
    "heart": Case(data.HEART, "LinearSVC", {}),
}
# Each with the numbers by which its rows are divided.
KERNEL_CASES = {
    "covtype": (Case(data.COVTYPE, "SVC", {"kernel": "linear"}, standardise=True), (8, 4, 2, 1)),
    "housing": (Case(data.HOUSING, "SVR", {"kernel": "linear"}, standardise=True), (1,)),
}
# LIBLINEAR's solvers for each loss, the primal one first. 12 and 13 have no threads.
SOLVERS = {
    "squared_hinge": ("-s 2 -e 0.0001 -m {}", "-s 1 -m {}"),
    "hinge": ("-s 3 -m {}",),
    "squared_epsilon_insensitive": ("-s 11 -m {}", "-s 12"),
    "epsilon_insensitive": ("-s 13",),
}

# A column of w for each function, with the intercept last, and the class on each one's positive side.
Weights = tuple[np.ndarray, np.ndarray | None]
# Given an unfitted model, X and y: the call to time, and how to read the weights from its result.
Peer = Callable[[Any, Any, np.ndarray], tuple[Callable[[], Any], Callable[[Any], Weights]]]


class Run(NamedTuple):
    """Without an objective, it was stopped after these seconds. With infinite seconds, the note says why."""

    seconds: float
    objective: float = nan
    note: str = ""

    @property
    def is_stopped(self) -> bool:
        return self.seconds < inf and isnan(self.objective)


def objective(model: Any, X: Any, y: np.ndarray, weights: Weights) -> float:
    """The primal objective under this model's parameters, summed over the functions. The intercept is penalised."""
    w, classes = weights
    values = X @ w[:-1] + w[-1]
    if classes is None:
        excess = np.abs(y[:, None] - values) - model.epsilon
    else:
        excess = 1 - np.where(y[:, None] == classes, values, -values)
    losses = excess.clip(0) ** (2 if model.loss.startswith("squared") else 1)
    return float((w**2).sum() / 2 + model.C * losses.sum())


def weights_of(model: Any) -> Weights:
    w = np.column_stack([np.atleast_2d(model.coef_), model.intercept_]).T
    return w, model.classes_[-w.shape[1] :] if hasattr(model, "classes_") else None


def scikit_learn(model: Any, X: Any, y: np.ndarray) -> Any:
    warnings.simplefilter("ignore", ConvergenceWarning)
    return partial(model.fit, X, y), weights_of


def liblinear(solver: str, model: Any, X: Any, y: np.ndarray) -> Any:
    library = importlib.import_module("liblinear.liblinearutil")
    options = f"-q -B 1 -c {model.C} -p {getattr(model, 'epsilon', 0)} {solver.format(joblib.cpu_count())}"

    def read(fitted: Any) -> Weights:
        count = fitted.nr_class if fitted.nr_class > 2 else 1
        w = np.ctypeslib.as_array(fitted.w, (X.shape[1] + 1, count)).copy()
        return w, None if fitted.is_regression_model() else np.array(fitted.get_labels()[:count])

    return partial(library.train, library.problem(y, sparse.csr_matrix(X), 1), options), read


def send_run(pipe: Connection, peer: Peer, model: Any, X: Any, y: np.ndarray, limit: float) -> None:
    def limited() -> Any:
        # The signal has no handler, so it ends the process even in compiled code.
        signal.setitimer(signal.ITIMER_REAL, limit)
        try:
            return fit()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    try:
        fit, read = peer(model, X, y)
        seconds, _, fitted = best_time(limited, ENOUGH_SECONDS)
        pipe.send(Run(seconds, objective(model, X, y, read(fitted))))
    except ImportError:
        pipe.send(Run(inf, note="missing"))


def run_peer(peer: Peer, model: Any, X: Any, y: np.ndarray, limit: float) -> Run:
    """In a process of its own, where no fit may take longer than `limit` seconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["numba", "sklearn.svm", "benchmarks.outputs"])
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=send_run, args=(sender, peer, model, X, y, limit), daemon=True)
    process.start()
    process.join()
    if process.exitcode == 0:
        return receiver.recv()
    return Run(limit) if process.exitcode == -signal.SIGALRM else Run(inf, note="failed")


class Outcome(NamedTuple):
    ours: Run
    duality_gap: float
    sklearn: Run
    liblinear: list[Run]

    @property
    def fastest(self) -> Run:
        return min(self.sklearn, *self.liblinear, key=lambda run: run.seconds)

    @property
    def quality(self) -> float | None:
        """Our objective over the lowest of the peers that finished."""
        found = [run.objective for run in (self.sklearn, *self.liblinear) if run.objective > 0]
        return self.ours.objective / min(found) if found else None

    @property
    def ratio(self) -> float | None:
        """If no peer finished, our own duality gap has to vouch for the objective."""
        counts = (self.quality or 1 + self.duality_gap) <= AS_GOOD and self.fastest.seconds < inf
        return self.fastest.seconds / self.ours.seconds if counts else None

    def cell(self, run: Run) -> str:
        if run.seconds == inf:
            return run.note
        if run.is_stopped:
            return f">{figure(run.seconds)}"
        is_worse = run.objective > AS_GOOD * self.ours.objective
        return figure(run.seconds) + " †" * is_worse + f" ({run.note})" * bool(run.note)

    def cells(self) -> list[str]:
        runs = self.ours, self.sklearn, min(self.liblinear, key=lambda run: run.seconds)
        ratio = ">" * self.fastest.is_stopped + times(self.ratio) if self.ratio else "not counted"
        quality = f"{self.quality:.5f}" if self.quality else f"own gap {self.duality_gap:.0e}"
        return [*map(self.cell, runs), ratio, quality]


def measure(case: Case, limit: float) -> Outcome:
    (X, y), model = case.load(), getattr(svm, case.model)(random_state=0, **case.params)
    seconds, _, fitted = best_time(
        partial(getattr(widemargin, case.model)(**case.params).fit, X, y), ENOUGH_SECONDS
    )
    ours, runs = Run(seconds, objective(model, X, y, weights_of(fitted))), list[Run]()
    for solver in SOLVERS[model.loss]:
        # Only the faster solver counts, so the second need not outlast the first.
        own_limit = min([limit, *(max(run.seconds, 2 * ENOUGH_SECONDS) for run in runs)])
        run = run_peer(partial(liblinear, solver), model, X, y, own_limit)
        runs.append(run._replace(note=run.note or " ".join(solver.split()[:2])))
    return Outcome(ours, float(np.max(fitted.duality_gap_)), run_peer(scikit_learn, model, X, y, limit), runs)


def mean_line(title: str, names: Sequence[str], ratios: dict[str, float | None]) -> str:
    counted = {name: ratio for name in names if (ratio := ratios.get(name))}
    if not counted:
        return f"{title}: no case has a ratio"
    lowest, left_out = min(counted, key=counted.__getitem__), [name for name in names if name not in counted]
    line = f"{title}: geometric mean {times(geometric_mean(counted.values()))} over {len(counted)} of {len(names)}"
    return f"{line}, lowest {times(counted[lowest])} ({lowest})" + f"; without {', '.join(left_out)}" * bool(
        left_out
    )


def beside_peers(names: list[str], limit: float) -> Iterator[str]:
    yield (
        "| Case | widemargin, s | scikit-learn | LIBLINEAR | Ratio | Objective / best peer's |\n"
        + "|---" * 6
        + "|"
    )
    ratios = {}
    for name in names:
        try:
            outcome = measure(CASES[name], limit)
            cells, ratios[name] = outcome.cells(), outcome.ratio
        except FileNotFoundError:
            cells = ["skipped: no data"]
        yield f"| {' | '.join([name, *cells])} |"
    yield f"\n† Its objective is over {AS_GOOD} times ours. > It was stopped at the limit.\n"
    if main_names := [name for name in names if name in MAIN_CASES]:
        yield mean_line("Main cases", main_names, ratios)
    yield mean_line("All cases", names, ratios)


def linear_kernel(names: list[str]) -> Iterator[str]:
    yield "| Case | Model | Rows | Seconds | µs a row | Support vectors | Gap |\n" + "|---" * 7 + "|"
    for name in names:
        case, divisors = KERNEL_CASES[name]
        try:
            X, y = shuffled(case.load)
        except FileNotFoundError:
            yield f"| {name} | skipped: no data |"
            continue
        for rows in (len(y) // divisor for divisor in divisors):
            fit = partial(getattr(widemargin, case.model)(**case.params).fit, X[:rows], y[:rows])
            seconds, _, model = best_time(fit, ENOUGH_SECONDS)
            cells = [f"{rows:,}", figure(seconds), figure(1e6 * seconds / rows), f"{len(model.support_):,}"]
            gap = kkt_gap(model, X[:rows], y[:rows], LinearExpansion)
            yield f"| {' | '.join([name, case.model, *cells])} | {gap:.2e} |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.linear", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--limit", type=float, default=20, help="the seconds that a peer's fit may take (20)")
    parser.add_argument(
        "--kernel", action="store_true", help=f"time the linear kernel instead, on {', '.join(KERNEL_CASES)}"
    )
    arguments = parser.parse_args()
    known = list(KERNEL_CASES if arguments.kernel else CASES)
    if unknown := set(names := arguments.cases or known) - set(known):
        parser.error(f"no case called {unknown.pop()}; choose from {', '.join(known)}")
    if not 0 < arguments.limit < 1e6:
        parser.error("--limit must be above 0 and below a million")
    versions = machine((*LIBRARIES[:-1], "liblinear-multicore"))
    print(", ".join(f"{name} {value}" for name, value in versions.items()), end="\n\n")
    for line in linear_kernel(names) if arguments.kernel else beside_peers(names, arguments.limit):
        print(line, flush=True)


if __name__ == "__main__":
    main()
