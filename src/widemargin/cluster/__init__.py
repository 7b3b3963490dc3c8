"""The same solver on a Dask cluster: one fit over the rows of a Dask array, or many fits side by side.

Dask is optional, so it is imported only inside the functions that a caller reaches by asking for it.
"""
