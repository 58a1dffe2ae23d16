"""Composition: a variant with populations, covariates and priors, bound to data."""
