"""The column to predict: which task it sets, and its values as the estimator takes them."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.libsvm.fields import quoted
from widemargin.tables.features import (
    case_matters,
    count_categories,
    counted,
    positions_among,
    standard_scale,
    warn_of_merged_spellings,
)
from widemargin.tables.features.inference import holds_numbers
from widemargin.tables.features.units import in_training_unit, warn_of_sentinels
from widemargin.tables.table import Table, listed
from widemargin.tables.table.cells import (
    category_key,
    is_sure_blank,
    spell,
    spelling_key,
    stands_for_no_number,
    tidy,
)
from widemargin.tables.table.numbers import BOUND, MULTIPLIER, is_number, read_numbers

TaskType = Literal["classification", "regression", "outliers"]

# There is one fit for each pair of classes: half a million at this limit.
MAX_CLASSES = 1000
# Up to this many different whole numbers are classes.
_FEW_CLASSES = 15


@dataclass(frozen=True)
class Target:
    task: TaskType
    name: str | None = None
    # A regression's estimator predicts (target - centre) / scale.
    centre: float = 0.0
    scale: float = 1.0
    decimal: str | None = None
    match_case: bool = False
    unit: str = ""


def fit_target(
    table: Table, column: int, task: TaskType | None, scaled: bool, match_case: bool
) -> tuple[Target, Array]:
    """The target, and its value in each row: a number, or a class. A blank is NaN or ""."""
    name = table.names[column]
    if task != "regression" and table.columns[column].dtype == object:
        # Before each value is looked at, so that a million classes are refused at once.
        spellings = list(dict.fromkeys(table.texts(column)))
        if len(spellings) > 10 * MAX_CLASSES and not any(map(is_number, spellings[:100])):
            _check_classes(name, len(spellings), len(table), spellings)
    numbers = read_numbers(table, column)
    values = numbers.values[~np.isnan(numbers.values)]
    is_numeric = holds_numbers(table, column, numbers)
    if len(numbers.unparsed) and (task == "regression" or (is_numeric and not task)):
        fix = "Choose another --target." if task else "Correct it, or add --task classification or --blank."
        raise ValueError(
            f"{table.point_at(column, numbers.unparsed[0])}, but this target must be a number. {fix}"
        )
    if not len(values) and not len(numbers.unparsed) and len(set(table.texts(column)) - {""}) < 2:
        raise ValueError(f"the target {quoted(name)} is empty. Choose another with --target.")
    task = task or (_task_for(values, name) if is_numeric else "classification")
    if task == "regression":
        if values.min() == values.max():
            raise ValueError(
                f"the target {quoted(name)} is {values[0]:g} in every row. Choose another with --target."
            )
        warn_of_sentinels(table, column, numbers.values)
        centre, scale = standard_scale(values) if scaled else (0, 1)
        target = Target(task, name, float(centre), float(scale), numbers.decimal, unit=numbers.unit)
        return target, numbers.values

    cells = table.texts(column)
    if table.reading.blanks is None:
        cells = _without_blanks(table, column, among_numbers=len(values) > 0 == len(numbers.unparsed))
        table, column = replace(table, names=[name], columns=[np.array(cells, object)]), 0
    # As numbers, 007 and 5 kg would lose their spelling, and a long code its last digits.
    is_plain = is_numeric and not len(numbers.unparsed) and not numbers.unit and np.abs(values).max() < 1e15
    spelled = (
        re.fullmatch(r"0\d+", cell) or BOUND.search(cell) or MULTIPLIER.search(cell) for cell in set(cells)
    )
    if is_plain and not any(spelled):
        labels, classes = numbers.values, list(map(spell, np.unique(values)[: MAX_CLASSES + 1].tolist()))
        _check_classes(name, len(np.unique(values)), len(values), classes)
    else:
        match_case = match_case or case_matters(table, column)
        counts = count_categories(table, column, match_case)
        classes = [value for value in counts if value]
        _check_classes(name, len(classes), len(cells) - counts[""], classes)
        labels = np.array(["", *classes], object)[positions_among(["", *classes], cells, match_case)]
        warn_of_merged_spellings(table, column, labels, "which is taken as the class")
    return Target(task, name, decimal=numbers.decimal, match_case=match_case), labels


def _without_blanks(table: Table, column: int, among_numbers: bool) -> list[str]:
    """A column of classes. A marker that may be a class of its own is left to the user."""
    counts = Counter(cells := table.texts(column))
    blanks = {
        cell for cell in counts if (stands_for_no_number(cell) if among_numbers else not category_key(cell))
    }
    others = {cell: count for cell, count in counts.items() if cell not in blanks}
    has_abbreviations = any(re.fullmatch(r"(?![Nn]o$)(..?|[A-Z]{3,5})", cell) for cell in others)
    for cell in (cell for cell in counts if cell in blanks and not is_sure_blank(cell)):
        is_rare = counts[cell] < min([len(cells) / 10, *others.values()])
        if cell not in ("NA", "NULL", "null") or not (among_numbers or (is_rare and not has_abbreviations)):
            raise ValueError(
                f"{table.point_at(column, cell)}, which may be a class or mark a blank. Add --blank={cell} to "
                'leave such rows out, or --blank="" to keep them as a class.'
            )
    return ["" if cell in blanks else cell for cell in cells]


def is_filled(values: Array) -> Array:
    return values != "" if values.dtype == object else ~np.isnan(values)


def _task_for(values: Vector, name: str) -> TaskType:
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 2:
        return "classification"
    if len(values) > MAX_CLASSES and (np.diff(np.sort(values)) == 1).all():
        raise ValueError(
            f"the target {quoted(name)} numbers the rows: {len(values):,} classes are past the limit of "
            f"{MAX_CLASSES:,}. Choose another with --target, or add --task regression."
        )
    if (distinct % 1).any() or 2 * len(distinct) > len(values):
        return "regression"
    # Numbered classes are of much the same size, whereas a count's large values are rare.
    are_numbered = (
        distinct[0] in (0, 1) and np.ptp(distinct) == len(distinct) - 1 and len(distinct) <= MAX_CLASSES
    )
    are_even = counts.min() >= max(5, counts.max() / 10)
    return "classification" if len(distinct) <= _FEW_CLASSES or (are_numbered and are_even) else "regression"


def _check_classes(name: str, n_classes: int, n_rows: int, classes: list[str]) -> None:
    if n_classes == 1:
        raise ValueError(
            f"the target {quoted(name)} is {listed(classes)} in every row, but training needs two classes. "
            "Choose another with --target, or add --task outliers."
        )
    if n_classes > MAX_CLASSES or (n_classes > 20 and n_classes > 0.9 * n_rows):
        cause = (
            f"past the limit of {MAX_CLASSES:,} classes"
            if n_classes > MAX_CLASSES
            else "too many to be classes"
        )
        raise ValueError(
            f"the target {quoted(name)} has {n_classes:,} different values in {n_rows:,} rows, {cause}. "
            "Choose another with --target, or add --task regression if it is a quantity."
        )


def read_truth(target: Target, classes: Array | None, table: Table, column: int) -> Array:
    """A file's own answers, in the model's spelling, to score the predictions against. A blank is NaN or ""."""
    # A model of version 1 that learned from 5K predicts 5.
    numbers = read_numbers(table, column, target.decimal, not MULTIPLIER.search(f"1{target.unit[-1:]}"))
    if classes is None:
        if len(numbers.unparsed):
            raise ValueError(
                f"{table.point_at(column, numbers.unparsed[0])}, but this target must be a number."
            )
        # A centre of 0 is that of a target left unscaled, and tells nothing of its size.
        return in_training_unit(numbers, table.names[column], target.unit, target.centre or None)
    names, cells = list(map(spell, classes.tolist())), table.texts(column)
    if classes.dtype.kind in "iuf":
        cells = [
            cell if np.isnan(value) else spell(value)
            for cell, value in zip(cells, numbers.values.tolist(), strict=True)
        ]
    match_case = target.match_case or len({spelling_key(name, False) for name in names}) < len(names)
    # A blank comes first, so that it is not taken for a class such as NA.
    positions = positions_among(["", *names], cells, match_case) - 1
    truth = np.array(names, object)[positions.clip(0)]
    for row in np.flatnonzero(positions < 0):
        truth[row] = tidy(cells[row]) if category_key(cells[row]) else ""
    if unknown := sorted(set(truth[positions < 0]) - {""}):
        fault = f"the labels {listed(unknown, 5)} are not among the model's: {listed(names, 5)}."
        if (positions < 0).all():
            raise ValueError(fault)
        n_wrong = int(np.sum(truth[positions < 0] != ""))
        warnings.warn(f"{fault} That makes {counted(n_wrong, 'row')} wrong.", stacklevel=2)
    if classes.dtype.kind not in "iuf":
        warn_of_merged_spellings(
            table, column, truth, "which is not one of the model's labels. It is taken as"
        )
    return truth
