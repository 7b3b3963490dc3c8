"""Reasons to doubt a cross-validated score, each found by measuring it."""

import itertools
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.lazy import cached_property
from widemargin.libsvm.fields import quoted
from widemargin.tables.blocks import by_columns, column_values
from widemargin.tables.chronology import Chronology
from widemargin.tables.features import Category, Date, Number, Text
from widemargin.tables.problem import Problem
from widemargin.tables.scores import is_clear_gain
from widemargin.tables.splitting import Splitting
from widemargin.tables.tuning import Tuned, Tuner

Caution = dict[str, Any]

_NAMES_A_SUBJECT = re.compile(
    r"(^|[\W_])(id|patient|subject|participant|person|user|customer|speaker)s?([ _]?(no\.?|number|code|name))?$"
    r"|(?-i:[a-z]I[dD])$",
    re.IGNORECASE,
)
# Each suspect costs a fit for each fold.
_MOST_SUSPECTS = 2
# Where more columns each predict every row, the task is simply easy, and a list of them would hide other warnings.
_MOST_GIVEAWAYS = 3
# The share of its lead over guessing that a model must lose on stricter folds. A small lead counts as a half.
_MARKED_FALL = 0.2
# The likeness at which one column gives away a class, and a quantity. Iris's petal width has about 0.9.
_GIVES_CLASS, _GIVES_QUANTITY = 0.95, 0.99
_FEWEST_ROWS = 30


@dataclass(frozen=True)
class Inspection:
    problem: Problem
    splitting: Splitting
    tuner: Tuner
    tuned: Tuned
    # The classes' names, or none for a quantity.
    labels: list[str]

    def cautions(self, record: dict[str, Any], may_be_dated: bool) -> list[Caution]:
        """`record` is the summary of the out-of-fold predictions."""
        is_forward = self.splitting.chronology is not None
        if not record["beats_guessing"]:
            return [guessing(bool(self.labels), is_forward)]
        if is_forward and not self.labels and record["figures"]["score"] <= 0:
            message = (
                "on later rows, the model follows the drift from period to period, but R\N{SUPERSCRIPT TWO} is not "
                "above 0: within a period, it is no better than guessing that period's average."
            )
            return [{"kind": "drift", "column": None, "message": message}]
        # Also those that seem to count for nothing, since two give-aways cover for each other.
        leading = [name for name, _ in record["importance"]]
        if len(self.problem.encoding.spans) == 1 or len(self.tuner.y) < _FEWEST_ROWS:
            leading = []
        found = [caution for name in leading if (caution := self._marks_a_class(name))]
        units = self.splitting.units
        for name, groups in self._suspected_subjects({caution["column"] for caution in found}):
            if caution := self._new_subjects(name, groups):
                found, units = [*found, caution], groups
                break
        if may_be_dated and not is_forward:
            dates = [
                name
                for name, loss in record["importance"]
                if loss > 0 and self._may_be_time(name) and all(name != each["column"] for each in found)
            ]
            found += filter(None, map(self._later_rows, dates[:_MOST_SUSPECTS]))
        named = {caution["column"] for caution in found}
        telling = (self._tells_all(name, units) for name in leading if name not in named)
        return found + list(itertools.islice(filter(None, telling), _MOST_GIVEAWAYS))

    @cached_property
    def _columns(self) -> dict[str, tuple[Any, slice]]:
        encoding = self.problem.encoding
        return {
            name: (each, span) for each, (name, span) in zip(encoding.features, encoding.spans, strict=True)
        }

    @cached_property
    def _X(self) -> Rows:
        return by_columns(self.problem.X)

    def _values(self, name: str) -> Vector:
        return column_values(self._X, self._columns[name][1])

    @cached_property
    def _answers(self) -> Array:
        """Ranks for a quantity, so that a few huge values do not decide."""
        return self.tuner.y if self.labels else rankdata(self.tuner.y)

    def _likeness(self, first: Indices, second: Indices) -> float:
        """How alike these pairs of rows' answers are: 1 if all agree, and 0 for rows paired by chance."""
        y = self._answers
        if not len(first):
            return 0.0
        if self.labels:
            return float(1 - np.mean(y[first] != y[second]) / (1 - ((np.bincount(y) / len(y)) ** 2).sum()))
        return float(1 - np.mean((y[first] - y[second]) ** 2) / (2 * y.var()))

    @cached_property
    def _shuffled(self) -> Indices:
        return np.random.default_rng(0).permutation(len(self.tuner.y))

    def _neighbours(self, values: Array, rows: Indices) -> tuple[Indices, Indices, Array]:
        """Pairs of rows that are next to each other by value, and whether their values are equal."""
        order = rows[np.argsort(values[rows], kind="stable")]
        return order[:-1], order[1:], values[order[:-1]] == values[order[1:]]

    def _marks_a_class(self, name: str) -> Caution | None:
        """A column that is filled in for one class. Blanks are encoded alike, and so are its commonest value."""
        if not self.labels:
            return None
        y, values = self.tuner.y, self._values(name)
        distinct, counts = np.unique(values, return_counts=True)
        marked = np.bincount(y[values != distinct[counts.argmax()]], minlength=len(self.labels))
        label, count = marked.argmax(), marked.sum()
        others_by_chance = count * np.mean(y != label)
        if (
            others_by_chance < 8
            or count - marked[label] > 0.03 * others_by_chance
            or 2 * count < np.sum(y == label)
        ):
            return None
        return self._gives_away(
            name, f"it is blank or constant, except in rows of the class {quoted(self.labels[label])}"
        )

    def _tells_all(self, name: str, units: Indices) -> Caution | None:
        feature, chronology = self._columns[name][0], self.splitting.chronology
        if isinstance(feature, Text) or (chronology and chronology.column == name):
            return None
        # Ranks hide how far off the largest quantities are.
        if not self.labels and self.tuned.mean_score(self.tuned.goal.usual, self.tuner.y) < 0.8:
            return None
        values = self._values(name)
        # What a subject's rows have in common counts once.
        once = np.unique(np.column_stack([units, values])[self._shuffled], axis=0, return_index=True)[1]
        first, second, equal = self._neighbours(values, self._shuffled[np.sort(once)])
        if isinstance(feature, Category):
            first, second = first[equal], second[equal]
        bar = _GIVES_CLASS if self.labels else _GIVES_QUANTITY
        if len(first) < max(_FEWEST_ROWS, len(once) / 2) or self._likeness(first, second) < bar:
            return None
        return self._gives_away(name, "it alone predicts nearly every row")

    def _gives_away(self, name: str, how: str) -> Caution:
        remedy = f"add --ignore {shlex.quote(name)}" if self.problem.table else "leave it out"
        message = (
            f"{quoted(name)} gives the target away: {how}. "
            f"If it is not known until the answer is, the score is too good: {remedy}."
        )
        return {"kind": "giveaway", "column": name, "message": message}

    def _suspected_subjects(self, cleared: set[str]) -> Iterator[tuple[str, Indices]]:
        """Columns whose values repeat, and either are named like subjects or have answers of their own."""
        table, suspects = self.problem.table, []
        if table is None or self.splitting.groups is not None:
            return
        chronology = self.splitting.chronology
        cleared = cleared | {self.problem.target.name or "", chronology.column if chronology else ""}
        for column, name in enumerate(table.names):
            feature = self._columns.get(name, [None])[0]
            if name in cleared or isinstance(feature, Date):
                continue
            groups = _numbered(self._values(name) if isinstance(feature, Number) else table.texts(column))
            count, is_named = groups.max() + 1, bool(_NAMES_A_SUBJECT.search(name))
            if not 4 <= count <= 0.9 * len(groups):
                continue
            first, second, equal = self._neighbours(groups, self._shuffled)
            likeness = self._likeness(first[equal], second[equal])
            if isinstance(feature, Number):
                # Near values of a true quantity have like answers too.
                likeness -= max(self._likeness(first[~equal], second[~equal]), 0)
            if is_named or likeness > _likeness_of_subjects(count, len(groups)):
                suspects.append((is_named + (feature is None) / 2 + likeness, name, groups))
        for _, name, groups in sorted(suspects, key=lambda suspect: -suspect[0])[:_MOST_SUSPECTS]:
            yield name, groups

    def _new_subjects(self, name: str, groups: Indices) -> Caution | None:
        if not (fall := self._fall(self.tuner, replace(self.splitting, groups=groups))):
            return None
        message = (
            f"the values of {quoted(name)} repeat, and the score is for more rows of the same {groups.max() + 1:,}. "
            f"For new ones, {fall[1]}. If new rows will have new ones, add --group {shlex.quote(name)}."
        )
        return {"kind": "subjects", "column": name, "score": fall[0], "message": message}

    def _may_be_time(self, name: str) -> bool:
        """A date, or a long count of the rows."""
        if type(feature := self._columns[name][0]) is not Number or len(self.tuner.y) < 100:
            return isinstance(feature, Date)
        return self.problem.table is not None and np.allclose(np.diff(self._values(name)) * feature.scale, 1)

    def _later_rows(self, name: str) -> Caution | None:
        if self.labels and (caution := self._tells_all(name, self.splitting.units)):
            return caution
        splitting = replace(self.splitting, chronology=Chronology(name, self._values(name)))
        feature, span = self._columns[name]
        if not (
            fall := self._fall(replace(self.tuner, clipped=[span] * isinstance(feature, Date)), splitting)
        ):
            return None
        message = (
            f"the model leans on {quoted(name)}, and the score is for rows in between those of training. "
            f"For later ones, {fall[1]}. To forecast, add --time {shlex.quote(name)}."
        )
        return {"kind": "time", "column": name, "score": fall[0], "message": message}

    def _fall(self, tuner: Tuner, splitting: Splitting) -> tuple[float, str] | None:
        """Accuracy or R² on stricter folds, and that in words, if the model does markedly worse there."""
        if not (folds := splitting.folds()):
            return None
        y, goal, stricter = tuner.y, self.tuned.goal, tuner.repeat(self.tuned, folds)
        rows, here, there = np.intersect1d(self.tuned.rows, stricter.rows, return_indices=True)
        truth, usual, strict = y[rows], self.tuned.predictions[here], stricter.predictions[there]
        if not len(rows):
            return None
        if self.labels:
            weights = 1 / np.bincount(truth)[truth]
            before, after = (weights * (each != truth) for each in (usual, strict))
            guessed = len(np.unique(truth)) - 1.0
        else:
            before, after, guessed = (usual - truth) ** 2, (strict - truth) ** 2, len(rows) * truth.var()
        is_marked = (after - before).sum() > _MARKED_FALL * max(guessed - before.sum(), guessed / 2)
        if not is_marked or not is_clear_gain(after - before, np.arange(len(rows))):
            return None
        score = stricter.mean_score(goal.usual, y)
        if not self.labels:
            return score, f"R\N{SUPERSCRIPT TWO} is {score:.2f}"
        words = f"accuracy is {score:.0%}, against {np.bincount(truth).max() / len(truth):.0%} for guessing"
        if goal.weights is not None:
            words += f", and balanced accuracy {1 - after.sum() / (guessed + 1):.0%}"
        return score, words


def guessing(has_classes: bool, is_forward: bool = False) -> Caution:
    guess = "the commonest class" if has_classes else "the average"
    message = (
        f"on {'later rows' if is_forward else 'rows that it did not see'}, the model is no better than guessing "
        f"{guess}, as far as these rows can show. Check --target, or add rows or more telling columns."
    )
    return {"kind": "guessing", "column": None, "message": message}


def _likeness_of_subjects(n_values: int, n_rows: int) -> float:
    """An ordinary category, such as a city, has few values or many rows to each, and tells part of the answer."""
    if n_values < 20:
        return _GIVES_CLASS if n_values >= 8 else np.inf
    # With few pairs of rows, chance gives some likeness.
    return 0.75 if n_rows > 15 * n_values else min(0.2 + 3 / (n_rows - n_values) ** 0.5, _GIVES_CLASS)


def _numbered(values: Any) -> Indices:
    """Equal values get equal numbers, in order. Each blank gets its own."""
    if isinstance(values, np.ndarray):
        return np.unique(values, return_inverse=True)[1]
    numbers: dict[Any, int] = {}
    return np.array(
        [numbers.setdefault(cell.strip() or row, len(numbers)) for row, cell in enumerate(values)]
    )
