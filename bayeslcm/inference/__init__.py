"""Sampling, optimisation and identifiability, on the compiled likelihood."""
