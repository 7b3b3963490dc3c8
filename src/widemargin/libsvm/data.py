"""LIBSVM's data format: a row a line, as `label index:value index:value ...`."""

import re
from typing import NamedTuple

import numpy as np
from scipy import sparse

from widemargin.arrays import Rows, Vector
from widemargin.libsvm.fields import parse_number, quoted

MAX_INDEX = 100_000_000

_PAIR = re.compile(r"^[^\S\n]*(?:[-+.\d][^\s#]*[^\S\n]+(?:qid|-?\d+)|\d+):", re.MULTILINE)


class SparseExamples(NamedTuple):
    X: Rows
    y: Vector
    first_index: int
    """The index that the file gives to column 0 of X."""


def looks_like_libsvm(text: str) -> bool:
    return ":" in text and _PAIR.search(text) is not None


def parse_libsvm(text: str, first_index: int | None = None) -> SparseExamples:
    """Read rows into a CSR matrix. Unless `first_index` says, indices count from 1, or from 0 if one is 0."""
    labels, row_ends = [], [0]
    indices: list[int] = []
    values: list[float] = []
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            row = _parse_line(line, first_index or 0)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        if row:
            labels.append(row[0])
            indices += row[1].keys()
            values += row[1].values()
            row_ends.append(len(indices))
    columns = np.array(indices, np.int32)
    if first_index is None:
        first_index = int(columns.min(initial=1))
    columns -= first_index
    X = sparse.csr_matrix((values, columns, row_ends), (len(labels), columns.max(initial=0) + 1), float)
    return SparseExamples(X, np.array(labels), first_index)


def _parse_line(line: str, first_index: int) -> tuple[float, dict[int, float]] | None:
    """The label and the features in order of index, or None for a line with no row on it."""
    tokens = line.partition("#")[0].split()
    if not tokens:
        return None
    label = parse_number(tokens[0], "the label")
    features = {}
    for token in tokens[1:]:
        name, colon, value = token.partition(":")
        if name == "qid":
            parse_number(value, "qid")
            continue
        if not (colon and name.isascii() and name.isdigit()):
            raise ValueError(f"expected index:value, such as 3:0.5, but found {quoted(token)}.")
        if float(name) > MAX_INDEX:
            raise ValueError(f"the index in {quoted(token)} is past the limit of {MAX_INDEX:,}.")
        index = int(name)
        if index < first_index:
            raise ValueError(f"found index 0, but indices were to count from {first_index}.")
        if index in features:
            raise ValueError(f"index {index} appears twice.")
        features[index] = parse_number(value, f"the value of feature {index}")
    return label, dict(sorted(features.items()))
