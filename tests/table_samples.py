"""Made-up tables, for the tests of model selection and of the warnings about a score."""

import numpy as np
import pandas as pd

N = 300
QUICK = "--kernel linear -C 1"
DAYS = pd.date_range("2021-01-01", periods=N)


def normal(n, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, 3)).round(3), columns=list("abc"))


rng, BASE = np.random.default_rng(1), normal(N)
IS_YES = rng.random(N) < 1 / (1 + np.exp(0.3 - 2 * BASE["a"]))
ANSWER = np.where(IS_YES, "yes", "no")


def warnings_of(summary):
    return [(each["kind"], each["column"]) for each in summary["cautions"]]


def fraud(n, seed):
    frame = normal(n, seed)
    chance = 1 / (1 + np.exp(5 - 1.3 * frame["a"] - 0.8 * frame["b"]))
    return frame.assign(y=np.where(np.random.default_rng(seed + 9).random(n) < chance, "fraud", "ok"))


PATIENT = np.repeat(np.arange(60), 5)
