"""LIBSVM's data format: a row a line, as `label index:value index:value ...`."""

import re
from typing import NamedTuple

import numpy as np
from scipy import sparse

from widemargin.arrays import Rows, Vector
from widemargin.libsvm.fields import parse_number, quoted
from widemargin.libsvm.scanner import powers_of_ten, scan

MAX_INDEX = 100_000_000

_PAIR = re.compile(r"^[^\S\n]*(?:[-+.\d][^\s#]*[^\S\n]+(?:qid|-?\d+)|\d+):", re.MULTILINE)
_LABELS = re.compile(r"(\d{1,7}(,\d{1,7})*)?", re.ASCII)


class SparseExamples(NamedTuple):
    X: Rows
    y: Vector
    first_index: int
    """The index that the file gives to column 0 of X."""


def looks_like_libsvm(text: str) -> bool:
    return ":" in text and _PAIR.search(text) is not None


def parse_libsvm(text: str, first_index: int | None = None) -> SparseExamples:
    """Read rows into a CSR matrix. Unless `first_index` says, indices count from 1, or from 0 if one is 0."""
    encoded = text.encode() + b"\n"
    characters = np.frombuffer(encoded, np.uint8)
    max_rows, max_values = (np.count_nonzero(characters == mark) for mark in b"\n:")
    labels, row_ends = np.empty(max_rows), np.zeros(max_rows + 1, np.int64)
    indices, values = np.empty(max_values, np.int32), np.empty(max_values)
    outputs = labels, row_ends, indices, values
    lowest = first_index or 0

    start = n_rows = 0
    while True:
        start, n_rows = scan(characters, start, n_rows, lowest, MAX_INDEX, powers_of_ten(), *outputs)
        if start == len(encoded):
            break
        end = encoded.index(b"\n", start)
        try:
            row = _parse_line(encoded[start:end].decode(), lowest)
        except ValueError as error:
            number = encoded.count(b"\n", 0, start) + 1
            raise ValueError(f"line {number}: {error}") from None
        if row:
            labels[n_rows], features = row
            span = slice(row_ends[n_rows], row_ends[n_rows] + len(features))
            indices[span], values[span] = list(features), list(features.values())
            n_rows += 1
            row_ends[n_rows] = span.stop
        start = end + 1

    indices, values = indices[: row_ends[n_rows]], values[: row_ends[n_rows]]
    if first_index is None:
        first_index = int(indices.min(initial=1))
    indices -= first_index
    shape = n_rows, int(indices.max(initial=0)) + 1
    X = sparse.csr_matrix((values, indices, row_ends[: n_rows + 1]), shape)
    return SparseExamples(X, labels[:n_rows], first_index)


def parse_multilabel(text: str, first_index: int | None = None) -> SparseExamples:
    """For rows that start with any number of labels, as in `1,5,9 3:0.2`. y is CSR, with label j in column j."""
    lines, labels, row_ends = text.split("\n"), [], [0]
    for place, line in enumerate(lines):
        if not (row := line.partition("#")[0].strip()):
            continue
        head = "" if ":" in (first := row.split(None, 1)[0]) else first
        if not _LABELS.fullmatch(head):
            raise ValueError(
                f"line {place + 1}: the labels are {quoted(head)}, but must be whole numbers from 0 to 9,999,999 "
                "with commas between them."
            )
        labels += sorted({int(label) for label in head.split(",") if label})
        row_ends.append(len(labels))
        lines[place] = f"0 {row.removeprefix(head)}"
    shape = len(row_ends) - 1, max(labels, default=0) + 1
    y = sparse.csr_matrix((np.ones(len(labels), int), np.array(labels, np.int32), row_ends), shape)
    return parse_libsvm("\n".join(lines), first_index)._replace(y=y)


def _parse_line(line: str, first_index: int) -> tuple[float, dict[int, float]] | None:
    """The label and the features in order of index, or None for a line with no row on it."""
    tokens = line.partition("#")[0].split()
    if not tokens:
        return None
    try:
        label = parse_number(tokens[0], "the label")
    except ValueError as error:
        if not re.fullmatch(r"\d+(,\d+)+|\d+:.+", tokens[0]):
            raise
        raise ValueError(
            f"{error} If the file is multi-label, the commands cannot use it: in Python, fit SVC on "
            "widemargin.tables.read_examples(path, multilabel=True)."
        ) from None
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
            raise ValueError(
                "found index 0 where indices count from 1. If this file counts from 0, add --first-index 0."
            )
        if index in features:
            raise ValueError(f"index {index} appears twice.")
        features[index] = parse_number(value, f"the value of feature {index}")
    return label, dict(sorted(features.items()))
