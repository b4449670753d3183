"""What a call's arguments tell a kernel that has no signature: types and ranks, but no sizes."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from sureloop._native import _as_array, _require_plain_class
from sureloop.capture.signature import RANK_LIMIT
from sureloop.errors import ContractError
from sureloop.language.sizes import SIZE_LIMIT
from sureloop.language.types import I64, Type, type_named

GROUP_LIMIT = 32


@dataclass(frozen=True)
class ArrayForm:
    """`axes` names the size of each axis."""

    name: str
    type: Type
    axes: tuple[str, ...]


@dataclass(frozen=True)
class ScalarForm:
    """An integer that is not negative is a size, so that shapes may be made of it."""

    name: str
    type: Type
    is_size: bool


@dataclass(frozen=True)
class Fixed:
    """A flag, string, dtype, function or None. Each value gets code of its own."""

    spelling: object
    given: object = field(repr=False, compare=False)
    frozen: object = field(repr=False, compare=False)


@dataclass(frozen=True)
class GroupForm:
    items: tuple["Form", ...]
    kind: type = field(repr=False)
    fields: tuple[str, ...]
    is_list: bool


Form: TypeAlias = ArrayForm | ScalarForm | Fixed | GroupForm


def plain(name: str, value: Any) -> Any:
    """With arrays as NumPy's own class, and numbers as Python's or NumPy's.

    It refuses what a declared kernel's call would, with the same native code.
    """
    if isinstance(value, np.ndarray) or hasattr(value, "__dlpack__"):
        return plain_array(name, value)
    _require_plain_class(name, value)
    if isinstance(value, tuple | list):
        if len(value) > GROUP_LIMIT:
            fix = "pass an array, whose + and * work on each item"
            raise ContractError(f"{name} has over {GROUP_LIMIT} items; {fix}")
        items = [plain(name, item) for item in value]
        if isinstance(value, list):
            return items
        return tuple.__new__(type(value), items) if hasattr(value, "_fields") else tuple(items)
    scalar = next(filter(None, map(type_named, type(value).__mro__)), None)
    return scalar.constructor(value) if scalar else value


def plain_array(name: str, value: Any) -> np.ndarray[Any, Any]:
    """The cells of an array or a tensor, without a copy."""
    if not isinstance(value, np.ndarray):
        return _as_array(name, value)
    _require_plain_class(name, value)
    return np.asarray(value)


def array_like(name: str, value: Any) -> np.ndarray[Any, Any]:
    """As `np.asarray`, but it refuses where that would drop a mask, units or the like."""
    if type(value) in (np.ndarray, float, int):
        return np.asarray(value)
    if isinstance(value, np.ndarray) or hasattr(value, "__dlpack__"):
        return plain_array(name, value)
    _require_plain_class(name, value)
    if isinstance(value, tuple | list) and not {float, int}.issuperset(map(type, value)):
        return np.asarray([array_like(name, item) for item in value])
    if hasattr(type(value), "__array_ufunc__"):
        fix = "pass a plain array that holds the values as you mean them"
        raise ContractError(f"{name} is a {type(value).__name__}, with its own arithmetic; {fix}")
    return np.asarray(value)


class FormReader:
    """Reads plain arguments. `sample` gets the value of each size and integer."""

    def __init__(self, taken: Collection[str], fix: Callable[[str, object], Fixed]) -> None:
        self.taken, self.fix = set(taken), fix
        self.sample: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        name = next(n for k in count() if (n := stem + "_" * k) not in self.taken)
        self.taken.add(name)
        return name

    def read(self, name: str, value: Any) -> Form:
        if isinstance(value, np.ndarray):
            return self._array(name, value)
        if isinstance(value, tuple | list):
            fields = tuple(getattr(value, "_fields", ()))
            parts = zip(fields or range(len(value)), value, strict=True)
            items = tuple(self.read(self.fresh(f"{name}_{key}"), item) for key, item in parts)
            return GroupForm(items, type(value), fields, isinstance(value, list))
        scalar = type_named(type(value))
        if scalar is None or scalar.is_bool:
            return self.fix(name, value)
        if scalar.is_integer:
            self.sample[name] = int(value)
        is_size = scalar.strong == I64 and 0 <= value < SIZE_LIMIT
        return ScalarForm(name, scalar, bool(is_size))

    def _array(self, name: str, cells: np.ndarray[Any, Any]) -> ArrayForm:
        element = type_named(cells.dtype)
        if element is None or not cells.dtype.isnative:
            raise ContractError(f"{name} holds {cells.dtype}, which a kernel cannot take")
        if cells.ndim > RANK_LIMIT:
            raise ContractError(f"{name} has more than {RANK_LIMIT} axes")
        words = {1: ["len"], 2: ["rows", "cols"]}.get(cells.ndim, range(cells.ndim))
        axes = tuple(self.fresh(f"{name}_{word}") for word in words)
        self.sample.update(zip(axes, cells.shape, strict=True))
        return ArrayForm(name, element, axes)


def leaves(*forms: Form) -> Iterator[ArrayForm | ScalarForm]:
    for form in forms:
        if isinstance(form, GroupForm):
            yield from leaves(*form.items)
        elif not isinstance(form, Fixed):
            yield form


def arrays_given(forms: Mapping[Any, Form], values: Any) -> dict[str, np.ndarray[Any, Any]]:
    found = {}
    for key, form in forms.items():
        if isinstance(form, ArrayForm):
            found[form.name] = values[key]
        elif isinstance(form, GroupForm):
            found |= arrays_given(dict(enumerate(form.items)), values[key])
    return found


def spellings(forms: Mapping[str, Form]) -> dict[str, str]:
    """Each size and scalar, as the user would write it."""
    found = {}

    def visit(text: str, form: Form) -> None:
        match form:
            case ArrayForm(axes=(axis,)):
                found[axis] = f"len({text})"
            case ArrayForm(axes=axes):
                found.update({axis: f"{text}.shape[{k}]" for k, axis in enumerate(axes)})
            case ScalarForm(name):
                found[name] = text
            case GroupForm(items, fields=fields):
                for k, item in enumerate(items):
                    visit(f"{text}.{fields[k]}" if fields else f"{text}[{k}]", item)

    for name, form in forms.items():
        visit(name, form)
    return found
