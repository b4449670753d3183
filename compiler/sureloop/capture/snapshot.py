"""Everything that a kernel means, frozen: its source, and the value of each outside name.

The frontend sees nothing but a snapshot, so a snapshot's digest is a complete cache key.
"""

import ast
import bisect
import builtins
import collections
import copy
import functools
import hashlib
import heapq
import itertools
import operator
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from sureloop.capture.binding import Binding
from sureloop.capture.classes import Factory, Method, UserClass
from sureloop.capture.derivatives import Derivative, derived_signature
from sureloop.capture.foreign import Foreign, ForeignFile
from sureloop.capture.numba import NumbaHelper
from sureloop.capture.signature import Signature, declares_signature, written_annotations
from sureloop.capture.source import Source, current_lines
from sureloop.capture.watch import Hidden
from sureloop.language.sizes import Formula, size_names

_LIBRARIES = ("builtins", "cmath", "math", "numpy", "sureloop")
# C defines most of these, in modules of other names.
_STANDARD = {
    id(value): f"{module.__name__}.{name}"
    for module in (heapq, bisect, itertools, operator, functools, collections, copy)
    for name, value in vars(module).items()
    if callable(value) and name[0] != "_" and name in getattr(module, "__all__", vars(module))
    if getattr(builtins, name, None) is not value
}
_STANDARD |= {id(vars(np)[name]): f"numpy.{name}" for name in ("mgrid", "ogrid", "r_", "c_")}
_BINDERS = ast.FunctionDef | ast.ExceptHandler | ast.MatchAs | ast.MatchStar


@dataclass(frozen=True)
class Options:
    fast: bool = False
    wrap: bool = False
    strict: bool = False
    equations: bool = False  # the body is a recurrence's
    order: int | None = None  # the seed of a random order for its reference
    derivatives: tuple[Derivative, ...] = ()  # taken of the body, one after another
    foreign: Foreign | None = None
    on_gpu: bool = field(default=False, repr=False)  # so routines are read as plain loops
    proofs: ForeignFile | None = field(default=None, repr=False)


@dataclass(eq=False)
class Definition:
    """A function that was marked as a kernel, as it stood at that moment."""

    function: FunctionType
    options: Options
    scope: Mapping[str, Any]
    fast_paths: Mapping[str, "Definition"] = field(default_factory=dict)  # by their conditions
    dispatcher: Any = None  # what one of Numba's decorators made of the function
    spec: Any = None  # the formula that it should equal
    types: Mapping[object, object] = field(default_factory=dict)  # of each type variable
    lines: list[str] = field(init=False)
    is_declared: bool = field(init=False)
    # What each number and table was at first, and which have changed since, by the path to them.
    first_values: dict[object, object] = field(init=False, default_factory=dict)
    changed: set[object] = field(init=False, default_factory=set)

    def __post_init__(self) -> None:
        self.lines = current_lines(self.function)
        is_numbas = getattr(self.dispatcher, "_helper", None)  # which ignores annotations
        self.is_declared = self.options.equations or (
            not is_numbas and declares_signature(as_it_is(self.function), self.scope, self.lines)
        )


@dataclass(frozen=True)
class Unusable:
    """An outside name that a kernel cannot use, and what it is."""

    description: str


@dataclass(frozen=True, eq=False)
class Forward:
    """A function that reaches itself, where it does so. `taken` gains its snapshot."""

    name: str
    taken: list["Snapshot"] = field(repr=False)
    numba: NumbaHelper | None = None

    @cached_property
    def snapshot(self) -> "Snapshot":
        return replace(self.taken[0], numba=self.numba) if self.numba else self.taken[0]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A plain function has no signature and no options. A binding gives an inferred signature."""

    function: FunctionType
    source: Source
    outside: Mapping[str, object]  # by dotted name
    defaults: Mapping[str, object]
    signature: Signature | None
    options: Options | None
    binding: Binding | None = None
    primal: "Snapshot | None" = None  # what it is a derivative of
    fast_paths: tuple[tuple[str, "Snapshot"], ...] = ()  # each with its condition
    spec: object = None  # its specification, frozen as a global is
    spec_function: Any = None  # and as it was given
    numba: NumbaHelper | None = None  # of a helper that has one of Numba's decorators
    dispatcher: Any = None  # what that decorator made, which is what Python calls
    unread: str = ""  # a digest of what a foreign function's body, which is never compiled, uses
    classes: Mapping[str, UserClass] = field(default_factory=dict)  # all that a kernel reaches

    def derived(self, derivative: Derivative) -> "Snapshot":
        assert self.signature and self.options
        options = replace(self.options, derivatives=(*self.options.derivatives, derivative))
        signature, _ = derived_signature(self.signature, derivative)
        primal = replace(self, fast_paths=(), spec=None)
        return replace(primal, signature=signature, options=options, binding=None, primal=primal)

    def bound(self, binding: Binding) -> "Snapshot":
        return replace(self, signature=binding.signature, binding=binding)

    @property
    def name(self) -> str:
        if self.primal and self.options:
            return self.primal.name + self.options.derivatives[-1].suffix
        return self.source.definition.name

    @cached_property
    def sizes_named(self) -> list[str]:
        return list(dict.fromkeys(sizes_in((*self.outside.values(), *self.defaults.values()))))

    @cached_property
    def is_closed(self) -> bool:
        return is_closed((*self.outside.values(), *self.defaults.values()))

    @cached_property
    def digest(self) -> str:
        source = self.source
        # The text is whole lines, which several lambdas may share.
        start = source.definition.lineno, source.definition.col_offset
        parts: list[object] = [Path(source.file).name, start, source.text, self.signature]
        parts += [self.binding] if self.binding else []
        parts += (
            [own.structs, own.grouping]
            if (own := self.signature) and (own.structs or own.grouping)
            else []
        )
        parts += [self.numba] if self.numba else []
        parts += ["on a GPU"] if self.options and self.options.on_gpu else []
        parts += [self.options.proofs] if self.options and self.options.proofs else []
        parts += [self.unread] if self.unread else []
        parts += [key_of((*self.classes.items(),))] if self.classes else []
        parts += [self.primal.digest] if self.primal else []
        parts += [(condition, path.digest) for condition, path in self.fast_paths]
        parts += [key_of(self.spec)] if self.spec is not None else []
        values = [[(n, key_of(v)) for n, v in own.items()] for own in (self.outside, self.defaults)]
        return hashlib.sha256(repr([parts, self.options, values]).encode()).hexdigest()


def as_it_is(function: FunctionType) -> FunctionType:
    """A copy with the present code and defaults, which claims no other function's parameters."""
    code, defaults = function.__code__, function.__defaults__
    made = FunctionType(code, function.__globals__, None, defaults, function.__closure__)
    made.__kwdefaults__ = function.__kwdefaults__ and dict(function.__kwdefaults__)
    functools.update_wrapper(made, function, updated=())
    made.__annotations__ = written_annotations(function)
    return made


def library_name(value: object) -> str | None:
    """The name of a function or class of Python, NumPy or sureloop, such as `numpy.exp`."""
    if standard := _STANDARD.get(id(value)):
        return standard
    if not callable(value) or not isinstance(name := getattr(value, "__name__", None), str):
        return None
    if (random := sys.modules.get("numpy.random")) and vars(random).get(name) is value:
        return f"numpy.random.{name}"
    owner = getattr(value, "__self__", None)
    # A wrapper takes the name and module of what it wraps, but not its type or its globals.
    maker = type(value).__module__
    if isinstance(value, FunctionType):
        maker = value.__globals__.get("__name__", "")
    if not isinstance(value, type) and str(maker).partition(".")[0] not in (*_LIBRARIES, "scipy"):
        return None
    if isinstance(value, np.vectorize):
        return None
    if isinstance(owner, np.ufunc):
        return (ufunc := library_name(owner)) and f"{ufunc}.{name}"
    for home in (
        "numpy",
        "numpy.linalg",
        "numpy.lib.stride_tricks",
        "scipy.special",
        "scipy.linalg",
    ):
        if home in sys.modules and vars(sys.modules[home]).get(name) is value:
            return f"{home}.{name}"
    module = str(getattr(value, "__module__", ""))
    library = module.partition(".")[0]
    if (
        not isinstance(owner, ModuleType | None)
        or library not in _LIBRARIES
        or ".prelude." in module
        or module.startswith(("sureloop.numba.", "sureloop.language.counters"))
    ):
        return None
    if getattr(value, "__wrapped__", value) is not value and not _is_at_home(value, module):
        return None
    # NumPy's other modules have functions of the same names that do other things.
    return f"{module if library == 'numpy' else library}.{name}"


def _is_at_home(value: Any, module: str) -> bool:
    return getattr(sys.modules.get(module), value.__name__, None) is value


def dotted_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        base = dotted_name(node.value)
        return base and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def assigned_names(block: list[ast.stmt]) -> list[str]:
    """The names that a block binds in its function's scope."""
    names: dict[str, None] = {}
    pending: list[ast.AST] = list(reversed(block))
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names[node.id] = None
        elif isinstance(node, _BINDERS) and node.name:
            names[node.name] = None
        if isinstance(node, ast.comprehension):
            pending += node.iter, *node.ifs
        elif not isinstance(node, ast.FunctionDef | ast.Lambda):
            pending += ast.iter_child_nodes(node)
    return list(names)


def parameters_of(definition: ast.FunctionDef | ast.Lambda) -> list[str]:
    given = definition.args
    listed = *given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg
    return [each.arg for each in listed if each]


def free_mentions(definition: ast.FunctionDef | ast.Lambda) -> list[tuple[str, bool]]:
    """Each name that it does not bind, and each chain of attributes on one, breadth first.

    Each comes with whether it is used as it is, and not only for an attribute.
    """
    body: list[ast.stmt] = (
        definition.body if isinstance(definition.body, list) else [ast.Expr(definition.body)]
    )
    shared = {n for s in body for p in ast.walk(s) if isinstance(p, ast.Global) for n in p.names}
    shared |= {name for s in body if isinstance(s, ast.Nonlocal) for name in s.names}
    own, found = {*assigned_names(body), *parameters_of(definition)} - shared, []
    for statement in body:
        pending = collections.deque[tuple[ast.AST, bool]]([(statement, True)])
        while pending:
            node, is_bare = pending.popleft()
            found += [(name, is_bare)] if (name := dotted_name(node)) else []
            children = list(ast.iter_child_nodes(node))
            if isinstance(node, ast.FunctionDef | ast.Lambda):
                found += free_mentions(node)
                children = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
                children += getattr(node, "decorator_list", [])
            pending += ((child, not isinstance(node, ast.Attribute)) for child in children)
    return [mention for mention in found if mention[0].partition(".")[0] not in own]


def sizes_in(value: object) -> list[str]:
    if isinstance(value, Snapshot) and value.signature is None:
        return value.sizes_named
    if isinstance(value, tuple):
        return [name for item in value for name in sizes_in(item)]
    return size_names(value) if isinstance(value, Formula) else []


def is_closed(value: object) -> bool:
    """Whether it uses none of a kernel's sizes, and no global that is passed at each call."""
    if isinstance(value, tuple):
        return all(map(is_closed, value))
    return (
        value.is_closed
        if isinstance(value, Snapshot)
        else not isinstance(value, Hidden | Formula | Forward)
    )


def spell(value: object) -> object:
    if isinstance(value, Snapshot):
        return value.digest
    if isinstance(value, tuple):
        return [*_kind_of(value), *map(spell, value)]
    if isinstance(value, np.ndarray | np.generic):
        return type(value).__name__, value.dtype.name, value.shape, value.tobytes()
    return library_name(value) or repr(value)


def _kind_of(group: tuple[object, ...]) -> list[object]:
    tag = getattr(group, "tag", None)
    return [type(group).__name__, getattr(group, "fields", ()), *[tag] * bool(tag)]


def key_of(value: object) -> object:
    """Like `spell`, but short for a large array, and it tells one NaN from another."""
    if isinstance(value, tuple):
        return [*_kind_of(value), *map(key_of, value)]
    if isinstance(value, UserClass | Method | Factory):
        parts = (tuple(v.items()) if isinstance(v, dict) else v for v in vars(value).values())
        return key_of(tuple(parts))
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, float | complex):
        return type(value).__name__, np.asarray(value).tobytes()
    return spell(value)
