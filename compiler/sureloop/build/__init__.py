"""Compiles generated code, caches the results, and loads them. It imports none of the passes."""
