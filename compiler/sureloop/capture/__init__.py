"""Freezes what a kernel means: its source, its globals, its signature and its arguments' forms."""
