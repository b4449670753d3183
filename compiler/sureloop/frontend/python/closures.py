"""Nested functions and lambdas. Each is read in place at its calls, as a helper is.

A closure sees its definer's names as they are at the call. It is sealed with their values when it
leaves that frame, which can then no longer change them.
"""

import ast
from dataclasses import replace
from functools import lru_cache

from sureloop.capture.groups import Opaque, Record, like, opaque
from sureloop.capture.snapshot import Snapshot
from sureloop.capture.source import as_definition
from sureloop.frontend.building import syntax
from sureloop.frontend.building.tags import Closure, Generator, is_a
from sureloop.frontend.building.values import Broken, Value
from sureloop.frontend.frame import Frame, Names
from sureloop.frontend.python.unsupported import unsupported

DEFAULTS = "defaults@"


@lru_cache(maxsize=1024)
def nested_in(outer: Snapshot, node: ast.FunctionDef | ast.Lambda) -> Snapshot:
    definition = as_definition(node)
    for made in (definition, definition.body[0]) if hasattr(node, "home") else ():
        vars(made)["home"] = node.home  # type: ignore[union-attr]
    return Snapshot(
        outer.function, replace(outer.source, definition=definition), outer.outside, {}, None, None
    )


def define(frame: Frame, node: ast.FunctionDef | ast.Lambda) -> Opaque:
    if decorators := getattr(node, "decorator_list", None):
        raise unsupported(frame, decorators[0], "a decorator on a nested function")
    given = node.args
    positional = [*given.posonlyargs, *given.args][::-1]
    pairs = [*zip(positional, given.defaults[::-1], strict=False)][::-1]
    pairs += [
        (name, own) for name, own in zip(given.kwonlyargs, given.kw_defaults, strict=True) if own
    ]
    defaults = Record(map(frame.hold, frame.values([own for _, own in pairs])))
    parts = [defaults.having(fields=tuple(name.arg for name, _ in pairs), tag="")]
    return opaque(Closure(nested_in(frame.snapshot, node), frame.dialect, frame), parts, [DEFAULTS])


def captured(function: Opaque) -> Names:
    """What the body of a closure or a generator finds under each name that it does not bind."""
    tag, names = function.tag, dict(zip(function.fields, function, strict=True))
    if tag.definer:
        wanted = syntax.captured_by(tag.snapshot.source.definition)
        return names | {
            name: tag.definer.names[name] for name in wanted if name in tag.definer.names
        }
    shared = {name: value for name, value in names.items() if name != DEFAULTS}

    def rejoined(value: Value) -> Value:
        if not is_a(value, Closure) or not value.tag.is_sibling:
            return value
        return opaque(
            replace(value.tag, is_sibling=False), [value[0], *shared.values()], [DEFAULTS, *shared]
        )

    return {name: rejoined(value) for name, value in names.items()}


def sealed(value: Value, definer: Frame | None = None) -> Value:
    """Each closure and generator in it, or only each of that frame."""
    if not isinstance(value, tuple):
        return value
    if (
        not is_a(value, Closure, Generator)
        or not (own := value.tag.definer)
        or definer not in (None, own)
    ):
        return like(value, [sealed(item, definer) for item in value])
    names, pending = dict(zip(value.fields, value, strict=True)), [value]
    for function in pending:
        for name, item in captured(function).items():
            if name in names or name in function.fields or isinstance(item, Broken):
                continue
            if is_a(item, Closure) and item.tag.definer is own:
                pending.append(item)
                item = item.having(tag=replace(item.tag, definer=None, is_sibling=True))
            names[name] = item
    parts = [sealed(item, definer) for item in names.values()]
    return opaque(replace(value.tag, definer=None), parts, names)
