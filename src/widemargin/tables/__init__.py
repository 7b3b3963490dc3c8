"""From a data file or a data frame to a tuned model. docs/tables.md describes each decision."""

from widemargin.tables.files.reading import read_examples

__all__ = ["read_examples"]
