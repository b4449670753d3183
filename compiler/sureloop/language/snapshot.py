"""Everything that a kernel means, frozen: its source, and the value of each outside name.

The frontend sees nothing but a snapshot, so a snapshot's digest is a complete cache key.
"""

import ast
import builtins
import hashlib
import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from sureloop.errors import ContractError
from sureloop.language.binding import Binding
from sureloop.language.derivatives import Derivative, derived_signature
from sureloop.language.foreign import Foreign
from sureloop.language.forms import Fixed
from sureloop.language.groups import like
from sureloop.language.numba import NumbaHelper, numba_helper, without_numba
from sureloop.language.signature import Signature, declares_signature, read_signature
from sureloop.language.sizes import Formula, size_names
from sureloop.language.source import Source, current_lines, read_source
from sureloop.language.types import type_named

_LIBRARIES = ("builtins", "cmath", "math", "numpy", "sureloop")


@dataclass(frozen=True)
class Options:
    fast: bool = False
    wrap: bool = False
    strict: bool = False
    equations: bool = False  # the body is a recurrence's
    order: int | None = None  # the seed of a random order for its reference
    derivatives: tuple[Derivative, ...] = ()  # taken of the body, one after another
    foreign: Foreign | None = None


@dataclass(eq=False)
class Definition:
    """A function that was marked as a kernel, as it stood at that moment."""

    function: FunctionType
    options: Options
    scope: Mapping[str, Any]
    fast_paths: Mapping[str, "Definition"] = field(default_factory=dict)  # by their conditions
    lines: list[str] = field(init=False)
    is_declared: bool = field(init=False)

    def __post_init__(self) -> None:
        self.lines = current_lines(self.function)
        self.is_declared = self.options.equations or declares_signature(
            self.function, self.scope, self.lines
        )


@dataclass(frozen=True)
class Unusable:
    """An outside name that a kernel cannot use, and what it is."""

    description: str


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
    numba: NumbaHelper | None = None  # of a helper that has one of Numba's decorators

    def derived(self, derivative: Derivative) -> "Snapshot":
        assert self.signature and self.options
        options = replace(self.options, derivatives=(*self.options.derivatives, derivative))
        signature, _ = derived_signature(self.signature, derivative)
        primal = replace(self, fast_paths=())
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
        return list(dict.fromkeys(_sizes_in((*self.outside.values(), *self.defaults.values()))))

    @cached_property
    def digest(self) -> str:
        source = self.source
        parts = [Path(source.file).name, source.definition.lineno, source.text, self.signature]
        parts += [self.binding] if self.binding else []
        parts += [self.numba] if self.numba else []
        parts += [self.primal.digest] if self.primal else []
        parts += [(condition, path.digest) for condition, path in self.fast_paths]
        values = [(name, spell(v)) for name, v in (*self.outside.items(), *self.defaults.items())]
        return hashlib.sha256(repr([parts, self.options, values]).encode()).hexdigest()


def take_snapshot(definition: Definition) -> Snapshot:
    try:
        return _Camera().take(definition.function, definition)
    except RecursionError:
        source = read_source(definition.function, definition.lines)
        message, fix = f"{source.definition.name} is nested too deeply", "merge some of its calls"
        raise source.refusal("too-large", message, source.definition, fix) from None


def plain_snapshot(function: FunctionType) -> Snapshot:
    return _Camera().take(function, None)


def fixed(name: str, value: object) -> Fixed:
    """An argument that is neither an array nor a number."""
    frozen = _Camera().freeze(value)
    if isinstance(frozen, Unusable | Formula):
        fix = "pass arrays, numbers, tuples, named tuples, strings, dtypes, functions or None"
        raise ContractError(
            f"{name} is a {type(value).__name__}, which a kernel cannot take; {fix}"
        )
    return Fixed(spell(frozen), value, frozen)


class _Camera:
    def __init__(self) -> None:
        self.taken: dict[tuple[FunctionType, Definition | None], Snapshot | Unusable] = {}

    def take(self, function: FunctionType, kernel: Definition | None) -> Snapshot:
        self.taken[function, kernel] = Unusable("a recursive function")
        source = read_source(function, kernel.lines if kernel else None)
        named = _outside(function, source)
        if kernel and kernel.options.foreign:  # its body is any Python, and is never compiled
            read = {dotted_name(node) for test in source.opening for node in ast.walk(test)}
            named = {n: v for n, v in named.items() if n in read or isinstance(v, Formula)}
        outside = {name: self.freeze(value) for name, value in named.items()}
        defaults = {
            name: self.freeze(parameter.default)
            for name, parameter in inspect.signature(
                function, follow_wrapped=False
            ).parameters.items()
            if parameter.default is not parameter.empty
        }
        signature = None
        if kernel and kernel.is_declared:
            sizes = [name for value in outside.values() for name in _sizes_in(value)]
            signature = read_signature(function, source, kernel.scope, sizes)
        options = replace(kernel.options, derivatives=()) if kernel else None
        paths = (kernel.fast_paths if kernel else {}).items()
        fast_paths = tuple((when, self.take(path.function, path)) for when, path in paths)
        snapshot = Snapshot(
            function, source, outside, defaults, signature, options, fast_paths=fast_paths
        )
        for derivative in kernel.options.derivatives if kernel else ():
            snapshot = snapshot.derived(derivative)
        self.taken[function, kernel] = snapshot
        return snapshot

    def freeze(self, value: Any) -> object:
        numba = numba_helper(value)
        if isinstance(numba, str):
            return Unusable(numba)
        value = without_numba(value)
        kernel = vars(value).get("_definition") if hasattr(value, "__dict__") else None
        if isinstance(kernel, Definition):
            return self.taken.get((kernel.function, kernel)) or self.take(kernel.function, kernel)
        if value is None or isinstance(value, Formula | Unusable | np.dtype) or type(value) is str:
            return value
        if type_named(type(value)) or type_named(value) or library_name(value):
            return value
        if isinstance(value, FunctionType):
            if value.__name__ == "<lambda>" or inspect.iscoroutinefunction(value):
                return Unusable("a function that is not written with a plain def")
            helper = self.taken.get((value, None)) or self.take(value, None)
            if numba and isinstance(helper, Snapshot):
                return replace(helper, numba=numba)
            return helper
        if isinstance(value, tuple | list):
            return like(value, map(self.freeze, value))
        if type(value) is np.ndarray and type_named(value.dtype):
            return value.astype(value.dtype.newbyteorder("="), order="C")
        if isinstance(value, int):
            return int(value)
        return Unusable(f"a {type(value).__name__}")


def library_name(value: object) -> str | None:
    """The name of a function or class of Python, NumPy or sureloop, such as `numpy.exp`."""
    if value is np.mgrid or value is np.ogrid:
        return "numpy.mgrid" if value is np.mgrid else "numpy.ogrid"
    name, owner = getattr(value, "__name__", None), getattr(value, "__self__", None)
    if not callable(value) or not isinstance(name, str):
        return None
    if isinstance(owner, np.ufunc):
        return (ufunc := library_name(owner)) and f"{ufunc}.{name}"
    for home in ("numpy", "numpy.linalg", "numpy.lib.stride_tricks", "scipy.special"):
        if home in sys.modules and vars(sys.modules[home]).get(name) is value:
            return f"{home}.{name}"
    module = str(getattr(value, "__module__", ""))
    library = module.partition(".")[0]
    if (
        not isinstance(owner, ModuleType | None)
        or library not in _LIBRARIES
        or ".prelude." in module
    ):
        return None
    # NumPy's other modules have functions of the same names that do other things.
    return f"{module if library == 'numpy' else library}.{name}"


def dotted_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        base = dotted_name(node.value)
        return base and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _outside(function: FunctionType, source: Source) -> dict[str, object]:
    """Look up each name that is not local, and each chain of attributes on one."""
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    own = assigned_names(source.definition.body) + list(
        inspect.signature(function, follow_wrapped=False).parameters
    )
    found: dict[str, object] = {}
    for statement in source.definition.body:
        for node in ast.walk(statement):
            if (name := dotted_name(node)) is None or name in found:
                continue
            root, *attributes = name.split(".")
            if root in own:
                continue
            try:
                if root in cells:
                    value = cells[root].cell_contents
                elif root in function.__globals__:
                    value = function.__globals__[root]
                else:
                    value = getattr(builtins, root)
                for attribute in attributes:
                    value = getattr(value, attribute)
            except (AttributeError, ValueError):
                continue
            found[name] = value
    return found


def assigned_names(block: list[ast.stmt]) -> list[str]:
    """The names that a block binds in its function's scope."""
    names: dict[str, None] = {}
    pending: list[ast.AST] = list(reversed(block))
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names[node.id] = None
        elif not isinstance(node, ast.comprehension):
            pending += ast.iter_child_nodes(node)
    return list(names)


def _sizes_in(value: object) -> list[str]:
    if isinstance(value, Snapshot) and value.signature is None:
        return value.sizes_named
    if isinstance(value, tuple):
        return [name for item in value for name in _sizes_in(item)]
    return size_names(value) if isinstance(value, Formula) else []


def spell(value: object) -> object:
    if isinstance(value, Snapshot):
        return value.digest
    if isinstance(value, tuple):
        return [type(value).__name__, getattr(value, "fields", ()), *map(spell, value)]
    if isinstance(value, np.ndarray | np.generic):
        return type(value).__name__, value.dtype.name, value.shape, value.tobytes()
    return library_name(value) or repr(value)
