"""The vector type, the tile loops and the thread pool."""
