"""From a specification and a training set to a fitted model."""
