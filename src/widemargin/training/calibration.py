"""Platt scaling: a sigmoid for each pair of classes, fitted to decision values of rows that were held out."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.decision_functions import pair_number
from widemargin.training.fit import Fit, fit_model
from widemargin.training.folds import Fold


@compiled
def _fit_sigmoid(values: Vector, is_first: Vector, weights: Vector) -> tuple[float, float]:
    """The slope and offset that make 1 / (1 + exp(-slope * value - offset)) the chance of the first class.

    The slope is never negative: a higher score must not mean a lower probability.
    """
    firsts = seconds = centre = spread = 0.0
    for row in range(len(values)):
        firsts += weights[row] * is_first[row]
        seconds += weights[row] * (1 - is_first[row])
        centre += weights[row] * values[row]
    total = firsts + seconds
    centre /= total
    for row in range(len(values)):
        spread += weights[row] * (values[row] - centre) ** 2 / total
    # Platt's targets stop short of 0 and 1 by as much as the counts leave in doubt.
    low, high = 1 / (seconds + 2), (firsts + 1) / (firsts + 2)
    mean_target = (firsts * high + seconds * low) / total
    flat = math.log(mean_target / (1 - mean_target))
    if not spread > 1e-24 * centre**2:
        return 0.0, flat

    # Newton's method on standardised values, halving any step that raises the loss.
    spread, best = math.sqrt(spread), math.inf
    slope, offset, slope_step, offset_step = 0.0, flat, 0.0, 0.0
    for _ in range(200):
        loss = by_slope = by_offset = squares = cross = ones = 0.0
        for row in range(len(values)):
            x, target, weight = (values[row] - centre) / spread, high if is_first[row] else low, weights[row]
            logit = (slope + slope_step) * x + offset + offset_step
            decay = math.exp(-abs(logit))
            loss += weight * (math.log1p(decay) + max(logit, 0.0) - target * logit)
            error, bend = (1 if logit > 0 else decay) / (1 + decay) - target, decay / (1 + decay) ** 2 + 1e-14
            by_slope += weight * error * x
            by_offset += weight * error
            squares += weight * bend * x * x
            cross += weight * bend * x
            ones += weight * bend
        if loss < best:
            best, slope, offset = loss, slope + slope_step, offset + offset_step
            determinant = squares * ones - cross**2
            slope_step = (cross * by_offset - ones * by_slope) / determinant
            offset_step = (cross * by_slope - squares * by_offset) / determinant
        else:
            slope_step, offset_step = slope_step / 2, offset_step / 2
        if not abs(slope_step) + abs(offset_step) > 1e-7:
            break
    return (slope / spread, offset - slope * centre / spread) if slope > 0 else (0.0, flat)


def _against_each_rival(fit: Fit, labels: Indices, rows: Indices, tol: float) -> Vector:
    """Each row's value in each pair that its own class is in, positive for the pair's first class."""
    n_classes = fit.trainer.n_classes
    rivals = np.arange(n_classes)
    # A class does not meet itself. That column is never read.
    parts = [
        np.take_along_axis(
            values, pair_number(labels[some, None], rivals, n_classes).clip(0, values.shape[1] - 1), axis=1
        )
        for some, values in fit.values_at(rows, tol)
    ]
    return np.concatenate(parts) * (-1 if n_classes == 2 else 1)


def calibrate(
    whole: Fit,
    labels: Indices,
    weights: Vector,
    folds: Sequence[Fold],
    tol: float,
    on_fit: Callable[[Fit], None] = lambda fit: None,
) -> Vector:
    """A and B for each pair, in LIBSVM's convention: the first class has chance 1 / (1 + exp(A * value + B)).

    The folds' weights train; `weights` say how much each held-out row counts in the sigmoid.
    """
    trainer, n_classes = whole.trainer, whole.trainer.n_classes

    def held_out(fold: Fold) -> Vector:
        fit = fit_model(trainer, labels, fold.weights, whole.formulation, whole)
        on_fit(fit)
        values = _against_each_rival(fit, labels, fold.test, tol)
        # A fold that lacks a class knows nothing about its pairs, so the whole model's values stand in.
        absent = np.bincount(labels, fold.weights, n_classes) == 0
        if absent.any():
            unknown = absent | absent[labels[fold.test], None]
            values[unknown] = _against_each_rival(whole, labels, fold.test, tol)[unknown]
        return values

    values, rows = np.concatenate(trainer.map(held_out, folds)), np.concatenate([fold.test for fold in folds])
    # Only ratios of weights are known to mean something, but the targets need counts. Whole numbers are counts.
    weights = weights if (weights == np.rint(weights)).all() else weights / weights[weights > 0].mean()
    members = [np.flatnonzero((labels[rows] == label) & (weights[rows] > 0)) for label in range(n_classes)]
    sigmoids = np.zeros((2, len(whole.results)))
    for pair, (first, second) in enumerate(itertools.combinations(range(n_classes), 2)):
        if len(both := np.concatenate([members[first], members[second]])):
            is_first = labels[rows[both]] == first
            scores = values[both, np.where(is_first, second, first)]
            sigmoids[:, pair] = _fit_sigmoid(scores, is_first.astype(np.float64), weights[rows[both]])
    return -sigmoids
