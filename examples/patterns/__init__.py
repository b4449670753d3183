"""Patterns of signal processing, estimation and relaxation, most of them as recurrences."""
