"""Classification between small classes. The values within a class are computed once, for all of its pairs."""

import itertools
import threading

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.compiled import clock
from widemargin.compiled.threads import parallel_map
from widemargin.decision_functions import class_pairs
from widemargin.kernels.operator import Precomputed, in_whole_vectors
from widemargin.kernels.resident import Resident
from widemargin.kernels.rounding import unit_rounding
from widemargin.kernels.tiled import Tiled
from widemargin.solver.problem import Stop
from widemargin.solver.shard import WEIGHT_ROUNDINGS
from widemargin.solver.small import attempt_each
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
# Seconds past a time limit for which pairs are still begun: a model that lacks any is nearly useless. Pairs of the nu
# form always are, since nothing quicker can stand in for them.
_GRACE = 0.25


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
    sign: float,
    results: Results,
    places: Indices,
    keep_unfinished: bool = True,
) -> None:
    """Attempt those of the pairs at `places` whose classes are small. A pair's first class has the target `sign`.

    A result that has stalled is only a start for the working-set loop. Without `keep_unfinished` it is dropped,
    for the sake of a better start that the caller has.
    """
    operator, limits = trainer.operator, trainer.limits
    if not len(places) or not isinstance(operator, Tiled | Resident | Precomputed):
        return
    largest = min(SMALL_CLASS if len(members) > 2 else _LARGEST_ALONE, limits.largest_block // 4)
    sizes, pairs = np.array(list(map(len, members))), class_pairs(len(members))[places]
    small = (sizes <= largest)[pairs].all(axis=1)
    if not small.all():
        places, pairs = places[small], pairs[small]
    if not len(places):
        return
    used = np.zeros(len(sizes), bool)
    used[pairs] = True
    sizes *= used
    rows = np.concatenate([some for some, size in zip(members, sizes, strict=True) if size])
    most_rows = min(max(_BUNDLE_ROWS[0], len(rows) // 6), _BUNDLE_ROWS[1], limits.largest_block // 2)
    bundle_of, edges = _bundles(sizes, most_rows)
    bundles = [rows[start:stop] for start, stop in itertools.pairwise(edges)]
    whole = operator.matrix if isinstance(operator, Precomputed) else None
    if whole is None and 8 * sum(len(bundle) ** 2 for bundle in bundles) > trainer.room / 4:
        return

    starts, totals = np.concatenate([[0], sizes.cumsum()]), np.zeros(len(sizes))
    if isinstance(formulation, NuSVC):
        totals = np.array([weights[some].sum() for some in members])
    positive = formulation.problem(np.ones(len(rows)), weights[rows])
    variables, kept = np.array([positive.linear, positive.upper, operator.sizes[rows]]), threading.local()
    short_rows, recording = rows.astype(np.int32), threading.Lock()
    places_in_whole = rows[: 0 if whole is None else None]
    # Twice the most that a gradient is off by, for each unit of load: a gap has two ends.
    summing = (2 * largest + operator.long_sums(0) + WEIGHT_ROUNDINGS) * unit_rounding(True)
    rounding = 2 * (operator.rounding(True)[rows] + summing * operator.row_sizes[rows]).max()

    def solve_batch(batch: Indices) -> None:
        if isinstance(formulation, CSVC) and clock.now() >= limits.deadline + _GRACE:
            return
        some, most = pairs[batch].astype(np.intp), 1 << 62 if limits.max_steps is None else limits.max_steps
        first, second = (bundle_of[label] for label in some[0])
        halves = formulation.half(*totals[some.T]) if isinstance(formulation, NuSVC) else np.zeros(len(some))
        with trainer.lanes:
            crossed = own[first]
            if first != second and whole is None:
                crossed = operator.block(bundles[second], in_whole_vectors(bundles[first]), True)
            values, origins = (own[first], crossed, own[second]), (edges[first], edges[second])
            problems = variables, starts, some, halves, sign
            attempts = attempt_each(problems, values, origins, places_in_whole, 0.9 * limits.tol, most, kept)
        trainer.report_all(places[batch], attempts.kkt_gaps)
        checked = attempts.kkt_gaps + rounding * attempts.loads + 4 * summing <= limits.tol
        stops = np.where(
            checked, Stop.CONVERGED, np.where(attempts.steps < most, Stop.STALLED, Stop.MAX_ITER)
        )
        with recording:
            results.set_many(
                places[batch],
                short_rows[attempts.variables],
                attempts.coef,
                attempts.ends.astype(np.intp),
                intercept=-attempts.offsets,
                kkt_gap=attempts.kkt_gaps,
                steps=attempts.steps * (checked | keep_unfinished),
                stop=stops * (checked | keep_unfinished),
                unbound=attempts.fullness < 1,
            )

    batches = [np.arange(len(pairs))]
    if len(bundles) > 1:
        kinds = np.array(bundle_of, np.int32)[pairs] @ np.array([len(bundles), 1], np.int32)
        order = kinds.argsort(kind="stable")
        batches = np.split(order, np.diff(kinds[order]).nonzero()[0] + 1)
    work = operator.value_cost * len(rows) ** 2 + _PAIR_COST * len(pairs)
    threads = trainer.threads if work > 1e6 else 1
    if whole is None:
        own = parallel_map(lambda bundle: operator.square(bundle, True), bundles, trainer.threads, threads)
    else:
        own = [whole] * len(bundles)
    parallel_map(solve_batch, batches, trainer.threads, threads)
