"""The operators through which the solver and prediction see a kernel matrix."""
