"""LIBSVM's file formats."""
