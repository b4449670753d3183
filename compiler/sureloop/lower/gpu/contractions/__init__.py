"""Tiled kernels for matrix products and their kin. `tiling.py` is the pass."""
