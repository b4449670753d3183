"""Sorting, heaps and bisection. Like Python's, they compare only with `<`."""

from typing import Any

from sureloop.frontend.objects.prelude.lists import list_of
from sureloop.frontend.objects.prelude.lists import reverse as turn

_RUN = 16


def _itself(item: Any) -> Any:
    return item


def _first(pair: Any) -> Any:
    return pair[0]


def sort(items: Any, *, key: Any = None, reverse: Any = False) -> None:
    if key is None:
        _sort_by(items, _itself, reverse)
    else:
        pairs = []
        for item in items:
            pairs.append((key(item), item))
        _sort_by(pairs, _first, reverse)
        for k in range(len(pairs)):
            items[k] = pairs[k][1]


def sorted_list(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    made = list_of(items)
    sort(made, key=key, reverse=reverse)
    return made


def _sort_by(items: Any, rank: Any, reverse: Any) -> None:
    """A stable merge sort. With no NaN among the keys, every stable sort gives the same order."""
    count = len(items)
    for k in range(count if count > 1 else 0):
        own = rank(items[k])
        if not isinstance(own, tuple) and own != own or (own,) != (own,):
            raise ValueError("a kernel does not sort NaN, whose place is an accident of the method")
    if reverse:
        turn(items)
    for start in range(0, count, _RUN):
        for k in range(start + 1, min(start + _RUN, count)):
            item, at = items[k], k
            while at > start and rank(item) < rank(items[at - 1]):
                items[at] = items[at - 1]
                at -= 1
            items[at] = item
    left: Any = []
    width = _RUN
    while width < count:
        while len(left) < width:
            left.append(items[0])
        for start in range(0, count - width, 2 * width):
            _merge(items, left, start, width, min(start + 2 * width, count), rank)
        width *= 2
    if reverse:
        turn(items)


def _merge(items: Any, left: Any, start: Any, width: Any, end: Any, rank: Any) -> None:
    for k in range(width):
        left[k] = items[start + k]
    i, j = 0, start + width
    while i < width and j < end:
        first, second = left[i], items[j]
        is_later = bool(rank(second) < rank(first))
        items[i + j - width] = second if is_later else first
        i += not is_later
        j += is_later
    for k in range(i, width):
        items[k + j - width] = left[k]


# A heap's items must end in the places where Python's would, since the list can be read. So an item
# that leaves the top sinks to a leaf first, and then rises.


def _rise(heap: Any, item: Any, at: Any, top: Any) -> None:
    while at > top:
        parent = heap[(at - 1) >> 1]
        if not item < parent:
            break
        heap[at] = parent
        at = (at - 1) >> 1
    heap[at] = item


def _sink(heap: Any, item: Any, top: Any) -> None:
    count, at = len(heap), top
    while at < count >> 1:
        child = 2 * at + 1
        if child + 1 < count:
            child += not heap[child] < heap[child + 1]
        heap[at] = heap[child]
        at = child
    _rise(heap, item, at, top)


def heappush(heap: Any, item: Any, /) -> None:
    heap.append(item)
    _rise(heap, item, len(heap) - 1, 0)


def heappop(heap: Any, /) -> Any:
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


def heapreplace(heap: Any, item: Any, /) -> Any:
    least = heap[0]
    _sink(heap, item, 0)
    return least


def heappushpop(heap: Any, item: Any, /) -> Any:
    return heapreplace(heap, item) if heap and heap[0] < item else item


def heapify(heap: Any, /) -> None:
    for top in range(len(heap) // 2 - 1, -1, -1):
        _sink(heap, heap[top], top)


def nsmallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted_list(iterable, key=key)[: max(n, 0)]


def nlargest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted_list(iterable, key=key, reverse=True)[: max(n, 0)]


def _bisect(a: Any, x: Any, lo: Any, hi: Any, key: Any, is_right: Any) -> Any:
    if lo < 0:
        raise ValueError("lo must be non-negative")
    low, high = int(lo), len(a) if hi is None else int(hi)
    while low < high:
        middle = (low + high) // 2
        item = a[middle] if key is None else key(a[middle])
        if not x < item if is_right else item < x:
            low = middle + 1
        else:
            high = middle
    return low


def bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _bisect(a, x, lo, hi, key, False)


def bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> Any:
    return _bisect(a, x, lo, hi, key, True)


def insort_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(_bisect(a, x if key is None else key(x), lo, hi, key, False), x)


def insort_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(_bisect(a, x if key is None else key(x), lo, hi, key, True), x)


def extreme(items: Any, key: Any, is_least: Any, *default: Any) -> Any:
    best = None
    for item in items:
        rank = item if key is None else key(item)
        if best is None or (rank < best[0] if is_least else rank > best[0]):
            best = rank, item
    if best is not None:
        return best[1]
    if default:
        return default[0]
    raise ValueError("there is no item to choose from")
