"""A kernel's parameters, read from its annotations."""

import ast
import inspect
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any, get_args, get_origin

from sureloop.capture.source import Source, read_source
from sureloop.errors import CompileError, Diagnostic, Refusal
from sureloop.language.annotations import ArrayAnnotation, In, IndexAnnotation, InOut, Intent, Out
from sureloop.language.domains import Domain, is_never_negative, sizes_of
from sureloop.language.sizes import (
    SIZE_LIMIT,
    Combination,
    Extent,
    as_extent,
    degree,
    is_extent,
    size_names,
)
from sureloop.language.types import I64, Type, type_named

RANK_LIMIT = 16
_OURS = re.compile(r"\b(In|Out|InOut)\[")
_TYPES = "f16 to f64, c64, c128, i8 to i64, u8 to u64, bool, int, float or complex"


@dataclass(frozen=True)
class Parameter:
    """A scalar has no intent. `bound` is that of an `Index` or `Offsets` element.

    `axes` are those of the caller's array. A domain describes the first of them.
    """

    name: str
    type: Type
    intent: Intent | None = None
    axes: tuple[Extent, ...] = ()
    bound: "Extent | None" = None
    offsets: bool = False
    default: complex | None = None
    domain: Domain | None = None

    @property
    def is_written(self) -> bool:
        return self.intent in (Intent.OUT, Intent.INOUT)

    @property
    def is_flat(self) -> bool:
        """Whether it is ragged or packed."""
        return bool(self.domain and self.domain.length is not None)

    @property
    def shape(self) -> tuple[Extent, ...]:
        """The box that the body's indices lie in."""
        return self.domain.shape + self.axes[1:] if self.domain and self.is_flat else self.axes

    @property
    def declared(self) -> str:
        if self.intent is None:
            return str(self.type)
        element = str(self.type).removeprefix("np.")
        if self.bound is not None:
            element = f"{'Offsets' if self.offsets else 'Index'}[{self.bound}]"
        axes = (self.domain, *self.shape[len(self.domain.shape) :]) if self.domain else self.axes
        return f"{self.intent.value}[{', '.join([element, *map(str, axes)])}]"


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Parameter, ...]
    result: Type | None
    sizes: tuple[str, ...]
    returned: tuple[str, ...] = ()  # the last parameters, if they stand for what the body returns

    @property
    def arrays(self) -> tuple[Parameter, ...]:
        return tuple(parameter for parameter in self.parameters if parameter.intent)

    @property
    def spelling(self) -> str:
        """All that a caller sees of it, but for its parameters' names."""
        parts = [p.declared + f" = {p.default}" * (p.default is not None) for p in self.parameters]
        free = f", with the sizes {', '.join(sorted(self.free_sizes))}" * bool(self.free_sizes)
        given = len(parts) - len(self.returned)
        return f"({', '.join(parts[:given])}) -> {', '.join(parts[given:]) or self.result}{free}"

    @property
    def free_sizes(self) -> tuple[str, ...]:
        """The sizes that no array's shape determines."""
        unknown = list(self.sizes)
        axes = [axis for array in self.arrays for axis in array.axes]
        for _ in self.sizes:
            for axis in axes:
                missing = [name for name in unknown if name in size_names(axis)]
                if len(missing) == 1 and degree(axis, missing[0]) == 1:
                    unknown.remove(missing[0])
        return tuple(unknown)


def declares_signature(function: FunctionType, scope: Mapping[str, Any], lines: list[str]) -> bool:
    """Otherwise its types come from its calls, and any annotations are only hints."""

    def evaluated(annotation: object) -> object:
        if not isinstance(annotation, str):
            return annotation
        try:
            return eval(annotation, function.__globals__, dict(scope))
        except Exception:
            # It may name what is defined later, or only for a type checker.
            return ArrayAnnotation(Intent.IN, None, ()) if _OURS.search(annotation) else None

    annotations = {name: evaluated(value) for name, value in function.__annotations__.items()}
    parts = [part for annotation in annotations.values() for part in _parts(annotation)]
    if any(isinstance(p, ArrayAnnotation) or p is In or p is Out or p is InOut for p in parts):
        return True
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    if not all(type_named(annotations.get(name)) for name in parameters):
        return False
    if "return" in annotations:
        return annotations["return"] is None or bool(type_named(annotations["return"]))
    try:
        nodes = ast.walk(read_source(function, lines).definition)
    except CompileError:
        return True  # it is reported on first use
    return not any(isinstance(node, ast.Return) and node.value for node in nodes)


def _parts(annotation: object) -> tuple[object, ...]:
    return get_args(annotation) if get_origin(annotation) is tuple else (annotation,)


def read_signature(
    function: FunctionType, source: Source, scope: Mapping[str, Any], body_sizes: list[str]
) -> Signature:
    """`scope` holds the locals that quoted annotations may name."""
    definition = source.definition
    try:
        annotations = inspect.get_annotations(function, locals=dict(scope), eval_str=True)
    except Exception as error:
        message = f"an annotation of {definition.name} cannot be evaluated: {error}"
        raise source.refusal("bad-signature", message, definition, "correct it") from None
    arguments = definition.args
    if extra := arguments.vararg or arguments.kwarg:
        message = "a kernel takes a fixed list of parameters"
        raise source.refusal("bad-signature", message, extra, "name each one")

    declared = inspect.signature(function, follow_wrapped=False).parameters
    parameters: list[Parameter] = []
    problems: list[Diagnostic] = []
    nodes = arguments.posonlyargs + arguments.args + arguments.kwonlyargs
    for node in nodes:
        try:
            default = declared[node.arg].default
            parameters.append(_parameter(source, node, annotations.get(node.arg), default))
        except Refusal as refused:
            problems += refused.diagnostics
    if problems:
        raise Refusal(problems)
    named = {parameter.name: parameter for parameter in parameters}
    parameters = [_divided(source, node, named) for node in nodes]

    result = type_named(annotations.get("return"))
    returned = [] if result else _returned(source, annotations.get("return"), declared)
    parameters += returned
    extents = [e for p in parameters for e in (*p.axes, p.bound) if e is not None]
    in_domains = [name for p in parameters if p.domain for name in sizes_of(p.domain)]
    sizes = dict.fromkeys([n for e in extents for n in size_names(e)] + in_domains + body_sizes)
    if clash := next((name for name in sizes if name in declared), None):
        message = f"{clash} is both a size and a parameter"
        fix = "drop the parameter: a size is bound from the arrays, or passed by keyword"
        raise source.refusal("bad-signature", message, definition, fix)
    return Signature(tuple(parameters), result, tuple(sizes), tuple(p.name for p in returned))


def _returned(source: Source, annotation: object, taken: Collection[str]) -> list[Parameter]:
    """`-> Out[...]`, or a tuple of those, adds parameters that take what the body returns."""
    node, parts, found = source.definition.returns, _parts(annotation), []
    if annotation is None or node is None:
        return []
    for number, part in enumerate(parts or [None]):
        is_plain = isinstance(part, ArrayAnnotation) and part.intent is Intent.OUT
        if not is_plain or any(isinstance(axis, Domain) for axis in getattr(part, "axes", ())):
            message = "a kernel returns a scalar, an Out array or a tuple of Out arrays"
            raise source.refusal("bad-signature", message, node, f"write Out[f64, n], or {_TYPES}")
        name = f"result_{number}"
        while name in taken:
            name += "_"
        stand_in = ast.copy_location(ast.arg(name), node)
        found.append(_parameter(source, stand_in, part, inspect.Parameter.empty))
    return found


def _parameter(source: Source, node: ast.arg, annotation: object, default: Any) -> Parameter:
    def bad(problem: str, fix: str) -> Refusal:
        return source.refusal("bad-signature", f"{node.arg} {problem}", node, fix)

    def extent(value: Any) -> Extent:
        if not is_extent(value) or (isinstance(value, int) and not 0 <= value < SIZE_LIMIT):
            fix = 'use a non-negative integer, or a formula in sl.sizes("n m")'
            raise bad(f"has {value!r} where a size belongs", fix)
        return as_extent(value)

    has_default = default is not inspect.Parameter.empty
    if not isinstance(annotation, ArrayAnnotation):
        scalar = type_named(annotation)
        if scalar is None:
            problem = "has no annotation" if annotation is None else "has an unsupported type"
            raise bad(problem, f"write In[f64, n], Out[...] or InOut[...], or one of {_TYPES}")
        given = type_named(type(default))
        if has_default and not (given and scalar.takes_kind(given.kind)):
            raise bad(f"is {scalar}, but its default is {default!r}", "give a number of that type")
        return Parameter(node.arg, scalar, default=default if has_default else None)

    intent, element = annotation.intent, annotation.element
    if has_default and not (default is None and intent is Intent.OUT):
        raise bad("is an array with a default", "remove the default")
    domain = next((axis for axis in annotation.axes[:1] if isinstance(axis, Domain)), None)
    written = annotation.axes[bool(domain) :]
    if any(isinstance(axis, Domain) for axis in written):
        raise bad("has a domain after another axis", "put it first, or give the domain that axis")
    if len(written) + (len(domain.shape or ("", *domain.dividers)) if domain else 0) > RANK_LIMIT:
        raise bad(f"has more than {RANK_LIMIT} axes", "merge some of them")
    if domain:
        written = (domain.shape if domain.length is None else (domain.length,)) + written
    axes = tuple(map(extent, written))
    if isinstance(element, IndexAnnotation):
        if element.offsets and (intent is not Intent.IN or len(axes) != 1 or domain):
            raise bad("holds Offsets, which are read-only and have one axis", "use In, or i64")
        bound = extent(element.bound)
        return Parameter(node.arg, I64, intent, axes, bound, element.offsets, domain=domain)
    if (stored := type_named(element)) is None:
        raise bad("has an unsupported element type", f"use Index, Offsets or one of {_TYPES}")
    return Parameter(node.arg, stored.strong, intent, axes, domain=domain)


def _divided(source: Source, node: ast.arg, named: Mapping[str, Parameter]) -> Parameter:
    """A ragged array takes its rows and its length from the offsets that it names."""
    array, shape = named[node.arg], list[Extent]()
    if not array.domain or not array.domain.dividers:
        return array
    for name in array.domain.dividers:
        offsets, problem = named.get(name), f"{array.name} is divided by {name}"
        if not offsets or not offsets.offsets or offsets.bound is None:
            message, fix = f"{problem}, which is no Offsets parameter", "name one that is"
            raise source.refusal("bad-signature", message, node, fix)
        rows = _one_less(offsets.axes[0])
        if rows is None or shape[-1:] not in ([], [rows]):
            wanted = f"{shape[-1] if shape else 'n'} + 1"
            message = f"{problem}, whose length must be its number of rows plus 1"
            raise source.refusal("bad-signature", message, node, f"give {name} the axis {wanted}")
        shape[-1:] = rows, offsets.bound
    domain = replace(array.domain, shape=tuple(shape), length=shape[-1])
    return replace(array, axes=(shape[-1], *array.axes), domain=domain)


def _one_less(length: Extent) -> "Extent | None":
    match length:
        case int() if length:
            return length - 1
        case Combination("+", rows, 1) | Combination("+", 1, rows) if is_never_negative(rows):
            return rows
    return None
