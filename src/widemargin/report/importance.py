"""Which columns, and which words, a model leans on."""

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Rows
from widemargin.tables.features import Text
from widemargin.tables.model import TableModel
from widemargin.tables.scores import as_labels, main_score

SAMPLE_ROWS, MAX_COLUMNS, SHUFFLES = 1000, 40, 3


def column_importance(model: TableModel, X: Rows, truth: Array | None) -> list[tuple[str, float]]:
    """The score lost when a column is shuffled, largest first. With no answers, the share of verdicts changed."""
    random = np.random.default_rng(0)
    rows = np.sort(random.permutation(X.shape[0])[:SAMPLE_ROWS])
    X, predictions = X[rows], model.predict_encoded(X[rows])
    answers = as_labels(predictions) if truth is None else truth[rows]
    if (score := main_score(model.task, predictions, answers)) is None or len(rows) < 2:
        return []
    pull = _pull(model)
    spans = sorted(model.encoding.spans, key=lambda span: -pull[span[1]].sum())[:MAX_COLUMNS]
    losses = []
    for name, span in spans:
        shuffled = (_shuffled(X, span, random.permutation(len(rows))) for _ in range(SHUFFLES))
        scores = [main_score(model.task, model.predict_encoded(each), answers) or 0.0 for each in shuffled]
        losses.append((name, score - sum(scores) / SHUFFLES))
    return sorted(losses, key=lambda loss: -loss[1])


def telling_words(model: TableModel, count: int = 15) -> list[tuple[str, str, list[str]]]:
    """For a single linear function: each text column, a direction, and the words that push furthest that way."""
    estimator = model.estimator
    if estimator.kernel != "linear" or len(estimator.intercept_) > 1 or model.task == "outliers":
        return []
    weights = dense(estimator.coef_)[0]
    low, high = model.classes_.tolist() if model.task == "classification" else ("lower", "higher")
    found = []
    for feature, (_, span) in zip(model.encoding.features, model.encoding.spans, strict=True):
        if isinstance(feature, Text):
            for direction, pushes in (high, weights[span]), (low, -weights[span]):
                words = [feature.words[at] for at in np.argsort(-pushes)[:count] if pushes[at] > 0]
                found.append((feature.name, str(direction), words))
    return found


def dense(X: Rows) -> Array:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def _pull(model: TableModel) -> Array:
    """A cheap guess at each feature's weight, to choose the columns worth shuffling when there are many."""
    fitted = model.estimator.model_
    return np.abs(dense(sparse.csr_matrix(fitted.coef) @ fitted.support_vectors)).sum(axis=0)


def _shuffled(X: Rows, span: slice, order: Array) -> Rows:
    parts = [X[:, : span.start], X[:, span][order], X[:, span.stop :]]
    return sparse.hstack(parts, format="csr") if sparse.issparse(X) else np.hstack(parts)
