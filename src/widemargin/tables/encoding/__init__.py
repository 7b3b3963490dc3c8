"""From a file's rows to the matrix that the kernel sees. An encoding is fitted once and saved with the model."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Indices, Rows, Vector
from widemargin.tables.features import Feature, Number, Text, counted, standard_scale
from widemargin.tables.files.reading import Data, only_numbers
from widemargin.tables.table import Reading, Table, check_size, listed, table_from
from widemargin.tables.table.cells import is_sure_blank, spell
from widemargin.tables.table.numbers import read_numbers

# Above this share of nonzero cells, a sparse matrix saves hardly any memory.
_DENSE_SHARE = 1 / 3
# Categories this narrow are quicker dense, however few cells they fill.
_DENSE_WIDTH = 256


@dataclass(frozen=True)
class TableEncoding:
    features: list[Feature]
    # Every column of the training file, so that a file with no header can be matched by position.
    names: list[str]
    has_header: bool
    target_name: str | None
    # How the training file was read. None in a file of version 1.
    reading: Reading | None = None

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    @property
    def spans(self) -> list[tuple[str, slice]]:
        """Each column's name, and its place in the matrix."""
        ends = np.cumsum([feature.width for feature in self.features]).tolist()
        return [
            (each.name, slice(end - each.width, end)) for each, end in zip(self.features, ends, strict=True)
        ]

    def encode(self, data: Data) -> Rows:
        table = self.blanked(data) if isinstance(data, Table) else self._as_table(data.X)
        columns = self._needed(table)
        blocks: list[Rows] = [feature.encode(table, columns[feature.name]) for feature in self.features]
        if len(table) > 1 and (
            empty := [each.name for each in self.features if _is_empty(table.columns[columns[each.name]])]
        ):
            warnings.warn(f"every cell is blank in {listed(empty)}.", stacklevel=2)
        is_wide = self.width > max(_DENSE_WIDTH, len(blocks) / _DENSE_SHARE)
        if is_wide or any(isinstance(feature, Text) for feature in self.features):
            return sparse.hstack(list(map(sparse.csr_matrix, blocks)), format="csr")
        return np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])

    def blanked(self, table: Table) -> Table:
        return table.blanked(self.reading.blanks if self.reading else None)

    def unusable(self, table: Table) -> dict[int, str]:
        """The lines in which all the model's columns are blank, or that lack a number that cannot be filled in."""
        table = self.blanked(table)
        columns = self._needed(table)
        if any(isinstance(each, Number) and each.fill is None for each in self.features):
            return _lacking_numbers(table, [columns[each.name] for each in self.features])
        # A model of version 1 predicts such rows from the medians.
        rows = np.arange(len(table) if self.reading else 0)
        for feature in self.features:
            cells = map(spell, table.columns[columns[feature.name]][rows].tolist())
            rows = rows[np.array([feature.is_nothing(cell) for cell in cells], bool)]
        return dict.fromkeys(table.lines[rows].tolist(), "where the model's columns have no values")

    def _needed(self, table: Table) -> dict[str, int]:
        columns = self.locate(table)
        if missing := [feature.name for feature in self.features if feature.name not in columns]:
            raise ValueError(
                f"missing {counted(len(missing), 'column')} that the model needs: {listed(missing, 30)}."
                + (" If the first row is not a header, add --no-header." if not columns else "")
            )
        for name in (each.name.removesuffix("[1]") for each in self.features if each.name.endswith("[1]")):
            if longer := [table.names[at] for at in table.parts(name) if table.names[at] not in columns]:
                raise ValueError(f"{listed([name])} has longer lists than in training: {listed(longer, 2)}.")
        return columns

    def locate(self, table: Table) -> dict[str, int]:
        """Where the training file's columns are in this table: by name if both have names, and else by position."""
        if table.has_header and self.has_header:
            exact = set(table.names) & set(self.names)
            found = {name: column for name in self.names if (column := table.find(name)) is not None}
            # Where training had both x and X, one must not stand in for the other.
            return {name: at for name, at in found.items() if name in exact or table.names[at] not in exact}
        others = [name for name in self.names if name != self.target_name]
        for names in self.names, others, [feature.name for feature in self.features]:
            if len(names) == len(table.names):
                return {name: column for column, name in enumerate(names)}
        with_target = f", or {len(self.names)} with the target" if self.target_name else ""
        raise ValueError(
            f"the number of columns is {len(table.names)}, but the model takes {len(others)}{with_target}. "
            f"They go by position, since {'this' if self.has_header else 'the training'} file has no header."
        )

    def find_target(self, table: Table) -> int | None:
        return self.locate(table).get(self.target_name or "")

    def _as_table(self, X: Rows) -> Table:
        width = len(self.names) - bool(self.target_name)
        if X.shape[1] > width or not all(type(feature) is Number for feature in self.features):
            raise ValueError("this is LIBSVM text, but the model was trained on a table with other columns.")
        check_size(X.shape[0], width)
        return table_from(np.pad(X.toarray(), [(0, 0), (0, width - X.shape[1])]))


@dataclass(frozen=True)
class MatrixEncoding:
    """For LIBSVM text, whose features are all numbers."""

    # The features that some training row has. Leaving out the others keeps one large index cheap.
    used: Indices
    # None if the rows stay sparse.
    centre: Vector | None
    scale: Vector
    n_features: int
    first_index: int | None

    @classmethod
    def fit(cls, X: Rows, first_index: int, scaled: bool) -> tuple[Self, str]:
        """The encoding, and what it does."""
        used = np.unique(X.indices).astype(np.intp)
        if not len(used):
            raise ValueError("no row has a feature.")
        rows = _select(X, used)
        is_dense = rows.nnz >= _DENSE_SHARE * rows.shape[0] * rows.shape[1]
        centre, scale, detail = np.zeros(len(used)) if is_dense else None, np.ones(len(used)), "as they stand"
        if scaled and is_dense:
            (centre, scale), detail = standard_scale(rows.toarray()), "standardised"
        elif scaled and np.abs(rows.data).max() > 1:
            # Dividing by the deviation would magnify rare features.
            largest = abs(rows).max(axis=0).toarray().ravel()
            scale, detail = np.where(largest > 0, largest, 1), "each divided by its largest size"
        return cls(used, centre, scale, X.shape[1], first_index), detail + ", kept sparse" * (not is_dense)

    @property
    def width(self) -> int:
        return len(self.used)

    @property
    def features(self) -> list[Number]:
        centre = np.zeros(self.width) if self.centre is None else self.centre
        names = (
            f"feature {index}" for index in self.used + (1 if self.first_index is None else self.first_index)
        )
        return [
            Number(name, 0, mean, scale, "", None)
            for name, mean, scale in zip(names, centre, self.scale, strict=True)
        ]

    @property
    def spans(self) -> list[tuple[str, slice]]:
        return [(feature.name, slice(at, at + 1)) for at, feature in enumerate(self.features)]

    def encode(self, data: Data) -> Rows:
        X = sparse.csr_matrix(self._numbers(data)) if isinstance(data, Table) else data.X
        rows = _select(X, self.used)
        if self.centre is None:
            rows.data /= self.scale[rows.indices]
            return rows
        if X.count_nonzero() > rows.count_nonzero():
            warnings.warn("features that no training row had are ignored.", stacklevel=2)
        return (rows.toarray() - self.centre) / self.scale

    def find_target(self, table: Table) -> int | None:
        return len(table.names) - 1 if len(table.names) != self.n_features else None

    def blanked(self, table: Table) -> Table:
        return table.blanked()

    def unusable(self, table: Table) -> dict[int, str]:
        """The lines that lack a number."""
        fits = len(table.names) in (self.n_features, self.n_features + 1)
        return _lacking_numbers(table.blanked(), range(self.n_features)) if fits else {}

    def _numbers(self, table: Table) -> Rows:
        count = len(table.names)
        if count == 1 < self.n_features and self.first_index is not None:
            return sparse.csr_matrix((len(table), self.n_features))  # Labels alone: every feature is zero.
        if count not in (self.n_features, self.n_features + 1):
            raise ValueError(
                f"the number of columns is {count}, but the model takes {self.n_features}, "
                f"or {self.n_features + 1} with the target."
            )
        return only_numbers(table, range(self.n_features))


def _lacking_numbers(table: Table, columns: Iterable[int]) -> dict[int, str]:
    return {
        line: f"where {listed([table.names[column]])} has no number"
        for column in columns
        for line in table.lines[np.isnan(read_numbers(table, column).values)].tolist()
    }


def _is_empty(cells: Array) -> bool:
    return all(map(is_sure_blank, cells)) if cells.dtype == object else bool(np.isnan(cells).all())


def _select(X: Rows, used: Indices) -> Rows:
    """X[:, used], in memory that does not grow with X's width."""
    positions = np.searchsorted(used, X.indices).clip(max=len(used) - 1)
    kept = used[positions] == X.indices
    starts = np.concatenate([[0], np.cumsum(kept)])[X.indptr]
    return sparse.csr_matrix(
        (X.data[kept].astype(np.float64), positions[kept], starts), (X.shape[0], len(used))
    )


DataEncoding = TableEncoding | MatrixEncoding
