"""The vector intrinsics, against long double."""

import numpy as np
import pytest

from widemargin.compiled.jit import compiled
from widemargin.compiled.vectors import DECAY_ROUNDINGS, PADDING, decay, load_padded, store
from widemargin.kernels.rounding import unit_rounding

pytestmark = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="long double is only float64 here")


@compiled
def _decay_all(values, rate):
    for place in range(0, len(values), PADDING):
        store(values, place, decay(load_padded(values, place), rate))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_exponential(dtype):
    values = np.random.default_rng(0).uniform(0, 59, 1 << 18).astype(dtype)
    values[::2] /= 64
    exact = np.exp2(-values.astype(np.longdouble))
    _decay_all(values, 1.0)
    assert np.abs(values / exact - 1).max() <= (DECAY_ROUNDINGS - 1) * unit_rounding(dtype)
