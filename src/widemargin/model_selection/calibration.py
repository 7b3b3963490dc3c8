"""Platt scaling (1999): a sigmoid for each decision function, fitted to its values on rows that were held out."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.model_selection.cross_fit import Candidate, Run, cross_fit
from widemargin.model_selection.folds import Split, make_fold
from widemargin.solver.problem import Stop
from widemargin.training.base import BaseFit

AnyFit = TypeVar("AnyFit", bound=BaseFit)
USUAL_FOLDS = 5
# A calibrated model takes about as long as this many fits, since its folds start from the whole model.
CALIBRATED_FITS = 4
# Given how much each row counts in a sigmoid, which class weights have no part in unless they are 0.
Splitter = Callable[[Vector], list[Split]]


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
    # Platt's targets stop short of 0 and 1, so that separable values give a finite slope.
    low, high = 1 / (seconds + 2), (firsts + 1) / (firsts + 2)
    mean_target = (firsts * high + seconds * low) / total
    flat = math.log(mean_target / (1 - mean_target))
    if not spread > 1e-24 * centre**2:
        return 0.0, flat

    # Newton's method on standardised values, halving any step that raises the loss (Lin, Lin and Weng, 2007).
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


def _own_functions(fit: BaseFit, rows: Indices) -> Indices:
    """The function in each of a row's slots."""
    scheme = fit.trainer.scheme
    functions = scheme.functions_of(np.arange(scheme.n_slots), scheme.groups_of(fit.targets, rows)[:, None])
    return functions if functions.ndim == 2 else np.broadcast_to(functions, (len(rows), scheme.n_slots))


def _own_values(fit: BaseFit, rows: Indices) -> Vector:
    chunks = fit.values_at(rows, fit.trainer.limits.tol)
    parts = [part[np.arange(len(some))[:, None], _own_functions(fit, some)] for some, part in chunks]
    return np.concatenate(parts)


def calibrate(whole: AnyFit, sample_weights: Vector, split: Splitter) -> tuple[AnyFit, set[Stop]]:
    """The fit with its sigmoids, and the reasons why the folds' fits stopped."""
    scheme, labels, weights = whole.trainer.scheme, whole.targets, sample_weights * (whole.weights > 0)
    folds = [make_fold(whole.trainer, own, labels, weights) for own in split(weights)]
    stops: set[Stop] = set()

    def held_out(fit: BaseFit, run: Run, _: Candidate) -> Vector:
        stops.update(fit.stops)
        values, test = _own_values(fit, run.fold.test), run.fold.test
        # A fold that lacks a class knows nothing about its functions, so the whole model's values stand in.
        if len(constants := scheme.constants(labels, fit.weights)[0]):
            values = np.where(np.isin(_own_functions(fit, test), constants), _own_values(whole, test), values)
        return values

    values = np.concatenate(cross_fit((Run(fold, earlier=whole) for fold in folds), held_out))
    rows = np.concatenate([fold.test for fold in folds])
    # Only ratios of weights are known to mean something, but the targets need counts. Whole numbers are counts.
    weights = weights[rows] / (1 if (weights == np.rint(weights)).all() else weights[weights > 0].mean())
    problem_of, groups = scheme.problems(labels[rows], weights.nonzero()[0]), scheme.groups_of(labels, rows)
    sigmoids = np.zeros((2, scheme.n_functions))
    for function in range(scheme.n_functions):
        own, signs = problem_of(function)
        if len(own):
            scores = values[own, scheme.slots_of(function, groups[own])] * scheme.first_sign
            is_first = (signs == scheme.first_sign).astype(np.float64)
            sigmoids[:, function] = _fit_sigmoid(scores, is_first, weights[own])
    scheme.settle_sigmoids(sigmoids := -sigmoids, labels, whole.weights)
    return whole.with_sigmoids(sigmoids), stops
