"""Carrying out a plan: the protocol that training sees, and the executor for this process."""
