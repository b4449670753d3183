"""What a call's arguments tell a kernel that has no signature: types and ranks, but no sizes."""

import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from sureloop._native import _as_array, _require_plain_class
from sureloop.capture.class_names import name_of
from sureloop.capture.classes import is_usable, require_plain_class
from sureloop.capture.encoding import attribute_of
from sureloop.capture.groups import Drawing, OfClass, Structured, Timed, like, opaque
from sureloop.capture.object_forms import Attributes, ObjectReader, form_of
from sureloop.capture.schemas import Schema
from sureloop.capture.signature import RANK_LIMIT
from sureloop.errors import ContractError
from sureloop.language.sizes import SIZE_LIMIT
from sureloop.language.streams import address_of, is_generator
from sureloop.language.types import I64, Type, type_named

GROUP_LIMIT, _DEPTH_LIMIT = 32, 4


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
    """A tuple, a short list or an object, whose parts are passed one by one.

    `path` is how the user would spell it. `model` is its empty group; see groups.py. An object has
    none of the `absent` attributes, which would hide its class's.
    """

    items: tuple["Form", ...]
    kind: type = field(repr=False)
    fields: tuple[str, ...]
    path: str
    model: Any
    absent: tuple[str, ...] = ()

    def __repr__(self) -> str:
        model = type(self.model).__name__, getattr(self.model, "tag", None)
        return repr((self.items, self.fields, self.path, model, self.absent))

    @property
    def tag(self) -> object:
        return getattr(self.model, "tag", None)

    def parts(self, value: Any) -> list[Any]:
        if isinstance(self.tag, OfClass):
            return [attribute_of(value, name) for name in self.fields]
        if isinstance(self.tag, Drawing):
            return [np.uint64(address_of(value))]
        if isinstance(self.tag, Structured):
            return [np.asarray(value)[name] for name in self.fields]
        return [value.view(np.int64)] if isinstance(self.tag, Timed) else list(value)


@dataclass(frozen=True)
class HeapForm:
    """It is copied to the heap, and back if it has changed. Its classes are the binding's."""

    path: str
    schema: Schema


@dataclass(frozen=True)
class Unread:
    """An attribute or a field that a kernel cannot take. It is refused only if it is used."""

    reason: str
    kind: type = field(repr=False)


Form: TypeAlias = ArrayForm | ScalarForm | Fixed | GroupForm | HeapForm | Unread


class ConvertedList(list[Any]):
    """A copy of a list that held tensors or subclasses, which therefore cannot be changed."""


def plain(name: str, value: Any, array: Callable[[str, Any], object] | None = None) -> Any:
    """With arrays as NumPy's class or as `array` gives them, and numbers as Python's or NumPy's.

    It refuses what a declared kernel's call would, with the same native code.
    """
    if (
        (type(value) is np.recarray and value.dtype.names)
        or (isinstance(value, Enum) and is_usable(type(value)))
        or form_of(type(value)) not in (None, "list")
    ):
        return value
    if is_array(value) or (array and hasattr(type(value), "__cuda_array_interface__")):
        return (array or plain_array)(name, value)
    if form_of(type(value)) and (type(value) is not list or len(value) > GROUP_LIMIT):
        return value
    if isinstance(value, tuple | list | complex | float | int | np.generic):
        require_plain_class(name, value)
    if isinstance(value, tuple | list):
        if len(value) > GROUP_LIMIT:
            raise ContractError(f"{name} has over {GROUP_LIMIT} items; pass a list or an array")
        items = [plain(name, item, array) for item in value]
        if isinstance(value, list):
            is_kept = type(value) is list and all(map(operator.is_, items, value))
            return value if is_kept else ConvertedList(items)
        return tuple.__new__(type(value), items) if hasattr(value, "_fields") else tuple(items)
    scalar = next(filter(None, map(type_named, type(value).__mro__)), None)
    return value if not scalar or type(value) is scalar.constructor else scalar.constructor(value)


def is_array(value: object) -> bool:
    """Of any library. From NumPy 2.6 on, its scalars speak DLPack too."""
    return hasattr(type(value), "__dlpack__") and not isinstance(value, np.generic)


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
    # A wrapper that only forwards `__dlpack__` is refused there, and not unwrapped by NumPy.
    if hasattr(value, "__dlpack__") and not isinstance(value, np.generic):
        return plain_array(name, value)
    _require_plain_class(name, value)
    if isinstance(value, tuple | list) and not {float, int}.issuperset(map(type, value)):
        return np.asarray([array_like(name, item) for item in value])
    if hasattr(type(value), "__array_ufunc__"):
        fix = "pass a plain array that holds the values as you mean them"
        raise ContractError(f"{name} is a {type(value).__name__}, with its own arithmetic; {fix}")
    return np.asarray(value)


class FormReader:
    """Reads plain arguments. `sample` gets the value of each size and integer.

    What has a path among `on_heap` goes there, as does all that cannot be passed in parts.
    """

    def __init__(
        self,
        taken: Collection[str],
        fix: Callable[[str, object], Fixed],
        attributes: Attributes,
        on_heap: Collection[str],
    ) -> None:
        self.taken, self.fix, self.on_heap = set(taken), fix, on_heap
        self.sample: dict[str, int] = {}
        self.objects = ObjectReader(attributes)
        self.open: list[int] = []

    def fresh(self, stem: str) -> str:
        name = next(n for k in count() if (n := stem + "_" * k) not in self.taken)
        self.taken.add(name)
        return name

    def read(self, name: str, value: Any, path: str = "") -> Form:
        kind, path = type(value), path or name
        is_short_list = kind in (list, ConvertedList) and len(value) <= GROUP_LIMIT
        if path in self.on_heap or (form_of(kind) and not is_short_list):
            return HeapForm(path, self.objects.read(path, value))
        if isinstance(value, np.ndarray | np.void) and value.dtype.names:
            return self._structured(name, value, path)
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "mM":
            part = self.read(name, value.view(np.int64), path)
            return GroupForm((part,), kind, (), path, opaque(Timed(value.dtype), ()))
        if is_generator(value):
            part = self.read(name, np.uint64(address_of(value)), path)
            return GroupForm((part,), kind, (), path, opaque(Drawing(), ()))
        if isinstance(value, np.ndarray):
            return self._array(name, value)
        if isinstance(value, tuple | list):
            if fields := tuple(getattr(value, "_fields", ())):
                self.objects.attributes(kind)
            items = self._parts(name, path, zip(fields or range(len(value)), value, strict=True))
            return GroupForm(items, kind, fields, path, like(value, ()))
        if (
            not isinstance(value, Enum | type)
            and (names := self.objects.attributes(kind)) is not None
        ):
            return self._object(name, value, path, names)
        scalar = type_named(kind)
        if scalar is None or scalar.is_bool:
            return self.fix(name, value)
        if scalar.is_integer:
            self.sample[name] = int(value)
        is_size = scalar.strong == I64 and 0 <= value < SIZE_LIMIT
        return ScalarForm(name, scalar, bool(is_size))

    def resolved(self, form: Form) -> Form:
        """Once all are read, since a later argument may merge an earlier one's classes."""
        if isinstance(form, GroupForm):
            return replace(form, items=tuple(map(self.resolved, form.items)))
        if isinstance(form, HeapForm):
            return replace(form, schema=self.objects.classes.resolved(form.schema))
        return form

    def _parts(self, name: str, path: str, parts: Iterable[tuple[Any, Any]]) -> tuple[Form, ...]:
        return tuple(self.read(self.fresh(f"{name}_{k}"), v, path_to(path, k)) for k, v in parts)

    def _object(self, name: str, value: Any, path: str, names: Sequence[str]) -> Form:
        if id(value) in self.open or len(self.open) == _DEPTH_LIMIT:
            raise NeedsHeap([path.partition(".")[0]])
        own = {n: part for n in names if (part := attribute_of(value, n)) is not ...}
        self.open.append(id(value))
        items = tuple(self._if_taken(name, path, *pair) for pair in own.items())
        self.open.pop()
        absent = tuple(n for n in names if n not in own and hasattr(type(value), n))
        model = opaque(OfClass(name_of(type(value))), (), own)
        return GroupForm(items, type(value), tuple(own), path, model, absent)

    def _if_taken(self, name: str, path: str, key: str, part: Any) -> Form:
        try:
            if not _is_same(plain(key, part), part):
                raise ContractError(f"{key} is a {type(part).__name__}, and not one of NumPy's own")
            return self._parts(name, path, [(key, part)])[0]
        except ContractError as error:
            return Unread(str(error), type(part))

    def _structured(self, name: str, value: Any, path: str) -> Form:
        """Its fields share the sizes of its own axes."""
        cells, items = np.asarray(value), list[Form]()
        axes = self._axes(name, cells.shape)
        for key in cells.dtype.names or ():
            own, part = cells[key], self.fresh(f"{name}_{key}")
            if (element := type_named(own.dtype)) and own.dtype.isnative:
                items.append(
                    ArrayForm(part, element, axes + self._axes(part, own.shape[cells.ndim :]))
                )
            else:
                items.append(Unread(f"the field {key} of {path} holds {own.dtype}", np.ndarray))
        tag = Structured(
            value.dtype, isinstance(value, np.void), isinstance(value, np.recarray | np.record)
        )
        fields = cells.dtype.names or ()
        return GroupForm(tuple(items), type(value), fields, path, opaque(tag, (), fields))

    def _array(self, name: str, cells: np.ndarray[Any, Any]) -> ArrayForm:
        element = type_named(cells.dtype)
        if element is None or not cells.dtype.isnative:
            raise ContractError(f"{name} holds {cells.dtype}, which a kernel cannot take")
        return ArrayForm(name, element, self._axes(name, cells.shape))

    def _axes(self, name: str, shape: tuple[int, ...]) -> tuple[str, ...]:
        if len(shape) > RANK_LIMIT:
            raise ContractError(f"{name} has more than {RANK_LIMIT} axes")
        words = {1: ["len"], 2: ["rows", "cols"]}.get(len(shape), range(len(shape)))
        axes = tuple(self.fresh(f"{name}_{word}") for word in words)
        self.sample.update(zip(axes, shape, strict=True))
        return axes


class NeedsHeap(Exception):
    """The arguments with these paths must go on the heap."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = frozenset(paths)


def _is_same(made: Any, given: Any) -> bool:
    if isinstance(given, tuple):
        return type(made) is type(given) and all(map(_is_same, made, given))
    return made is given


def path_to(path: str, key: object) -> str:
    return f"{path}.{key}" if isinstance(key, str) else f"{path}[{key}]"


def within(*forms: Form) -> Iterator[Form]:
    for form in forms:
        yield form
        yield from within(*form.items) if isinstance(form, GroupForm) else ()


def leaves(*forms: Form) -> Iterator[ArrayForm | ScalarForm]:
    return (form for form in within(*forms) if isinstance(form, ArrayForm | ScalarForm))


def paired(forms: Iterable[Form], values: Iterable[Any]) -> Iterator[tuple[Form, Any]]:
    """Each form at any depth, with its value."""
    for form, value in zip(forms, values, strict=True):
        yield form, value
        yield from paired(form.items, form.parts(value)) if isinstance(form, GroupForm) else ()


def spellings(forms: Mapping[str, Form]) -> dict[str, str]:
    """Each size and scalar, as the user would write it."""
    found: dict[str, str] = {}

    def visit(text: str, form: Form) -> None:
        match form:
            case ArrayForm(axes=(axis,)):
                found.setdefault(axis, f"len({text})")
            case ArrayForm(axes=axes):
                for k, axis in enumerate(axes):
                    found.setdefault(axis, f"{text}.shape[{k}]")
            case ScalarForm(name):
                found[name] = text
            case GroupForm(items, fields=fields):
                for key, item in zip(fields or range(len(items)), items, strict=True):
                    is_own = isinstance(form.tag, Structured | Timed | Drawing)
                    visit(text if is_own else path_to(text, key), item)

    for name, form in forms.items():
        visit(name, form)
    return found
