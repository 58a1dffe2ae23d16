"""Numba functions of arrays, compiled once and kept on disk as object code."""
