"""Priors: their plain-data form, and ways to elicit them."""
