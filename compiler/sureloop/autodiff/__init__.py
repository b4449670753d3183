"""Reverse-mode derivatives, from one IR function to another."""
