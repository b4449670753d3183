"""The user's classes: named tuples, dataclasses, enums and plain classes.

An object is held by its parts for as long as nothing changes it or keeps it. Otherwise it is on
the heap, where each attribute has regions of its own.
"""

from __future__ import annotations

import ast
import dataclasses
import inspect
from collections.abc import Mapping
from functools import partial

from sureloop.capture import schemas
from sureloop.capture.class_names import class_named, name_of, shown_class
from sureloop.capture.classes import ClassRef, Factory, Method, UserClass
from sureloop.capture.groups import OfClass, Opaque, Record, like, opaque
from sureloop.capture.snapshot import Snapshot, parameters_of
from sureloop.frontend.building.conversions import convert, select
from sureloop.frontend.building.tags import Bound, Words, entry_of, is_a, tag_of
from sureloop.frontend.building.values import NONE, NUMBERS, Static, Unreached, Value, describe
from sureloop.frontend.flow import array_choices, joins
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays
from sureloop.frontend.numbers import unions
from sureloop.frontend.objects import fields, words
from sureloop.frontend.objects.fields import Referent, referent
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import Type

CELL = "object"  # the class of what holds a `nonlocal` name
_NO_ATTRIBUTES = schemas.Group((), "object")


def class_name(value: Value) -> str:
    """Empty unless it is of one of the user's classes."""
    if isinstance(value, Record):
        return str(value.tag)
    if tag := tag_of(value, OfClass):
        return tag.name
    if is_a(value, schemas.Symbols):
        return str(value.tag.schema.family)
    return entry.kind if (entry := entry_of(value)) and entry.form == "object" else ""


def class_of(frame: Frame, value: Value) -> UserClass:
    return frame.unit.classes.get(class_name(value)) or UserClass()


def method_of(frame: Frame, value: Value, name: str) -> Value | None:
    member = class_of(frame, value).members.get(name)
    return frame.thaw(member.function, name) if isinstance(member, Method) else None


def symbol(frame: Frame, family: str, number: Expr) -> Opaque:
    return opaque(Words(schemas.Symbols(family), frame.unit.typing.classes), [number])


def construct(
    frame: Frame, name: str, positional: list[Value], keywords: dict[str, Value], node: ast.AST
) -> Value:
    if not (kind := frame.unit.classes.get(name)):
        message = f"a kernel cannot make a {shown_class(name)}"
        raise frame.refuse(
            "unsupported", message, node, "use a plain class, a dataclass or a named tuple"
        )
    if "enum" in kind.traits and len(positional) == 1:
        return _member_with(frame, name, frame.hold(positional[0]), node)
    if isinstance(start := kind.members.get("__init__"), Method):
        made = _new(frame, name, _set_first(start.function, kind), node)
        frame.call(frame.thaw(start.function, "__init__"), [made, *positional], node, keywords)
        return made
    given = _field_values(frame, name, positional, keywords, node)
    if "tuple" in kind.traits:
        return Record(given.values()).having(tag=name, fields=tuple(given))
    origin = frame.unit.typing.origin(frame.place(node))
    if "frozen" in kind.traits or (origin and "data" in kind.traits):
        made = opaque(OfClass(name), given.values(), given).having(
            origin=None if "frozen" in kind.traits else origin
        )
    else:
        kept = {field: words.storable(frame, value, node) for field, value in given.items()}
        made = _new(frame, name, set(kept), node)
        for field, value in kept.items():
            _store(referent(frame, made, node), field, value)
    if finish := method_of(frame, made, "__post_init__"):
        frame.call(finish, [made := frame.hold(made)], node)  # type: ignore[assignment]
    return made


def _field_values(
    frame: Frame, name: str, positional: list[Value], keywords: Mapping[str, Value], node: ast.AST
) -> dict[str, Value]:
    kind = frame.unit.classes[name]
    try:
        given = inspect.signature(class_named(name)).bind(*positional, **keywords).arguments
    except TypeError as error:
        message = f"wrong arguments for {shown_class(name)}: {error}"
        raise frame.refuse("bad-call", message, node, "match its fields") from None
    if unknown := given.keys() - {*kind.fields}:
        message = f"{min(unknown)} of {shown_class(name)} is not a field"
        raise frame.refuse("unsupported", message, node, "make it one, or write __init__")
    found = {field: frame.hold(value) for field, value in given.items()}
    for number, (field, default) in enumerate(kind.defaults.items()):
        if field not in found and isinstance(default, Factory):
            own = ast.copy_location(ast.Call(ast.Name(field), [], []), node)
            vars(own).update(vars(node), func=own.func, args=[], keywords=[], copy=number + 1)
            found[field] = frame.hold(frame.call(frame.thaw(default.function, field), [], own))
        elif field not in found:
            found[field] = frame.thaw(default, field)
    return {field: found[field] for field in kind.fields if field in found}


def _new(frame: Frame, name: str, surely_set: set[str], node: ast.AST) -> Opaque:
    made = fields.new(frame, "object", name, node, _NO_ATTRIBUTES)
    own = referent(frame, made, node)
    unset = tuple(field for field in getattr(own.item, "fields", ()) if field not in surely_set)
    own.widen(schemas.Group((schemas.UNSET,) * len(unset), "object", unset))
    return made


def _set_first(function: object, kind: UserClass) -> set[str]:
    """The attributes that `__init__` surely sets, before anything could miss them."""
    if not isinstance(function := getattr(function, "snapshot", function), Snapshot):
        return set()
    definition = function.source.definition
    me = parameters_of(definition)[0]

    def is_safe(node: ast.AST, known: set[str]) -> bool:
        parts = list(ast.walk(node))
        uses = [p for p in parts if isinstance(p, ast.Name) and p.id in (me, "super")]
        own = [p for p in parts if isinstance(p, ast.Attribute) and p.value in uses]
        updated = [p.target for p in parts if isinstance(p, ast.AugAssign)]
        read = {p.attr for p in own if not isinstance(p.ctx, ast.Store) or p in updated}
        has_setter = any(isinstance(kind.members.get(p.attr), Method) for p in own)
        leaves = any(isinstance(p, ast.Return) for p in parts)
        return len(own) == len(uses) and read <= known and not has_setter and not leaves

    def scan(block: list[ast.stmt], known: set[str]) -> tuple[set[str], bool]:
        for node in block:
            if isinstance(node, ast.If) and is_safe(node.test, known):
                (first, goes_on), (second, also) = scan(node.body, known), scan(node.orelse, known)
                known = first & second
                if goes_on and also:
                    continue
                return known, False
            if not is_safe(node, known):
                return known, False
            is_plain = (
                isinstance(node, ast.Assign) or isinstance(node, ast.AnnAssign) and node.value
            )
            targets = (p for p in ast.walk(node) if is_plain and isinstance(p, ast.Attribute))
            known = known | {
                p.attr
                for p in targets
                if isinstance(p.ctx, ast.Store) and getattr(p.value, "id", "") == me
            }
        return known, True

    return scan(definition.body, set())[0]


def _member_with(frame: Frame, name: str, value: Value, node: ast.AST) -> Value:
    if class_name(value) == name:
        return value
    number = position_in(frame, frame.thaw(frame.unit.classes[name].values, name), value, node)
    guard = frame.raising("ValueError", f"{frame.at(node).text} names a member", node)
    frame.require(build.compare("ge", number, 0), guard)
    return symbol(frame, name, number)


def position_in(frame: Frame, items: Value, wanted: Value, node: ast.AST) -> Expr:
    """Of the first item of a tuple that equals it, or else -1."""
    assert isinstance(items, tuple)
    found = build.integer(-1)
    for number, item in reversed(list(enumerate(items))):
        test = frame.truth(frame.operate("eq", item, wanted, node), node)
        found = frame.builder.hold(select(test, build.integer(number), found))
    return frame.builder.pin(found, "position")


def enum_part(frame: Frame, member: Opaque, name: str, node: ast.AST) -> Value:
    """Its `value` or its `name`."""
    family = member.tag.schema.family
    frozen = frame.unit.classes[family].values
    parts = frame.thaw(
        frozen if name == "value" else tuple(m.name for m in class_named(family)), name
    )
    assert isinstance(parts, tuple)
    if all(
        isinstance(part, Static) and isinstance(part.value, str) for part in parts
    ) and not isinstance(member[0], ir.Const):
        parts = tuple(
            symbol(frame, "", words.words_of(frame, schemas.Symbols(""), part, node)[0])
            for part in parts
        )
    return arrays.pick(frame, parts, member[0], node, array_choices.guessed)


def _as_declared(frame: Frame, owner: Value, name: str, value: Value, node: ast.AST) -> Value:
    type, at = class_of(frame, owner).declared.get(name), frame.at(node)
    if not isinstance(type, Type) or not isinstance(value, NUMBERS):
        return value
    options = [
        (test, convert(own, own.type.strong, at)) for test, own in unions.alternatives(value)
    ]
    number = unions.first_of([(test, convert(own, type, at, wraps=True)) for test, own in options])
    return convert(number, type.python, at) if type.python.strong == type else number


def attribute(frame: Frame, owner: Value, name: str, node: ast.AST) -> Value:
    """Python may have given an attribute of a jitclass a number of another type."""
    return _as_declared(frame, owner, name, _attribute(frame, owner, name, node), node)


def _attribute(frame: Frame, owner: Value, name: str, node: ast.AST) -> Value:
    member = class_of(frame, owner).members.get(name, ...)
    if isinstance(member, Method) and member.binds == "property":
        return frame.call(frame.thaw(member.function, name), [owner], node)
    inherited = partial(_inherited, frame, owner, name, node)
    if member is not ... and isinstance(owner, Record):  # it hides any field of its name
        return inherited()
    if is_a(owner, schemas.Symbols) and name in ("value", "name"):
        return enum_part(frame, owner, name, node)
    if not is_a(owner, schemas.Pointer):
        assert isinstance(owner, Record | Opaque)
        return owner[owner.fields.index(name)] if name in owner.fields else inherited()
    own = referent(frame, owner, node)
    schema = _field(own, name)
    if schema in (schemas.NOTHING, schemas.UNSET):
        return inherited()
    read = partial(words.value_of, frame, schema, cells := own.cells(f".{name}"), node)
    if not isinstance(schema, schemas.Either) or schemas.UNSET not in schema.options:
        return read()
    return joins.either(frame, build.compare("ne", cells[0], 0), read, inherited, node)


def _field(own: Referent, name: str) -> schemas.Schema:
    assert isinstance(group := own.item, schemas.Group)
    return group.items[group.fields.index(name)] if name in group.fields else schemas.NOTHING


def _inherited(frame: Frame, owner: Value, name: str, node: ast.AST) -> Value:
    kind = class_of(frame, owner)
    if name in kind.members:
        return bound(frame, kind.members[name], owner, class_name(owner), name)
    if isinstance(owner, Record) and name in ("_replace", "count", "index"):
        return opaque(Bound(name), [owner])
    if (
        not is_a(owner, schemas.Pointer)
        and not getattr(owner, "origin", None)
        or hasattr(class_named(class_name(owner)), name)
        and name not in getattr(class_named(class_name(owner)), "__slots__", ())
    ):
        raise fields.no_such(frame, f".{name}", owner, node)
    error = "NameError" if class_name(owner) == CELL else "AttributeError"
    frame.require(build.FALSE, frame.raising(error, f"{frame.at(node).text} has a value", node))
    raise Unreached


def bound(frame: Frame, member: object, owner: Value | None, kind: str, name: str) -> Value:
    """What a member of a class is, as an attribute of an object, or with none of the class."""
    if not isinstance(member, Method):
        return frame.thaw(member, name)
    function = frame.thaw(member.function, name)
    first = Static(ClassRef(kind)) if member.binds == "class" else owner
    return (
        function
        if member.binds == "static" or first is None
        else opaque(Bound(), (function, first))
    )


def of_super(frame: Frame, node: ast.Attribute) -> Value:
    """`super().name`, in a method."""
    function = frame.snapshot.function
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    owner = frame.value(
        ast.copy_location(ast.Name(parameters_of(frame.snapshot.source.definition)[0]), node)
    )
    kind = class_of(frame, owner)
    later = kind.ancestors[kind.ancestors.index(name_of(cells["__class__"].cell_contents)) + 1 :]
    for member in filter(None, (kind.members.get(f"{base}.{node.attr}") for base in later)):
        if isinstance(member, Method) and member.binds == "property":
            return frame.call(frame.thaw(member.function, node.attr), [owner], node)
        return bound(frame, member, owner, class_name(owner), node.attr)
    if node.attr == "__init__" and not any(
        dataclasses.is_dataclass(class_named(base)) for base in later
    ):
        return opaque(Bound("__init__"), [owner])
    raise fields.no_such(frame, f"super().{node.attr}", owner, node)


def set_attribute(frame: Frame, owner: Value, name: str, value: Value, node: ast.AST) -> None:
    kind = class_of(frame, owner)
    member = kind.members.get(name)
    is_property = isinstance(member, Method) and member.binds == "property"
    if isinstance(member, Method) and member.setter:
        frame.call(frame.thaw(member.setter, name), [owner, value], node)
    elif is_property or not class_name(owner) or {"frozen", "tuple", "enum"} & {*kind.traits}:
        message = f".{name} of {describe(owner)} cannot be assigned"
        raise frame.refuse("read-only", message, node, "make a new one instead")
    elif is_a(owner, schemas.Pointer):
        value = words.storable(frame, _as_declared(frame, owner, name, value, node), node)
        _store(referent(frame, owner, node), name, value)
    else:
        words.demand_heap(frame, owner, node)


def _store(own: Referent, name: str, value: Value) -> None:
    own.widen(schemas.Group((words.schema_of(own.frame, value),), "object", (name,)))
    own.store(own.cells(f".{name}"), words.words_of(own.frame, _field(own, name), value, own.node))


def compared_fields(frame: Frame, value: Value, node: ast.AST) -> tuple[Value, ...]:
    names = (f.name for f in dataclasses.fields(class_named(class_name(value))) if f.compare)
    return tuple(frame.hold(attribute(frame, value, name, node)) for name in names)


def new_cell(frame: Frame, node: ast.AST) -> Value:
    return _new(frame, CELL, set(), node)


def replaced(frame: Frame, node: ast.AST, owner: Value, /, **changes: Value) -> Value:
    assert isinstance(owner, Record)
    if unknown := changes.keys() - {*owner.fields}:
        raise fields.no_such(frame, f"the field {min(unknown)}", owner, node)
    return like(
        owner, (changes.get(name, old) for name, old in zip(owner.fields, owner, strict=True))
    )


def do_nothing(frame: Frame, node: ast.AST, owner: Value, /) -> Value:
    return NONE


def matched_field(frame: Frame, node: ast.AST, subject: Value, kind: Value, place: Value) -> Value:
    """What a positional pattern of a class matches. For one of Python's own, the subject."""
    if not isinstance(kind, Static) or not isinstance(kind.value, ClassRef):
        return words.present(frame, subject, node)
    names = getattr(class_named(kind.value.name), "__match_args__", ())
    if not isinstance(place, ir.Const) or place.value >= len(names):
        raise fields.no_such(frame, "such a pattern", subject, node)
    return attribute(frame, words.present(frame, subject, node), names[int(place.value)], node)


def goes_first(right: Value, left: Value, overridden: str = "") -> bool:
    """Whether Python asks the right operand first, as it does a subclass's object."""
    if not class_name(right) or not class_name(left):
        return False
    own, base = (class_named(class_name(side)) for side in (right, left))
    is_new = not overridden or getattr(own, overridden, None) is not getattr(base, overridden, None)
    return own is not base and issubclass(own, base) and is_new
