"""Hashes of encoded rows, to find duplicates and to recognise training rows without storing them."""

import hashlib
import itertools
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Indices, Rows
from widemargin.tables.encoding.blocks import by_columns, column_values
from widemargin.tables.encoding.dataset import Dataset
from widemargin.tables.features import Date, Text
from widemargin.tables.model import TableModel, has_support

_ROWS_AT_ONCE = 4096


def fingerprints(X: Rows) -> Array:
    """A 64-bit hash of each encoded row, dense or sparse. Rounding to float32 hides differences between machines."""
    digests = []
    for first in range(0, X.shape[0], _ROWS_AT_ONCE):
        rows = sparse.csr_matrix(X[first : first + _ROWS_AT_ONCE]).sorted_indices()
        rows.eliminate_zeros()
        with np.errstate(over="ignore"):
            cells = np.column_stack([rows.indices, rows.data]).astype("<f4")
        digests += [
            hashlib.blake2b(cells[start:stop].tobytes(), digest_size=8).digest()
            for start, stop in itertools.pairwise(rows.indptr.tolist())
        ]
    return np.frombuffer(b"".join(digests), "<u8")


def find_copies(dataset: Dataset, hashes: Array) -> Indices | None:
    """A number for each distinct row, if some rows are copies of others and not merely alike by chance."""
    _, units, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    # A very common row, such as one of all zeros, will be as common among new rows.
    is_common = sizes[units] > max(10, 0.02 * len(units))
    apart = np.where(is_common, len(units) + np.arange(len(units)), units)
    _, units, sizes = np.unique(apart, return_inverse=True, return_counts=True)
    n_repeats = len(units) - len(sizes)
    # A table of a few categories is nearly all repeats. New rows will repeat too, so these are not duplicates.
    if not n_repeats or 5 * len(sizes) < len(units) or is_common.mean() > 0.5:
        return None
    if dataset.y is not None:
        answers = np.unique(dataset.y, return_inverse=True)[1]
        if len(np.unique(units * (answers.max() + 1) + answers)) - len(sizes) > 0.05 * n_repeats:
            return None
    pairs, pairs_by_chance = (sizes * (sizes - 1)).sum(), float(len(units) * (len(units) - 1))
    X = by_columns(dataset.X)
    for feature, (_, span) in zip(dataset.encoding.features, dataset.encoding.spans, strict=True):
        if pairs > 10 * pairs_by_chance or isinstance(feature, Text):
            return units
        counts = np.unique(column_values(X, span), return_counts=True)[1]
        pairs_by_chance *= (counts * (counts - 1)).sum() / (len(units) * (len(units) - 1))
    return units if pairs > 10 * pairs_by_chance else None


def fingerprint_record(hashes: Array, copies: Indices | None) -> dict[str, Any]:
    """What `seen_rows` needs. `chance` is the share of new rows expected to equal a training row."""
    originals = hashes if copies is None else hashes[np.unique(copies, return_index=True)[1]]
    distinct, counts = np.unique(originals, return_counts=True)
    return {"fingerprints": distinct, "chance": float(counts[counts > 1].sum() / len(originals))}


def seen_rows(model: TableModel, X: Rows) -> Array:
    """For each row, whether the model is known to have been trained on it."""
    if not has_support(model.estimator):
        return np.zeros(X.shape[0], bool)
    hashes = fingerprints(X)
    if "fingerprints" not in model.held_out:
        # A model of version 1 has no hashes. Rows count as training rows if enough of them are support vectors.
        known = fingerprints(model.estimator.support_vectors_)
        share = len(known) / model.estimator.shape_fit_[0]
        matches = np.isin(hashes, known)
        return matches | (matches.mean() > share / 2 or np.isin(known, hashes).mean() > 0.5)
    seen, chance = np.isin(hashes, model.held_out["fingerprints"]), model.held_out["chance"]
    if not seen[~_at_the_last_date(model, X)].any():
        return np.zeros(len(seen), bool)
    is_training_file = seen.all() and abs(len(seen) / model.summary["rows"] - 1) < 0.02
    by_chance = seen.mean() <= chance + 4 * np.sqrt(
        chance * (1 - chance) / min(len(seen), model.summary["rows"])
    )
    return seen & (is_training_file or not by_chance)


def _at_the_last_date(model: TableModel, X: Rows) -> Array:
    """Later dates are encoded as the last one, so such a row may only look like a training row."""
    found = np.zeros(X.shape[0], bool)
    for feature, (_, span) in zip(model.encoding.features, model.encoding.spans, strict=True):
        if isinstance(feature, Date) and feature.span:
            found |= column_values(X, span) >= (feature.span[1] - feature.centre) / feature.scale
    return found
