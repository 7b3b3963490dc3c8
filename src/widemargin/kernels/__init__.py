"""Kernel functions, the forms in which the tile loops read rows, and the bounds on their rounding."""
