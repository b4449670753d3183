"""Twenty-five programs in plain NumPy. Each has only had `@sl.kernel` put on it."""
