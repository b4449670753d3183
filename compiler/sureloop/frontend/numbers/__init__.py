"""Scalar arithmetic, and numbers whose type depends on the path."""
