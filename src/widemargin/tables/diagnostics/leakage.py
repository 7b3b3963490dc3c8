"""Finding a column that holds the answer, and so may not be known until the answer is."""

import shlex

import numpy as np
from scipy import sparse

from widemargin.arrays import Indices
from widemargin.libsvm.fields import quoted
from widemargin.tables.diagnostics.validation import GIVES_CLASS, GIVES_QUANTITY, Caution, Inspection
from widemargin.tables.features import Category, Number, Text

FEWEST_ROWS = 30
# A value stands for a class of so many rows or more, if the exceptions are at most this share of them.
_FEWEST_OF_THE_CLASS, _EXCEPTIONS = 10, 0.1


def marks_a_class(seen: Inspection, name: str) -> Caution | None:
    """A column that is filled in for one class. Blanks are encoded alike, and so are its commonest value."""
    if not seen.labels:
        return None
    y, values = seen.tuner.y, seen.values(name)
    distinct, counts = np.unique(values, return_counts=True)
    marked = np.bincount(y[values != distinct[counts.argmax()]], minlength=len(seen.labels))
    label, count = marked.argmax(), marked.sum()
    others_by_chance = count * np.mean(y != label)
    if (
        others_by_chance < 8
        or count - marked[label] > 0.03 * others_by_chance
        or 2 * count < np.sum(y == label)
    ):
        return None
    return _gives_away(
        seen, name, f"it is blank or constant, except in rows of the class {quoted(seen.labels[label])}"
    )


def tells_all(seen: Inspection, name: str, units: Indices) -> Caution | None:
    feature = seen.columns[name][0]
    if isinstance(feature, Text) or name in seen.time_columns:
        return None
    # Ranks hide how far off the largest quantities are.
    if not seen.labels and seen.tuned.mean_score(seen.tuned.goal.usual, seen.tuner.y) < 0.8:
        return None
    values = seen.values(name)
    # What a subject's rows have in common counts once.
    once = np.unique(np.column_stack([units, values])[seen.shuffled], axis=0, return_index=True)[1]
    first, second, equal = seen.neighbours(values, seen.shuffled[np.sort(once)])
    if isinstance(feature, Category):
        first, second = first[equal], second[equal]
    bar = GIVES_CLASS if seen.labels else GIVES_QUANTITY
    if len(first) < max(FEWEST_ROWS, len(once) / 2) or seen.likeness(first, second) < bar:
        return None
    return _gives_away(seen, name, "it alone predicts nearly every row")


def tells_a_class(seen: Inspection, name: str) -> Caution | None:
    """A word, a category or a number's commonest value that is in the rows of one class, and in no others."""
    if not seen.labels or name in seen.time_columns:
        return None
    (feature, span), y = seen.columns[name], seen.tuner.y
    if isinstance(feature, Number):
        distinct, counts = np.unique(values := seen.values(name), return_counts=True)
        has = sparse.csr_matrix(values[:, None] == distinct[counts.argmax()], dtype=float)
    else:
        has = sparse.csr_matrix(seen.X[:, span] != 0, dtype=float)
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
    label = quoted(seen.labels[both.col[best]])
    return _gives_away(seen, name, f"it {what} in the rows of the class {label}, and in hardly any others")


def _gives_away(seen: Inspection, name: str, how: str) -> Caution:
    remedy = f"add --ignore {shlex.quote(name)}" if seen.problem.table else "leave it out"
    message = (
        f"{quoted(name)} gives the target away: {how}. "
        f"If it is not known until the answer is, the score is too good: {remedy}."
    )
    return {"kind": "giveaway", "column": name, "message": message}
