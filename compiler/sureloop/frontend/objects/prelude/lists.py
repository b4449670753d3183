"""Lists and deques."""

from typing import Any

import numpy as np


def list_of(items: Any) -> Any:
    made = []
    for item in items:
        made.append(item)
    return made


def extend(items: Any, others: Any) -> None:
    """The others are counted first, since they may be the list itself."""
    if isinstance(others, list):
        for k in range(len(others)):
            items.append(others[k])
    else:
        for item in others:
            items.append(item)


def extend_left(items: Any, others: Any) -> None:
    for item in others:
        items.appendleft(item)


def joined(first: Any, second: Any) -> Any:
    made = list_of(first)
    extend(made, second)
    return made


def repeated(items: Any, times: Any) -> Any:
    made: Any = []
    for _ in range(times):
        for item in items:
            made.append(item)
    return made


def picked(items: Any, indices: Any) -> Any:
    made = []
    for k in indices:
        made.append(items[k])
    return made


def replace(items: Any, indices: Any, start: Any, others: Any, is_run: Any) -> None:
    new = list_of(others)
    if is_run:
        start = min(start, len(items))
        for k in range(start + len(indices), len(items)):
            new.append(items[k])
        while len(items) > start:
            items.pop()
        extend(items, new)
    elif len(new) != len(indices):
        raise ValueError("a slice with a step takes as many items as it has")
    else:
        for number, k in enumerate(indices):
            items[k] = new[number]


def delete_all(items: Any, indices: Any) -> None:
    count = len(indices)
    if count:
        low, high = min(indices), max(indices)
        step, kept = (high - low) // max(count - 1, 1), low
        for k in range(low, len(items)):
            if k > high or (k - low) % max(step, 1):
                items[kept] = items[k]
                kept += 1
        for _ in range(count):
            items.pop()


def pop_at(items: Any, index: Any) -> Any:
    index += len(items) * (index < 0)
    if not 0 <= index < len(items):
        raise IndexError("pop index out of range")
    item = items[index]
    for k in range(index + 1, len(items)):
        items[k - 1] = items[k]
    items.pop()
    return item


def insert(items: Any, index: Any, item: Any) -> None:
    count = len(items)
    index = max(int(index) + count, 0) if index < 0 else min(int(index), count)
    items.append(item)
    for k in range(count, index, -1):
        items[k] = items[k - 1]
    items[index] = item


# Python compares the items of a tuple as it does those of a list: first by identity.


def index(items: Any, wanted: Any, start: Any = 0, stop: Any = 2**62) -> Any:
    first = max(start + len(items), 0) if start < 0 else start
    for k in range(first, min(stop + len(items) * (stop < 0), len(items))):
        if (items[k],) == (wanted,):
            return k
    raise ValueError("the item is not in the list")


def remove(items: Any, wanted: Any) -> None:
    pop_at(items, index(items, wanted))


def count(items: Any, wanted: Any) -> Any:
    found = 0
    for item in items:
        found += (item,) == (wanted,)
    return found


def has_item(items: Any, wanted: Any) -> Any:
    for item in items:  # noqa: SIM110
        if (item,) == (wanted,):
            return True
    return False


def has_cell(cells: Any, wanted: Any) -> Any:
    if cells.ndim == 1 and np.ndim(wanted) == 0:
        return any(cell == wanted for cell in cells)
    return (cells == wanted).any()


def reverse(items: Any) -> None:
    last = len(items) - 1
    for k in range(len(items) // 2):
        item = items[k]
        items[k] = items[last - k]
        items[last - k] = item


def rotate(items: Any, steps: Any = 1) -> None:
    if len(items):
        for _ in range(steps % len(items)):
            items.appendleft(items.pop())


def are_equal_lists(first: Any, second: Any) -> Any:
    return len(first) == len(second) and all((first[k],) == (second[k],) for k in range(len(first)))


def comes_before(first: Any, second: Any, is_strict: Any) -> Any:
    for k in range(min(len(first), len(second))):
        if (first[k],) != (second[k],):
            return bool(first[k] < second[k] if is_strict else first[k] <= second[k])
    return len(first) + is_strict <= len(second)


def stacked(rows: Any) -> Any:
    """Of a list that has an item."""
    first = np.asarray(rows[0])
    made = np.empty((len(rows), *first.shape), first.dtype)
    for k in range(len(rows)):
        row = np.asarray(rows[k])
        if row.shape != first.shape:
            raise ValueError("the items of an array must have one shape")
        if row.dtype != first.dtype:
            raise TypeError("in a kernel, the rows of an array must have one dtype")
        made[k] = row
    return made


def concatenated(parts: Any) -> Any:
    if not parts:
        raise ValueError("need at least one array to concatenate")
    first, total = np.asarray(parts[0]), 0
    for part in parts:
        if np.shape(part)[1:] != first.shape[1:]:
            raise ValueError("the arrays to concatenate must match in all but their first axis")
        total += len(part)
    made, start = np.zeros((total, *first.shape[1:]), first.dtype), 0
    for part in parts:
        cells = np.asarray(part)
        if cells.dtype != first.dtype:
            raise TypeError("in a kernel, the arrays of a list to concatenate must have one dtype")
        made[start : start + len(cells)] = cells
        start += len(cells)
    return made


def concatenated_along(parts: Any, axis: Any) -> Any:
    turned = [np.swapaxes(np.asarray(part), 0, axis) for part in parts]
    return np.swapaxes(concatenated(turned), 0, axis).copy()


def columns(parts: Any) -> Any:
    if not parts:
        raise ValueError("need at least one array to concatenate")
    if np.ndim(parts[0]) < 2:
        return np.atleast_2d(stacked(parts).T).copy()
    return concatenated_along(parts, 1)


def fromiter(items: Any, /, dtype: Any) -> Any:
    cells = list_of(items)
    made = np.empty(len(cells), dtype)
    for k in range(len(cells)):
        made[k] = cells[k]
    return made


def tolist(cells: Any) -> Any:
    if cells.ndim == 0:
        return cells.item()
    if cells.ndim == 1:
        return [cell.item() for cell in cells]
    return [tolist(row) for row in cells]
