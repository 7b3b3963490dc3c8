"""How a fit or a prediction will be run, and why. It is all decided from `costs.py`, before anything is computed."""
