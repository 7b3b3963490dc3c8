"""Small columns and tables, for the tests of parsing and encoding."""

import numpy as np

from widemargin.tables.encoding.dataset import ColumnOptions, encode_dataset
from widemargin.tables.table import Reading, table_from

N = 40
rng = np.random.default_rng(0)
MEASURES = [f"{value:.2f}" for value in rng.normal(50, 10, N)]
SENTENCES = [" ".join(rng.choice(["the", "cat", "dog", "ran", "sat", "far", "off"], 7)) for _ in range(N)]


def column(cells, **reading):
    return table_from({"x": cells}, Reading(**reading))


def dataset_of(columns, **options):
    return encode_dataset(
        table_from({**columns, "other": MEASURES, "label": ["a", "b"] * (N // 2)}), ColumnOptions(**options)
    )
