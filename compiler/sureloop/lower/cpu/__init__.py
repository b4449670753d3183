"""The lowering passes that only a CPU has."""
