"""Duplicates, and training rows in a later file."""

import numpy as np
import pandas as pd
from scipy import sparse
from table_samples import ANSWER, BASE, N, normal, warnings_of

from widemargin.tables.evaluation.fingerprints import fingerprints

rng = np.random.default_rng(2)


def test_copies_share_a_fold_but_rows_alike_by_chance_do_not(train, evaluate):
    summary = train(pd.concat([BASE.assign(y=rng.permutation(ANSWER))] * 2), "-C 100 --gamma 30")
    assert (summary["copies"], warnings_of(summary)) == (N, [("guessing", None)])

    def switches(seed):
        frame = normal(N, seed) > 0
        return frame.assign(y=frame["a"] ^ frame["b"] ^ frame["c"])

    summary = train(switches(0), "-C 100 --gamma 1")
    assert (summary["copies"], summary["cv_score"]) == (0, 1)
    assert [evaluate(each)["training_rows"] for each in (switches(0)[1:], switches(1)[:100])] == [N - 1, 0]


def test_a_fingerprint_is_the_same_dense_or_sparse():
    X = BASE.clip(lower=0).to_numpy()
    assert (fingerprints(X) == fingerprints(sparse.csr_matrix(X))).all()
    assert len(set(fingerprints(X))) == len(np.unique(X, axis=0))
