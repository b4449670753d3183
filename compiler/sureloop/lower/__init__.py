"""From checked IR to IR that a printer can take as it is. `pipeline.py` has the order."""
