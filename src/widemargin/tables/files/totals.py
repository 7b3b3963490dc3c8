"""Finding the rows of a matrix that are sums or statistics of other rows."""

import numpy as np

from widemargin.arrays import Array, Vector

_BLOCK, _MOST_GROUPS, _MOST_STATISTICS = 512, 12, 10


def sums_among(values: Vector, labelled: list[int], known: list[int]) -> list[int]:
    """The rows that are sums of others. The `labelled` rows need less evidence, and the `known` ones none."""
    # Each column is divided by its common factor, so that 100 + 200 = 300 is no more evidence than 1 + 2 = 3.
    digits = np.ceil(np.log10(np.abs(filled := np.nan_to_num(values)).max(axis=0).clip(1e-200)))
    steps = np.rint(filled / 10 ** (digits - 11)).astype(np.int64)
    steps //= np.gcd.reduce(steps).clip(1)
    is_labelled, is_known = (np.isin(np.arange(len(steps)), rows) for rows in (labelled, known))
    # A last column counts the rows. `starts` has the running sums at which a group began.
    terms = np.column_stack([steps, np.ones(len(steps), int)]) * ~is_known[:, None]
    whole, found, at = terms.sum(axis=0), list[int](), 0
    starts = [running := 0 * whole]
    while len(block := terms[rows := slice(at, at + (_BLOCK // 16 if found else _BLOCK))]):
        above = running + block.cumsum(axis=0) - block
        sums = np.array([whole - block, above, *(above - start for start in starts[1:][-_MOST_GROUPS:])])
        hits = np.flatnonzero(is_known[rows] | _add_up(steps[rows], sums, is_labelled[rows], bool(found)))
        running, at = above[-1] + block[-1], at + len(block)
        if len(hits):
            found.append(rows.start + int(hits[0]))
            starts.append(running := above[hits[0]])
            at = found[-1] + 1
    return found


def _add_up(stated: Array, sums: Array, is_labelled: Array, has_groups: bool) -> Array:
    """Whether each row equals one of its `sums` in half of its numbers, and too closely for chance."""
    errors, n_terms = np.abs(stated - sums[..., :-1]), sums[..., -1]
    agree = (errors < np.abs(stated) / 1000) & (n_terms > 1 - (has_groups & is_labelled))[..., None]
    # The evidence is the number of digits that agree. A column that is a multiple of another counts once.
    evidence = np.sort(np.log10(np.where(agree, np.abs(stated) / (2 * errors).clip(1), 1)))
    evidence[..., 1:] *= np.diff(evidence) > 0
    is_sure = evidence.sum(axis=-1) + 2 * is_labelled >= np.log10(500 * n_terms.clip(1))
    is_most = 2 * agree.sum(axis=-1) >= np.count_nonzero(stated, axis=1)
    return (is_sure & is_most & ((evidence > np.log10(5)).sum(axis=-1) + is_labelled > 1)).any(axis=0)


def statistics_under(values: Vector, totals: list[int]) -> list[int]:
    """The rows at the end, under a total, whose numbers are mostly an average or the like of the rows above."""
    first = next((row for row in totals if row >= len(values) - _MOST_STATISTICS), 0)
    above = np.delete(values, [*totals, *range(first, len(values))], axis=0)
    agree = np.zeros(values[first:].shape, bool)
    for at, column in enumerate(above.T):
        if len(known := column[~np.isnan(column)]) > 2:
            moments = known.mean(), known.std(), known.std(ddof=1)
            usual = [len(known), *moments, *np.quantile(known, [0, 0.5, 1])]
            agree[:, at] = np.isclose(values[first:, at, None], usual, rtol=0.01, atol=0).any(axis=1)
    return (first + np.flatnonzero(2 * agree.sum(axis=1) > np.isfinite(values[first:]).sum(axis=1))).tolist()
