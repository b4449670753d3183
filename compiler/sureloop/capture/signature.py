"""A kernel's parameters, read from its annotations."""

import ast
import dataclasses
import inspect
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from types import FunctionType, GenericAlias
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from sureloop.capture.class_names import name_of
from sureloop.capture.classes import is_usable, traits_of
from sureloop.capture.source import Source, read_source
from sureloop.errors import CompileError, Diagnostic, Refusal
from sureloop.language.annotations import (
    ArrayAnnotation,
    In,
    IndexAnnotation,
    InOut,
    Intent,
    Out,
    UpTo,
)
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
_Item = TypeVar("_Item")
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
class Struct:
    """A parameter that is passed in parts, each of which is a parameter of the signature.

    It is an object of the class with the name `kind`, or else an array of records with a dtype.
    """

    name: str
    kind: str
    fields: tuple[str, ...]
    parts: tuple[str, ...]
    dtype: Any = None


@dataclass(frozen=True)
class Returned:
    """How the values that are returned make up the result, where they are not just arrays.

    Each of `items` is the name of a parameter. `lengths` has, for each that is only filled in part,
    the parameter that tells how far.
    """

    kind: str  # the name of a class, or empty for one array
    fields: tuple[str, ...]
    items: tuple[str, ...]
    numbers: tuple[tuple[str, Type], ...]  # those items that are no arrays to Python
    lengths: tuple[tuple[str, str], ...]

    def beside(self, result: _Item, outputs: list[_Item]) -> list[_Item]:
        """With the outputs that a call left off. Numbers come before those, and arrays after."""
        return [result, *outputs] if len(self.numbers) == len(self.items) else [*outputs, result]


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Parameter, ...]
    result: Type | None
    sizes: tuple[str, ...]
    returned: tuple[str, ...] = ()  # the last parameters, if they stand for what the body returns
    structs: tuple[Struct, ...] = field(default=(), repr=False)
    grouping: Returned | None = field(default=None, repr=False)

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

    annotations = annotations_of(function, scope)
    parts = [part for annotation in annotations.values() for part in _parts(annotation)]
    if any(isinstance(p, ArrayAnnotation) or p is In or p is Out or p is InOut for p in parts):
        return True
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    if not all(_is_a_value(annotations.get(name)) for name in parameters):
        return False
    if "return" in annotations:
        return annotations["return"] is None or all(map(_is_a_value, _parts(annotations["return"])))
    try:
        nodes = ast.walk(read_source(function, lines).definition)
    except CompileError:
        return True  # it is reported on first use
    return not any(isinstance(node, ast.Return) and node.value for node in nodes)


def _is_a_value(annotation: object) -> bool:
    """A number, or a struct that cannot change."""
    if fields := fields_of(annotation):
        is_fixed = {"tuple", "frozen"}.intersection(traits_of(annotation))
        return bool(is_fixed) and all(map(type_named, fields.values()))
    return bool(type_named(annotation) or type_variables(annotation))


def fields_of(annotation: Any) -> dict[str, Any]:
    """The annotation of each field of a named tuple or a dataclass."""
    is_struct = is_usable(annotation) and {"tuple", "data"}.intersection(traits_of(annotation))
    try:
        hints = get_type_hints(annotation) if is_struct else {}
    except NameError:
        return {}
    names = (
        getattr(annotation, "_fields", None) or [f.name for f in dataclasses.fields(annotation)]
        if is_struct
        else ()
    )
    return {name: hints.get(name) for name in names}


def type_variables(annotation: object) -> list[TypeVar]:
    """Those that stand for one of a few types of number."""
    parts = (getattr(part, "element", part) for part in _parts(annotation))
    found = (part for part in parts if isinstance(part, TypeVar) and part.__constraints__)
    return [each for each in found if all(map(type_named, each.__constraints__))]


def written_annotations(function: FunctionType) -> dict[str, Any]:
    """From Python 3.14 on, one may name what does not exist. All are then taken as text."""
    try:
        return function.__annotations__
    except NameError:
        library = import_module("annotationlib")
        return dict(library.get_annotations(function, format=library.Format.STRING))


def annotations_of(function: FunctionType, scope: Mapping[str, Any]) -> dict[str, object]:
    """One that cannot be evaluated yet may name what comes later, or is only for a checker."""

    def evaluated(annotation: object) -> object:
        if not isinstance(annotation, str):
            return annotation
        try:
            return eval(annotation, function.__globals__, dict(scope))
        except Exception:
            return ArrayAnnotation(Intent.IN, None, ()) if _OURS.search(annotation) else None

    return {name: evaluated(value) for name, value in written_annotations(function).items()}


def has_structs(annotations: Mapping[str, object]) -> bool:
    """Whether a call's arguments or results differ from those of its signature."""
    parts = _parts(result := annotations.get("return"))
    is_mixed = get_origin(result) is tuple and not all(
        isinstance(p, ArrayAnnotation) for p in parts
    )
    return is_mixed or any(
        fields_of(part)
        or _record_dtype(part)
        or any(isinstance(a, UpTo) for a in getattr(part, "axes", ()))
        for annotation in annotations.values()
        for part in _parts(annotation)
    )


def _record_dtype(annotation: object) -> Any:
    element = annotation.element if isinstance(annotation, ArrayAnnotation) else None
    return element if isinstance(element, np.dtype) and element.names else None


def _with_types(annotation: Any, types: Mapping[object, object]) -> Any:
    if isinstance(annotation, ArrayAnnotation):
        return replace(annotation, element=_with_types(annotation.element, types))
    if get_origin(annotation) is tuple:
        return GenericAlias(tuple, tuple(_with_types(part, types) for part in get_args(annotation)))
    return types.get(annotation, annotation) if isinstance(annotation, TypeVar) else annotation


def _parts(annotation: object) -> tuple[object, ...]:
    return get_args(annotation) if get_origin(annotation) is tuple else (annotation,)


def read_signature(
    function: FunctionType,
    source: Source,
    scope: Mapping[str, Any],
    body_sizes: list[str],
    types: Mapping[object, object],
) -> Signature:
    """`scope` holds the locals that quoted annotations may name."""
    definition = source.definition
    try:
        annotations = inspect.get_annotations(function, locals=dict(scope), eval_str=True)
    except Exception as error:
        message = f"an annotation of {definition.name} cannot be evaluated: {error}"
        raise source.refusal("bad-signature", message, definition, "correct it") from None
    annotations = {name: _with_types(own, types) for name, own in annotations.items()}
    arguments, structs = definition.args, list[Struct]()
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
            annotation = annotations.get(node.arg)
            if fields_of(annotation) or _record_dtype(annotation):
                struct, parts = _struct(
                    source, node, annotation, {*declared, *(p.name for p in parameters)}, function
                )
                structs, parameters = [*structs, struct], parameters + parts
            else:
                parameters.append(_parameter(source, node, annotation, default))
        except Refusal as refused:
            problems += refused.diagnostics
    if problems:
        raise Refusal(problems)
    named = {parameter.name: parameter for parameter in parameters}
    places = {node.arg: node for node in nodes}
    parameters = [
        _divided(source, places[p.name], named) if p.name in places else p for p in parameters
    ]

    result = type_named(annotations.get("return"))
    returned, grouping = _returned(
        source, None if result else annotations.get("return"), {*declared, *named}
    )
    parameters += returned
    extents = [e for p in parameters for e in (*p.axes, p.bound) if e is not None]
    in_domains = [name for p in parameters if p.domain for name in sizes_of(p.domain)]
    sizes = dict.fromkeys([n for e in extents for n in size_names(e)] + in_domains + body_sizes)
    if clash := next((name for name in sizes if name in declared), None):
        message = f"{clash} is both a size and a parameter"
        fix = "drop the parameter: a size is bound from the arrays, or passed by keyword"
        raise source.refusal("bad-signature", message, definition, fix)
    return Signature(
        tuple(parameters),
        result,
        tuple(sizes),
        tuple(p.name for p in returned),
        tuple(structs),
        grouping,
    )


def _fresh(name: str, taken: Collection[str]) -> str:
    return _fresh(name + "_", taken) if name in taken else name


def _struct(
    source: Source, node: ast.arg, annotation: Any, taken: set[str], function: FunctionType
) -> tuple[Struct, list[Parameter]]:
    """The dtype of an array of records goes by its global name."""
    if dtype := _record_dtype(annotation):
        own = {name: (dtype[name].base, dtype[name].shape) for name in dtype.names}
        fields = {
            n: replace(annotation, element=t, axes=annotation.axes + axes)
            for n, (t, axes) in own.items()
        }
        kind = next(
            (name for name, value in function.__globals__.items() if value is dtype), node.arg
        )
        if any(
            dtype.fields[n][1] % t.itemsize or dtype.itemsize % t.itemsize or not t.isnative
            for n, (t, _) in own.items()
        ):
            message = f"{node.arg} has records whose fields are not aligned as C's are"
            raise source.refusal("bad-signature", message, node, "make its dtype with align=True")
    else:
        fields, kind = fields_of(annotation), name_of(annotation)
    parts = []
    for name, own in fields.items():
        taken.add(part := _fresh(f"{node.arg}_{name}", taken))
        if not dtype and not type_named(own):
            message = f"{node.arg}.{name} is not declared to be a number"
            raise source.refusal(
                "bad-signature", message, node, f"annotate it with one of {_TYPES}"
            )
        parts.append(
            _parameter(source, ast.copy_location(ast.arg(part), node), own, inspect.Parameter.empty)
        )
    return Struct(node.arg, kind, tuple(fields), tuple(p.name for p in parts), dtype), parts


def _returned(
    source: Source, annotation: Any, taken: Collection[str]
) -> tuple[list[Parameter], Returned | None]:
    """A result that is more than one number adds parameters, which take what the body returns."""
    node, fields = source.definition.returns, fields_of(annotation)
    if annotation is None or node is None:
        return [], None
    found, numbers, lengths = [], {}, {}

    def add(name: str, part: ArrayAnnotation) -> str:
        stand_in = ast.copy_location(ast.arg(_fresh(name, taken)), node)
        found.append(_parameter(source, stand_in, part, inspect.Parameter.empty))
        return stand_in.arg

    for number, part in enumerate(fields.values() or _parts(annotation) or [None]):
        if type := type_named(part):
            numbers[add(f"result_{number}", ArrayAnnotation(Intent.OUT, part, ()))] = type
        elif (
            not isinstance(part, ArrayAnnotation)
            or part.intent is not Intent.OUT
            or _record_dtype(part)
            or any(isinstance(axis, Domain) for axis in part.axes)
        ):
            message = "a kernel returns numbers and Out arrays of numbers, alone or in a tuple"
            raise source.refusal("bad-signature", message, node, f"write Out[f64, n], or {_TYPES}")
        elif part.axes and isinstance(part.axes[0], UpTo):
            lengths[
                add(f"result_{number}", replace(part, axes=(part.axes[0].limit, *part.axes[1:])))
            ] = ""
        else:
            add(f"result_{number}", part)
    items = tuple(p.name for p in found)
    lengths = {
        name: add(f"{name}_length", ArrayAnnotation(Intent.OUT, int, ())) for name in lengths
    }
    kind = name_of(annotation) if fields else "tuple" * (get_origin(annotation) is tuple)
    grouping = Returned(kind, tuple(fields), items, tuple(numbers.items()), tuple(lengths.items()))
    return found, grouping if numbers or lengths or fields else None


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
        if element.offsets and (len(axes) != 1 or domain):
            raise bad("holds Offsets, which have one axis", "use i64")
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
        if not offsets or not offsets.offsets or offsets.bound is None or offsets.is_written:
            message, fix = (
                f"{problem}, which is no Offsets parameter that is only read",
                "name one that is",
            )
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
