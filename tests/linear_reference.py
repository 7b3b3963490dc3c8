"""LIBLINEAR's objectives in plain NumPy, and ugly problems to try them on. It shares no code with the solvers."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.base import clone, is_classifier

from widemargin import LinearSVC, LinearSVR

LOSSES = "squared_hinge", "hinge", "epsilon_insensitive", "squared_epsilon_insensitive"


def machine(loss, **parameters):
    return (LinearSVC if "hinge" in loss else LinearSVR)(loss=loss, **parameters)


def sample(loss, count=200, width=8, classes=2, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, width))
    scores = X @ rng.normal(size=(width, classes)) / np.sqrt(width) + noise * rng.normal(
        size=(count, classes)
    )
    return X, scores.argmax(axis=1) if "hinge" in loss else scores[:, 0] + 1


class Objective(NamedTuple):
    """Of one decision function, in extended precision. The last column of X is the constant feature."""

    X: Any
    targets: Any
    costs: Any
    loss: str
    epsilon: float

    def primal(self, w):
        values = self.X @ w
        excess = (
            1 - self.targets * values if "hinge" in self.loss else abs(self.targets - values) - self.epsilon
        )
        return w @ w / 2 + self.costs @ np.maximum(excess, 0) ** (2 if "squared" in self.loss else 1)

    def rounding(self, w):
        """What the losses could change by, if the residuals were computed in float64."""
        errors = 4e-16 * (abs(self.X) @ abs(w) + abs(self.targets))
        return self.costs @ errors ** (2 if "squared" in self.loss else 1)

    def dual(self, multipliers):
        """A lower bound on the optimum, whatever the multipliers. They are for a cost of 1."""
        if "hinge" in self.loss:
            multipliers = np.where(multipliers * self.targets > 0, multipliers, 0)
        multipliers = multipliers if "squared" in self.loss else multipliers.clip(-1, 1)
        alphas = self.costs * multipliers
        w, squares = alphas @ self.X, alphas @ multipliers / 4 * ("squared" in self.loss)
        return alphas @ self.targets - self.epsilon * abs(alphas).sum() - w @ w / 2 - squares


def objectives(model, X, y, sample_weight=None):
    X, y = X.toarray() if scipy.sparse.issparse(X) else np.asarray(X), np.asarray(y)
    X = np.column_stack([X, np.full(len(X), model.intercept_scaling * model.fit_intercept)]).astype(
        np.longdouble
    )
    weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
    if not is_classifier(model):
        return [Objective(X, y, model.C * weights, model.loss, model.epsilon)]
    classes, labels = np.unique(y, return_inverse=True)
    if model.class_weight == "balanced":
        factors = weights.sum() / len(classes) / np.bincount(labels, weights)
    else:
        factors = np.array([(model.class_weight or {}).get(label, 1.0) for label in classes])
    if len(classes) == 2:
        return [Objective(X, 2.0 * labels - 1, model.C * weights * factors[labels], model.loss, 0)]
    return [
        Objective(X, 2.0 * (y == own) - 1, model.C * weights * np.where(y == own, factor, 1), model.loss, 0)
        for own, factor in zip(classes, factors, strict=True)
    ]


def weight_vectors(model):
    coef = np.atleast_2d(model.coef_)
    last = np.zeros(len(coef)) + model.intercept_ / model.intercept_scaling
    return np.column_stack([coef, last]).astype(np.longdouble)


def primals(model, X, y, sample_weight=None):
    pairs = zip(objectives(model, X, y, sample_weight), weight_vectors(model), strict=True)
    return np.array([objective.primal(w) for objective, w in pairs])


def proven_gap(model, X, y, sample_weight=None):
    """By weak duality, from the multipliers that a model with `warm_start` keeps."""
    pairs = zip(problems := objectives(model, X, y, sample_weight), model._multipliers, strict=True)
    lower = np.array([objective.dual(own.astype(np.longdouble) / model.C) for objective, own in pairs])
    upper = primals(model, X, y, sample_weight)
    lower = np.maximum(lower, 0) + list(map(Objective.rounding, problems, weight_vectors(model)))
    return float(((upper - lower) / np.where(upper > 0, upper, 1)).max())


def fit_and_prove(model, X, y, sample_weight=None):
    model = clone(model).set_params(warm_start=True).fit(X, y, sample_weight)
    gap = proven_gap(model, X, y, sample_weight)
    assert gap <= model.duality_gap_ + model.tol / 1000 + 1e-14, (gap, model.duality_gap_)
    assert model.duality_gap_ <= model.tol
    return model


ORDINARY = [
    *("scales", "offsets", "timestamps", "opposites", "constant", "empty", "collinear"),
    *("zero_rows", "separable", "sparse", "counts", "weights", "large_targets", "tiny_targets"),
    *("constant_targets", "offset_targets", "no_intercept", "intercept_scaling", "float32", "small_C"),
]
EXTREME = ["huge_scales", "milliseconds", "huge_weights", "huge_C", "tight"]


def ugly_problem(seed, kinds):
    """A model, X, y and sample weights, with each of these kinds of trouble."""
    rng = np.random.default_rng(seed)
    count, width = rng.choice([2, 3, 10, 40, 150, 600]), rng.choice([1, 2, 5, 20, 80])
    loss, classes = LOSSES[seed % 4], min(rng.choice([2, 2, 3, 9]), count)
    X, y = sample(loss, count, width, classes, 0 if "separable" in kinds else rng.choice([0.05, 1]), seed)
    model, weights, column = machine(loss), None, lambda: rng.integers(width)
    if "hinge" in loss:
        y[:2] = y[:2] if len(set(y)) > 1 else (0, 1)
    else:
        model.epsilon = rng.choice([0, 0, 0.1])
        y = y * (1e9 ** rng.random() if "large_targets" in kinds else 1)
        y = y * (1e-9 ** rng.random() if "tiny_targets" in kinds else 1)
        y = y * ("constant_targets" not in kinds) + ("constant_targets" in kinds) * rng.choice([0, 1, -1e3])
        y = y + (1e6 ** rng.random() if "offset_targets" in kinds else 0)
    for kind in kinds:
        match kind:
            case "scales":
                X *= 10 ** rng.uniform(-6, 6, X.shape[1])
            case "huge_scales":
                X *= 10 ** rng.uniform(-6, 9, X.shape[1])
            case "offsets":
                X += 10 ** rng.uniform(0, 5, X.shape[1])
            case "timestamps" | "milliseconds":
                X[:, column()] = (1.7e9 + rng.random(count) * 1e8 ** rng.random()) * 1e3 ** (
                    kind != "timestamps"
                )
            case "opposites":
                X[count // 2 :] = X[: count - count // 2]
            case "constant":
                X[:, column()] = 10 ** rng.uniform(-2, 4)
            case "empty":
                X[:, rng.random(X.shape[1]) < 0.5] = 0
            case "collinear":
                X = np.column_stack([X, 3 * X[:, column()], X.sum(axis=1)])
            case "zero_rows":
                X[rng.random(count) < 0.3] = 0
            case "counts":
                X = np.floor(np.exp(2 * X.clip(-4, 4)))
            case "weights" | "huge_weights":
                weights = 10 ** (rng.uniform(-1, 1, count) * (2 if kind == "weights" else 8))
                weights[rng.random(count) < 0.2] = 0
                weights[np.unique(y, return_index=True)[1][:9]] = 1
            case "no_intercept":
                model.fit_intercept = False
            case "intercept_scaling":
                model.intercept_scaling = 10 ** rng.uniform(-2, 4)
            case "small_C" | "huge_C":
                model.C = 10 ** (rng.uniform(-6, 2) if kind == "small_C" else rng.uniform(2, 6))
            case "tight":
                model.tol = 1e-10
    X = X.astype(np.float32) if "float32" in kinds else X
    X = scipy.sparse.csr_array(X * (rng.random(X.shape) < 0.3)) if "sparse" in kinds else X
    return model, X, y, weights
