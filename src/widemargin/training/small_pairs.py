"""Classification between small classes. The values within a class are computed once, for all of its pairs."""

import itertools
import math
import threading
import time

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.compiled.threads import parallel_map
from widemargin.decision_functions import class_pairs
from widemargin.kernels.operator import Precomputed, in_whole_vectors
from widemargin.kernels.resident import Resident
from widemargin.kernels.rounding import unit_rounding
from widemargin.kernels.tiled import Tiled
from widemargin.solver.problem import Stop
from widemargin.solver.shard import WEIGHT_ROUNDINGS
from widemargin.solver.small import Attempts, attempt_each
from widemargin.training.formulations import CSVC, NuSVC
from widemargin.training.operators import SMALL_CLASS
from widemargin.training.results import Results
from widemargin.training.trainer import Trainer

# A lone pair shares nothing, so the working-set loop overtakes it at fewer rows a class.
_LARGEST_ALONE = 160
# Classes are taken in bundles of about this many rows, and a call solves the pairs between two bundles.
_BUNDLE_ROWS = 320, 1024
# Ctrl-C waits for a call.
_BUNDLE_CLASSES = 64
# Nanoseconds that a pair takes, however small it is.
_PAIR_COST = 1500


def _bundles(sizes: Indices, most_rows: int) -> tuple[list[int], list[int]]:
    """Each class's bundle, and the row at which each bundle starts."""
    bundle_of, starts, end, classes = [], [0], 0, 0
    for size in sizes.tolist():
        if size and classes and (end + size > starts[-1] + most_rows or classes == _BUNDLE_CLASSES):
            starts.append(end)
            classes = 0
        classes += size > 0
        bundle_of.append(len(starts) - 1)
        end += size
    return bundle_of, [*starts, end]


def solve_small_pairs(
    trainer: Trainer,
    formulation: CSVC | NuSVC,
    members: list[Indices],
    weights: Vector,
    places: Indices,
    sign: float,
    results: Results,
) -> None:
    """Attempt those of the pairs at `places` whose classes are small. A pair's first class has the target `sign`.

    A result that has not converged is only a start for the working-set loop.
    """
    operator, limits = trainer.operator, trainer.limits
    if (
        not isinstance(operator, Tiled | Resident | Precomputed)
        or limits.max_steps is not None
        or math.isinf(formulation.C)
    ):
        return
    largest = min(SMALL_CLASS if len(members) > 2 else _LARGEST_ALONE, limits.largest_block // 4)
    sizes, pairs = np.array(list(map(len, members))), class_pairs(len(members))[places]
    small = (sizes <= largest)[pairs].all(axis=1)
    places, pairs = places[small], pairs[small]
    if not len(places):
        return
    sizes[np.bincount(pairs.ravel(), minlength=len(sizes)) == 0] = 0
    rows = np.concatenate([some for some, size in zip(members, sizes, strict=True) if size])
    most_rows = min(max(_BUNDLE_ROWS[0], len(rows) // 6), _BUNDLE_ROWS[1], limits.largest_block // 2)
    bundle_of, edges = _bundles(sizes, most_rows)
    bundles = [rows[start:stop] for start, stop in itertools.pairwise(edges)]
    whole = operator.matrix if isinstance(operator, Precomputed) else None
    if whole is None and 8 * sum(len(bundle) ** 2 for bundle in bundles) > trainer.room / 4:
        return

    starts, halves = np.concatenate([[0], sizes.cumsum()]), np.zeros(len(pairs))
    if isinstance(formulation, NuSVC):
        halves = formulation.half(*np.array([weights[some].sum() for some in members])[pairs.T])
    positive = formulation.problem(np.ones(len(rows)), weights[rows])
    variables, kept = np.array([positive.linear, positive.upper, operator.sizes[rows]]), threading.local()
    places_in_whole = rows[: 0 if whole is None else None]
    # Twice the most that a gradient is off by, for each unit of load: a gap has two ends.
    summing = (2 * largest + operator.long_sums(0) + WEIGHT_ROUNDINGS) * unit_rounding(True)
    rounding = 2 * (operator.rounding(True)[rows] + summing * operator.row_sizes[rows]).max()

    def solve_batch(batch: Indices) -> Attempts | None:
        if time.monotonic() >= limits.deadline:
            return None
        first, second = (bundle_of[label] for label in pairs[batch[0]])
        with trainer.lanes:
            crossed = own[first]
            if first != second and whole is None:
                crossed = operator.block(bundles[second], in_whole_vectors(bundles[first]), True)
            values = own[first], crossed, own[second]
            problems = variables, starts, pairs[batch], halves[batch], sign
            attempts = attempt_each(
                problems, values, (edges[first], edges[second]), places_in_whole, 0.9 * limits.tol, kept
            )
        trainer.report_all(places[batch], attempts.kkt_gaps)
        return attempts

    batches = [np.arange(len(pairs))]
    if len(bundles) > 1:
        kinds = np.array(bundle_of)[pairs] @ (len(bundles), 1)
        order = kinds.argsort(kind="stable")
        batches = np.split(order, np.diff(kinds[order]).nonzero()[0] + 1)
    work = operator.value_cost * len(rows) ** 2 + _PAIR_COST * len(pairs)
    threads = trainer.threads if work > 1e6 else 1
    if whole is None:
        own = parallel_map(lambda bundle: operator.square(bundle, True), bundles, trainer.threads, threads)
    else:
        own = [whole] * len(bundles)
    for batch, attempts in zip(
        batches, parallel_map(solve_batch, batches, trainer.threads, threads), strict=True
    ):
        if attempts is not None:
            checked = attempts.kkt_gaps + rounding * attempts.loads + 4 * summing <= limits.tol
            results.set_many(
                places[batch],
                rows[attempts.variables],
                attempts.coef,
                attempts.ends.astype(np.intp),
                intercept=-attempts.offsets,
                kkt_gap=attempts.kkt_gaps,
                steps=attempts.steps,
                stop=np.where(checked, int(Stop.CONVERGED), int(Stop.STALLED)),
                unbound=attempts.fullness < 1,
            )
