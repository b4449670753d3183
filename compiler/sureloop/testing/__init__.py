"""Compares compiled code with Python, and the stages of the compiler with each other."""
