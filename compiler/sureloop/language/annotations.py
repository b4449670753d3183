"""What goes in a kernel's annotations. Subscripts only record; `signature` judges them."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

f16, f32, f64 = np.float16, np.float32, np.float64
c64, c128 = np.complex64, np.complex128
i8, i16, i32, i64 = np.int8, np.int16, np.int32, np.int64
u8, u16, u32, u64 = np.uint8, np.uint16, np.uint32, np.uint64


class Intent(Enum):
    IN = "In"
    OUT = "Out"
    INOUT = "InOut"


@dataclass(frozen=True)
class ArrayAnnotation:
    intent: Intent
    element: object
    axes: tuple[object, ...]


@dataclass(frozen=True)
class IndexAnnotation:
    bound: object
    offsets: bool


def _array(intent: Intent, items: object) -> ArrayAnnotation:
    element, *axes = items if isinstance(items, tuple) and items else (items,)
    return ArrayAnnotation(intent, element, tuple(axes))


class In:
    """`In[T, axes...]`: an array that is only read."""

    def __class_getitem__(cls, items: object) -> ArrayAnnotation:
        return _array(Intent.IN, items)


class Out:
    """`Out[T, axes...]`: every cell is written, and none is read before it is written."""

    def __class_getitem__(cls, items: object) -> ArrayAnnotation:
        return _array(Intent.OUT, items)


class InOut:
    """`InOut[T, axes...]`: an array that is read and written."""

    def __class_getitem__(cls, items: object) -> ArrayAnnotation:
        return _array(Intent.INOUT, items)


class Index:
    """`Index[m]`: an element with 0 <= v < m, stored as int32 or int64."""

    def __class_getitem__(cls, bound: object) -> IndexAnnotation:
        return IndexAnnotation(bound, offsets=False)


class Offsets:
    """`Offsets[nnz]`: elements that never decrease, from 0 to at most nnz."""

    def __class_getitem__(cls, bound: object) -> IndexAnnotation:
        return IndexAnnotation(bound, offsets=True)


def parallel(*bounds: int) -> range:
    """`range`, with the claim that the iterations are independent."""
    return range(*bounds)


@dataclass(frozen=True)
class UpTo:
    limit: object


def up_to(limit: object) -> UpTo:
    """The first axis of a result, whose length only the run can tell."""
    return UpTo(limit)
