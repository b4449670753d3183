"""Proves that two functions agree: isl follows the data, and Z3 compares the values."""
