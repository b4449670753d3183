"""Programs with recursion, tasks, records and containers."""
