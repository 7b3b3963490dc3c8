"""Reading examples from data files."""

from widemargin.tables.examples import read_examples

__all__ = ["read_examples"]
