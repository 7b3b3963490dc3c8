"""Pairs of small classes, solved in batches. The values within a class are computed once, for all of its pairs."""

import itertools
import threading
from typing import Any

import numpy as np

from widemargin import costs
from widemargin.arrays import Indices, Vector
from widemargin.compiled import clock
from widemargin.compiled.threads import parallel_map
from widemargin.kernels.rounding import summing_error
from widemargin.model.one_vs_one import OneVsOne
from widemargin.operators.base import in_whole_vectors
from widemargin.solver.batch import Batch, solve_batch
from widemargin.solver.problem import Stop
from widemargin.training.formulations import Classification, Formulation
from widemargin.training.results import FittedFunctions
from widemargin.training.trainer import Trainer

# Ctrl-C waits for a batch, which has up to the square of this many pairs.
_BUNDLE_CLASSES = 64
# Seconds past a time limit for which pairs are still begun: a model that lacks any is nearly useless. Pairs of the nu
# form always are, since nothing quicker can stand in for them.
_GRACE = 0.25


def _bundles(sizes: Indices, most_rows: int) -> tuple[list[int], list[int]]:
    """Runs of classes: each class's run, and the row at which each run starts. A batch is the pairs between two."""
    bundle_of, starts, end, classes = [], [0], 0, 0
    for size in sizes.tolist():
        if size and classes and (end + size > starts[-1] + most_rows or classes == _BUNDLE_CLASSES):
            starts.append(end)
            classes = 0
        classes += size > 0
        bundle_of.append(len(starts) - 1)
        end += size
    return bundle_of, [*starts, end]


def solve_in_batches(
    trainer: Trainer,
    formulation: Formulation,
    labels: Indices,
    weights: Vector,
    results: FittedFunctions,
    functions: Indices,
    keep_unfinished: bool = True,
) -> None:
    """Attempt those of the `functions` whose classes are small.

    A result that has stalled is only a start for the working-set loop. Without `keep_unfinished` it is dropped,
    for the sake of a better start that the caller has.
    """
    operator, limits, plan, scheme = trainer.operator, trainer.limits, trainer.executor.plan, trainer.scheme
    assert isinstance(scheme, OneVsOne)
    assert isinstance(formulation, Classification)
    members = scheme.members(labels, weights.nonzero()[0])
    sizes, pairs = np.array(list(map(len, members))), scheme.pairs[functions]
    if np.count_nonzero(is_large := sizes > plan.batched_class):
        is_small = ~is_large[pairs].any(axis=1)
        functions, pairs = functions[is_small], pairs[is_small]
    if not len(functions):
        return
    sizes *= np.bincount(pairs.ravel(), minlength=len(sizes)) > 0
    rows = np.concatenate([some for some, size in zip(members, sizes, strict=True) if size])
    wanted = max(costs.MIN_BATCH_ROWS, len(rows) // 6)
    most_rows = min(wanted, costs.MAX_BATCH_ROWS, plan.max_working_set // 2)
    bundle_of, edges = _bundles(sizes, most_rows)
    bundles = [rows[start:stop] for start, stop in itertools.pairwise(edges)]
    whole = operator.matrix
    if whole is None and 8 * sum(len(bundle) ** 2 for bundle in bundles) > plan.room / 4:
        return

    # Each row is a variable twice: for the pairs in which its class is first, and for those in which it is second.
    twice = np.concatenate([rows, rows], dtype=np.int32)
    signs = np.array([1.0, -1.0]).repeat(len(rows)) * scheme.first_sign
    problem, norms = formulation.problem(signs, weights[twice]), operator.kernel_norms[twice]
    class_runs, totals = np.array([(ends := sizes.cumsum()) - sizes, ends]).T, np.bincount(labels, weights)
    in_whole = twice[: 0 if whole is None else None]
    summing = summing_error(2 * plan.batched_class + operator.long_sums(0))
    rounding = (operator.rounding(np.float64) + summing * operator.row_kernel_norms)[rows].max()
    kept, recording, report = threading.local(), threading.Lock(), trainer.spec.settings.report

    def solve(places: Indices) -> None:
        if formulation.gap_at_zero and clock.now() >= limits.deadline + _GRACE:
            return
        some = pairs[places]
        first, second = (bundle_of[label] for label in some[0])
        runs = class_runs[some].reshape(-1, 4) + np.array([0, 0, len(rows), len(rows)])
        terms = problem._replace(totals=formulation.totals(*totals[some.T]))
        with trainer.executor.slots:
            between = own[first]
            if first != second and whole is None:
                between = operator.block(bundles[second], in_whole_vectors(bundles[first]), np.float64)
            blocks, origins = (own[first], between, own[second]), (edges[first], len(rows) + edges[second])
            batch = Batch(terms, runs, blocks, origins, in_whole, norms, rounding)
            variables, ends, solution = solve_batch(batch, limits, kept)
        intercepts, gaps, scales = formulation.read(problem, solution)
        is_scaled = isinstance(scales, np.ndarray)
        coef = solution.coef * (scales.repeat(np.diff(ends, prepend=0)) if is_scaled else scales)
        for function, gap in zip(functions[places].tolist(), gaps.tolist(), strict=True) if report else ():
            report(function, scheme.n_functions, gap)  # type: ignore[misc]
        counts = keep_unfinished or solution.stop == Stop.CONVERGED.value
        steps, stops = solution.steps * counts, solution.stop * counts
        figures = {"intercept": intercepts, "kkt_gap": gaps, "steps": steps, "stop": stops}
        with recording:
            results.set_many(functions[places], twice[variables], coef, ends, **figures)

    batches = [np.arange(len(pairs))]
    if len(bundles) > 1:
        kinds = np.array(bundle_of, np.int32)[pairs] @ np.array([len(bundles), 1], np.int32)
        order = kinds.argsort(kind="stable")
        batches = np.split(order, np.diff(kinds[order]).nonzero()[0] + 1)
    work, threads = plan.value_cost * len(rows) ** 2 + costs.BATCHED_PAIR * len(pairs), plan.budget.threads
    at_once = threads if work > costs.THREAD_BATCHES else 1
    # The caller's matrix is read where it lies, as most of a pair's kernel rows are never needed.
    own: list[Any] = [whole] * len(bundles)
    if whole is None:
        own = parallel_map(lambda bundle: operator.square(bundle, np.float64), bundles, threads, at_once)
    parallel_map(solve, batches, threads, at_once)
