"""Warnings about a cross-validated score: leakage, repeated groups, drift and missed classes."""
