"""Model selection: the metric, the folds, and the search for a kernel and its parameters."""
