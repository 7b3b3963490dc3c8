"""Classification between small classes. The values within a class are computed once, for all of its pairs."""

import itertools
import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.threads import parallel_map
from widemargin.kernels.resident import Resident
from widemargin.kernels.tiled import Tiled
from widemargin.solver.problem import Stop
from widemargin.solver.small import Attempts, attempt_each
from widemargin.training.formulations import CSVC, NuSVC
from widemargin.training.trainer import Result, Trainer

Pair = tuple[int, int]
# Up to this many rows a class, whole blocks beat the working-set loop: in general, and for a lone
# pair, which shares nothing.
_LARGEST_CLASS, _LARGEST_ALONE = 640, 160
# A call's share of kernel values. It bounds the call's time too.
_VALUES_A_CALL = 1 << 21


def _batches(
    pairs: Iterable[Pair], members: list[Indices], most_values: int
) -> Iterator[tuple[int, list[int]]]:
    rivals = defaultdict(list)
    for first, second in pairs:
        rivals[first].append(second)
    for first, seconds in rivals.items():
        work = (
            np.cumsum([(len(members[first]) + len(members[second])) ** 2 for second in seconds])
            // most_values
        )
        for some in np.split(np.array(seconds), np.flatnonzero(np.diff(work)) + 1) if work[-1] else [seconds]:
            yield first, list(map(int, some))


def _results(attempts: Attempts, rows: Indices, checked: Array) -> Iterator[Result]:
    """By whole columns, since a pair of tiny classes takes less time to solve than its own NumPy calls would."""
    support, stops = rows[attempts.variables], (Stop.STALLED, Stop.CONVERGED)
    parts = list(itertools.starmap(slice, itertools.pairwise([0, *attempts.ends.astype(int).tolist()])))
    return map(
        Result,
        [support[part] for part in parts],
        [attempts.coef[part] for part in parts],
        (-attempts.offsets).tolist(),
        attempts.kkt_gaps.tolist(),
        attempts.steps.astype(int).tolist(),
        [stops[passed] for passed in checked.tolist()],
        (attempts.fullness < 1).tolist(),
    )


def solve_small_pairs(
    trainer: Trainer,
    formulation: CSVC | NuSVC,
    members: list[Indices],
    weights: Vector,
    pairs: list[Pair],
    sign: float,
) -> dict[Pair, Result]:
    """Attempt those of the pairs whose classes are small. A pair's first class has the target `sign`.

    A result that has not converged is only a start for the working-set loop.
    """
    operator, limits = trainer.operator, trainer.limits
    # These two are symmetric, and nearby.
    if (
        not isinstance(operator, Tiled | Resident)
        or limits.max_steps is not None
        or math.isinf(formulation.C)
    ):
        return {}
    largest = _LARGEST_CLASS if len(members) > 2 else _LARGEST_ALONE
    small = [len(rows) <= min(largest, limits.largest_block // 4) for rows in members]
    pairs = [(first, second) for first, second in pairs if small[first] and small[second]]
    classes = sorted({label for pair in pairs for label in pair})
    if not pairs or 8 * sum(len(members[label]) ** 2 for label in classes) > trainer.room / 4:
        return {}

    kept, totals = threading.local(), {label: float(weights[members[label]].sum()) for label in classes}

    def block(rows: Indices, columns: Indices) -> Vector:
        return np.ascontiguousarray(operator.block(rows, columns, True))

    def solve_batch(batch: tuple[int, list[int]]) -> dict[Pair, Result]:
        first, seconds = batch
        if time.monotonic() >= limits.deadline:
            return {}
        rows, shared = np.concatenate([members[label] for label in (first, *seconds)]), len(members[first])
        signs = np.full(len(rows), -sign)
        signs[:shared] = sign
        halves = np.zeros(len(seconds))
        if isinstance(formulation, NuSVC):
            halves[:] = [formulation.half(totals[first], totals[second]) for second in seconds]
        problem = formulation.problem(signs, weights[rows])
        with trainer.lanes:
            values = own[first], block(rows[shared:], rows[:shared]), [own[second] for second in seconds]
            attempts = attempt_each(problem, halves, operator.sizes[rows], *values, 0.9 * limits.tol, kept)
        for second, gap in zip(seconds, attempts.kkt_gaps.tolist(), strict=True):
            trainer.report(first * (2 * len(members) - first - 3) // 2 + second - 1, gap)
        checked = attempts.kkt_gaps + operator.rounding(True)[rows].max() * attempts.loads <= limits.tol
        return dict(zip(itertools.product([first], seconds), _results(attempts, rows, checked), strict=True))

    batches = list(_batches(pairs, members, min(_VALUES_A_CALL, limits.largest_block**2 // 2)))
    work = operator.value_cost * sum(len(members[label]) for label in classes) ** 2
    threads = trainer.threads if work > 1e6 else 1
    blocks = parallel_map(
        lambda label: block(members[label], members[label]), classes, trainer.threads, threads
    )
    own = dict(zip(classes, blocks, strict=True))
    solved = parallel_map(solve_batch, batches, trainer.threads, threads)
    return {pair: result for results in solved for pair, result in results.items()}
