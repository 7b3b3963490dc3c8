"""Short fits, searches and predictions, and how to time one under several settings."""

import copy
import functools
from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets

import widemargin
from benchmarks import breadth
from benchmarks.cases import CASES
from benchmarks.probes import Setting, applied, record

# Rounds go on until they have used this many seconds, within these numbers of them.
ENOUGH_SECONDS, FEWEST_ROUNDS, MOST_ROUNDS = 3.0, 3, 300
# Two settings differ in effect if these functions take or give values of other sizes or types.
WATCHED = (
    "operators.tiled.Tiled._sweep",
    "operators.tiled.share_out",
    "kernels.panels.Index.empty",
    "kernels.encoding.Encoding.formula_for",
    "solver.subproblem.SubproblemSolver.solve",
    "solver.shard.LocalShard.shrink_to",
    "execution.local.parallel_map",
    "training.batches.parallel_map",
    "model.predictor.parallel_map",
    "linear.coordinate_descent.CoordinateDescent.sweep",
    "linear.design.Design.parts",
    "linear.solve.parallel_map",
)


class Data(NamedTuple):
    name: str
    load: Callable[[], Any]


class Workload(NamedTuple):
    """A fit, or else the prediction of the first `predicted` rows."""

    data: Data
    model: str
    params: dict[str, Any]
    predicted: int = 0

    @property
    def name(self) -> str:
        params = ", ".join(f"{key}={getattr(value, '__name__', value)}" for key, value in self.params.items())
        model = f"{self.model}({params})" if params else self.model
        return f"{self.data.name}; {model}" + f"; predict {self.predicted:,} rows" * bool(self.predicted)

    def predict(self, rows: int = 5000) -> "Workload":
        return self._replace(predicted=rows)

    def calls(self, count: int) -> list[Callable[[], Any]]:
        """A model keeps what its first prediction chose, so each call gets a model of its own."""
        (X, y), model = self.data.load(), getattr(widemargin, self.model)(**self.params)
        if self.predicted:
            model.fit(X, y)
            return [partial(copy.deepcopy(model).predict, X[: self.predicted]) for _ in range(count)]
        if self.model.endswith("CV"):
            model.set_params(refit=False)
        return [partial(model.fit, X, y)] * count


def dense(rows: int, features: int, classes: int = 2, apart: float = 0) -> Data:
    name = f"{rows:,} x {features:,}" + f", {classes} classes" * (classes > 2) + ", apart" * bool(apart)
    return Data(name, lambda: breadth.apart(apart, *breadth.generated(rows, features, classes)))


def targets(rows: int, features: int) -> Data:
    def load() -> Any:
        X, bands = breadth.generated(rows, features, 50)
        return X, bands / bands.std()

    return Data(f"{rows:,} x {features:,}", load)


def thin(rows: int, features: int, density: float, csr: bool = True) -> Data:
    def load() -> Any:
        X, y = breadth.generated(rows, features, density=density)
        return X if csr else X.toarray(), y

    return Data(f"{rows:,} x {features:,}, {density:.0%} non-zero" + ", CSR" * csr, load)


def text(rows: int, classes: int = 2) -> Data:
    return Data(
        f"{rows:,} texts" + f", {classes} classes" * (classes > 2), partial(breadth.text, rows, classes)
    )


def bundled(name: str) -> Data:
    """One of scikit-learn's own, unscaled."""
    return Data(name.replace("_", " "), partial(getattr(datasets, f"load_{name}"), return_X_y=True))


def fit(data: Data, model: str = "SVC", **params: Any) -> Workload:
    return Workload(data, model, params)


@functools.cache
def case(name: str) -> Workload:
    return Workload(Data(name, functools.cache(CASES[name].load)), CASES[name].model, CASES[name].params)


def compare(
    workload: Workload, settings: Sequence[Setting], watched: Sequence[str] = WATCHED
) -> tuple[float, list[float | None]]:
    """The median seconds with no setting, and each setting's median ratio to that.

    A setting that changes no call of the `watched` functions, if any are given, is not timed. It gets None.
    """
    runs = list(zip([{}, *settings], workload.calls(1 + len(settings)), strict=True))
    outlines = []
    # This is also the warm-up.
    for setting, call in runs:
        with applied(setting):
            outlines.append([{(one.arguments, one.result) for one in own} for own in record(call, *watched)])
    timed = (
        [0, *(place for place, seen in enumerate(outlines) if seen != outlines[0])]
        if watched
        else range(len(runs))
    )
    seconds, rounds = np.zeros((MOST_ROUNDS, len(runs))), 0
    while rounds < FEWEST_ROUNDS or (
        rounds < MOST_ROUNDS and seconds.sum() < ENOUGH_SECONDS * (len(timed) > 1)
    ):
        for place in timed[:: -1 if rounds % 2 else 1]:
            setting, call = runs[place]
            with applied(setting):
                start = perf_counter()
                call()
                seconds[rounds, place] = perf_counter() - start
        rounds += 1
    ratios = np.median(seconds[:rounds, 1:] / seconds[:rounds, :1], axis=0)
    return float(np.median(seconds[:rounds, 0])), [ratio or None for ratio in ratios.tolist()]
