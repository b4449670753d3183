"""Checks a recurrence, and gives its equations an order. The rest reads that as any loops."""
