"""The KKT gap of a fitted model, in float64, from its public attributes alone.

This shares no code with widemargin, so that it can judge it. It covers unweighted fits with a named
kernel and a numeric gamma. Coefficients that break their constraints have an infinite gap.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

TILE_ROWS, TILE_COLUMNS = 256, 512
# The most used features of sparse data go through BLAS, where a sparse product would crawl.
DENSE_FEATURES = 1000
# How far a constrained sum may drift, relative to the sum of magnitudes.
SUM_DRIFT = {np.dtype(np.float32): 1e-3, np.dtype(np.float64): 1e-8}


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


class Expansion:
    """Weighted sums of kernel values over a model's support vectors."""

    def __init__(self, model: Any, X: Any) -> None:
        self.model = model
        n_dense = DENSE_FEATURES if sparse.issparse(X) else X.shape[1]
        by_use = np.argsort(-np.asarray((X != 0).sum(axis=0)).ravel())
        self.common, self.rare = np.sort(by_use[:n_dense]), np.sort(by_use[n_dense:])
        self.columns = [
            (place, common.T, rare.T.tocsr(), norms)
            for place, common, rare, norms in self.tiles(X[model.support_], TILE_COLUMNS)
        ]

    def tiles(self, X: Any, size: int) -> Iterator[tuple[slice, np.ndarray, Any, np.ndarray]]:
        """Runs of rows: their place, common features (dense), rare features (sparse) and squared norms."""
        for start in range(0, X.shape[0], size):
            place = slice(start, start + size)
            common, rare = dense(X[place][:, self.common]), sparse.csr_array(X[place][:, self.rare])
            yield place, common, rare, (common * common).sum(axis=1) + (rare * rare).sum(axis=1)

    def kernel(self, dots: np.ndarray, row_norms: np.ndarray, column_norms: np.ndarray) -> np.ndarray:
        model = self.model
        if model.kernel == "linear":
            return dots
        if model.kernel == "rbf":
            dots -= row_norms[:, None] / 2
            dots -= column_norms / 2
            dots *= 2 * model.gamma
            return np.exp(dots, out=dots)
        affine = model.gamma * dots + model.coef0
        if model.kernel == "sigmoid":
            return np.tanh(affine)
        power = np.ones_like(affine)
        for _ in range(model.degree):  # many times faster than `**`
            power *= affine
        return power

    def at(self, X: Any, weights: np.ndarray) -> np.ndarray:
        """K(X, support vectors) @ weights."""
        sums = np.zeros((X.shape[0], *weights.shape[1:]))
        for place, common, rare, norms in self.tiles(X, TILE_ROWS):
            for column_place, column_common, column_rare, column_norms in self.columns:
                dots = common @ column_common
                if rare.nnz:
                    dots += (rare @ column_rare).toarray()
                sums[place] += self.kernel(dots, norms, column_norms) @ weights[column_place]
        return sums


class LinearExpansion:
    """The same for the linear kernel, through w, in a time that is linear in the rows."""

    def __init__(self, model: Any, X: Any) -> None:
        self.vectors = X[model.support_]

    def at(self, X: Any, weights: np.ndarray) -> np.ndarray:
        return X @ (self.vectors.T @ weights)


def group_gap(gradient: np.ndarray, coef: np.ndarray, bound: np.ndarray, rounding: np.dtype) -> float:
    """The gap of one group of variables, each of which lies between zero and its signed bound."""
    share = coef / bound
    slack = 4 * np.finfo(rounding).eps
    if not (np.isfinite(gradient).all() and share.min() >= -slack and share.max() <= 1 + slack):
        return np.inf
    can_shrink, can_grow = share > slack, share < 1 - slack
    can_fall = np.where(bound > 0, can_shrink, can_grow)
    can_rise = np.where(bound > 0, can_grow, can_shrink)
    return max(0.0, gradient[can_fall].max(initial=-np.inf) - gradient[can_rise].min(initial=np.inf))


def sums_to(coef: np.ndarray, total: float, rounding: np.dtype) -> bool:
    return abs(coef.sum() - total) <= SUM_DRIFT[rounding] * np.abs(coef).sum()


def class_pairs(
    model: Any, X: Any, y: np.ndarray, dual: np.ndarray, expansion: Any
) -> Iterator[tuple[np.ndarray, ...]]:
    """For each pair of classes: its rows' signs, coefficients and K @ coef."""
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) == 2:
        dual = -dual  # scikit-learn makes the first class of a pair positive, except in a binary model
    # against[row, c] is the row's coefficient in the pair of its own class and class c.
    against = np.zeros((len(y), len(classes)))
    support = model.support_
    owner, slots = labels[support], np.arange(len(classes) - 1)
    against[support[:, None], slots + (slots >= owner[:, None])] = dual.T

    sums = np.empty_like(against)
    members = [np.flatnonzero(labels == label) for label in range(len(classes))]
    for label, rows in enumerate(members):
        weights = against[support] * (owner == label)[:, None]
        weights[np.arange(len(support)), owner] = against[support, label]
        sums[rows] = expansion.at(X[rows], weights)

    for first, second in combinations(range(len(classes)), 2):
        rows = np.concatenate([members[first], members[second]])
        is_first = labels[rows] == first
        rival = np.where(is_first, second, first)
        yield np.where(is_first, 1.0, -1.0), against[rows, rival], sums[rows, rival]


def pair_gap(model: Any, signs: np.ndarray, coef: np.ndarray, sums: np.ndarray, rounding: np.dtype) -> float:
    if not (coef.any() and sums_to(coef, 0, rounding)):
        return np.inf
    if type(model).__name__ == "NuSVC":
        # The coefficients were divided by the margin, and their bound with them; their sum reveals it.
        bound, largest = np.abs(coef).sum() / (model.nu * len(coef)), np.abs(coef).max()
        if abs(largest - bound) <= SUM_DRIFT[rounding] * bound:
            bound = largest
        sides = (signs > 0, signs < 0)
        return max(group_gap(sums[side], coef[side], signs[side] * bound, rounding) for side in sides)
    return group_gap(sums - signs, coef, signs * model.C, rounding)


def regression_gap(model: Any, coef: np.ndarray, errors: np.ndarray, rounding: np.dtype) -> float:
    if not sums_to(coef, 0, rounding):
        return np.inf
    # Each row has two variables: the positive and the negative part of its coefficient.
    parts = np.stack([np.maximum(coef, 0), np.minimum(coef, 0)])
    signs = np.broadcast_to([[1.0], [-1.0]], parts.shape)
    if type(model).__name__ == "SVR":
        return group_gap(errors + signs * model.epsilon, parts, signs * model.C, rounding)
    budget = model.C * model.nu * len(coef)
    if sums_to(np.abs(coef), budget, rounding):
        return max(group_gap(errors, parts[side], signs[side] * model.C, rounding) for side in (0, 1))
    if np.abs(coef).sum() > budget:
        return np.inf
    # Some rows' two parts have cancelled, which is optimal only if the tube has no width.
    return group_gap(np.stack([errors, errors]), parts, signs * model.C, rounding)


def kkt_gap(model: Any, X: Any, y: np.ndarray, expand: Any = Expansion) -> float:
    """The worst gap of a model fitted on X and y, in the units of its decision function.

    A model fitted on float32 input is allowed float32 rounding in what counts as at a bound.
    """
    rounding, X = X.dtype, X.astype(np.float64, copy=False)
    dual = dense(model.dual_coef_).astype(np.float64)
    if type(model).__name__ in ("SVC", "NuSVC"):
        pairs = class_pairs(model, X, y, dual, expand(model, X))
        return float(max(pair_gap(model, signs, coef, sums, rounding) for signs, coef, sums in pairs))
    coef = np.zeros(X.shape[0])
    coef[model.support_] = dual[0]
    sums = expand(model, X).at(X, dual[0])
    if type(model).__name__ != "OneClassSVM":
        return float(regression_gap(model, coef, sums - y, rounding))
    if not sums_to(coef, model.nu * len(coef), rounding):
        return np.inf
    return float(group_gap(sums, coef, np.ones_like(coef), rounding))
