"""Launches for cooperative regions. `launching.py` is the pass."""
