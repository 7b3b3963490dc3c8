"""Checks on what a column's numbers mean: a later file in other units, and a number that stands for a blank."""

import warnings

import numpy as np

from widemargin.arrays import Vector
from widemargin.libsvm.fields import quoted
from widemargin.tables.numbers import Numbers
from widemargin.tables.table import Table


def in_training_unit(numbers: Numbers, name: str, unit: str, usual: float | None) -> Vector:
    """A later file's values, for a column that training saw in `unit` and with values around `usual`."""
    values = numbers.values
    if numbers.unit and unit and numbers.unit.casefold() != unit.casefold():
        raise ValueError(f"{quoted(name)} is in {numbers.unit}, but in training it was in {unit}.")
    change = f"{quoted(name)} is in {numbers.unit}. In training it had no unit."
    if {numbers.unit, unit} == {"%", ""} and not np.isnan(values).all():
        if unit:
            change = f"{quoted(name)} has no unit. In training it was in %."
        # A workbook holds 45% as 0.45 and exports it as 45%, whereas a person may type 45.
        converted = values * 100 if unit else values / 100
        if usual is not None and np.nanmean(abs(converted - usual)) < np.nanmean(abs(values - usual)):
            warnings.warn(f"{change} Going by the training values, 45% is taken to equal 0.45.", stacklevel=2)
            return converted
        warnings.warn(f"{change} 45% is taken to equal 45.", stacklevel=2)
    elif numbers.unit and not unit:
        warnings.warn(change, stacklevel=2)
    return values


def mention_other_units(values: Vector, name: str, span: tuple[float, float], median: float) -> None:
    """Warn if a later file's values are, as a whole, of another size than any that training had."""
    if not len(sizes := np.abs(values[np.isfinite(values) & (values != 0)])):
        return
    size, margin = np.median(sizes), 1.25 if len(sizes) >= 5 else 2
    least = 0 if span[0] <= 0 <= span[1] else min(map(abs, span))
    # A column that reaches down to 0 holds its own thousandths, so there only many rows tell.
    have_shrunk = len(sizes) >= 5 and 20 * sizes.max() < abs(median)
    if have_shrunk or not least / margin <= size <= margin * max(map(abs, span)):
        warnings.warn(
            f"{quoted(name)} is around {np.nanmedian(values):.4g}, but in training it ran from {span[0]:.4g} to "
            f"{span[1]:.4g}, around {median:.4g}. If it is in other units, the predictions are wrong.",
            stacklevel=2,
        )


def mention_stand_ins(table: Table, column: int, values: Vector) -> None:
    """Warn of a value such as -999 that recurs far from all the others."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 6 or "" in (table.reading.blanks or ()):
        return
    for end, rest in (0, distinct[1:]), (-1, distinct[:-1]):
        value = distinct[end]
        is_apart = abs(value / 2 - rest[end] / 2) > rest[-1] / 2 - rest[0] / 2 or value <= -9 < 0 <= rest[0]
        if is_apart and value and counts[end] >= 3:
            warnings.warn(
                f"{quoted(table.names[column])} is {value:.15g} in {table.place(table.lines[values == value])}, "
                f"and elsewhere from {rest[0]:.4g} to {rest[-1]:.4g}. If that marks a blank, add "
                f"--blank={value:.15g}.",
                stacklevel=2,
            )
