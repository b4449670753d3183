"""Writes a scheduled kernel's certificate for Lean. Its programs are trusted, its hints not."""
