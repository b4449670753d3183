"""Reads loops that carry scalars as scans and searches. `check/gpu/scans.py` judges them."""
