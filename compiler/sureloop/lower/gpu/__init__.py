"""From loops that are bound to a GPU to launches. `pipeline.py` has the order."""
