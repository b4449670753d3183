"""Pages that are generated."""
