"""Invalidity: how far rates against the latent class may be from rates against the truth (Spencer 2009).

The package is not called `invalidity`, because that name belongs to the function.
"""
