"""The names that users write, each with its meaning in plain Python."""
