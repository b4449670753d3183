"""Proofs over the reals, by bringing both sides to one normal form."""
