"""The two SMO algorithms of *Machine Learning in Action*, chapter 6, written to be read.

Read `dual`, `pair`, `simple` and `platt`, in that order. For real work use `widemargin.SVC`.

The solvers keep the whole kernel matrix, so they take at most `MAX_ROWS` rows.
"""

from widemargin.textbook.inputs import MAX_ROWS, load_dataset
from widemargin.textbook.pair import clip_alpha
from widemargin.textbook.platt import smo_platt
from widemargin.textbook.result import Result
from widemargin.textbook.simple import random_partner, smo_simple

__all__ = ["MAX_ROWS", "Result", "clip_alpha", "load_dataset", "random_partner", "smo_platt", "smo_simple"]
