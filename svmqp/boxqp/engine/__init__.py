"""The native solver and the tiled kernel products; docs/native.md describes the method.

Importing this package or its ``tiles`` module does not load numba.
"""
