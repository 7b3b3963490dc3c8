"""From a file's data to encoded rows and targets, with a record of each decision."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from widemargin.arrays import Array, Indices, Rows
from widemargin.libsvm.fields import quoted
from widemargin.tables.encoding import DataEncoding, MatrixEncoding, TableEncoding
from widemargin.tables.features import count_categories, counted, positions_among
from widemargin.tables.features.inference import LEFT_OUT, ColumnDecision, decide
from widemargin.tables.files.reading import Data
from widemargin.tables.table import Table, listed, table_from
from widemargin.tables.target import Target, TaskType, fit_target, is_filled


@dataclass(frozen=True)
class ColumnOptions:
    """The user's choices about columns and the task. A column is a name or a position."""

    target: str | None = None
    task: TaskType | None = None
    group: str | None = None
    # Each is a column, and "number", "category", "date", "text" or LEFT_OUT.
    kinds: Sequence[tuple[str, str]] = ()
    scaled: bool = True
    match_case: bool = False

    @property
    def names(self) -> list[str]:
        """The columns that are given by name, and so must be in a header."""
        columns = [self.target, self.group, *(column for column, _ in self.kinds)]
        return [column for column in columns if column and not column.removeprefix("-").isdecimal()]


@dataclass(frozen=True)
class Dataset:
    X: Rows
    y: Array | None
    groups: Indices | None
    lines: Indices | None
    encoding: DataEncoding
    target: Target
    decisions: list[ColumnDecision]
    # The table that was trained on, with exactly the rows of X. None for LIBSVM text.
    table: Table | None = None

    @property
    def columns(self) -> list[dict[str, str]]:
        """The decisions as plain values."""
        return [{"name": each.column, "kind": each.kind, "detail": each.detail} for each in self.decisions]


def encode_dataset(data: Data, options: ColumnOptions) -> Dataset:
    if options.group and options.task == "outliers":
        raise ValueError("outlier detection has no folds for --group to shape. --ignore leaves a column out.")
    if isinstance(data, Table):
        return _from_table(data.blanked(), options)
    if options.target or options.group or options.kinds:
        raise ValueError(
            "this is LIBSVM text, whose label comes first. Options that name a column are for tables."
        )
    target, y, decisions = (
        Target("outliers"),
        None,
        [ColumnDecision("label", LEFT_OUT, "outliers need no target")],
    )
    if options.task != "outliers":
        target, y, decisions[0] = _target(table_from({"label": data.y}), 0, options)
    encoding, detail = MatrixEncoding.fit(data.X, data.first_index, options.scaled)
    decisions.append(ColumnDecision(counted(encoding.width, "feature"), "number", detail))
    return Dataset(encoding.encode(data), y, None, None, encoding, target, decisions)


def _from_table(table: Table, options: ColumnOptions) -> Dataset:
    kinds = _chosen_kinds(table, options)
    group = table.choose(options.group, "--group") if options.group else None
    has_target = options.target or options.task != "outliers"
    column = table.choose(options.target or "-1", "--target") if has_target else None
    if column is not None and (column == group or column in kinds):
        raise ValueError(
            f"{quoted(table.names[column])} is the target, so it can be nothing else. See --target."
        )
    if column is not None and not options.target and column in table.parts(table.names[-1].partition("[")[0]):
        raise ValueError(f"the last column, {quoted(table.names[-1])}, is the end of a list. Add --target.")
    decided: dict[int, ColumnDecision] = {}
    target, y, groups = Target("outliers"), None, None
    if column is not None and options.task == "outliers":
        decided[column] = ColumnDecision(table.names[column], LEFT_OUT, "outliers need no target")
    elif column is not None:
        target, y, decided[column] = _target(table, column, options)
        if len(blanks := np.flatnonzero(~(filled := is_filled(y)))):
            markers = sorted(set(table.take(blanks).texts(column)) - {""})
            warnings.warn(
                f"left out {counted(len(blanks), 'row')} with no target: {table.place(table.lines[blanks])}."
                + f" {listed(markers)} is taken as a blank. See --blank." * bool(markers),
                stacklevel=2,
            )
            table, y = table.take(filled), y[filled]
    if group is not None:
        groups = _groups(table, group, options.match_case)
        if group not in kinds:
            decided[group] = ColumnDecision(
                table.names[group], "group", f"{groups.max() + 1:,} groups, each within one fold"
            )
    others = [other for other in range(len(table.names)) if other not in decided]
    classes = y if y is not None and target.task == "classification" else np.empty(0)
    is_sorted = np.count_nonzero(classes[1:] != classes[:-1]) + 1 == len(set(classes.tolist()))
    for other in others:
        decided[other] = decide(
            table, other, kinds.get(other), options.scaled, options.match_case, len(others) == 1, is_sorted
        )
    decisions = [decided[position] for position in sorted(decided)]
    features = [decision.feature for decision in decisions if decision.feature]
    if not features:
        reasons = [
            f"{quoted(each.column)} is left out ({each.detail})"
            for each in decisions
            if each.kind == LEFT_OUT
        ]
        cause = ", ".join(reasons[:3]) or "found no other column. If there are more, add --separator"
        raise ValueError(f"no column is left to learn from: {cause}.")
    target_name = None if column is None else table.names[column]
    encoding = TableEncoding(features, table.names, table.has_header, target_name, table.reading)
    return Dataset(encoding.encode(table), y, groups, table.lines, encoding, target, decisions, table)


def _chosen_kinds(table: Table, options: ColumnOptions) -> dict[int, str]:
    """Commas divide a list of columns, unless they are part of one column's name."""
    kinds: dict[int, str] = {}
    for names, kind in options.kinds:
        for name in [names] if table.find(names) is not None else names.split(","):
            option = "--ignore" if kind == LEFT_OUT else f"--{kind}"
            for column in table.parts(name.strip()) or [table.choose(name.strip(), option)]:
                if kinds.setdefault(column, kind) != kind:
                    raise ValueError(f"{quoted(name)} cannot be both {kinds[column]} and {kind}.")
    return kinds


def _target(table: Table, column: int, options: ColumnOptions) -> tuple[Target, Array, ColumnDecision]:
    target, y = fit_target(table, column, options.task, options.scaled, options.match_case)
    values = y[is_filled(y)]
    if target.task == "regression":
        detail = f"regression, {values.min():.7g} to {values.max():.7g}" + ", standardised" * options.scaled
    else:
        detail = f"classification, {len(set(values.tolist())):,} classes"
    return target, y, ColumnDecision(table.names[column], "target", detail)


def _groups(table: Table, column: int, match_case: bool) -> Indices:
    counts = count_categories(table, column, match_case)
    names = sorted(counts)
    groups = positions_among(names, table.texts(column), match_case)
    if counts[""]:
        raise ValueError(f"{table.point_at(column, int(groups.argmin()))}, but every row needs a group.")
    if len(names) < 2:
        raise ValueError(
            f"{quoted(table.names[column])} has one value, but --group needs at least two groups."
        )
    return groups
