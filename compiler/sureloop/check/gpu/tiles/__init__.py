"""Validates the skeleton of a tile on a GPU."""
