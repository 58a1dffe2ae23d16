"""A bound model as a `pm.Model`. `naming`, `observations` and `quadrature` do not import PyMC."""
