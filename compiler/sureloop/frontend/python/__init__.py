"""Python's own statements, expressions and calls."""
