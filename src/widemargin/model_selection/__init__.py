"""Many fits on the folds of one training set: cross-fitting, calibration and searches."""
