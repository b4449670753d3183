"""What a snapshot holds of the user's classes, enums, objects and constant dicts and sets."""

import dataclasses
import sys
from collections import namedtuple
from dataclasses import dataclass, field
from enum import Enum, Flag
from types import FunctionType, MemberDescriptorType
from typing import Any

from sureloop._native import _require_plain_class

_UNSEEN = ("__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__del__", "__new__")
_OF_ITEMS = [
    "getitem",
    "iter",
    "len",
    "bool",
    "hash",
    "getattr",
    "getattribute",
    "array",
    "array_ufunc",
    "array_function",
]
_OF_THE_RUNTIME = 1 << 8  # the flag of a class that C defines


@dataclass(frozen=True)
class ClassRef:
    """By the names of class_names.py. The kernel's snapshot has the class's members."""

    name: str


@dataclass(frozen=True)
class Member:
    """Of an enum."""

    family: str
    number: int


@dataclass(frozen=True)
class Method:
    """`binds` is instance, class, static or property. A property may have a setter."""

    binds: str
    function: object
    setter: object = None


@dataclass(frozen=True)
class Factory:
    """A dataclass's default, which is made anew for each object."""

    function: object


@dataclass(eq=False)
class UserClass:
    """`members` has only the attributes that some function spells, and the special methods.

    For `super`, a method that a subclass overrides is also there under its class's name.
    `fields` are the parameters of a constructor that Python has generated, with their `defaults`.
    """

    members: dict[str, object] = field(default_factory=dict)
    fields: tuple[str, ...] = ()
    defaults: dict[str, object] = field(default_factory=dict)
    ancestors: tuple[str, ...] = ()
    values: tuple[object, ...] = ()  # of an enum's members
    declared: dict[str, object] = field(default_factory=dict)  # a jitclass's types, by attribute
    traits: tuple[str, ...] = ()  # of tuple, enum, int, data, eq, order and frozen


def is_usable(kind: object) -> bool:
    """Whether its objects are no more than their attributes and its methods."""
    if not isinstance(kind, type) or kind.__flags__ & _OF_THE_RUNTIME:
        return False
    if type(kind).__module__ not in ("builtins", "abc", "enum", "typing"):
        return False  # its metaclass may change anything
    if issubclass(kind, Enum):
        return not issubclass(kind, Flag | str | float)
    if issubclass(kind, tuple):
        return hasattr(kind, "_fields") and not is_written(kind.__new__)
    own = [
        base
        for base in kind.__mro__
        if base is not object and base.__module__ not in ("abc", "typing")
    ]
    is_frozen = "frozen" in traits_of(kind)
    return not any(
        base.__flags__ & _OF_THE_RUNTIME
        or base.__module__.partition(".")[0] in (*FOREIGN_PACKAGES, "numba", "numpy")
        or is_standard(base.__module__)
        or any(
            is_written(vars(base).get(name)) or (name in vars(base) and not is_frozen)
            for name in _UNSEEN
        )
        for base in own
    )


# Their functions are never read as a kernel's helpers, since a refusal inside one helps nobody.
FOREIGN_PACKAGES = ("scipy", "pandas", "xarray", "sklearn", "matplotlib", "torch", "jax", "sympy")


def is_standard(module: str) -> bool:
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in sys.stdlib_module_names and path.startswith(sys.base_prefix)


def is_written(function: object) -> bool:
    """By the user, and not by `dataclass`, `namedtuple` or `Enum`."""
    function = getattr(function, "__func__", function)
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType):
        return False
    is_generated = (
        function.__code__.co_filename
        in ("<string>", "<dynamic-code>")  # the second is cloudpickle's
        and "__create_fn__" in function.__code__.co_qualname
    )
    module = function.__globals__.get("__name__", "")
    return not (is_generated or is_standard(module) or module.startswith("namedtuple_"))


def traits_of(kind: Any) -> tuple[str, ...]:
    found = [
        name
        for name, base in (("tuple", tuple), ("enum", Enum), ("int", int))
        if issubclass(kind, base)
    ]
    if dataclasses.is_dataclass(kind):
        options = kind.__dataclass_params__  # type: ignore[union-attr]
        found += ["data", *(name for name in ("eq", "order", "frozen") if getattr(options, name))]
    return tuple(found)


_FIELD = type(vars(namedtuple("_Single", "item"))["item"])


def own_attribute(kind: type, name: str) -> tuple[type, Any] | None:
    """The class that defines it, and what it has there. A slot or a field is not the class's."""
    for base in kind.__mro__[:-1]:
        if name in vars(base):
            value = vars(base)[name]
            is_field = isinstance(value, (MemberDescriptorType, _FIELD))
            return None if is_field or base.__flags__ & _OF_THE_RUNTIME else (base, value)
    return None


def require_plain_class(name: str, value: object) -> None:
    """A named tuple may have operators of its own, but must hold its items as a tuple does."""
    kind = type(value)
    is_own = isinstance(value, tuple) and is_usable(kind)
    if not is_own or any(own_attribute(kind, f"__{hook}__") for hook in _OF_ITEMS):
        _require_plain_class(name, value)
