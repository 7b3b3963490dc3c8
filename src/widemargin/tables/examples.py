"""One reader for data files, whichever format they are in."""

from dataclasses import dataclass
from typing import NamedTuple

from widemargin.arrays import Rows, Vector
from widemargin.files import FilePath, naming, read_text
from widemargin.libsvm.data import looks_like_libsvm, parse_libsvm
from widemargin.tables.numeric import parse_table


@dataclass(frozen=True)
class Layout:
    """How a training file named its features. Files to predict on are read the same way."""

    first_index: int | None = None
    """The index that a LIBSVM file gives to column 0 of X."""
    header: list[str] | None = None
    """A table's column names: the features', then perhaps the label's."""


class Examples(NamedTuple):
    X: Rows
    y: Vector
    layout: Layout


def read_examples(path: FilePath) -> tuple[Rows, Vector]:
    """`X, y` from LIBSVM text (X is CSR) or from a table of numbers with the label last (X is dense).

    Either may be compressed. A fault in the file raises a ValueError that gives its line.
    """
    return read_for_training(path)[:2]


def read_for_training(path: FilePath, first_index: int | None = None) -> Examples:
    text = read_text(path)
    with naming(path):
        if looks_like_libsvm(text):
            X, y, first_index = parse_libsvm(text, first_index)
            return Examples(X, y, Layout(first_index=first_index))
        numbers, header = parse_table(text)
        if numbers.shape[1] < 2:
            raise ValueError("found one column, but need at least one feature and then the label.")
        return Examples(numbers[:, :-1].copy(), numbers[:, -1].copy(), Layout(header=header))


def read_for_prediction(path: FilePath, n_features: int, layout: Layout) -> tuple[Rows, Vector | None]:
    """Rows for a model with `n_features`, and their labels if any. LIBSVM rows keep the file's own width."""
    text = read_text(path)
    with naming(path):
        if looks_like_libsvm(text):
            return parse_libsvm(text, layout.first_index)[:2]
        numbers, header = parse_table(text)
        width = numbers.shape[1]
        if width == 1 < n_features and layout.first_index is not None:
            return parse_libsvm(text, layout.first_index)[:2]  # Labels alone: every feature is zero.
        if width not in (n_features, n_features + 1):
            raise ValueError(
                f"the number of columns is {width}, but the model takes {n_features}, "
                f"or {n_features + 1} with the label."
            )
        if header and layout.header:
            for column, (found, known) in enumerate(zip(header[:n_features], layout.header, strict=False), 1):
                if found.casefold() != known.casefold():
                    raise ValueError(f"column {column} is {found!r}, but in training it was {known!r}.")
        return numbers[:, :n_features], numbers[:, -1] if width > n_features else None
