"""Compiling with numba. Nothing outside this folder imports it.

Primitives are written with `lower_builtin`: an `@intrinsic` cannot be called from Python, and an `@overload` round
one costs a compilation of its own.
"""
