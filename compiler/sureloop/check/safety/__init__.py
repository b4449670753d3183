"""Proves, refutes or guards each obligation: bounds, overflow, initialisation and races."""
