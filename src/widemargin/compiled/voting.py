"""From one-against-one decision functions to classes: counting votes, and coupling probabilities."""

import math

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.vectors import at


@compiled
def count_votes(
    values: Vector, rounding: Vector, weighted_l1: Vector, tallies: Vector, totals: Vector
) -> None:
    """For each row, add up each class's certain and open votes, and its decision values if `totals` has room.

    A vote is open when its value is within rounding[row] * weighted_l1[pair] of zero, or is NaN.
    """
    n_classes = tallies.shape[2]
    for row in range(len(values)):
        votes, open_votes, sums = tallies[0, row], tallies[1, row], totals[row]
        pair = 0
        for first in range(n_classes):
            rivals, wins, losses = n_classes - 1 - first, 0, 0
            for rival in range(rivals):
                value = at(values[row], pair + rival)
                error = at(rounding, row) * at(weighted_l1, pair + rival)
                won, lost, second = value > error, value <= -error, np.uintp(first + 1 + rival)
                wins, losses = wins + won, losses + lost
                votes[second] += lost
                open_votes[second] += not (won | lost)
            votes[first] += wins
            open_votes[first] += rivals - wins - losses
            for rival in range(rivals if len(sums) else 0):
                sums[first] += at(values[row], pair + rival)
                sums[first + 1 + rival] -= at(values[row], pair + rival)
            pair += rivals


@compiled
def couple(chances: Vector, place: Indices, system: Vector, probabilities: Vector) -> None:
    """Class probabilities that best agree with each pair's chance of its first class (Wu, Lin and Weng, 2004).

    They minimise the sum of (r[j, i] p[i] - r[i, j] p[j])^2, that is p' Q p, over p that add up to 1. So p is
    proportional to the solution of (Q + 1) p = 1. A class has its `place` in the square `system`, whose last
    row holds the right side; the classes with place -1 are left out.
    """
    size = system.shape[1]
    for row in range(len(chances)):
        for equation in range(size + 1):
            for column in range(size):
                system[equation, column] = 1.0
        pair = 0
        for first in range(len(place)):
            for second in range(first + 1, len(place)):
                i, j = place[first], place[second]
                if i >= 0 and j >= 0:
                    # A chance of exactly 0 or 1 could make the system singular.
                    r = min(max(chances[row, pair], 1e-7), 1 - 1e-7)
                    system[i, i] += (1 - r) ** 2
                    system[j, j] += r**2
                    system[j, i] -= r * (1 - r)
                pair += 1
        # Cholesky's method. Running it through the last row too does the forward substitution.
        for equation in range(size + 1):
            current = system[equation]
            for column in range(min(equation + 1, size)):
                above, rest = system[column], current[column]
                for earlier in range(column):
                    rest -= at(current, earlier) * at(above, earlier)
                current[column] = math.sqrt(max(rest, 1e-300)) if column == equation else rest / above[column]
        solution, total = system[size], 0.0
        for equation in range(size - 1, -1, -1):
            solution[equation] /= system[equation, equation]
            for earlier in range(equation):
                solution[earlier] -= solution[equation] * system[equation, earlier]
            total += max(solution[equation], 1e-14)
        for label in range(len(place)):
            probabilities[row, label] = (
                max(solution[place[label]], 1e-14) / total if place[label] >= 0 else 0.0
            )
