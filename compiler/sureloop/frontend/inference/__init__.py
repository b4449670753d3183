"""Analyses of the source, and what a reading asks to assume of a call."""
