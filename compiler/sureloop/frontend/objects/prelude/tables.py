"""Dicts and sets. A set that is looped over has been marked as one whose order cannot show."""

from typing import Any


def update(table: Any, others: Any) -> Any:
    if isinstance(others, dict):
        for key, value in others.items():
            table[key] = value
    else:
        for key, value in others:
            table[key] = value
    return table


def setdefault(table: Any, key: Any, default: Any = None) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


def popitem(table: Any) -> Any:
    for key in reversed(table):
        return key, table.pop(key)
    raise KeyError("popitem(): dictionary is empty")


def are_equal_dicts(keys: Any, second: Any, first: Any) -> Any:
    is_alike = len(first) == len(second)
    return is_alike and all(key in second and (first[key],) == (second[key],) for key in keys)


def add_all(table: Any, items: Any) -> Any:
    for item in items:
        table.add(item)
    return table


def discard_all(table: Any, items: Any) -> Any:
    for item in list(items):
        table.discard(item)
    return table


def toggle_all(table: Any, items: Any) -> Any:
    for item in list(add_all(set(), items).keys()):
        if item in table:
            table.discard(item)
        else:
            table.add(item)
    return table


def keep_common(table: Any, items: Any) -> Any:
    others = add_all(set(), items)
    for item in list(table.keys()):
        if item not in others:
            table.discard(item)
    return table


def is_within(items: Any, table: Any, is_strict: Any = False) -> Any:
    return all(item in table for item in items) and not (is_strict and len(items) == len(table))


def issubset(table: Any, items: Any) -> Any:
    return is_within(table.keys(), add_all(set(), items))


def issuperset(table: Any, items: Any) -> Any:
    return is_within(items, table)


def isdisjoint(table: Any, items: Any) -> Any:
    return not any(item in table for item in items)


def are_equal_sets(items: Any, table: Any) -> Any:
    return len(items) == len(table) and is_within(items, table)
