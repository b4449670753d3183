"""Proves with Z3 that one block does what another does, for validators that need values."""
