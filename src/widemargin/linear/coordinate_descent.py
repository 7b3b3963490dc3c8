"""Dual coordinate descent with shrinking (Hsieh et al., 2008), for several problems in one pass over the rows.

Each problem has a lane of a vector, so that a row's entries are read once for all of them.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from widemargin import costs
from widemargin.arrays import Arrays, Indices, Vector
from widemargin.compiled import clock
from widemargin.compiled.jit import brief, inlined, summing
from widemargin.compiled.threads import slices
from widemargin.compiled.vectors import aligned_empty, at, filled, fma, load_like, prefetch, store
from widemargin.linear.design import Design, Layout, add_row, row_dot, span
from widemargin.linear.losses import best_multiplier, loss_and_gap
from widemargin.linear.problem import LinearSolution, ProblemSet
from widemargin.solver.problem import Limits, Stop

# An epoch's work in Python, in nanoseconds.
_EPOCH = 25e3
# A row that gains this many times the mean is a busy one. It gets at most this many more turns in an epoch.
_BUSY, _MOST_TURNS = 4, 50
# Each of these is compiled separately.
_LANES = 1, 8, 16
# More entries than this do not stay in the processor's cache.
_CACHED_ENTRIES = 1 << 20
# Ctrl-C waits for this many nanoseconds of a pass.
_LONGEST_RUN = 50e6


def lanes_for(count: int) -> int:
    return next(lanes for lanes in _LANES if lanes >= count)


def groups(count: int, room: float = math.inf) -> list[slice]:
    """Of problems that go side by side. They stop together, so the groups must not depend on the threads.

    There is `room` for so many multipliers in each row.
    """
    most = max(lanes for lanes in _LANES if lanes <= max(room, 1))
    n_groups = 1 if count <= min(most, _LANES[1]) else min(2 * math.ceil(count / (2 * most)), count)
    return [slice(count * group // n_groups, count * (group + 1) // n_groups) for group in range(n_groups)]


def pass_cost(design: Design, count: int) -> float:
    """Nanoseconds for a group of this many problems."""
    entry_cost = (
        costs.LANES_ENTRY if count > 1 else costs.SPARSE_ENTRY if design.is_sparse else costs.DENSE_ENTRY
    )
    return _EPOCH + design.count * (costs.COORDINATE_ROW + 2 * entry_cost * design.entries)


@inlined
def _dot_lanes(X: Layout, row: int, w: Vector, lanes: Any, out: Vector) -> None:
    (values, starts, features, _, width, constant), (first, stop), count = X, span(X, row), len(lanes)
    even = load_like(w, width * count, lanes) * constant
    odd = filled(even, 0.0)
    for entry in range(first, stop):
        feature = at(features, entry) if len(starts) else entry - first
        # Two sums in turn, so that an addition need not wait for the last.
        even, odd = odd, fma(load_like(w, feature * count, lanes), at(values, entry), even)
    store(out, 0, even + odd)


@inlined
def _add_lanes(X: Layout, row: int, changes: Vector, w: Vector, lanes: Any) -> None:
    (values, starts, features, _, width, constant), (first, stop), count = X, span(X, row), len(lanes)
    factors = load_like(changes, 0, lanes)
    for entry in range(first, stop):
        place = (at(features, entry) if len(starts) else entry - first) * count
        store(w, place, fma(factors, at(values, entry), load_like(w, place, lanes)))
    store(w, width * count, fma(factors, constant, load_like(w, width * count, lanes)))


@inlined
def _prefetch_row(X: Layout, soon: int, later: int) -> None:
    first, stop = span(X, soon)
    prefetch(X[1], later)
    for entry in range(first, min(stop, first + 512) + 8, 16):
        prefetch(X[0], entry)
        prefetch(X[0], entry + 8)
        if len(X[1]):
            prefetch(X[2], entry)


@summing
def _sweep(
    X: Layout,
    problems: Any,
    state: Arrays,
    rows: Indices,
    lanes: Any,
    step: tuple[bool, float],
    figures: Vector,
) -> None:
    """Move each row's multipliers to their best values or, without `step[0]`, only measure.

    `figures` gains each lane's weighted losses and terms of the gap, as they were when each row's turn came, and its
    count of rows that might move if their residuals were off by `step[1]`. Any other row is complemented in `rows`.
    """
    (labels, weights, C, loss, classes, factors), (w, multipliers, norms, gains), count = (
        problems,
        state,
        len(lanes),
    )
    (moves, margin), sums, changes = step, figures[3 * count :], figures[4 * count :]
    last, is_far = len(rows) - 1, moves and len(X[0]) > _CACHED_ENTRIES
    for place in range(len(rows)):
        # Rows come in a random order, which the processor cannot foresee.
        row, soon, later = at(rows, place), at(rows, min(place + 2, last)), at(rows, min(place + 6, last))
        if is_far:
            _prefetch_row(X, soon, later)
        prefetch(labels, later)
        prefetch(weights, later)
        prefetch(norms, later)
        prefetch(gains, later)
        for lane in range(0, count, 8):
            prefetch(multipliers, later * count + lane)
        if count == 1:
            sums[0] = row_dot(X, row, w)
        else:
            _dot_lanes(X, row, w, lanes, sums)
        label, row_weight, norm, moved, near = at(labels, row), C * at(weights, row), at(norms, row), 0.0, 0
        for lane in range(count):
            is_own, old = label == at(classes, lane), at(multipliers, row * count + lane)
            target = (1.0 if is_own else -1.0) if loss[1] else label
            weight = row_weight * at(factors, lane if is_own else count + lane)
            residual, reach = target - at(sums, lane), weight * norm + 1e-300
            value, gap = loss_and_gap(residual, old, target, loss)
            figures[lane] += weight * value
            figures[count + lane] += weight * gap
            centre, slope = residual + reach * old, 1 / (reach + 0.5 * loss[0])
            new = best_multiplier(centre, slope, target, loss) if moves else old
            above = best_multiplier(centre + margin, slope, target, loss)
            below = best_multiplier(centre - margin, slope, target, loss)
            multipliers[np.uintp(row * count + lane)], changes[lane] = new, weight * (new - old)
            moved += abs(changes[lane] * (new - old))
            is_near = ((above != old) | (below != old)) & (weight > 0)
            figures[2 * count + lane] += is_near
            near += is_near
        if moved and count == 1:
            add_row(X, row, changes[0], w)
        elif moved:
            _add_lanes(X, row, changes, w, lanes)
        if moves:
            gains[np.uintp(row)] = at(gains, row) / 2 + moved * (row_weight * norm + 0.5 * loss[0])
        rows[place] = row if near else ~row


@brief
def _shuffle(rows: Indices, seed: int) -> None:
    state = np.uint64(seed)
    for place in range(1, len(rows)):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = (state >> np.uint64(32)) * np.uint64(place + 1) >> np.uint64(32)
        rows[place], rows[other] = rows[other], rows[place]


class CoordinateDescent:
    """A group of problems, from those `starts` that have multipliers, or else from zero."""

    def __init__(self, design: Design, problems: ProblemSet, starts: Sequence[LinearSolution | None]) -> None:
        self.design, self.problems, self.count, shared = design, problems, len(starts), problems.shared
        width = lanes_for(self.count)
        # For each lane, its class, and the factors on the weights of that class and of the rest.
        classes, factors = np.zeros(width), np.zeros((2, width))
        classes[: self.count], factors[:, : self.count] = problems.classes, 1
        factors[0, : self.count] = problems.factors
        self.terms = shared.targets, shared.weights, shared.C, tuple(shared.loss), classes, factors.ravel()
        self.w = aligned_empty(design.width * width, np.float64).reshape(-1, width)
        self.w[:], self.multipliers, self.gains = 0, np.zeros((design.count, width)), np.zeros(design.count)
        for lane, start in enumerate(starts):
            if start and start.multipliers is not None:
                self.start_from(lane, start.multipliers / shared.C)
        self.usual_weight = shared.C * float(shared.weights.sum()) / np.count_nonzero(shared.weights)
        # The work so far, in passes over all the rows, and how far from moving a row must be to be shrunk.
        self.work, self.margin = 0.0, math.inf

    def start_from(self, lane: int, multipliers: Vector) -> None:
        targets, weights, C, loss = self.problems.problem(lane)
        multipliers *= targets * multipliers > 0 if loss.is_one_sided else 1
        self.multipliers[:, lane] = multipliers = multipliers if loss.is_squared else multipliers.clip(-1, 1)
        self.w[:, lane] = self.design.add_rows(C * weights * multipliers, np.zeros(len(self.w)))

    def run(self, limits: Limits, budget: float) -> list[LinearSolution]:
        """Give up, with `Stop.STALLED`, once it seems that finishing would take more than `budget` passes."""
        # After each epoch, the work and the lowest gap so far.
        history: list[tuple[float, float]] = []
        rows, due, stop = self.problems.shared.weights.nonzero()[0], 0.7 * limits.tol, None
        while True:
            self.revisit(rows, len(history))
            _shuffle(rows, len(history))
            is_whole, (rows, losses, gaps) = self.margin == math.inf, self.sweep(rows, moves=True)
            if is_whole or len(history) < 4:
                objectives = self.objectives(losses)
            # Each row's term is from before its own step, so this is only an estimate.
            gap = float((gaps / objectives).max())
            history.append((self.work, min(gap, history[-1][1]) if history else gap))
            if limits.listener:
                limits.listener(gap)
            is_slow = self.work > budget / 20 and _passes_left(history, limits.tol) > 1.5 * budget
            if self.work + 1 > limits.max_steps:
                stop = Stop.MAX_ITER
            elif clock.now() >= limits.deadline:
                stop = Stop.MAX_TIME
            elif is_slow or self.work > min(budget, 0.8 * limits.max_steps + 1) or math.isnan(gap):
                return self.solutions(np.full(self.count, np.inf), limits, Stop.STALLED)
            if stop or gap <= due or not len(rows):
                rows, losses, gaps = self.sweep(self.problems.shared.weights.nonzero()[0], moves=False)
                gaps /= (objectives := self.objectives(losses))
                if stop or gaps.max() <= limits.tol:
                    return self.solutions(gaps, limits, stop or Stop.CONVERGED)
                due = max(0.7 * limits.tol * gap / gaps.max(), due / 4)

    def revisit(self, rows: Indices, seed: int) -> None:
        """If a few rows make most of the progress, as near copies with opposite labels do, give them more turns.

        Glasmachers and Dogan (2013) adapt each row's frequency to the same end.
        """
        total = (gains := self.gains[rows]).sum()
        busy = rows[gains > _BUSY * total / max(len(rows), 1)]
        if 0 < len(busy) < len(rows) / 5 and (gains := self.gains[busy]).sum() > total / 2:
            _shuffle(turns := np.tile(busy, min(len(rows) // (2 * len(busy)), _MOST_TURNS)), seed)
            margin = self.margin
            self.sweep(turns, moves=True)
            self.margin, self.gains[busy] = margin, gains

    def sweep(self, rows: Indices, moves: bool) -> tuple[Indices, Vector, Vector]:
        """Return the rows that are not shrunk, and each problem's losses and terms of the gap."""
        design, figures, lanes = self.design, np.zeros((5, self.w.shape[1])), (0,) * self.w.shape[1]
        state = self.w.ravel(), self.multipliers.ravel(), design.squared_norms, self.gains
        cost = pass_cost(design, self.count)
        for part in slices(len(rows), int(_LONGEST_RUN * design.count / cost) + 1):
            _sweep(design.layout, self.terms, state, rows[part], lanes, (moves, self.margin), figures.ravel())
        self.work += moves * (1 - (1 - len(rows) / design.count) * (1 - _EPOCH / cost))
        # A row is shrunk if it lies several times further from moving than the usual row still has to move.
        usual = max((figures[1] / np.maximum(figures[2], 1)).max() / self.usual_weight, 0.0)
        self.margin = 1.5 * math.sqrt(usual) if self.problems.shared.loss.is_squared else 10 * usual
        return rows[rows >= 0], figures[0, : self.count], figures[1, : self.count]

    def objectives(self, losses: Vector) -> Vector:
        return np.maximum(np.einsum("ij,ij->j", self.w, self.w)[: self.count] / 2 + losses, 1e-300)

    def solutions(self, gaps: Vector, limits: Limits, stop: Stop) -> list[LinearSolution]:
        self.multipliers *= self.problems.shared.C
        passes = (
            min(math.ceil(self.work), limits.max_steps) if stop is not Stop.MAX_ITER else limits.max_steps
        )
        stops = [Stop.CONVERGED if gap <= limits.tol else stop for gap in gaps]
        lanes = zip(self.w.T, self.multipliers.T, gaps.clip(0, 1).tolist(), stops, strict=False)
        return [LinearSolution(w.copy(), own, gap, passes, stop) for w, own, gap, stop in lanes]


def _passes_left(history: list[tuple[float, float]], tol: float) -> float:
    """If the gap goes on falling as it did over the last half of the epochs. 0 while it is too soon to say."""
    (before, earlier_gap), (now, gap) = history[len(history) // 2 - 1], history[-1]
    if len(history) < 4 or not gap > tol:
        return 0.0
    return (now - before) * math.log(gap / tol) / max(math.log(max(earlier_gap, tol) / gap), 1e-3)
