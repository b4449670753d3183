"""Python's functions that take or give iterators."""

from collections.abc import Iterator
from typing import Any


def each(items: Any) -> Iterator[Any]:
    yield from items


def first(items: Any, *default: Any) -> Any:
    for item in items:
        return item
    if default:
        return default[0]
    raise StopIteration


def numbered(iterable: Any, start: Any = 0) -> Iterator[Any]:
    number = int(start)
    for item in iterable:
        yield number, item
        number += 1


def mapped(function: Any, items: Any, *others: Any) -> Iterator[Any]:
    if others:
        for row in zip(items, *others):  # noqa: B905
            yield function(*row)
    else:
        for item in items:
            yield function(item)


def filtered(test: Any, items: Any) -> Iterator[Any]:
    for item in items:
        if item if test is None else test(item):
            yield item


def product(first: Any, *others: Any) -> Iterator[Any]:
    for item in first:
        if others:
            for rest in product(*others):
                yield item, *rest
        else:
            yield (item,)


def chain(first: Any, *others: Any) -> Iterator[Any]:
    yield from first
    if others:
        yield from chain(*others)


def reduced(function: Any, items: Any, *start: Any) -> Any:
    total = start if start else None
    for item in items:
        total = (item,) if total is None else (function(total[0], item),)
    if total is None:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total[0]


def ndindex(*shape: Any) -> Iterator[Any]:
    if not shape:
        yield ()
    elif isinstance(shape[0], tuple):
        yield from ndindex(*shape[0])
    else:
        if shape[0] < 0:
            raise ValueError("negative dimensions are not allowed")
        for k in range(shape[0]):
            for rest in ndindex(*shape[1:]):
                yield k, *rest


def ndenumerate(cells: Any) -> Iterator[Any]:
    for at in ndindex(*cells.shape):
        yield at, cells[at]


def total(items: Any) -> Any:
    return sum(items)


def accumulate(items: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    last = None if initial is None else (initial,)
    if initial is not None:
        yield initial
    for item in items:
        if last is None:
            last = (item,)
        else:
            last = (last[0] + item if func is None else func(last[0], item),)
        yield last[0]


def pairwise(items: Any, /) -> Iterator[Any]:
    last = None
    for item in items:
        if last is not None:
            yield last[0], item
        last = (item,)


def islice(items: Any, stop: Any, /) -> Iterator[Any]:
    if stop < 0:
        raise ValueError("the count for islice must not be negative")
    left = int(stop)
    if left:
        for item in items:
            yield item
            left -= 1
            if not left:
                break


def _ascending(pool: Any, start: Any, *places: Any) -> Iterator[Any]:
    if not places:
        yield ()
    else:
        for k in range(start, len(pool)):
            for rest in _ascending(pool, k + 1, *places[1:]):
                yield pool[k], *rest


def combinations(iterable: Any, r: Any) -> Iterator[Any]:
    yield from _ascending(list(iterable), 0, *range(r))


def itemgetter(key: Any, /) -> Any:
    return lambda owner: owner[key]
