"""Passes over a function that has just been read."""
