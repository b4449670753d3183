"""Takes a snapshot of a function and of all that it reaches, and notes each value that it reads."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum
from itertools import takewhile
from operator import attrgetter
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any, Literal, TypeVar

import numpy as np

from sureloop._native import Dispatcher
from sureloop.capture.class_names import class_named, name_of
from sureloop.capture.class_reader import ClassReader
from sureloop.capture.classes import (
    FOREIGN_PACKAGES,
    ClassRef,
    Member,
    is_usable,
    require_plain_class,
)
from sureloop.capture.encoding import attribute_of
from sureloop.capture.forms import Fixed
from sureloop.capture.groups import Constants, Drawing, OfClass, Overloads, like, opaque
from sureloop.capture.numba import (
    NumbaHelper,
    NumbaType,
    numba_helper,
    python_function,
    without_numba,
)
from sureloop.capture.signature import read_signature
from sureloop.capture.snapshot import (
    Definition,
    Forward,
    Snapshot,
    Unusable,
    as_it_is,
    dotted_name,
    free_mentions,
    key_of,
    library_name,
    sizes_in,
)
from sureloop.capture.source import Source, is_plain_def, read_source
from sureloop.capture.watch import Access, Hidden, Path, Read
from sureloop.errors import CompileError, ContractError
from sureloop.language.sizes import Formula
from sureloop.language.streams import address_of, is_generator
from sureloop.language.types import INT, Type, type_named

_ABSENT = object()
_AS_THEY_ARE = Formula | Unusable | np.dtype | NumbaType | np.datetime64 | np.timedelta64
_CONSTANT_LIMIT, _DEPTH_LIMIT = 256, 6  # of a global dict's items, and of objects in a global one
_FORM = ("shape", "dtype", "ndim", "size")

# Nothing is hidden below a kernel whose facts rest on the values: one with fast paths or a
# specification, or a foreign one.
# The latter's body is any Python, so what cannot be read there is passed over.
_Mode = Literal["usual", "constant", "lenient"]


class Capture:
    """`hides` says whether a number or an array is to be a hidden argument."""

    def __init__(self, hides: Callable[[Read, Any], bool] | None = None) -> None:
        self.reads: list[Read] = []
        self.hidden: dict[Hidden, Read] = {}
        self.integers: dict[Hidden, Any] = {}  # the values of those that are
        self._argument_count = 0
        self._hides = hides
        self._mode: _Mode = "usual" if hides else "constant"
        self._taken: dict[tuple[object, ...], tuple[Snapshot | Forward, Read]] = {}
        self._classes = ClassReader(self._note, self._freeze)
        self._types: Mapping[object, object] = {}  # of the generic kernel that is being read
        self._open: list[int] = []  # the objects that are being frozen
        self.mutables: list[object] = []  # the lists, dicts and objects that it has read

    def of_kernel(self, definition: Definition) -> Snapshot:
        try:
            return self.with_classes(self.of_function(definition.function, definition, ()))
        except RecursionError:
            source = read_source(definition.function, definition.lines)
            message = f"{source.definition.name} is nested too deeply"
            fix = "merge some of its calls"
            raise source.refusal("too-large", message, source.definition, fix) from None

    def with_classes(self, kernel: Snapshot) -> Snapshot:
        """With all that have been met so far."""
        return replace(kernel, classes=classes) if (classes := self._classes.all()) else kernel

    def attributes_of(self, kind: type) -> list[str] | None:
        """Those that the kernel may use, if it can take objects of this class."""
        return self._classes.attributes_of(kind)

    def of_function(
        self, function: FunctionType, kernel: Definition | None, path: Path
    ) -> Snapshot:
        return self._take(function, kernel, self._note("constant", function, None, path, ""))

    def restart_arguments(self) -> None:
        """They are read again, in the same order. None on the heap holds a function."""
        self._argument_count = 0

    def of_argument(self, name: str, value: object) -> Fixed:
        """One that is neither an array nor a number. The watch then tests any function."""
        first = len(self.reads)
        read = self._note("argument", None, self._argument_count, (name,), name)
        frozen = self._freeze(value, read)
        if isinstance(frozen, Unusable | Formula):
            del self.reads[first:]
            fix = "pass arrays, numbers, strings, functions, or containers and objects of those"
            fix = "pass its .to_numpy()" if hasattr(value, "to_numpy") else fix
            raise ContractError(
                f"{name} is a {type(value).__name__}, which a kernel cannot take; {fix}"
            )
        if isinstance(frozen, Snapshot):
            self._argument_count += 1
        elif not isinstance(frozen, ClassRef | Member):  # whose class's members are watched
            del self.reads[first:]
        else:
            self.reads.remove(read)
        return Fixed(key_of(frozen), value, frozen)

    def _note(self, access: Access, holder: object, key: object, path: Path, name: str) -> Read:
        self.reads.append(Read(access, holder, key, path, name))
        return self.reads[-1]

    @contextmanager
    def _in_mode(self, mode: _Mode) -> Iterator[None]:
        before, self._mode = self._mode, mode
        try:
            yield
        finally:
            self._mode = before

    def _key(self, function: FunctionType, kernel: Definition | None) -> tuple[object, ...]:
        return (
            function,
            kernel,
            self._mode,
            *(() if kernel and kernel.types else self._types.items()),
        )

    def _take(self, function: FunctionType, kernel: Definition | None, read: Read) -> Snapshot:
        key, function = self._key(function, kernel), as_it_is(function)
        self._taken[key] = (forward := Forward(function.__qualname__, [])), read
        has_defaults = (d is not None for d in (function.__defaults__, function.__kwdefaults__))
        read.expect("function", (function.__code__, function.__globals__, *has_defaults))
        read.path = (*read.path, function.__code__.co_qualname)
        source = read_source(function, kernel.lines if kernel else None)
        is_foreign = bool(kernel and kernel.options.foreign)
        self._classes.note_attributes(source.definition)
        paths = (kernel.fast_paths if kernel else {}).items()
        spec = kernel.spec if kernel else None
        with self._in_mode("constant" if paths or spec or is_foreign else self._mode):
            if is_foreign:
                outside, unread = self._outside_foreign(function, source, read)
            else:
                outer, self._types = self._types, (kernel and kernel.types) or self._types
                outside, self._types = self._outside(function, _names(source), read), outer
                unread = ""
            defaults = self._defaults(function, read)
            fast_paths = tuple((w, self.of_function(p.function, p, read.path)) for w, p in paths)
            frozen = spec and self._freeze(
                spec, self._note("constant", spec, None, read.path, "spec")
            )
        signature = None
        if kernel and kernel.is_declared:
            sizes = [name for value in outside.values() for name in sizes_in(value)]
            signature = read_signature(function, source, kernel.scope, sizes, kernel.types)
            for kind in (
                *(s.kind for s in signature.structs if not s.dtype),
                getattr(signature.grouping, "kind", ""),
            ):
                self._classes.add(kind and class_named(kind))
        options = replace(kernel.options, derivatives=()) if kernel else None
        snapshot = Snapshot(function, source, outside, defaults, signature, options)
        snapshot = replace(
            snapshot, fast_paths=fast_paths, unread=unread, spec=frozen, spec_function=spec
        )
        if kernel and isinstance(numba := numba_helper(kernel.dispatcher), NumbaHelper):
            dispatcher = None if numba.is_own else kernel.dispatcher
            snapshot = replace(snapshot, numba=numba, dispatcher=dispatcher)
        for derivative in kernel.options.derivatives if kernel else ():
            snapshot = snapshot.derived(derivative)
        self._taken[key] = snapshot, read
        forward.taken.append(snapshot)
        return snapshot

    def _outside_foreign(
        self, function: FunctionType, source: Source, read: Read
    ) -> tuple[dict[str, object], str]:
        """What its preconditions and sizes need, and a digest of the rest."""
        names = _names(source)
        opening = {dotted_name(node) for test in source.opening for node in ast.walk(test)}
        needed = self._outside(function, {n: b for n, b in names.items() if n in opening}, read)
        with self._in_mode("lenient"):
            rest = self._outside(function, names, read)
        outside = {n: needed.get(n, v) for n, v in rest.items() if isinstance(v, Formula)} | needed
        keys = [(name, key_of(value)) for name, value in rest.items()]
        return outside, hashlib.sha256(repr(keys).encode()).hexdigest()

    def _outside(
        self, function: FunctionType, names: dict[str, bool], own: Read
    ) -> dict[str, object]:
        """Look up each name, and each chain of attributes on one. True marks one used as it is."""
        found: dict[str, tuple[Any, Read]] = {}
        frozen: dict[str, object] = {}
        # A foreign body may keep a log in a list, which is no part of what it means.
        logs = {n.removesuffix(".append") for n in names if n.endswith(".append")}

        def look_up(name: str) -> tuple[Any, Read]:
            if name not in found:
                base, _, attribute = name.rpartition(".")
                if base and look_up(base)[0] is _ABSENT:
                    return found.setdefault(name, found[base])
                path = (*own.path, name)
                value, read = found[name] = (
                    self._attribute(*found[base], sys.intern(attribute), path, name)
                    if base
                    else self._variable(function, own, sys.intern(name), path)
                )
                if self._mode == "lenient" and name in logs:
                    read.expect(*(("absent", None) if value is _ABSENT else ("type", type(value))))
                elif attribute in _FORM and base and type(found[base][0]) is np.ndarray:
                    with self._in_mode("constant"):
                        frozen[name] = self._freeze(value, read)
                elif base and self._is_method(value, found[base][0]):
                    read.expect("type", MethodType)
                    if isinstance(frozen.get(base), Unusable):
                        frozen[base] = self._freeze(*found[base])
                elif value is not _ABSENT:
                    frozen[name] = self._freeze(value, read, names.get(name, False))
            return found[name]

        for name in names:
            look_up(name)
        holders = {read.holder for _, read in found.values() if type(read.holder) is Read}
        implied = {r for _, r in found.values() if r not in holders and _is_implied(r)}
        found.clear()  # `look_up` is in a cycle, which would keep a replaced global alive
        if implied:
            self.reads[:] = (read for read in self.reads if read not in implied)
        return {name: frozen[name] for name in names if name in frozen}

    def _is_method(self, value: object, owner: object) -> bool:
        """Of one of the user's classes. The frontend finds it there."""
        kind = owner if isinstance(owner, type) else type(owner)
        return isinstance(value, MethodType) and self._mode != "lenient" and is_usable(kind)

    def _variable(
        self, function: FunctionType, own: Read, name: str, path: Path
    ) -> tuple[Any, Read]:
        if name in function.__code__.co_freevars:
            number = function.__code__.co_freevars.index(name)
            read = self._note("cell", own, number, path, name)
            try:
                return (function.__closure__ or ())[number].cell_contents, read
            except ValueError:
                return _ABSENT, read
        for names in attrgetter("__globals__", "__builtins__")(function):
            read = self._note("entry", names, name, path, name)
            if (value := dict.get(names, name, _ABSENT)) is not _ABSENT:
                break
        return value, read

    def _attribute(
        self, owner: Any, holder: Read, attribute: str, path: Path, name: str
    ) -> tuple[Any, Read]:
        if type(owner) is ModuleType and attribute in vars(owner):
            return vars(owner)[attribute], self._note("entry", vars(owner), attribute, path, name)
        read = self._note("attribute", holder, attribute, path, name)
        try:
            return getattr(owner, attribute), read
        except (AttributeError, ValueError):
            return _ABSENT, read

    def _defaults(self, function: FunctionType, own: Read) -> dict[str, object]:
        code, found = function.__code__, dict[str, object]()
        if (given := function.__defaults__) is not None:
            read = self._note("defaults", own, 0, own.path, "")
            names = code.co_varnames[: code.co_argcount][::-1]
            places = [*zip(names, reversed(range(len(given))), strict=False)][::-1]
            frozen = self._items(given, read, places)
            found.update(zip(dict(places), frozen, strict=True))
        if (named := function.__kwdefaults__) is not None:
            read = self._note("defaults", own, 1, own.path, "")
            read.expect("length", (dict, len(named)))
            for name, value in named.items():
                item = self._note("item", read, name, (*own.path, name), name)
                found[name] = self._freeze(value, item)
        return found

    def _items(self, group: Any, read: Read, places: Iterable[tuple[str, int]]) -> list[object]:
        """Those of a tuple or list, each with a name. One test serves if all are constants."""
        first, items, frozen = len(self.reads), tuple(group), []
        for name, number in places:
            item = self._note("item", read, number, (*read.path, name), name)
            frozen.append(self._freeze(items[number], item))
        if not all(item.test == "same" and item.holder is read for item in self.reads[first:]):
            read.expect("length", (type(group), len(items)))
        elif isinstance(group, tuple):
            read.expect("same", group)
        else:
            read.expect("items", (type(group), items))
        if read.test != "length":
            del self.reads[first:]
        return frozen

    def _freeze(self, value: Any, read: Read, is_whole: bool = True) -> object:
        """Also says what the read is to expect. An object is read only if it is wanted whole."""
        read.expect("same", value)
        numba = numba_helper(value)
        if isinstance(numba, str):
            return Unusable(numba)
        if python_function(value) is not value:
            read = self._note("constant", python_function(value), None, read.path, read.name)
            read.expect("same", read.holder)
        given, value = value, without_numba(value)
        if isinstance(value, TypeVar) and value in self._types:
            return self._types[value]
        # A wrapper may have copied a kernel's attributes.
        if isinstance(value, Dispatcher) and hasattr(value, "_definition"):
            return self._kernel(value, read)
        if value is None or isinstance(value, _AS_THEY_ARE) or type(value) is str:
            return value
        if is_generator(value):
            return self._generator(value, read)
        if type(value) in (slice, range) and _has_plain_bounds(value):
            return value
        if scalar := type_named(type(value)):
            return self._number(value, scalar, read)
        if type_named(value) or library_name(value):
            return value
        if isinstance(value, FunctionType):
            helper = self._function(value, read)
            if numba and isinstance(helper, Forward):
                return replace(helper, numba=numba)
            if not numba or not isinstance(helper, Snapshot):
                return helper
            return replace(helper, numba=numba, dispatcher=None if given is value else given)
        self.mutables += [value] * (not isinstance(value, np.ndarray | tuple | BuiltinMethodType))
        if self._mode != "lenient" and (own := self._of_a_class(value, read, is_whole)) is not None:
            return own
        if isinstance(value, tuple | list) and _is_plain(value):
            places = ((f"{read.name}[{number}]", number) for number in range(len(value)))
            return like(value, self._items(value, read, places))
        if type(value) is np.ndarray and (element := type_named(value.dtype)):
            return self._array(value, element, read)
        if isinstance(value, int) and _is_plain(value):
            return int(value)
        # Any other of its type would be as unusable, and only its attributes can matter.
        is_method = isinstance(value, MethodType | BuiltinMethodType)
        if is_method or not (callable(value) or isinstance(value, ModuleType | np.ndarray)):
            read.expect("type", type(value))
        return Unusable(_described(value))

    def _of_a_class(self, value: Any, read: Read, is_whole: bool) -> object:
        """None unless it is a class, a member of an enum, an object or a constant dict or set."""
        kind = type(value)
        if isinstance(value, type):
            self._classes.add(value)
            return ClassRef(name_of(value))
        if kind in (dict, frozenset) and len(value) <= _CONSTANT_LIMIT:
            return self._constants(value, read)
        if not self._classes.add(kind) or isinstance(value, tuple):
            return None
        if isinstance(value, Enum):
            return Member(name_of(kind), list(type(value)).index(value))
        if not is_whole or id(value) in self._open or len(self._open) == _DEPTH_LIMIT:
            return None
        read.expect("type", kind)
        names = [n for n in dir(value) if n[:2] != "__" and attribute_of(value, n) is not ...]
        self._open.append(id(value))
        reads = (
            self._note("attribute", read, n, (*read.path, n), f"{read.name}.{n}") for n in names
        )
        parts = [
            self._freeze(getattr(value, name), own) for name, own in zip(names, reads, strict=True)
        ]
        self._open.pop()
        return opaque(OfClass(name_of(kind)), parts, names)

    def _constants(self, table: Any, read: Read) -> object:
        keys = tuple(table) if isinstance(table, dict) else tuple(sorted(table, key=repr))
        if not all(map(_is_a_plain_key, keys)) or id(table) in self._open:
            return None
        with self._in_mode("constant"):
            frozen = self._freeze(keys, self._note("constant", keys, None, read.path, read.name))
        if isinstance(table, frozenset):
            return opaque(Constants("set"), (frozen, ()))
        read.expect("length", (dict, len(table)))
        self._open.append(id(table))
        reads = (self._note("item", read, k, (*read.path, k), f"{read.name}[{k!r}]") for k in keys)
        values = tuple(self._freeze(table[key], own) for key, own in zip(keys, reads, strict=True))
        self._open.pop()
        return opaque(Constants("dict"), (frozen, values))

    def _kernel(self, kernel: Any, read: Read) -> object:
        if instances := getattr(kernel, "_instances", None):
            return opaque(Overloads(), [self._kernel(each, read) for each in instances.values()])
        definition: Definition = kernel._definition
        if not definition.is_declared and hasattr(kernel, "_derivative"):
            return Unusable("the derivative of a kernel with no signature")
        if known := self._taken.get(self._key(definition.function, definition)):
            return known[0]
        return self.of_function(definition.function, definition, read.path)

    def _function(self, function: FunctionType, read: Read) -> object:
        if known := self._taken.get(self._key(function, None)):
            read.expect("alias", known[1])
            return known[0]
        if not is_plain_def(function):
            return Unusable("a function that is not written with a plain def")
        is_foreign = str(function.__module__).partition(".")[0] in FOREIGN_PACKAGES
        if is_foreign or (self._mode == "lenient" and not _is_users(function)):
            return Unusable(_described(function))
        return self._take(function, None, read)

    def _number(self, value: Any, scalar: Type, read: Read, must_hide: bool = False) -> object:
        is_too_large = scalar == INT and not INT.lowest <= value <= INT.highest
        if scalar.is_bool or is_too_large or not (must_hide or self._is_hidden(read, value)):
            return value
        read.expect("number", type(value))
        hidden = self._hide(read, scalar, None)
        if scalar.is_integer:
            self.integers[hidden] = value
        return hidden

    def _generator(self, value: Any, read: Read) -> object:
        """Its address differs in each process, so it is hidden wherever it can be."""
        if self._mode != "usual" or not self._hides:
            return opaque(Drawing(), [address_of(value)])
        for name in ("bit_generator", "ctypes", "bit_generator", "value"):
            read.expect("type", type(value))
            value, read = (
                getattr(value, name),
                self._note("attribute", read, name, (*read.path, name), read.name),
            )
        return opaque(Drawing(), [self._number(value, INT, read, must_hide=True)])

    def _array(self, value: np.ndarray[Any, Any], element: Type, read: Read) -> object:
        can_be_passed = value.size and value.dtype.isnative and value.flags.aligned
        if can_be_passed and self._is_hidden(read, value):
            read.expect("form", np.broadcast_to(np.zeros((), value.dtype), value.shape))
            return self._hide(read, element, value.shape)
        read.expect("cells", value.copy(order="C"))
        return read.expected.astype(value.dtype.newbyteorder("="), copy=False)

    def _is_hidden(self, read: Read, value: object) -> bool:
        return self._mode == "usual" and self._hides is not None and self._hides(read, value)

    def _hide(self, read: Read, type: Type, shape: tuple[int, ...] | None) -> Hidden:
        name = read.name.replace(".", "_")
        while any(other.name == name for other in self.hidden):
            name += "_"
        self.hidden[made := Hidden(name, type, shape)] = read
        return made


def _names(source: Source) -> dict[str, bool]:
    """Each name that is not local, and each chain of attributes on one. See `free_mentions`."""
    names: dict[str, bool] = {}
    for name, is_bare in free_mentions(source.definition):
        names[name] = names.get(name, False) or is_bare
    return names


def _has_plain_bounds(value: slice | range) -> bool:
    return all(b is None or type(b) is int for b in (value.start, value.stop, value.step))


def _is_a_plain_key(key: object) -> bool:
    if type(key) is tuple:
        return all(map(_is_a_plain_key, key))
    return (
        type(key) in (str, bool, float)
        or isinstance(key, Enum)
        or (type(key) is int and abs(key) < 2**62)
    )


_NAMING = "__module__", "__qualname__"


def _described(value: Any) -> str:
    """A library's function goes by its public name."""
    module, name = (getattr(value, key, None) if callable(value) else None for key in _NAMING)
    is_named = isinstance(module, str) and isinstance(name, str)
    if not is_named or getattr(sys.modules.get(str(module)), str(name), None) is not value:
        return f"a {type(value).__name__}"
    return ".".join([*takewhile(lambda part: part[:1] != "_", str(module).split(".")), str(name)])


def _is_plain(value: object) -> bool:
    """A subclass may have arithmetic or items of its own."""
    try:
        require_plain_class("", value)
    except ContractError:
        return False
    return True


def _is_implied(read: Read) -> bool:
    """Whether it is an attribute that cannot change while its owner passes its own test."""
    if read.access != "attribute" or read.test not in ("same", "type"):
        return False
    owner = read.holder
    if owner.test in ("form", "cells"):
        return read.key in _FORM or read.expected is BuiltinMethodType
    is_field = isinstance(owner.expected, tuple) and read.key in getattr(
        owner.expected, "_fields", ()
    )
    return owner.test == "same" and (is_field or isinstance(owner.expected, np.ufunc | np.dtype))


def _is_users(function: FunctionType) -> bool:
    """Whether it has a source, outside Python's own library and the installed packages."""
    file = function.__code__.co_filename
    if file.startswith(sysconfig.get_path("stdlib")) or "site-packages" in file:
        return False
    try:
        read_source(function)
    except CompileError:
        return False
    return True


def plain_snapshot(function: FunctionType) -> Snapshot:
    return Capture().of_function(function, None, ())
