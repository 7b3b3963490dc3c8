"""From rows and targets to a fitted model. Nothing here or below imports scikit-learn."""
