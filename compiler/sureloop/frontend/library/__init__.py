"""NumPy, `math` and the builtins, by family. `entries.py` says what an entry is."""
