"""Searches on data or folds that cannot give honest scores."""

import numpy as np
import pytest
from cases import X, y
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from widemargin import SVCCV


def test_a_fold_of_one_class_is_named():
    with pytest.warns(FitFailedWarning, match="single class"):
        SVCCV(Cs=[1], gammas=[1], cv=KFold(2)).fit(X, np.sort(y))


def test_a_transformer_does_not_hide_a_mask():
    with pytest.raises(ValueError, match="masked"):
        SVCCV(transformer=StandardScaler()).fit(np.ma.masked_greater(X, 2), y)
