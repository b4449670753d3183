"""Lists, dicts, sets, objects, records and strings, and Python's operations on them."""
