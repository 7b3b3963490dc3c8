"""Prediction on a card. What is fitted, pickled and saved is always the plain `Model`."""

import weakref
from typing import Any

import numpy as np
import scipy.sparse

from widemargin.arrays import Array, Vector
from widemargin.kernels.card import Card, NoCardError
from widemargin.kernels.device import OnDevice
from widemargin.lazy import cached_property
from widemargin.model import Compute, Model


class _CardModel(Model):
    # Float64 is the card's only arithmetic, so there is nothing to screen with.
    _screen = None

    def _in_chunks(self, compute: Compute, X: Any, threads: int, out: Array) -> Array:
        # Each call to the card has a fixed cost, which threads do not share out: few, large chunks are quickest.
        return self._in_steps(compute, X, 1, out, self._rows_that_fit(X, 1 << 25), 1)

    @cached_property
    def _operator(self) -> OnDevice:
        return OnDevice(self.kernel, self.support_vectors)

    @property
    def _encoding(self) -> Any:
        return self._operator.encoding

    def _precise_sums(self, X: Any, threads: int) -> Vector:
        kernel, rows, columns = self._operator.against(X), np.arange(X.shape[0]), np.arange(len(self.support))
        parts = [slice(None)] if len(self.coef) == 1 else self.functions.classes
        sums = [kernel.product(rows, columns[part], self.coef[:, part].T, True) for part in parts]
        return self.functions.joined(sums)


# The support vectors stay on the card for as long as their model lives.
_twins: weakref.WeakKeyDictionary[Model, Model] = weakref.WeakKeyDictionary()


def on_device(model: Model, device: str) -> Model:
    """The model that predicts on this device. Without a card, or with sparse support vectors, the CPU does."""
    if device == "cpu":
        return model
    if model not in _twins:
        if scipy.sparse.issparse(model.support_vectors):
            return model
        try:
            Card()
        except NoCardError:
            return model
        _twins[model] = _CardModel(*model.__reduce__()[1])
    return _twins[model]
