"""The one quadratic programme, and working-set SMO for it."""
