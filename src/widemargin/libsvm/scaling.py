"""`svm-scale`: a linear map for each feature, and LIBSVM's range files."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Rows, Vector
from widemargin.files import FilePath, naming, read_text, write_atomically
from widemargin.libsvm.data import MAX_INDEX
from widemargin.libsvm.fields import parse_number, quoted, require_ending
from widemargin.libsvm.rows import DataFile, batches, format_rows, renumbered

Interval: TypeAlias = tuple[float, float]


class Ranges(NamedTuple):
    """Each listed feature goes from its own interval onto `limits`. Any other is dropped."""

    limits: Interval
    indices: Array
    lows: Vector
    highs: Vector
    # The labels' limits and their own interval, if they are scaled too.
    labels: tuple[Interval, Interval] | None = None


def feature_ranges(X: Rows, limits: Interval) -> Ranges:
    """A value left out counts as 0. Constant features are not listed."""
    indices, places = np.unique(X.indices, return_inverse=True)
    has_zero = np.bincount(places, minlength=len(indices)) < X.shape[0]
    lows, highs = np.where(has_zero, 0, np.inf), np.where(has_zero, 0, -np.inf)
    np.minimum.at(lows, places, X.data)
    np.maximum.at(highs, places, X.data)
    varies = lows < highs
    return Ranges(limits, indices[varies], lows[varies], highs[varies])


@np.errstate(all="ignore")
def _stretch(values: Vector | float, low: Vector | float, high: Vector | float, limits: Interval) -> Vector:
    lower, upper = limits
    between = lower + (upper - lower) * np.subtract(values, low) / np.subtract(high, low)
    # The ends are exact whatever the rounding.
    return np.where(values == low, lower, np.where(values == high, upper, between))


def scale_rows(data: DataFile, ranges: Ranges) -> Iterator[tuple[str, int]]:
    """The scaled file in parts, each with its count of values. Any fault is raised before the first part."""
    X, (limits, indices, lows, highs, labels) = data.X, ranges
    y = data.y if labels is None else _stretch(data.y, *labels[1], labels[0])
    is_listed = np.isin(X.indices, indices)
    places = np.searchsorted(indices, X.indices[is_listed])
    values = np.zeros(X.nnz)
    values[is_listed] = _stretch(X.data[is_listed], lows[places], highs[places], limits)
    zeros = _stretch(0.0, lows, highs, limits)
    overflows = (data.count_by_row(~np.isfinite(values)) > 0) | ~np.isfinite(y) | ~np.isfinite(zeros).all()
    data.refuse(overflows, "the ranges take a number here beyond float64.")

    # Only features whose 0 moves need a value in every row. The others stay sparse.
    moving = np.flatnonzero(zeros)
    starts = np.append(0, np.cumsum(data.count_by_row(is_listed)))
    scaled = sparse.csr_matrix((values[is_listed], places, starts), (len(y), len(indices)))
    for rows in batches(len(y), len(moving) + scaled.nnz / len(y)):
        part = scaled[rows]
        given = sparse.csr_matrix((np.ones(part.nnz, bool), part.indices, part.indptr), part.shape)
        filling = sparse.csr_matrix(np.where(given[:, moving].toarray(), 0, zeros[moving]))
        part = part + renumbered(filling, moving[filling.indices], len(indices))
        heads = [f"{label:.17g}" for label in y[rows].tolist()]
        yield format_rows(heads, renumbered(part, indices[part.indices], MAX_INDEX + 1), "%g"), part.nnz


def write_ranges(ranges: Ranges, path: FilePath) -> None:
    def line(numbers: tuple[float, ...]) -> str:
        return " ".join(f"{number:.17g}" for number in numbers)

    lines = [] if ranges.labels is None else ["y", *map(line, ranges.labels)]
    features = zip(ranges.indices.tolist(), ranges.lows.tolist(), ranges.highs.tolist(), strict=True)
    with write_atomically(path) as file:
        file.write("\n".join([*lines, "x", line(ranges.limits), *map(line, features), ""]).encode())


def read_ranges(path: FilePath) -> Ranges:
    texts = read_text(path).split("\n")
    lines = [(number, text.split()) for number, text in enumerate(texts, 1) if text.strip()]
    with naming(path):
        labels = None
        if len(lines) > 2 and lines[0][1] == ["y"]:
            labels, lines = (_interval(*lines[1]), _interval(*lines[2])), lines[3:]
        if len(lines) < 2 or lines[0][1] != ["x"]:
            raise ValueError(
                "this is not a range file from svm-scale -s, which has a line 'x' and then the limits."
            )
        require_ending(texts)
        features: dict[int, Interval] = {}
        for number, (index, *words) in lines[2:]:
            if (
                not (index.isascii() and index.isdigit() and float(index) <= MAX_INDEX)
                or int(index) in features
            ):
                raise ValueError(f"line {number}: {quoted(index)} is not the index of a further feature.")
            features[int(index)] = _interval(number, words)
        table = np.array(sorted((index, low, high) for index, (low, high) in features.items() if low < high))
        indices, lows, highs = table.reshape(-1, 3).T
        return Ranges(_interval(*lines[1]), indices.astype(np.int32), lows, highs, labels)


def _interval(number: int, words: list[str]) -> Interval:
    ends = [parse_number(word, f"line {number}: a limit") for word in words]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError(
            f"line {number}: expected a lower and an upper limit, but found {quoted(' '.join(words))}."
        )
    return ends[0], ends[1]
