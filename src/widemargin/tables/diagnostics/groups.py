"""Detecting undeclared groups, such as a patient's visits, whose rows inflate the score by spanning folds."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from widemargin.arrays import Indices
from widemargin.libsvm.fields import quoted
from widemargin.tables.diagnostics.validation import (
    LEAKS_CLASS,
    MOST_COLUMNS_TESTED,
    ScoreWarning,
    ValidationRun,
)
from widemargin.tables.features import Number

_NAMES_A_GROUP = re.compile(
    r"(^|[\W_])(id|patient|subject|participant|person|user|customer|speaker)s?([ _]?(no\.?|number|code|name))?$"
    r"|(?-i:[a-z]I[dD])$",
    re.IGNORECASE,
)
_PIECE = re.compile(r"[^\W\d_]+|\d+")
# An identifier has few pieces. More are a sentence.
_MOST_PIECES = 16
# A cluster is a row and up to so many others, with the next row this many times as far off as any of them.
_MOST_IN_A_CLUSTER, _GAP = 30, 1.5
# With fewer columns, such gaps come by chance.
_FEWEST_COLUMNS = 3
# Clusters are sought in a sample of so many rows first, since most tables have none.
_PROBE_ROWS = 100


class _GroupColumn(NamedTuple):
    priority: float
    column: str
    groups: Indices
    # If only a part of each cell names the group, that part of the first cell.
    part: str | None


def repeated_groups(cv: ValidationRun, cleared: set[str]) -> tuple[ScoreWarning, Indices] | None:
    """The warning, and each row's group, if the model does markedly worse on new groups."""
    candidates = sorted(_group_columns(cv, cleared), key=lambda candidate: -candidate.priority)
    for _, name, groups, part in candidates[:MOST_COLUMNS_TESTED]:
        if drop := cv.score_drop(cv.tuner, replace(cv.splitter, groups=groups)):
            what, remedy = f"the values of {quoted(name)} repeat", f"add --group {shlex.quote(name)}"
            if part is not None:
                what = f"parts of {quoted(name)} such as {quoted(part)} repeat"
                remedy = "put that part in a column of its own, and name it with --group"
            message = (
                f"{what}, and the score is for more rows of the same {groups.max() + 1:,}. "
                f"For new ones, {drop[1]}. If new rows will have new ones, {remedy}."
            )
            return {"kind": "subjects", "column": name, "score": drop[0], "message": message}, groups
    if (clusters := _clusters(cv)) is None or not (
        drop := cv.score_drop(cv.tuner, replace(cv.splitter, groups=clusters))
    ):
        return None
    message = (
        f"the rows come in about {clusters.max() + 1:,} tight clumps, each with an answer of its own, as repeated "
        f"records of one subject do. For new clumps, {drop[1]}. If new rows will be of new subjects, "
        "add a column that tells them apart, and name it with --group."
    )
    return {"kind": "subjects", "column": None, "score": drop[0], "message": message}, clusters


def _clusters(cv: ValidationRun) -> Indices | None:
    """Each row's cluster, if most rows share their target with very near rows but not with the next nearest."""
    X, n_rows = cv.dataset.X, len(cv.tuner.y)
    if cv.splitter.groups is not None or sparse.issparse(X) or n_rows <= _MOST_IN_A_CLUSTER:
        return None
    if len(cv.columns) < _FEWEST_COLUMNS:
        return None
    search = NearestNeighbors(n_neighbors=_MOST_IN_A_CLUSTER + 1, algorithm="brute").fit(X)
    for rows in cv.shuffled[:_PROBE_ROWS], np.arange(n_rows):
        # The nearest is the row itself. A row that has an equal is a copy, or one of a few categories.
        distances, near = (each[:, 1:] for each in search.kneighbors(X[rows]))
        gaps = np.where(distances[:, :1] > 1e-5, distances[:, 1:] / distances[:, :-1].clip(1e-5), 0)
        sizes = (gaps.argmax(axis=1) + 1) * (gaps.max(axis=1) >= _GAP)
        inside, place = np.nonzero(np.arange(_MOST_IN_A_CLUSTER) < sizes[:, None])
        own, some = cv.agreement(rows[inside], near[inside, place]), np.flatnonzero(sizes)
        if (
            2 * len(some) < len(rows)
            or own < 0.75
            or cv.agreement(rows[some], near[some, sizes[some]]) > own / 2
        ):
            return None
    links = sparse.csr_matrix((np.ones(len(inside)), (inside, near[inside, place])), (n_rows, n_rows))
    count, clusters = connected_components(links, directed=False)
    # A cluster or two for each class are the classes themselves.
    return clusters.astype(np.intp) if count >= max(20, 3 * len(cv.labels)) else None


def _group_columns(cv: ValidationRun, cleared: set[str]) -> Iterator[_GroupColumn]:
    """Columns whose values repeat, and that have a name such as "patient" or largely determine the target."""
    if (table := cv.dataset.table) is None or cv.splitter.groups is not None:
        return
    for column, name in enumerate(table.names):
        if name in (cv.dataset.target.name, *cv.time_columns, *cleared):
            continue
        feature = cv.columns.get(name, [None])[0]
        is_number, is_named = isinstance(feature, Number), bool(_NAMES_A_GROUP.search(name))
        cells = [] if is_number else table.texts(column)
        sizes = cv.values(name) if is_number else _sizes(cells)
        groups = _numbered(cells if sizes is None else sizes)
        if _repeat(groups):
            agreement = _agreement_within(cv, groups, is_ordered=sizes is not None)
            if is_named or agreement > _agreement_threshold(groups):
                yield _GroupColumn(is_named + (feature is None) / 2 + agreement, name, groups, None)
        elif groups.max() >= 4:
            yield from sorted(_within_cells(cv, name, cells), key=lambda each: -each.priority)[:1]


def _within_cells(cv: ValidationRun, name: str, cells: list[str]) -> Iterator[_GroupColumn]:
    """Each piece of an identifier such as S07_rec3.wav, and each start of it."""
    pieces = []
    for cell in cells:
        pieces.append([each.span() for each in _PIECE.finditer(cell)])
        if len(pieces[-1]) > _MOST_PIECES:
            return
    for at in range(max(map(len, pieces), default=0)):
        spans = [each[at] if at < len(each) else (0, 0) for each in pieces]
        for is_start in True, False:
            parts = [cell[0 if is_start else a : b] for cell, (a, b) in zip(cells, spans, strict=True)]
            groups = _numbered(parts)
            # A file's name often holds its class, which is not a group.
            if all(parts) and _repeat(groups) and groups.max() >= 2 * len(cv.labels):
                agreement = _agreement_within(cv, groups, is_ordered=False)
                if agreement > _agreement_threshold(groups):
                    yield _GroupColumn(agreement, name, groups, parts[0])


def _sizes(cells: list[str]) -> Indices | None:
    """Each cell's rank, if all are measures that were not read as numbers, such as 5'10" or 18-24."""
    distinct = set(cells)
    if not all(re.fullmatch(r"\W*\d{1,9}(\D{1,9}\d{0,9}){1,2}", cell) for cell in distinct - {""}):
        return None
    in_order = sorted(distinct, key=lambda cell: (list(map(int, re.findall(r"\d+", cell))), cell))
    ranks = {cell: rank for rank, cell in enumerate(in_order)}
    return np.array([ranks[cell] for cell in cells]) if 2 * len(ranks) < len(cells) else None


def _repeat(groups: Indices) -> bool:
    return bool(4 <= groups.max() + 1 <= 0.9 * len(groups))


def _agreement_within(cv: ValidationRun, groups: Indices, is_ordered: bool) -> float:
    first, second, equal = cv.neighbours(groups, cv.shuffled)
    # For a real quantity or time, rows with nearby values also agree, so that much is subtracted.
    shared = max(cv.agreement(first[~equal], second[~equal]), 0) if is_ordered else 0
    return cv.agreement(first[equal], second[equal]) - shared


def _agreement_threshold(groups: Indices) -> float:
    """The agreement that marks groups. It is higher with few or large groups, which may be a category like city."""
    n_values, n_rows = groups.max() + 1, len(groups)
    if n_values < 20:
        return LEAKS_CLASS if n_values >= 8 else np.inf
    # With few pairs of rows, some agreement comes by chance.
    return 0.75 if n_rows > 15 * n_values else min(0.2 + 3 / (n_rows - n_values) ** 0.5, LEAKS_CLASS)


def _numbered(values: Any) -> Indices:
    """Equal values get equal numbers, in order. Each blank gets its own."""
    if isinstance(values, np.ndarray):
        return np.unique(values, return_inverse=True)[1]
    numbers: dict[Any, int] = {}
    return np.array(
        [numbers.setdefault(cell.strip() or row, len(numbers)) for row, cell in enumerate(values)]
    )
