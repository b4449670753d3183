"""Takes the members of the user's classes that a kernel may use. reachable.py finds the classes."""

import ast
import dataclasses
import inspect
import sys
from collections.abc import Callable
from enum import Enum
from types import FunctionType
from typing import Any

from sureloop._native import Dispatcher
from sureloop.capture.class_names import name_of
from sureloop.capture.classes import (
    Factory,
    Method,
    UserClass,
    is_usable,
    is_written,
    own_attribute,
    traits_of,
)
from sureloop.capture.snapshot import Unusable
from sureloop.capture.watch import Read
from sureloop.errors import CompileError

_OPERATORS = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
]
_SPECIAL = [f"{side}{name}" for name in _OPERATORS for side in ("", "r", "i")]
_SPECIAL += [
    "init",
    "post_init",
    "call",
    "getitem",
    "setitem",
    "len",
    "iter",
    "contains",
    "bool",
    "hash",
    "neg",
    "pos",
    "abs",
]
_SPECIAL += ["invert", "eq", "ne", "lt", "le", "gt", "ge"]


class ClassReader:
    """A class may have many methods that the kernel never calls, and that reach whole libraries.

    So only the names that some function spells as an attribute are read.
    """

    def __init__(self, note: Callable[..., Read], freeze: Callable[[Any, Read], object]) -> None:
        self.note, self.freeze = note, freeze
        self.spelt = dict.fromkeys(f"__{name}__" for name in _SPECIAL)
        self.classes: dict[type, UserClass] = {}
        self.tried: set[tuple[type, str]] = set()

    def note_attributes(self, definition: ast.FunctionDef) -> None:
        for node in ast.walk(definition):
            names = [node.attr] if isinstance(node, ast.Attribute) else []
            self.spelt |= dict.fromkeys(
                node.kwd_attrs if isinstance(node, ast.MatchClass) else names
            )

    def add(self, kind: Any) -> bool:
        """Whether a kernel can use it."""
        if kind not in self.classes and is_usable(kind):
            ancestors = tuple(map(name_of, kind.__mro__))
            self.spelt |= dict.fromkeys(getattr(kind, "__match_args__", ()))
            self.classes[kind] = made = UserClass(ancestors=ancestors, traits=traits_of(kind))
            made.declared = dict(getattr(kind, "_declared", {}))
            if issubclass(kind, Enum):
                made.values = tuple(self.constant(kind, m.name, m.value) for m in kind)
            elif issubclass(kind, tuple):
                made.fields, given = kind._fields, kind._field_defaults
                made.defaults = {name: self.constant(kind, name, v) for name, v in given.items()}
            elif dataclasses.is_dataclass(kind):
                self.add_fields(kind, made)
        return kind in self.classes

    def add_fields(self, kind: Any, made: UserClass) -> None:
        fields = dataclasses.fields(kind)
        made.fields = tuple(each.name for each in fields)
        self.spelt |= dict.fromkeys(made.fields)
        for each in fields:
            missing = type(dataclasses.MISSING)  # cloudpickle sends a copy of the instance
            if not isinstance(each.default, missing):
                made.defaults[each.name] = self.constant(kind, each.name, each.default)
            elif not isinstance(each.default_factory, missing):
                made.defaults[each.name] = Factory(
                    self.constant(kind, each.name, each.default_factory)
                )
        # The frontend takes the rest from the class itself.
        made.traits += tuple(f"{f.name}:{f.init}:{f.compare}:{f.kw_only}" for f in fields)

    def attributes_of(self, kind: type) -> list[str] | None:
        if not self.add(kind):
            return None
        self.all()
        return [name for name in sorted(self.spelt) if name[:2] != "__"]

    def all(self) -> dict[str, UserClass]:
        """A member may spell more names, and reach more classes."""
        while left := [
            (k, n) for k in self.classes for n in self.spelt if (k, n) not in self.tried
        ]:
            self.tried.update(left)
            for kind, name in left:
                self.add_member(kind, name)
        return {
            name_of(kind): dataclasses.replace(own, members=dict(own.members))
            for kind, own in self.classes.items()
        }

    def add_member(self, kind: type, name: str) -> None:
        if not (found := own_attribute(kind, name)) or isinstance(found[1], Enum):
            return
        members = self.classes[kind].members
        if (member := self.member(kind, name, found[1])) is not None or found[1] is None:
            members[name] = member
        for base in kind.__mro__[kind.__mro__.index(found[0]) + 1 : -1]:
            if name in vars(base) and (member := self.member(base, name, vars(base)[name])):
                members[f"{name_of(base)}.{name}"] = member

    def member(self, kind: type, name: str, value: Any) -> object:
        """None for what Python has generated."""
        place = (name_of(kind), name), f"{kind.__name__}.{name}"
        own = value.__func__ if isinstance(value, staticmethod | classmethod) else value
        if isinstance(own, FunctionType) and not is_written(value):
            return None
        if type(value).__module__ == "enum":
            return None
        is_method = isinstance(
            value, FunctionType | Dispatcher | staticmethod | classmethod | property
        )
        if type(value) is not property and inspect.isdatadescriptor(value):
            # Like a property, it comes before the object's own attribute.
            hook = Unusable(f"a {type(value).__name__}")
            return Method("property", hook, hook)
        if not is_method and hasattr(type(value), "__get__"):
            return Unusable(f"a {type(value).__name__}")
        read = self.note("attribute", self.held(kind), sys.intern(name), *place)
        try:
            if isinstance(value, property):
                read.expect("same", value)
                getter, setter = (self.constant(kind, name, f) for f in (value.fget, value.fset))
                return Method("property", getter, setter)
            if isinstance(value, classmethod):
                read.expect("type", type(getattr(kind, name)))
                read = self.note("attribute", read, "__func__", *place)
                return Method("class", self.freeze(value.__func__, read))
            if isinstance(value, staticmethod):
                return Method("static", self.freeze(value.__func__, read))
            if isinstance(value, FunctionType | Dispatcher):
                return Method("instance", self.freeze(value, read))
            return self.freeze(value, read)
        except CompileError:
            return Unusable("a function whose source cannot be found")

    def held(self, value: object) -> Read:
        read = self.note("constant", value, None, (), "")
        read.expect("same", value)
        return read

    def constant(self, kind: type, name: str, value: object) -> object:
        path, text = (name_of(kind), name), f"{kind.__name__}.{name}"
        return self.freeze(value, self.note("constant", value, None, path, text))
