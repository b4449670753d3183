"""Validates what `schedule/gpu` proposes to a GPU's lowering, one kind of proposal to a file."""
