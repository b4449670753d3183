"""Takes apart and puts together the values that cross a call as several arrays or numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sureloop.capture.decoding import formatted
from sureloop.capture.groups import Structured, Text, Timed


def field_of(records: Any, name: str) -> Any:
    """A view, or a copy where a packed dtype leaves the cells misaligned."""
    cells = np.asarray(records)[name]
    is_whole = all(stride % cells.itemsize == 0 for stride in cells.strides)
    return cells if cells.flags.aligned and is_whole else cells.copy()


def composed(how: object, parts: Sequence[Any]) -> Any:
    if isinstance(how, Text):
        return "".join(map(formatted, parts, how.formats))
    if isinstance(how, Timed):
        return (np.int64(parts[0]) if type(parts[0]) is int else parts[0]).view(how.dtype)
    assert isinstance(how, Structured)
    first = np.shape(parts[0])
    records = np.zeros(first[: len(first) - how.dtype[0].ndim], how.dtype)
    for name, part in zip(how.dtype.names, parts, strict=True):
        records[name] = part
    records = records.view(np.recarray) if how.is_recarray else records
    return records[()] if how.is_element else records
