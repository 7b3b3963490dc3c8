"""Dividing a table's rows into folds that respect classes, groups, duplicates and time order."""

from dataclasses import dataclass

import numpy as np

from widemargin.arrays import Indices
from widemargin.model_selection.folds import Split, dealt_splits
from widemargin.tables.selection.time_order import TimeOrder

N_FOLDS = 5


@dataclass(frozen=True)
class Splitter:
    # Each row's class, or 0 for a quantity.
    labels: Indices
    seed: int
    # The rows of a group stay on one side of every split.
    groups: Indices | None = None
    # Identical rows, which do too.
    copies: Indices | None = None
    time_order: TimeOrder | None = None

    @property
    def units(self) -> Indices:
        """Rows with the same number are not independent of each other."""
        known = self.copies if self.groups is None else self.groups
        return np.arange(len(self.labels)) if known is None else known

    def folds(self) -> list[Split]:
        n_folds = min(N_FOLDS, len(self.labels) // 2)
        if n_folds < 2:
            return []
        # Shuffled, since files often come sorted, with each class spread evenly.
        folds = dealt_splits(self.labels, self.units, n_folds, np.random.RandomState(self.seed))
        if self.time_order:
            folds = self._forward(self.time_order, folds)
        # R² needs two rows to score, and a classifier two classes to learn.
        return [
            (train, test)
            for train, test in folds
            if len(train) and len(test)
            if (np.ptp(self.labels[train]) > 0 if self.labels.any() else len(test) > 1)
        ]

    def _forward(self, time_order: TimeOrder, shuffled: list[Split]) -> list[Split]:
        """The later half of the rows in blocks, each predicted from all that came before. No time is cut in two."""
        times = time_order.times
        starts = np.unique(np.quantile(times, np.linspace(0.5, 1, len(shuffled) + 1)[:-1], method="higher"))
        if self.groups is not None:
            # A block of a few groups might be empty, so each fold's groups are followed to the end.
            return [
                (train[times[train] < start], test[times[test] >= start])
                for start, (train, test) in zip(np.resize(starts, len(shuffled)), shuffled, strict=True)
            ]
        return [
            (np.flatnonzero(times < start), np.flatnonzero((start <= times) & (times < stop)))
            for start, stop in zip(starts, [*starts[1:], np.inf], strict=True)
        ]
