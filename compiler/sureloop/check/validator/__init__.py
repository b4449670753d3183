"""Judges the loop tree that a scheduler proposes. `trees.py` is the entry."""
