"""Writes the Lean certificate of a scheduled kernel. Only its programs are trusted, not its hints."""
