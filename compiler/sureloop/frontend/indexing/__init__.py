"""Cells, views, subscripts and whole-array expressions."""
