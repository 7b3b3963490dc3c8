"""Scoring a fitted model on held-out rows, and explaining it."""
