"""Checks on what a column's numbers mean: a later file in other units, and a number that stands for a blank."""

import warnings

import numpy as np

from widemargin.arrays import Vector
from widemargin.libsvm.fields import quoted
from widemargin.tables.table import Table
from widemargin.tables.table.numbers import Numbers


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


def warn_of_other_scale(
    table: Table, column: int, values: Vector, span: tuple[float, float], median: float
) -> None:
    """Warn if a later file's values are of another size than any that training had, as a whole or in some rows."""
    if not len(sizes := np.abs(values[np.isfinite(values) & (values != 0)])):
        return
    size, margin = np.median(sizes), 1.25 if len(sizes) >= 5 else 2
    least = 0 if span[0] <= 0 <= span[1] else min(map(abs, span))
    # A range that includes 0 also includes values in a much smaller unit, so that case needs several rows.
    have_shrunk = len(sizes) >= 5 and 20 * sizes.max() < abs(median)
    name, width = table.names[column], span[1] - span[0]
    # The upper limit is wider, since most skewed columns have their long tail on the right.
    far_outside = np.flatnonzero((values < span[0] - width) | (values > span[1] + 2 * width))
    if have_shrunk or not least / margin <= size <= margin * max(map(abs, span)):
        warnings.warn(
            f"{quoted(name)} is around {np.nanmedian(values):.4g}, but in training it ran from {span[0]:.4g} to "
            f"{span[1]:.4g}, around {median:.4g}. If it is in other units, the predictions are wrong.",
            stacklevel=2,
        )
    elif len(far_outside):
        warnings.warn(
            f"{table.point_at(column, far_outside[0])}, but in training it ran from {span[0]:.4g} to {span[1]:.4g}. "
            f"Values so far outside give unreliable predictions: {table.place(table.lines[far_outside])}.",
            stacklevel=2,
        )


def warn_of_sentinels(table: Table, column: int, values: Vector) -> None:
    """Warn of up to three values at either end, such as -99 and -88, that recur apart from all the others."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    for way in (1, -1) if "" not in (table.reading.blanks or ()) else ():
        ordered = distinct[::way]
        sizes = [n for n in (1, 2, 3) if len(distinct) >= n + 5 and counts[::way][:n].min() >= 3]
        if n := max((n for n in sizes if _stand_apart(ordered[:n], ordered[n:])), default=0):
            codes, rest = [f"{value:.15g}" for value in ordered[:n]], ordered[n:]
            warnings.warn(
                f"{quoted(table.names[column])} is {' or '.join(codes)} in "
                f"{table.place(table.lines[np.isin(values, ordered[:n])])}, and elsewhere from {rest.min():.4g} to "
                f"{rest.max():.4g}. If that marks a blank, add {' '.join(f'--blank={code}' for code in codes)}.",
                stacklevel=2,
            )


def _stand_apart(codes: Vector, rest: Vector) -> bool:
    """Both are in order, from the end of the column inwards."""
    # Halves, since a difference may overflow.
    gap, width = abs(codes[-1] / 2 - rest[0] / 2), abs(rest[-1] / 2 - rest[0] / 2)
    are_whole = not (codes % 1).any()
    if are_whole and codes.max() < 0 <= rest.min() and (len(codes) == 1 or codes.max() < -1):
        return True
    # With few distinct values, gaps and zeros are common, so a wider gap is needed.
    return bool(gap > width / 2 if are_whole and len(rest) >= 20 else gap > width and codes.all())
