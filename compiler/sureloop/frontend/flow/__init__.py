"""Branches and loops, and what names hold where paths meet."""
