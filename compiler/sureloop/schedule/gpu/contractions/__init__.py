"""Reads grids as contractions. `check/gpu/contractions.py` judges them."""
