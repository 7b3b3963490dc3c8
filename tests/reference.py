"""Slow, obvious twins of the kernels and of the optimality check.

They share no code with widemargin and read only an estimator's public attributes. They work in float64, or in long
double if the rows are given in it.
"""

from itertools import combinations

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.metrics.pairwise import chi2_kernel

# A coefficient this close to its bound, relative to the bound, sits on it.
AT_BOUND = 1e-11
# How far a constrained sum may drift, relative to the sum of magnitudes.
SUM_DRIFT = 1e-8


def dense(X):
    X = np.asarray(X.toarray() if scipy.sparse.issparse(X) else X)
    return X.astype(np.longdouble if X.dtype == np.longdouble else np.float64)


def _extended_distances(kernel, X, Z):
    distances = np.empty((len(X), len(Z)), np.longdouble)
    for row, x in enumerate(X):
        terms = np.abs(Z - x) if kernel == "laplacian" else (Z - x) ** 2
        distances[row] = (terms / np.where(Z + x > 0, Z + x, 1) if kernel == "chi2" else terms).sum(axis=1)
    return distances


def kernel_matrix(kernel, X, Z, gamma=1.0, coef0=0.0, degree=3):
    """Distances are sums of differences, so that data far from the origin loses nothing."""
    if callable(kernel):
        return dense(kernel(X, Z))
    X, Z = dense(X), dense(Z)
    if X.dtype == np.longdouble and kernel in ("rbf", "laplacian", "chi2"):
        return np.exp(-gamma * _extended_distances(kernel, X, Z))
    if kernel in ("rbf", "laplacian"):
        return np.exp(-gamma * cdist(X, Z, "sqeuclidean" if kernel == "rbf" else "cityblock"))
    if kernel == "chi2":
        return chi2_kernel(X, Z, gamma=gamma)
    dots = X @ Z.T
    if kernel == "tanimoto":
        union = (X * X).sum(axis=1)[:, None] + (Z * Z).sum(axis=1) - dots
        return np.divide(dots, union, out=np.ones_like(dots), where=union != 0)
    if kernel == "poly":
        return (gamma * dots + coef0) ** degree
    return {"linear": dots, "sigmoid": np.tanh(gamma * dots + coef0)}[kernel]


def _take(X, rows):
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def _kernel(estimator, X, Z):
    gamma = getattr(estimator, "gamma_", estimator.gamma)
    return kernel_matrix(estimator.kernel, X, Z, gamma, estimator.coef0, estimator.degree)


def _product(estimator, X, rows, coef):
    """K[rows, rows] @ coef, a slice of rows at a time."""
    columns, coef = rows[coef != 0], coef[coef != 0]
    if not len(columns):
        return np.zeros(len(rows))
    if estimator.kernel == "precomputed":
        return X[np.ix_(rows, columns)] @ coef
    vectors, parts = _take(X, columns), np.array_split(rows, len(rows) // 1000 + 1)
    return np.concatenate([_kernel(estimator, _take(X, part), vectors) @ coef for part in parts])


def _gap(gradient, coef, bound):
    """The gap of one group of variables, each of which lies between zero and its signed bound."""
    share = coef / bound
    if not (
        np.isfinite(gradient).all() and (coef * np.sign(bound)).min() >= 0 and share.max() <= 1 + AT_BOUND
    ):
        return np.inf
    can_shrink, can_grow = coef != 0, share < 1 - AT_BOUND
    can_fall, can_rise = np.where(bound > 0, can_shrink, can_grow), np.where(bound > 0, can_grow, can_shrink)
    return max(0.0, gradient[can_fall].max(initial=-np.inf) - gradient[can_rise].min(initial=np.inf))


def _sums_to(coef, total):
    return abs(coef.sum() - total) <= SUM_DRIFT * np.abs(coef).sum()


def _pair_gaps(estimator, X, y, weights, dual):
    classes, labels = np.unique(y, return_inverse=True)
    weights = weights * estimator.class_weight_[labels]
    # The first class of a pair is positive, except in a binary model.
    dual = -dual if len(classes) == 2 else dual
    for first, second in combinations(range(len(classes)), 2):
        rows = np.flatnonzero(((labels == first) | (labels == second)) & (weights > 0))
        signs = np.where(labels[rows] == first, 1.0, -1.0)
        if len(set(signs)) < 2:
            continue
        coef = np.where(signs > 0, dual[second - 1, rows], dual[first, rows])
        sums = _product(estimator, X, rows, coef)
        if not _sums_to(coef, 0):
            yield np.inf
        elif isinstance(estimator, svm.NuSVC):
            # The coefficients were divided by the margin, and their bounds with them. Their sum reveals it.
            bound = signs * weights[rows] * np.abs(coef).sum() / (estimator.nu * weights[rows].sum())
            yield max(_gap(sums[side], coef[side], bound[side]) for side in (signs > 0, signs < 0))
        else:
            yield _gap(sums - signs, coef, signs * weights[rows] * estimator.C)


def _regression_gap(estimator, coef, errors, weights):
    # NuSVR's coefficient is a difference of two parts, each of which may be as large as C and is rounded there.
    parts_rounding = 1e-15 * estimator.C * weights.sum() if isinstance(estimator, svm.NuSVR) else 0
    if not _sums_to(coef, 0) and abs(coef.sum()) > parts_rounding:
        return np.inf
    # Each row has two variables: the positive and the negative part of its coefficient.
    parts, signs = np.stack([np.maximum(coef, 0), np.minimum(coef, 0)]), np.array([[1.0], [-1.0]])
    bound = signs * weights * estimator.C
    if isinstance(estimator, svm.SVR):
        return _gap(errors + signs * estimator.epsilon, parts, bound)
    budget = estimator.C * estimator.nu * weights.sum()
    if _sums_to(np.abs(coef), budget):
        return max(_gap(errors, parts[side], bound[side]) for side in (0, 1))
    # Some rows' two parts have cancelled, which is optimal only if the tube has no width.
    return _gap(np.stack([errors, errors]), parts, bound) if np.abs(coef).sum() < budget else np.inf


def kkt_gap(estimator, X, y=None, sample_weight=None):
    """The worst gap of an estimator fitted on these rows, in the units of its decision function.

    It is infinite if the coefficients break their constraints.
    """
    if not callable(estimator.kernel):
        X = scipy.sparse.csr_array(X) if scipy.sparse.issparse(X) else dense(X)
    count = X.shape[0] if hasattr(X, "shape") else len(X)
    weights = np.ones(count) * (1 if sample_weight is None else np.asarray(sample_weight, np.float64))
    extended = getattr(X, "dtype", None) == np.longdouble
    dual = np.zeros((estimator.dual_coef_.shape[0], count), np.longdouble if extended else np.float64)
    dual[:, estimator.support_] = dense(estimator.dual_coef_)
    if dual[:, weights == 0].any():
        return np.inf
    if isinstance(estimator, svm.SVC | svm.NuSVC):
        return float(max(_pair_gaps(estimator, X, np.asarray(y), weights, dual)))

    rows = np.flatnonzero(weights)
    coef, weights = dual[0, rows], weights[rows]
    sums = _product(estimator, X, rows, coef)
    if isinstance(estimator, svm.SVR | svm.NuSVR):
        return float(_regression_gap(estimator, coef, sums - (dense(y)[rows] - np.median(y)), weights))
    total = estimator.nu * weights.sum()
    if not hasattr(estimator, "radius_"):
        return float(_gap(sums, coef, weights)) if _sums_to(coef, total) else np.inf
    diagonal = np.array([_kernel(estimator, *[_take(X, [row])] * 2).item() for row in rows])
    return float(_gap(2 * sums - diagonal, coef, weights / total)) if _sums_to(coef, 1) else np.inf
