"""How columns are packed for the tile loops: a panel's shape, its cost, and each thread's buffers."""

import numpy as np

from widemargin.arrays import Array, Indices
from widemargin.compiled.sparse_tiles import Index
from widemargin.compiled.tiles import TILE_ROWS, Scratch
from widemargin.compiled.vectors import PADDING, VECTOR_BYTES, WIDE, aligned_empty

# What the second-level cache holds with ease.
PANEL_BYTES = 192 * 1024
# Columns in a panel. Lists need a long one, as looking one up costs the same however short it is.
_SPAN, _SPAN_WITH_LISTS = 256, 1024
# Nanoseconds for each float32 value, as measured with AVX2: for a dense feature; for a sparse row's entry that has
# a line, or a list; and for an entry of a list.
_FEATURE_COST, _LINE_COST, _LOOKUP_COST, _MEETING_COST = 0.025, 0.05, 0.02, 0.5
# How much slower a sparse panel is when it overfills the cache.
_SPILLING = 1.3
# A feature that more than this share of the rows have gets a line.
COMMON = 1 / 8


def _span(column_bytes: int, room: int, longest: int, strip: int) -> int:
    return max(1, min(longest, room // max(column_bytes, 1)) // strip) * strip


def _scratch(depth: int, span: int, dtype: np.dtype) -> Scratch:
    memory = aligned_empty((2 + TILE_ROWS + depth) * span, dtype).reshape(-1, span)
    return Scratch(memory[2 + TILE_ROWS :].ravel(), memory[2 : 2 + TILE_ROWS].ravel(), memory[0], memory[1])


class DensePanels:
    has_lists, longest = False, _SPAN

    def __init__(self, width: int) -> None:
        self.width = width

    @property
    def cost(self) -> float:
        return _FEATURE_COST * self.width

    def buffers(self, dtype: np.dtype) -> list[Scratch | Index]:
        # Unlike a sparse panel it is read in order, and so may be larger.
        span = _span(self.width * dtype.itemsize, 2 * PANEL_BYTES, _SPAN, PADDING)
        return [_scratch(self.width, span, dtype)]


class SparsePanels:
    """For columns among the CSR rows given. The `direct` features take the first lines.

    `guard` is an `Index`'s `largest_norm` and `known`.
    """

    def __init__(
        self, starts: Array, features: Array, width: int, direct: Indices, guard: tuple[float, int]
    ) -> None:
        self._starts, self._width, self._direct, self._guard = starts, width, len(direct), guard
        shares = np.bincount(features, minlength=width) / (len(starts) - 1)
        shares[direct] = 0
        used = shares.nonzero()[0]
        shares = shares[used]
        common = shares > COMMON
        rare = shares[~common]
        saving = float(((_LINE_COST - _LOOKUP_COST - _MEETING_COST * rare) * rare).sum())
        # Lines for all are quicker than a mixture that saves little, as long as they stay in the cache.
        if saving < 0.2 and len(used) * WIDE * VECTOR_BYTES <= PANEL_BYTES:
            common[:], saving = True, 0.0
        self._lined = np.concatenate([direct, used[common]])
        self.has_lists = not common.all()
        self.longest = _SPAN_WITH_LISTS if self.has_lists else _SPAN
        self.cost = _LINE_COST * (float(shares.sum()) + len(direct)) - saving
        if 4 * len(self._lined) * self.longest > 2 * PANEL_BYTES:
            self.cost *= _SPILLING

    def buffers(self, dtype: np.dtype) -> list[Scratch | Index]:
        depth = len(self._lined)
        room = PANEL_BYTES * self.longest // _SPAN
        span = _span(depth * dtype.itemsize, room, self.longest, WIDE * VECTOR_BYTES // dtype.itemsize)
        lengths = np.sort(np.diff(self._starts))
        most_entries = int(lengths[-span:].sum() + PADDING * lengths[-1])
        index = Index.empty(self._width, self._lined, self._direct, most_entries, dtype, *self._guard)
        return [_scratch(depth, span, dtype), index]
