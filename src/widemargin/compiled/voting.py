"""Counting the votes of one-against-one decision functions."""

from widemargin.arrays import Vector
from widemargin.compiled.jit import compiled


@compiled
def count_votes(values: Vector, rounding: Vector, loads: Vector, tallies: Vector) -> None:
    """Add up each class's certain votes, its open votes and its decision values, for each row.

    A vote is open when its value is within rounding[row] * loads[pair] of zero, or is NaN.
    """
    n_classes = tallies.shape[2]
    for row in range(len(values)):
        votes, open_votes, sums = tallies[0, row], tallies[1, row], tallies[2, row]
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                value, error = values[row, pair], rounding[row] * loads[pair]
                won, lost = value > error, value <= -error
                votes[first] += won
                votes[second] += lost
                open_votes[first] += not (won or lost)
                open_votes[second] += not (won or lost)
                sums[first] += value
                sums[second] -= value
                pair += 1
