"""Model files. docs/model-format.md describes them."""

from widemargin.storage.estimators import load, save

__all__ = ["load", "save"]
