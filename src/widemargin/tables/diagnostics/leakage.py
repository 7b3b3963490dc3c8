"""Detecting target leakage: a column that reveals the target, and may be unknown at prediction time."""

import shlex

import numpy as np
from scipy import sparse

from widemargin.arrays import Indices
from widemargin.libsvm.fields import quoted
from widemargin.tables.diagnostics.validation import LEAKS_CLASS, LEAKS_QUANTITY, ScoreWarning, ValidationRun
from widemargin.tables.features import Category, Number, Text

FEWEST_ROWS = 30
# A value identifies a class if the class has at least so many rows, with at most this share of exceptions.
_FEWEST_OF_THE_CLASS, _EXCEPTIONS = 10, 0.1


def filled_for_one_class(cv: ValidationRun, name: str) -> ScoreWarning | None:
    """A column that is filled in for one class. Blanks are all encoded alike, so they are its commonest value."""
    if not cv.labels:
        return None
    y, values = cv.tuner.y, cv.values(name)
    distinct, counts = np.unique(values, return_counts=True)
    marked = np.bincount(y[values != distinct[counts.argmax()]], minlength=len(cv.labels))
    label, count = marked.argmax(), marked.sum()
    others_by_chance = count * np.mean(y != label)
    if (
        others_by_chance < 8
        or count - marked[label] > 0.03 * others_by_chance
        or 2 * count < np.sum(y == label)
    ):
        return None
    return _leakage_warning(
        cv, name, f"it is blank or constant, except in rows of the class {quoted(cv.labels[label])}"
    )


def predicts_target_alone(cv: ValidationRun, name: str, units: Indices) -> ScoreWarning | None:
    feature = cv.columns[name][0]
    if isinstance(feature, Text) or name in cv.time_columns:
        return None
    # Agreement uses ranks, which hide large errors, so a regression must also have a high R².
    if not cv.labels and cv.tuned.mean_score(cv.tuned.scorer.reported, cv.tuner.y) < 0.8:
        return None
    values = cv.values(name)
    # A value that repeats within one group counts once.
    once = np.unique(np.column_stack([units, values])[cv.shuffled], axis=0, return_index=True)[1]
    first, second, equal = cv.neighbours(values, cv.shuffled[np.sort(once)])
    if isinstance(feature, Category):
        first, second = first[equal], second[equal]
    bar = LEAKS_CLASS if cv.labels else LEAKS_QUANTITY
    if len(first) < max(FEWEST_ROWS, len(once) / 2) or cv.agreement(first, second) < bar:
        return None
    return _leakage_warning(cv, name, "it alone predicts nearly every row")


def identifies_a_class(cv: ValidationRun, name: str) -> ScoreWarning | None:
    """A word, a category or a number's commonest value that is in the rows of one class, and in no others."""
    if not cv.labels or name in cv.time_columns:
        return None
    (feature, span), y = cv.columns[name], cv.tuner.y
    if isinstance(feature, Number):
        distinct, counts = np.unique(values := cv.values(name), return_counts=True)
        has = sparse.csr_matrix(values[:, None] == distinct[counts.argmax()], dtype=float)
    else:
        has = sparse.csr_matrix(cv.X[:, span] != 0, dtype=float)
    both = (has.T @ sparse.csr_matrix((np.ones(len(y)), (np.arange(len(y)), y)))).tocoo()
    sizes = np.bincount(y)[both.col]
    smaller = np.minimum(sizes, len(y) - sizes)
    exceptions = (has.getnnz(axis=0)[both.row] + sizes - 2 * both.data) / smaller
    if not len(found := np.flatnonzero((exceptions <= _EXCEPTIONS) & (smaller >= _FEWEST_OF_THE_CLASS))):
        return None
    best = found[exceptions[found].argmin()]
    if isinstance(feature, Number):
        what = "is blank or constant"
    elif isinstance(feature, Text):
        what = f"has the word {quoted(feature.words[both.row[best]])}"
    else:
        what = f"is {quoted(value) if (value := feature.values[both.row[best]]) else 'blank'}"
    label = quoted(cv.labels[both.col[best]])
    return _leakage_warning(cv, name, f"it {what} in the rows of the class {label}, and in hardly any others")


def _leakage_warning(cv: ValidationRun, name: str, how: str) -> ScoreWarning:
    remedy = f"add --ignore {shlex.quote(name)}" if cv.dataset.table else "leave it out"
    message = (
        f"{quoted(name)} gives the target away: {how}. "
        f"If it is not known until the answer is, the score is too good: {remedy}."
    )
    return {"kind": "giveaway", "column": name, "message": message}
