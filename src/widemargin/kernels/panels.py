"""How columns are packed for the tile loops: a panel's shape, its cost, and each thread's buffers."""

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, Indices
from widemargin.compiled.sparse_tiles import Index
from widemargin.compiled.tiles import TILE_ROWS, Scratch
from widemargin.compiled.vectors import PADDING, VECTOR_BYTES, WIDE, aligned_empty

# What the second-level cache holds with ease.
PANEL_BYTES = 192 * 1024
# Columns in a panel. Lists need a long one, as looking one up costs the same however short it is.
_SPAN, _SPAN_WITH_LISTS = 256, 1024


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
        return costs.FEATURE * self.width

    def buffers(self, dtype: np.dtype) -> list[Scratch | Index]:
        # Unlike a sparse panel it is read in order, and so may be larger.
        span = _span(self.width * dtype.itemsize, 2 * PANEL_BYTES, _SPAN, PADDING)
        return [_scratch(self.width, span, dtype)]


class SparsePanels:
    """For columns among the CSR rows given. The `direct` features take the first rows of a panel.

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
        common = shares > costs.COMMON_SHARE
        rare = shares[~common]
        saving = float(((costs.COMMON_ENTRY - costs.RARE_ENTRY - costs.RARE_MATCH * rare) * rare).sum())
        # Treating all as common is quicker than a mixture that saves little, while the panel stays in the cache.
        if saving < costs.ALL_COMMON_LOSS and len(used) * WIDE * VECTOR_BYTES <= PANEL_BYTES:
            common[:], saving = True, 0.0
        self._common = np.concatenate([direct, used[common]])
        self.has_lists = not common.all()
        self.longest = _SPAN_WITH_LISTS if self.has_lists else _SPAN
        self.cost = costs.COMMON_ENTRY * (float(shares.sum()) + len(direct)) - saving
        if 4 * len(self._common) * self.longest > 2 * PANEL_BYTES:
            self.cost *= costs.SPILL_FACTOR

    def buffers(self, dtype: np.dtype) -> list[Scratch | Index]:
        depth = len(self._common)
        room = PANEL_BYTES * self.longest // _SPAN
        span = _span(depth * dtype.itemsize, room, self.longest, WIDE * VECTOR_BYTES // dtype.itemsize)
        lengths = np.sort(np.diff(self._starts))
        most_entries = int(lengths[-span:].sum() + PADDING * lengths[-1])
        index = Index.empty(self._width, self._common, self._direct, most_entries, dtype, *self._guard)
        return [_scratch(depth, span, dtype), index]
