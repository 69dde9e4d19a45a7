"""Compiling with numba. Nothing outside this folder uses its internals."""
