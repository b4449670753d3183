"""Asks the installed NumPy which types a call computes in, and whether it takes them at all."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from sureloop.capture.groups import Listed
from sureloop.frontend.building.values import SCALARS, Elementwise, Static, Value
from sureloop.ir import nodes as ir
from sureloop.language.types import Type, promote, type_named

_SMALL = 4


@cache
def ufunc_loop(ufunc: np.ufunc, operands: tuple[Type, ...], dtype: Type | None) -> list[Type]:
    """The types of the operands and then of the result. A TypeError says that there are none."""
    # A Python number gives way only to another operand, and a bool to nothing.
    given = [
        t.constructor if t.weak and operands[1:] and not t.is_bool else t.dtype for t in operands
    ]
    signature = (None,) * len(operands) + (dtype.dtype if dtype else None,)
    dtypes = ufunc.resolve_dtypes((*given, None), signature=signature)
    types = [type for type in map(type_named, dtypes) if type]
    if len(types) < len(dtypes):
        raise TypeError(f"it computes in {', '.join(map(str, dtypes))}")
    return types


def result_type(types: Iterable[Type]) -> Type:
    """Of three types or more, this can differ from promoting them pair by pair."""
    given = list(types)
    try:
        found = type_named(
            np.result_type(*(t.constructor(1) if t.weak else t.dtype for t in given))
        )
    except TypeError:
        found = None  # ml_dtypes joins more pairs in an operation than it does here
    return found or reduce(promote, given).strong


def dry_run(
    function: Callable[..., object], positional: Sequence[Value], keywords: Mapping[str, Value]
) -> object:
    """NumPy's result for operands of the same types and ranks, but of one cell each.

    It raises NumPy's TypeError. Any other error may be due to the cells, and only gives None.
    """
    try:
        given = list(map(_specimen, positional))
        named = {name: _specimen(value) for name, value in keywords.items()}
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return function(*given, **named)
    except AttributeError as error:
        raise TypeError(error) from None
    except TypeError:
        raise
    except (ValueError, LookupError, ArithmeticError, MemoryError):
        return None


def _specimen(value: Value) -> Any:
    if isinstance(value, tuple):
        return (list if isinstance(value, Listed) else tuple)(map(_specimen, value))
    if isinstance(value, Static):
        return value.value
    if isinstance(value, ir.View | Elementwise):
        type = value.cell.type if isinstance(value, ir.View) else value.type
        return np.ones((1,) * len(value.shape), type.dtype)
    if not isinstance(value, SCALARS):
        raise LookupError
    # A number may be an axis, which must exist, or a length, which must stay small.
    is_small = isinstance(value, ir.Const) and abs(value.value) <= _SMALL
    return value.type.constructor(getattr(value, "value", 0) if is_small else 1)
