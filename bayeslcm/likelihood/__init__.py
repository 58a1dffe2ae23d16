"""The probability of rows of results: fused kernels, and the array backends that variants are written against."""
